/* pem: the text armour around certificates and keys (RFC 7468). */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

/* Puts the next certificate's bytes in `der` and moves `*text` past it. Other blocks, and damaged
 * ones, are passed over. False at the end. */
bool pem_next_certificate(const char **text, struct buf *der);
/* The same without decoding: the block itself, from "-----BEGIN" to the last dash. */
const char *pem_next_block(const char **text, size_t *len);

void pem_write(struct buf *out, const char *label, const void *der, size_t len);
