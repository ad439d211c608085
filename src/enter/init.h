/* init: the first process of the sandbox. Sets it up, starts the command, holds the broker, and
 * ends everything when the command or the supervisor has gone.
 *
 * Trust: a copy of the supervisor that the command can see but neither read nor trace. */
#pragma once

#include "enter/extras/numbering.h"
#include "enter/extras/terminal.h"
#include "plan/plan.h"

struct init_links {
    int supervisor; /* see ipc/message.h */
    int proxy;      /* the broker's channel, or -1 */
    int lock;       /* see broker_config, as for the next three */
    int planted;
    int host_root;
    int own_sockets;
    const int *streams; /* optional */
    int null_fd;        /* stays open for the command; or -1 */
    struct terminal terminal;
    struct ceilings ceilings;
    struct numbering numbering;
};

_Noreturn void init_main(const struct plan *plan, const struct init_links *links);
