/* agent: what cordon knows about each coding agent, as data. */
#pragma once

#include "settings/settings.h"

#define AGENT_NAMES "claude, codex, gemini or cursor"

/* What the model is told after a denial. */
#define AGENT_ADVICE                                                                               \
    "the sandbox blocked this, so do not look for a way around it. A fix has no effect from in "   \
    "here: if the task needs the access, ask the user to run it in their own terminal"

enum hook_dialect {
    DIALECT_CLAUDE, /* also Codex's */
    DIALECT_GEMINI,
    DIALECT_CURSOR,
};

/* How the agent calls a program before each shell command. */
struct agent_hook {
    enum hook_dialect dialect;
    const char *file;         /* in the agent's directory */
    const char *event;        /* the list under "hooks" */
    const char *tools;        /* the tools that run shell lines */
    const char *registration; /* JSON: a handler's members, other than its command */
    const char *project_variable;
    bool takes_args;  /* it can run a handler without a shell */
    bool can_ask;     /* it puts an "ask" to the user */
    bool keeps_cwd;   /* one call's `cd` holds for the next */
    bool has_scratch; /* it tells the model of a directory for temporary files */
    /* What the user has to do about the agent's own sandbox. NULL: it is sandbox.enabled. */
    const char *sandbox_advice;
};

/* What the agent needs when the whole of it runs in the sandbox. Paths are in its directory. */
struct agent_profile {
    const char *state;   /* writable */
    const char *frozen;  /* state that other runs execute: only new names are writable */
    const char *control; /* settings, hooks and plugins, which are never writable */
    const char *routine; /* parts of the names that it tries by itself, and does without */
    const char *hosts;
    const char *url_variable;    /* names another API server */
    const char *temp_variable;   /* outranks TMPDIR */
    const char *prefix_variable; /* names a program through which it runs shell lines */
};

/* Lists are separated by spaces. */
struct agent {
    const char *name, *title;
    const char *dir;          /* in the home directory, and in a project */
    const char *dir_variable; /* moves the former; may be NULL */
    struct agent_hook hook;
    struct agent_profile profile;
};

int agent_find(const char *name, const struct agent **out, struct err *err);

/* The agent's directory for this user, as the user names it. */
const char *agent_dir(const struct agent *agent, const struct settings *settings);

/* The agent's session ID as a name for --session: itself, or a digest. NULL for none. */
const char *agent_session(struct arena *arena, const char *id);

/* The directory that the agent offers the model for temporary files, or NULL. */
const char *agent_scratch(const struct agent *agent, const struct settings *settings,
                          const char *session);
