/* child: starts and places child processes more quickly than fork alone would. */
#pragma once

#include <sys/types.h>

/* Runs `run` in a child that shares this process's memory and descriptors, until it has ended or
 * executed a program. Returns its pid, or -1 with errno set. */
pid_t child_run_shared(int (*run)(void *), void *argument);
/* Moves a new child off this processor, where it would wait for its parent to pause. */
void child_send_away(pid_t child);
