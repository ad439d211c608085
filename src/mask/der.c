#include "mask/der.h"

#include <stdint.h>
#include <string.h>

void der_wrap_with(struct buf *der, size_t start, int tag, const char *first, size_t first_len)
{
    size_t moved = der->len - start, len = first_len + moved, digits = 0;
    for (size_t rest = len < 0x80 ? 0 : len; rest; rest >>= 8)
        digits++;
    uint8_t head[2 + sizeof len] = { (uint8_t)tag, (uint8_t)(digits ? 0x80 | digits : len) };
    for (size_t i = 0; i < digits; i++)
        head[1 + digits - i] = (uint8_t)(len >> 8 * i);

    size_t head_len = 2 + digits;
    buf_reserve(der, head_len + first_len);
    char *at = der->data + start;
    memmove(at + head_len + first_len, at, moved);
    memcpy(mempcpy(at, head, head_len), first, first_len);
    buf_commit(der, head_len + first_len);
}

void der_wrap(struct buf *der, size_t start, int tag)
{
    der_wrap_after(der, start, tag, "");
}

void der_put_value(struct buf *der, int tag, const void *bytes, size_t len)
{
    size_t start = der->len;
    buf_add(der, bytes, len);
    der_wrap(der, start, tag);
}
