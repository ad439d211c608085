/* encoding: Base64 (RFC 4648) and the percent escapes of URLs (RFC 3986). */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

enum base64_style {
    BASE64_PADDED,
    BASE64_URL, /* '-' and '_', and no padding, as in a JWT */
};

void base64_encode(struct buf *out, const void *bytes, size_t len, enum base64_style style);
/* Takes both styles, and passes over line breaks. False if there is anything else. */
bool base64_decode(struct buf *out, const char *text, size_t len);

/* Escapes all but letters, digits, "-._~" and the bytes in `kept`. */
void percent_encode(struct buf *out, const char *bytes, size_t len, const char *kept);
/* A '%' without two hex digits stands for itself. */
void percent_decode(struct buf *out, const char *text, size_t len);

void hex_encode(struct buf *out, const void *bytes, size_t len);
