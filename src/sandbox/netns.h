/* netns: the command's network, and the sockets through which the proxy serves it. */
#pragma once

#include "sandbox/plan.h"

/* In a new network namespace: brings up the loopback, and makes every address a local one. */
int netns_configure(struct err *err);

enum {
    NETNS_RELAY, /* without a broker, the HTTP proxy's listener */
    NETNS_DNS,
    NETNS_SOCKS, /* only without a broker */
    NETNS_SOCKETS,
};

/* Unused ones are -1. */
int netns_open_sockets(const struct plan *plan, int sockets[NETNS_SOCKETS], struct err *err);
uint16_t netns_port_of(int socket);
