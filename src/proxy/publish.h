/* publish: for allowLocalBinding, shows the command's servers on the host's loopback.
 *
 * Trust: a connection from the host goes only to the address that it came in on, inside. */
#pragma once

#include "proxy/proxy.h"

enum {
    PUBLISHED_MAX = 256
};

/* `inside` is DOOR_INSIDE, or -1 to publish nothing. Unless a broker will announce each listener,
 * the proxy keeps looking for them. */
void publish_init(struct proxy *proxy, int inside, bool announced);
/* The command has begun to listen on this port. */
void publish_port(struct proxy *proxy, uint16_t port);
/* Whether what listens on this port of the host's loopback is the proxy itself. */
bool publish_holds(const struct proxy *proxy, uint16_t port);
