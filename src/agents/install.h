/* install: cordon's entry in an agent's file. Every other byte of the file stays.
 *
 * A receipt in the state directory keeps the file as it was, for uninstall to give back. */
#pragma once

#include "agents/agent.h"

/* All that a project's files can name, since they are committed. */
#define INSTALL_SYSTEM_PLACES "/usr/bin/cordon /usr/local/bin/cordon"

/* opencode takes a shell that it cannot find for bash, but will not start without a file that its
 * settings refer to. So a project's refer to this one, in which each user's install names theirs.
 */
#define INSTALL_POINTER ".local/state/cordon/opencode-shell"
#define INSTALL_SHARED_SHELL "{file:~/" INSTALL_POINTER "}"

struct install {
    const struct settings *settings;
    const struct agent *agent;
    enum scope scope;
    const char *cordon;
    bool remove;

    const char *file;       /* set by install_run */
    struct strings changes; /* what was done, in words */
};

int install_run(struct install *install, struct err *err);
