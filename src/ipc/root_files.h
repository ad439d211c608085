/* root_files: the PEM text of every root that a run trusts. The proxy verifies servers with it,
 * and cordon-mask puts the same roots in the command's bundle. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"

/* Appends the system's bundle and the policy's extra files. Fails only if an extra file cannot be
 * read and TLS is terminated. */
int root_files_read(const struct tls_policy *tls, struct buf *out, struct err *err);
