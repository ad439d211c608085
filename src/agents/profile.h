/* profile: what a policy gains and loses because of the agent that runs under it. */
#pragma once

#include "agents/agent.h"

/* For one of the agent's lines: makes its settings and hooks unwritable, the user's and the
 * project's, opens the scratch directory of `session`, which may be NULL, and asks nothing on the
 * terminal. */
void profile_apply_to_line(struct settings *settings, const struct agent *agent,
                           const char *session);

/* For the whole agent inside the sandbox: protects as above, opens its state and API hosts, and
 * sets the variables that it needs. Deny rules and managed locks still win. */
int profile_apply(struct settings *settings, const struct agent *agent, struct err *err);

/* Whether this process is inside a sandbox that profile_apply prepared. */
bool profile_is_active(void);
