/* stub: the sandbox's name server. It answers from the policy alone and forwards nothing. */
#pragma once

#include "proxy/conn.h"

void stub_init(struct proxy *proxy, int udp_socket);
/* Serves a TCP client. */
void stub_serve(struct conn *conn);
