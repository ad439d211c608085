/* intercept: answer the connect() calls that the broker trapped.
 *
 * Trust: the broker runs inside the sandbox's namespaces; the address is the command's choice. */
#pragma once

#include "proxy/proxy.h"

void intercept_init(struct proxy *proxy, int broker_channel, int relay_listener);
