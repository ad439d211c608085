/* http_server: read the command's HTTP requests, and check where each one is going. */
#pragma once

#include "proxy/conn.h"

/* As the HTTP proxy that the command sees: each request names its own target. */
void http_serve_proxy(struct conn *conn);
/* Inside a tunnel to conn->target, plain or terminated. */
void http_serve_tunnel(struct conn *conn);
/* Both of the connection's streams are open, and have agreed on HTTP/2. */
void http_serve_h2(struct conn *conn);
