/* host_pids: without a broker, keeps the pid file of a server outside from looking stale.
 *
 * Nobody is there to answer `kill(pid, 0)`, so a filter does: it returns 0 for the user's processes
 * that the host had when the command began, and for the numbers that the host gives out next, since
 * a server may get one. No signal is sent, and only the numbers show. */
#pragma once

#include "base/err.h"
#include "broker/processes.h"

/* Zero is empty. */
struct host_pids {
    struct arena arena;
    struct pids living; /* in order */
    pid_t latest;       /* the host's number for init */
};

/* For a process in the sandbox. `root` is the host's "/". */
void host_pids_find(int root, struct host_pids *out);

/* Binds the calling thread and all that it starts. */
int host_pids_load(const struct host_pids *pids, struct err *err);
