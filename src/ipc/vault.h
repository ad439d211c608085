/* vault: the real credentials and the authority's key, on their way from cordon-mask to the proxy.
 *
 * Trust: the supervisor carries the descriptor and never reads it, so nothing that it forks can
 * inherit a secret. */
#pragma once

#include "policy/policy.h"

struct secret {
    const char *stand_in, *value;
    const char *variable; /* if it is that variable's whole value; otherwise NULL */
    bool is_echo;         /* a spelling that only responses have: it is hidden, and never sent */
    struct text_rules hosts;
};

struct vault {
    struct VEC(struct secret) secrets;
    const char *ca_cert, *ca_key; /* PEM; NULL without TLS termination */
};

/* `fd` is from codec_create. */
int vault_write(int fd, struct vault *vault, struct err *err);
int vault_read(struct arena *arena, int fd, struct vault *out, struct err *err);
