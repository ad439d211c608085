/* ticker: the supervisor's regular turn. It steers later connections by the host lists that the
 * settings have now, and tells whoever asked for the run how it stands.
 *
 * Trust: it reads nothing that the command wrote. */
#pragma once

#include "limits/limiter.h"
#include "supervisor/proxy_link.h"
#include "supervisor/spawn.h"

struct ticker {
    const struct plan *plan;
    const struct sandbox_request *request;
    struct report *report;
    const struct spawned *init;
    const struct census *census;
    struct proxy_link *proxy; /* NULL until the run has a network */

    pid_t first_init; /* as init->pid, which only the parent keeps */
    int64_t started, ticked;
    uint64_t news_told;
    long host_number; /* see doubles_keep_ahead */
    const struct policy *latest;
    struct policy steered; /* the plan's, with the host lists of that */
};

/* For when the command has started. */
void ticker_start(struct ticker *ticker);

/* Ends the run if the proxy cannot be told. See sandbox_request.latest for `sure`. */
void ticker_steer(struct ticker *ticker, bool sure);

/* Does nothing for a request without on_tick. */
void ticker_tick(struct ticker *ticker, bool was_asked);

/* Shortens poll's timeout to the next tick. */
int ticker_timeout(const struct ticker *ticker, bool in_background, int timeout);
/* Ticks if it is time. Other work that waits can put that off, but not for long. */
void ticker_serve(struct ticker *ticker, bool in_background, bool others_wait);
