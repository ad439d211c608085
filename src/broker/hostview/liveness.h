/* liveness: keeps pid files true across the sandbox's wall.
 *
 * A program tells by `kill(pid, 0)` whether one is stale. The kernel would call a process on the
 * other side absent, which Postgres and others take as leave to start a second server on the same
 * files. So that call is answered here, and the writer of a pid file gets a double on the host,
 * as do the servers of servers.h. No signal is ever sent from here. */
#pragma once

#include "broker/change.h"
#include "broker/processes.h"

#define LIVENESS_DOUBLE "cordon-double" /* the process name of one: see supervisor/doubles.h */

/* Comes before `change` is made. If it returns true it has waited for a double, without the lock on
 * names, and the call has to start over. */
bool liveness_prepares(const struct call *call, const struct file_change *change);

/* Sends as many of `processes` as a message holds, from the first. */
void liveness_ask_for_doubles(int reports, const struct pids *processes, bool waits);

/* Oldest first. `thread` is a thread's directory in /proc, as a path from `dir`. */
void liveness_add_children(struct arena *arena, int dir, const char *thread, struct pids *out);

/* The last of several numbers in the NSpid line of a text from /proc, or 0. */
pid_t liveness_inner_number(const char *text);
