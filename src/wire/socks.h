/* socks: turn a SOCKS5 greeting and request into a host and port (RFC 1928).
 *
 * Trust: runs outside the sandbox on bytes chosen by the sandboxed command. Does no I/O; policy
 * decides whether the host is allowed. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum {
    SOCKS_VERSION = 5,
    SOCKS_NO_LOGIN = 0,
    SOCKS_NO_METHOD = 0xff,
};

enum socks_reply {
    SOCKS_SUCCEEDED = 0,
    SOCKS_FAILED = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_HOST_UNREACHABLE = 4,
    SOCKS_CONNECTION_REFUSED = 5,
    SOCKS_COMMAND_UNSUPPORTED = 7,
};

struct socks_target {
    char host[256];
    uint16_t port;
};

/* Both return the bytes used, 0 if more are needed, or -EBADMSG. -ENOTSUP is a greeting that
 * insists on a login, or a request other than CONNECT. */
ssize_t socks_parse_greeting(const void *bytes, size_t len);
ssize_t socks_parse_request(const void *bytes, size_t len, struct socks_target *out);
