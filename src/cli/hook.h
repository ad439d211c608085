/* hook: what the forms of `cordon hook` share. */
#pragma once

#include "agents/agent.h"
#include "cli/options.h"

/* The status with which a hook blocks the call, in every agent. */
enum {
    EXIT_HOOK_BLOCKS = 2
};

/* Whether the arguments are those of an agent's call, in which every error has to block. */
bool hook_is_called(char **args);

int hook_install(struct arena *arena, const struct options *options, const struct agent *agent,
                 bool remove, struct err *err);

/* The path by which an agent's shell can run this program. */
int hook_own_path(struct arena *arena, const char **out, struct err *err);
