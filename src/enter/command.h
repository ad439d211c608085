/* command: the last steps between init and the program. */
#pragma once

#include "broker/broker.h"
#include "enter/extras/host_pids.h"
#include "enter/filter.h"
#include "plan/plan.h"

#include <sys/types.h>

struct command {
    const struct plan *plan;
    struct strings env;    /* the plan's, and the masked variables */
    struct broker *broker; /* NULL without one */
    int terminal;          /* its side of the pseudo-terminal, or -1 */
    struct ceilings ceilings;
    mode_t umask;
    pid_t init;
    struct bpf_program filter;
    struct host_pids host_pids;

    /* If it did not start: */
    int status; /* the exit status that says so */
    unsigned lack;
    struct err err;
};

/* Returns the process id once the program has been executed, or else a negative errno. */
pid_t command_start(struct command *command);
