/* authority: the certificate authority that a terminated run trusts.
 *
 * The command must find its certificate on disk from the start, yet a run without a connection
 * must not pay for loading OpenSSL. So Nettle, which is small, does the one key and signature. */
#pragma once

#include "ipc/vault.h"

/* Fills in the vault's certificate and key: the user's own, or a new P-256 pair. */
int authority_prepare(struct arena *arena, const struct tls_policy *tls, struct vault *vault,
                      struct err *err);
