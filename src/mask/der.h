/* der: writes ASN.1 values in their distinguished encoding (X.690), innermost first. */
#pragma once

#include "base/buf.h"

enum der_tag {
    DER_INTEGER = 0x02,
    DER_BIT_STRING = 0x03,
    DER_OCTET_STRING = 0x04,
    DER_UTF8_STRING = 0x0c,
    DER_UTC_TIME = 0x17,
    DER_GENERAL_TIME = 0x18,
    DER_SEQUENCE = 0x30,
    DER_SET = 0x31,
    DER_FIELD = 0xa0, /* plus its number */
};

/* Appends a string literal that is DER already. */
#define der_put(der, literal) buf_add(der, literal, sizeof(literal) - 1)

void der_put_value(struct buf *der, int tag, const void *bytes, size_t len);

/* Makes everything from `start` on the content of one value. */
void der_wrap(struct buf *der, size_t start, int tag);

/* The same, with a literal that is DER already as the value's first part. */
#define der_wrap_after(der, start, tag, literal)                                                   \
    der_wrap_with(der, start, tag, literal, sizeof(literal) - 1)
void der_wrap_with(struct buf *der, size_t start, int tag, const char *first, size_t first_len);
