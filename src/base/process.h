/* process: what this process can learn of itself and its surroundings. */
#pragma once

#include "base/arena.h"

#include <signal.h>
#include <sys/types.h>

/* The canonical path of the running program. */
int process_binary(struct arena *arena, const char **out, struct err *err);
/* The variable, unless it is unset or empty. */
const char *process_variable(const char *name, const char *fallback);
/* The variable, if it is an absolute path. A relative one would depend on the current directory. */
const char *process_path_variable(const char *name, const char *fallback);
/* The user's cache directory: absolute, or from the home directory. */
const char *process_cache_dir(void);
/* 0 if it cannot be told. */
pid_t process_parent(pid_t pid);
/* The set of these signals. The list ends in 0. */
sigset_t process_signals(const int *numbers);
