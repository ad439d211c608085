/* netns: the command's network, which has a loopback and nothing else.
 *
 * Making it is the slowest step of the set-up, so the supervisor sees to it while init mounts. */
#pragma once

#include "base/err.h"

/* In the supervisor: makes it in the user namespace `users`, and sends it, or why not, to `init`.
 */
void netns_send(int users, int init);
/* In init: waits for that, and moves the calling thread there. */
int netns_enter(int supervisor, struct err *err);
