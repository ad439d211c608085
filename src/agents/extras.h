/* mcp_entry: registers `cordon mcp` with an agent, so that its user is asked in its interface. */
#pragma once

#include "agents/agent.h"
#include "settings/settings.h"

struct mcp_entry {
    const struct settings *settings;
    const struct agent *agent;
    enum scope scope;
    const char *cordon;
    bool remove;
    const char *change; /* set to what was done, if anything */
};

/* Does nothing for an agent or a scope that has no place for one. */
int mcp_entry_set(struct mcp_entry *entry, struct err *err);
