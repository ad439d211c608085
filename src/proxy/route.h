/* route: from a target to an open server stream: admit it, then dial it or ask the upstream. */
#pragma once

#include "proxy/conn.h"
#include "proxy/tls.h"

/* Puts in the name behind a synthetic address, or one that /etc/hosts lists for the address. */
void route_recover_name(struct proxy *proxy, struct target *target);

/* Whether the policy has to see the requests to conn->target. */
bool route_must_read(const struct conn *conn);

/* For a tunnel to conn->target. The server stream stays closed where what the client says decides
 * whether it may open, and on port 80 behind an upstream proxy, which wants requests there. */
int route_tunnel(struct conn *conn, struct failure *failure);
/* Opens the server stream of such a tunnel, unless it is open. */
int route_open(struct conn *conn, struct failure *failure);
/* For HTTP requests to conn->target, over verified TLS if `secure`. */
int route_requests(struct conn *conn, bool secure, struct failure *failure);
/* Starts TLS on the open server stream, which must prove to be conn->target. */
int route_secure(struct conn *conn, enum tls_offer offer, struct failure *failure);
/* For httpProxyPort and socksProxyPort: relays everything to the user's proxy, unchecked. */
void route_hand_over(struct conn *conn, uint16_t port);
