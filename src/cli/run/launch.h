/* launch: what every subcommand that runs something in the sandbox shares. */
#pragma once

#include "cli/options.h"
#include "cli/run/steering.h"
#include "machine/tier.h"
#include "record/running.h"
#include "settings/settings.h"
#include "supervisor/caller.h"
#include "supervisor/sandbox.h"
#include "undo/recorder.h"

struct launch {
    const struct settings *settings;
    const struct options *options;
    struct report *report;
    int report_file;
    enum tier tier;
    const char *program;       /* optional: what to execute in place of argv[0] */
    struct follower *follower; /* optional, as in a sandbox_request */
    int null_fd;               /* the same */
    bool is_unlogged;          /* launch_end will not be called */
    bool is_agents;            /* one call of a conversation, with which its processes end */
    struct steering steering;  /* its request is optional */
    struct recorder recorder;
    struct running running;
    struct confinement confinement;

    /* Of watch.c. */
    uint64_t news_recorded;
    size_t denials_logged, notices_posted;
    struct ports ports_seen, ports_told;
    int64_t next_port_look, port_look_ms;
};

/* Checks the flags of a run and opens its --report file, before anything is decided. */
int launch_begin(struct launch *launch, const struct settings *settings,
                 const struct options *options, const char *line, struct err *err);

/* Records that the run has begun. launch_sandboxed does so itself. */
void launch_announce(struct launch *launch);

/* Runs the program in the sandbox and fills in the report. Returns its status, or a negative
 * errno if nothing ran. */
int launch_sandboxed(struct launch *launch, const char *const *argv, struct err *err);

/* Ends a run, sandboxed or not: records `status`, prints the report and writes --report.
 * Returns the status to exit with. */
int launch_end(struct launch *launch, int status);
