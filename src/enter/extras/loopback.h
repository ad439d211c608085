/* loopback: makes a new network namespace of use to the command's own servers and the proxy.
 *
 * Trust: a convenience, not a guard. No route can lead out of a network that has no other device.
 */
#pragma once

#include "base/err.h"

enum {
    LOOPBACK_INDEX = 1
};

/* In a new network namespace: brings up the loopback, and makes every address a local one. */
int loopback_configure(struct err *err);
