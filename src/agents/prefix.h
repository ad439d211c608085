/* prefix: the script that Claude Code hands to the program in CLAUDE_CODE_SHELL_PREFIX.
 *
 * Its shape is no contract. What is not recognised is run whole in the sandbox. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct prefix_call {
    const char *line;     /* as the model wrote it */
    const char *script;   /* all but the last command, which saves the directory */
    const char *cwd_file; /* where that command would save it */
    bool reads_input;     /* the line is not cut off from standard input */
};

/* False if the script is not that of a tool call: it may be a hook or an MCP server. */
bool prefix_recognise(struct arena *arena, const char *script, struct prefix_call *out);

/* Where the agent started, which a tool call is not told. NULL if that cannot be found. */
const char *prefix_project(struct arena *arena);
