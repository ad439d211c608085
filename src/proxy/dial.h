/* dial: a TCP connection from the host's network to a target. */
#pragma once

#include "proxy/proxy.h"

/* Both return a non-blocking socket, or a negative errno. */

/* For an admitted target. A name is resolved once, and only addresses that pass the policy's
 * check are tried. */
int dial_checked(struct proxy *proxy, const struct target *target, struct failure *failure);
/* For a proxy that the user named, wherever it is. */
int dial_unchecked(struct proxy *proxy, const struct target *target, struct failure *failure);
