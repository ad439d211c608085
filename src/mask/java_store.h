/* java_store: the run's roots for Java, which reads no PEM. */
#pragma once

#include "base/buf.h"

/* Makes the empty `out` a PKCS #12 file (RFC 7292) that trusts each certificate in `pem`. */
void java_store_make(struct buf *out, const char *pem);
