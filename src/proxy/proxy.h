/* proxy: what the parts of cordon-proxy share. One process serves one command.
 *
 * Trust: runs outside the sandbox, on bytes chosen by the command and by remote servers, and holds
 * the real credentials. confine.c takes away everything but the network. */
#pragma once

#include "ipc/proxy_config.h"
#include "ipc/vault.h"
#include "policy/hosts.h"

enum {
    CONNECTIONS_MAX = 4096,
    HEAD_MS = 30000, /* to finish a greeting, a request's head or a handshake */
    DIAL_MS = 30000,
    IDLE_MINUTES = 60,
};

struct target {
    struct host host;
    uint16_t port;
};

/* Why a connection could not be made, and whose doing that is. */
struct failure {
    enum blame {
        BLAME_NETWORK,
        BLAME_HOST_LISTS,
        BLAME_GUARD, /* another of cordon's checks, such as that of the resolved address */
        BLAME_AMBIGUITY,
        BLAME_UPSTREAM,
    } blame;
    struct err err;
};

#define fail(failure, who, code, ...)                                                              \
    ((failure)->blame = (who), err_set(&(failure)->err, code, __VA_ARGS__))

/* Each pointer belongs to the file of that name. */
struct proxy {
    struct arena arena;
    struct proxy_config config;
    struct vault vault;
    int control;
    struct admit *admit;
    struct conns *conns;
    struct hosts_file *hosts_file;
    struct intercept *intercept;
    struct names *names;
    struct publish *publish; /* NULL unless servers are published */
    struct resolver *resolver;
    struct spool *spool;
    struct stub *stub;
    struct tls *tls;
    const struct upstream *http_upstream, *tunnel_upstream; /* either may be NULL */
    struct strings told;                                    /* tell.c: the notices so far */
    uint64_t reached[64]; /* tell.c: hashes of some of the targets that were told */
};
