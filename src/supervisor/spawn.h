/* spawn: starts init, in the namespaces that the plan calls for. */
#pragma once

#include "enter/extras/terminal.h"
#include "supervisor/sandbox.h"
#include "supervisor/session.h"

#include <sys/types.h>

struct spawned {
    pid_t pid;         /* -1 if init is the child of a session's holder */
    int channel;       /* to init */
    int proxy_channel; /* the proxy's end of the broker's channel, or -1 */
    struct session session;
    int view; /* its mount namespace, or -1 */
};

/* What was set in `out` is the caller's, also after a failure. */
int spawn_init(const struct plan *plan, const struct sandbox_request *request, int runtime,
               const struct terminal *terminal, struct ceilings ceilings, struct spawned *out,
               unsigned *lack, struct err *err);
/* Init starts no command until this. */
void spawn_release(const struct spawned *init);
/* Waits for init to go. One that `has_finished` does nothing more, so the report is written
 * meanwhile, and it is waited for when this process exits. */
void spawn_reap(struct spawned *init, bool has_finished);
