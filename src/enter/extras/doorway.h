/* doorway: the sockets through which the proxy serves the command's network.
 *
 * Trust: a convenience, not a guard. Without them the network has nothing in it. */
#pragma once

#include "ipc/doors.h"
#include "plan/plan.h"

/* Set `plan`, and zero the rest. */
struct doorway {
    const struct plan *plan;
    uint16_t dns_port, relay_port;
    int lender; /* the other end of DOOR_INSIDE, or -1 */
};

/* Opens the doors, and hands them to the supervisor. */
int doorway_send(struct doorway *doorway, int supervisor, struct err *err);
/* Turns outgoing connections to DOOR_RELAY. */
int doorway_redirect(const struct doorway *doorway, struct err *err);
/* Starts the thread that answers on DOOR_INSIDE, if the run has one. */
int doorway_lend_sockets(struct doorway *doorway, struct err *err);
