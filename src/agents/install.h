/* install: cordon's entry in an agent's hook file. Every other byte of the file stays. */
#pragma once

#include "agents/agent.h"

/* On the hook's command line, this records that sandbox.enabled was true before. */
#define INSTALL_MARK "--replaces-sandbox"

struct install {
    struct arena *arena;
    const struct agent *agent;
    const char *file;
    const char *cordon;
    bool remove;
    bool exclude; /* the agent's sandbox stays on, so wrapped lines have to be freed from it */

    struct strings changes;  /* what was done, in words */
    struct strings warnings; /* what in the file could keep the hook from working */
};

/* Turns the file's bytes into the new ones. They differ only if there are `changes`. */
int install_edit(struct install *install, struct buf *bytes, struct err *err);
