/* conn: the command's open connections, and the limits on their number and idle time. */
#pragma once

#include "proxy/proxy.h"
#include "proxy/stream.h"

#include <sys/queue.h>

struct conn {
    struct proxy *proxy;
    struct stream client, server;
    struct target target;           /* where `server` leads */
    const struct upstream *carrier; /* set if `server` is a proxy that takes whole requests */
    unsigned idle_minutes;
    LIST_ENTRY(conn) link;
};

#define AUTO_CONN __attribute__((cleanup(conn_close)))

void conns_init(struct proxy *proxy);
/* Whether bytes that the command wrote have yet to leave for a server. */
bool conns_sending(const struct proxy *proxy);
/* Whether a client has not hung up, or has and is still being answered. */
bool conns_have_clients(const struct proxy *proxy);

/* Both of its streams start closed. NULL past the limit. */
struct conn *conn_open(struct proxy *proxy);
void conn_close(struct conn **conn);

/* Accepts from now on, and runs `serve` in a task for each client. */
struct conn_listener *conn_listen(struct proxy *proxy, int fd, void (*serve)(struct conn *));
void conn_unlisten(struct conn_listener *listener);
/* Serves the clients that are waiting already. */
void conns_unlisten_all(struct proxy *proxy);
