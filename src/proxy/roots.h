/* roots: the certificates that vouch for real servers.
 *
 * OpenSSL takes tens of milliseconds to parse a system's bundle, so a root is parsed only when a
 * chain asks for its name. */
#pragma once

#include "base/arena.h"

#include <openssl/x509_vfy.h>

/* `pem` need not outlive the call. */
void roots_install(struct arena *arena, const char *pem, X509_STORE *store);
