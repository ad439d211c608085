/* extras: what an install writes beside the agent's settings. The door lets wrapped lines pass the
 * agent's own rules, and the entry for `cordon mcp` has its user asked in its interface. */
#pragma once

#include "agents/install.h"

/* Writes or removes those that the agent has a place for. */
int extras_set(struct install *install, struct err *err);

/* NULL if the agent needs no file for its door. */
const char *extras_door_file(const struct agent *agent, const struct settings *settings,
                             enum scope scope);
