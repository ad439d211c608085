/* socks_server: the SOCKS5 proxy that the command sees. CONNECT only. */
#pragma once

#include "proxy/conn.h"

void socks_serve(struct conn *conn);
