/* upstream: the company proxy that the caller's HTTP_PROXY, HTTPS_PROXY and NO_PROXY describe.
 *
 * It is used only after cordon's own policy has admitted the target. Its login stays here. */
#pragma once

#include "proxy/proxy.h"
#include "wire/http.h"

struct upstream {
    struct target place;
    bool tls;
    const char *login; /* the value of Proxy-Authorization, or NULL */
    const char *fault; /* why it cannot be used, or NULL */
};

void upstreams_init(struct proxy *proxy);
/* The proxy for plain HTTP requests or for tunnels to this target; NULL to go directly. */
const struct upstream *upstream_for(const struct proxy *proxy, const struct target *target,
                                    bool plain_http);

/* Both return a socket, or a negative errno: to the proxy itself, or through it to the target. */
int upstream_connect(struct proxy *proxy, const struct upstream *upstream, struct failure *failure);
int upstream_tunnel(struct proxy *proxy, const struct upstream *upstream,
                    const struct target *target, struct failure *failure);

/* Reports a response by which the proxy refuses the target, and fails with that. */
int upstream_refused(struct proxy *proxy, const struct upstream *upstream,
                     const struct target *target, const struct http_head *response,
                     struct failure *failure);
