/* mender: keeps what is hidden covered for as long as the command runs.
 *
 * A mount covers only what exists, and falls off when the host renames over it. So a child of the
 * supervisor enters the sandbox's mounts, watches the way to each hidden path, and covers whatever
 * appears. A short run never starts one. Where Landlock does the hiding it can only watch, and ends
 * the run when a secret comes to lie under a grant.
 *
 * Trust: it can mount in the sandbox, and walks trees that the command shapes. The command cannot
 * signal it. */
#pragma once

#include "plan/plan.h"

#include <poll.h>
#include <sys/types.h>

struct mender {
    int64_t due; /* when it is to start, by clock_ms; 0 if it is not */
    pid_t pid;
    int channel;
};

#define MENDER_NONE ((struct mender){ .channel = -1 })

/* Before the command starts: opens what is hidden, which the host may have moved by the time that
 * the mender looks. */
void mender_hold(const struct plan *plan);
/* For when the command has started. */
void mender_schedule(struct mender *mender, const struct plan *plan);
/* Fills in what to wait for, and returns the shorter of `timeout` and its own. */
int mender_prepare(const struct mender *mender, struct pollfd *poll, int timeout);
/* After every wait. `init` is the channel to init. Fails if the denies may no longer hold. */
int mender_serve(struct mender *mender, const struct pollfd *poll, const struct plan *plan,
                 int init, struct err *err);
void mender_end(struct mender *mender);
