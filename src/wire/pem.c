#include "wire/pem.h"

#include "wire/encoding.h"

#include <string.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum {
    BYTES_A_LINE = 48
};

const char *pem_next_block(const char **text, size_t *len)
{
    const char *begin = strstr(*text, BEGIN);
    const char *end = begin ? strstr(begin + strlen(BEGIN), END) : NULL;
    if (!end)
        return NULL;
    *text = end + strlen(END);
    *len = (size_t)(*text - begin);
    return begin;
}

bool pem_next_certificate(const char **text, struct buf *der)
{
    size_t len;
    for (const char *block; (block = pem_next_block(text, &len));) {
        buf_truncate(der, 0);
        if (base64_decode(der, block + strlen(BEGIN), len - strlen(BEGIN END)) && der->len > 0)
            return true;
    }
    return false;
}

void pem_write(struct buf *out, const char *label, const void *der, size_t len)
{
    buf_printf(out, "-----BEGIN %s-----\n", label);
    for (size_t at = 0; at < len; at += BYTES_A_LINE) {
        base64_encode(out, (const char *)der + at,
                      len - at < BYTES_A_LINE ? len - at : BYTES_A_LINE, BASE64_PADDED);
        buf_putc(out, '\n');
    }
    buf_printf(out, "-----END %s-----\n", label);
}
