/* options: the flags that follow a subcommand. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

#include <stdbool.h>

#define BARE_POLICY_FLAG "--srt-settings"

/* Strings point into argv; NULL means that the flag was not given. */
struct options {      /* NOLINT(clang-analyzer-optin.performance.Padding): ordered for reading */
    const char *line; /* -c */
    const char *project;
    struct strings settings;
    const char *setting_sources;
    struct strings add_dirs;
    const char *permission_mode;
    const char *image, *boundary;
    const char *bare_policy;
    bool trust_project;

    bool ticket;
    bool unsandboxed;
    bool yes;
    const char *isolation;
    const char *report;
    const char *session;
    struct strings limits;
    struct strings allows;
    bool fail_on_denial;
    bool learn;
    bool trace;
    bool quiet;

    struct strings shell_flags; /* for Bash's `set` */
    const char *agent;
    const char *caller;
    const char *cwd_link;
    const char *worktree;
    const char *voucher;
    bool replaces_sandbox;

    bool revoke;
    const char *scope;
    bool glob, remove;
    bool read_only;

    const char *since, *until, *outcome, *last;
    bool follow, all;
    const char *expect, *as;

    bool stat, dry_run, force;
    struct strings paths; /* with OPTIONS_WHICH, what follows "--" */

    bool json;
    bool help;
    struct strings operands;
};

/* Each subcommand names the groups that it takes; any other flag is a usage error. */
enum option_group {
    OPTIONS_POLICY = 1 << 0,  /* which settings apply */
    OPTIONS_LINE = 1 << 1,    /* about one shell line */
    OPTIONS_RUN = 1 << 2,     /* how the sandbox runs and reports */
    OPTIONS_PROGRAM = 1 << 3, /* everything from the first operand on is a program's */
    OPTIONS_EXPLAIN = 1 << 20,
    OPTIONS_DENY = 1 << 28,
    OPTIONS_HOOK = 1 << 21,
    OPTIONS_WRAPPED = 1 << 22, /* what a hook adds to -c */
    OPTIONS_SHELL = 1 << 23,
    OPTIONS_TRUST = 1 << 8,
    OPTIONS_CHANGE = 1 << 9, /* which file to change */
    OPTIONS_ALLOW = 1 << 10,
    OPTIONS_PERIOD = 1 << 11, /* which past runs */
    OPTIONS_LOG = 1 << 12,
    OPTIONS_INIT = 1 << 13,
    OPTIONS_VERIFY = 1 << 14,
    OPTIONS_WHICH = 1 << 15, /* which recorded runs */
    OPTIONS_DIFF = 1 << 16,
    OPTIONS_UNDO = 1 << 17,
    OPTIONS_WHY = 1 << 4,
    OPTIONS_LINT = 1 << 5,
    OPTIONS_SESSION = 1 << 6,
};

int options_parse(struct arena *arena, char **argv, unsigned groups, struct options *out,
                  struct err *err);
void options_print_help(unsigned groups);
