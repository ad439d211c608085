/* resolver: the real addresses of a name, from /etc/hosts or the host's name servers (c-ares).
 *
 * Only dial.c calls it, after the name was admitted, so no query for a refused name leaves. */
#pragma once

#include "proxy/proxy.h"

enum {
    ADDRESSES_MAX = 16
};

struct addresses {
    struct address items[ADDRESSES_MAX];
    size_t len;
};

/* Reads /etc/resolv.conf. */
int resolver_init(struct proxy *proxy, struct err *err);
int resolver_find(struct proxy *proxy, const struct host *host, struct addresses *out,
                  struct err *err);

/* The `search` domains and `ndots` of /etc/resolv.conf, which the command's resolver obeys too. */
struct search_list {
    struct strings domains;
    size_t ndots;
};

const struct search_list *resolver_search_list(const struct resolver *resolver);
