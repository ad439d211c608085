/* issuer: a certificate for each host, signed by the run's authority and cached. */
#pragma once

#include "policy/hosts.h"

#include <openssl/types.h>

/* Takes PEM. Returns NULL, with the error set, if they are not a certificate and its key. */
struct issuer *issuer_new(struct arena *arena, const char *cert, const char *key, struct err *err);
/* Gives the connection the host's certificate, its key and the chain. */
bool issuer_certify(struct issuer *issuer, const struct host *host, SSL *connection);
