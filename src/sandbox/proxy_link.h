/* proxy_link: the supervisor's side of the proxy. Starts it on first use, passes on what it
 * reports, and puts its questions to the user.
 *
 * Trust: the proxy parses bytes chosen by the command, so its messages are checked. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"
#include "record/denial.h"

#include <poll.h>

enum {
    PROXY_LINK_POLL_MAX = 3
};

struct proxy_sink {
    void *context;
    void (*denial)(void *context, const struct denial *denial);
    void (*notice)(void *context, const char *text);
    /* Called before and after a question on the terminal. Either may be NULL. */
    void (*pause_terminal)(void *context);
    void (*resume_terminal)(void *context);
};

struct proxy_link {
    const struct policy *policy;
    int broker_channel, relay_listener, dns_socket; /* held until the proxy takes them */
    /* A tier without a broker passes -1 for the channel and the relay, and sets these after
     * proxy_link_init: listeners inside, on PROXY_ADDRESS and the two proxy ports. */
    int http_listener, socks_listener;
    int vault; /* the real credentials, or -1 */
    /* A session sets this, after proxy_link_init, to a memory file that all its commands share.
     * It starts empty, and the proxies keep synthetic addresses and approvals in it. */
    int session_names;
    int control;
    pid_t pid;
};

/* Takes ownership of the descriptors. The caller keeps no copy of `broker_channel`: its closing
 * tells the broker that there is no proxy, and that waiting and later connects must fail. */
void proxy_link_init(struct proxy_link *link, const struct policy *policy, int broker_channel,
                     int relay_listener, int dns_socket);

/* Fills at most `max` entries and returns how many. */
size_t proxy_link_poll_fds(const struct proxy_link *link, struct pollfd *fds, size_t max);
/* Takes those same entries after poll. */
void proxy_link_handle(struct proxy_link *link, const struct pollfd *fds, size_t count,
                       const struct proxy_sink *sink);

/* For when the sandbox's processes are gone: lets the proxy deliver what they had written,
 * collects its last reports and reaps it. */
void proxy_link_finish(struct proxy_link *link, const struct proxy_sink *sink);

/* Appends the path of cordon-proxy, which is found from cordon's own. */
int proxy_link_program(struct buf *out, struct err *err);
