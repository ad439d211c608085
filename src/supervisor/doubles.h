/* doubles: makes a pid file that is written in the sandbox true on the host.
 *
 * A server outside would find no process of that number, take the file for stale, and start on the
 * same data. So a double takes the number on the host for as long as the process lives, and passes
 * signals on to it. Without privileges the only way to a number is to use up those before it.
 *
 * Trust: runs outside. Init chooses the processes, but can name only those of its own namespace. */
#pragma once

#include "ipc/message.h"

/* Takes MSG_PID_FILE, and returns at once. The caller closes the descriptors. */
void doubles_start(const struct message *message);

/* For each second of a run. Moves the sandbox's numbers on before the host's catch up with them,
 * since a number that the host has passed takes a whole round. `proc` is the command's /proc.
 * `mark` is where the host's stood at the last move, and starts as zero. */
void doubles_keep_ahead(int proc, long *mark);
