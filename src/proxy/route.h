/* route: from a target to an open server stream: admit it, then dial it or ask the upstream. */
#pragma once

#include "proxy/conn.h"

/* For a tunnel to conn->target. On port 80 behind an upstream proxy the server stream stays
 * closed: such proxies want requests there, not a tunnel, so the first request opens it. */
int route_tunnel(struct conn *conn, struct failure *failure);
/* For HTTP requests to conn->target, over verified TLS if `secure`. */
int route_requests(struct conn *conn, bool secure, struct failure *failure);
/* Starts TLS on the open server stream, which must prove to be conn->target. */
int route_secure(struct conn *conn, struct failure *failure);
/* For httpProxyPort and socksProxyPort: relays everything to the user's proxy, unchecked. */
void route_hand_over(struct conn *conn, uint16_t port);
