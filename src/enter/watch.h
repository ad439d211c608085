/* watch: init's life once the command runs. Reaps, passes signals on, and clears up. */
#pragma once

#include "broker/broker.h"
#include "broker/hostview/servers.h"
#include "enter/extras/input.h"
#include "plan/plan.h"

#include <sys/types.h>

struct watch {
    const struct plan *plan;
    int supervisor, proc;
    int terminal; /* or -1 */
    pid_t command;
    struct broker *broker; /* optional */
    struct input_swap input;
    int mender;             /* set by watch_command: see supervisor/mender.h */
    struct servers servers; /* the same */
};

/* Returns when no process of the command's is left. Every signal must be blocked. */
void watch_command(struct watch *watch);
