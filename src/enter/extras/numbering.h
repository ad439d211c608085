/* numbering: the process numbers that a sandbox gives out.
 *
 * They run a little ahead of the host's, so that supervisor/doubles.c can soon take the same one
 * there, and by a random step, so that two sandboxes seldom give out the same. */
#pragma once

#include "broker/processes.h"

enum {
    NUMBERING_FIRST_FEW = 300 /* the kernel never returns to these */
};

/* Zero if the host does not say. */
struct numbering {
    long last, limit;
};

/* For a process among the host's. */
struct numbering numbering_of_host(void);
/* For one in the sandbox, while it has capabilities there. `root` is a "/" whose /proc is not being
 * mounted over. The first numbers keep clear of `taken`, which is in order. Does nothing if it
 * cannot be done. */
void numbering_begin(int root, struct numbering host, const struct pids *taken);

/* How many numbers the host gives out before it comes to `number`, at most. */
long numbering_distance(struct numbering host, long number);
