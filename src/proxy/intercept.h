/* intercept: answer the connect() calls that the broker trapped or, with no broker, take the
 * connections that nftables redirected.
 *
 * Trust: the broker runs inside the sandbox's namespaces; the address is the command's choice. */
#pragma once

#include "proxy/proxy.h"

/* `broker_channel` may be -1. */
void intercept_init(struct proxy *proxy, int broker_channel, int relay_listener);
