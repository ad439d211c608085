/* arrivals: shows the command what the host mounts while it runs, as an automounter does.
 *
 * The sandbox's mounts are private: one that came by propagation would be there before any rule
 * was. So the mender keeps a copy of the host's that does follow, and takes over from it each new
 * mount that needs no cover, restricted as the others are. The rest stay out until the next run. */
#pragma once

#include "plan/plan.h"

struct arrivals {
    const struct plan *plan;
    int outside; /* the mount namespace that follows the host's, or -1 */
    int table;   /* its list, which has POLLPRI after a change; or -1 */
    struct arena arena;
    struct mount_table settled; /* since the plan was made */
};

/* In the sandbox's user namespace, and still among the host's mounts. `self` is in /proc. */
struct arrivals arrivals_open(const struct plan *plan, int self);
/* Leaves the caller in the mount namespace `view`, or fails. */
int arrivals_take(struct arrivals *arrivals, int view, struct err *err);
void arrivals_close(struct arrivals *arrivals);
