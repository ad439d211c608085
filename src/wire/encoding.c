#include "wire/encoding.h"

#include "wire/reader.h"

#include <ctype.h>
#include <stdlib.h>

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static const char alphabets[][65] = {
    [BASE64_PADDED] = LETTERS_AND_DIGITS "+/",
    [BASE64_URL] = LETTERS_AND_DIGITS "-_",
};

void base64_encode(struct buf *out, const void *bytes, size_t len, enum base64_style style)
{
    for (struct reader r = reader_of(bytes, len); r.left > 0;) {
        size_t count = r.left < 3 ? r.left : 3;
        uint32_t group = reader_number(&r, count) << 8 * (3 - count);
        for (size_t i = 0; i <= count; i++)
            buf_putc(out, alphabets[style][group >> (18 - 6 * i) & 63]);
        if (style == BASE64_PADDED)
            buf_add(out, "==", 3 - count);
    }
}

/* The quick way, which matters for the system's roots: they are decoded for every masked run. */
static bool decode_four(const uint8_t values[256], const char *text, char out[3])
{
    const uint8_t *at = (const uint8_t *)text;
    uint32_t group = (values[at[0]] - 1U) << 18 | (values[at[1]] - 1U) << 12 |
                     (values[at[2]] - 1U) << 6 | (values[at[3]] - 1U);
    out[0] = (char)(group >> 16);
    out[1] = (char)(group >> 8);
    out[2] = (char)group;
    return group >> 24 == 0;
}

bool base64_decode(struct buf *out, const char *text, size_t len)
{
    uint8_t values[256] = { 0 }; /* each digit's value, plus one */
    for (uint8_t i = 0; i < 64; i++)
        values[(uint8_t)alphabets[0][i]] = values[(uint8_t)alphabets[1][i]] = i + 1;

    char *room = buf_reserve(out, len);
    size_t count = 0, bits = 0;
    uint32_t group = 0;
    for (size_t i = 0; i < len; i++) {
        for (; bits == 0 && len - i > 4 && decode_four(values, text + i, room + count); i += 4)
            count += 3;
        uint8_t value = values[(uint8_t)text[i]];
        if (!value && text[i] != '=' && text[i] != '\n' && text[i] != '\r')
            return false;
        if (!value)
            continue;
        group = group << 6 | (value - 1U);
        if ((bits += 6) >= 8)
            room[count++] = (char)(group >> (bits -= 8));
    }
    buf_commit(out, count);
    return bits < 6;
}

void percent_encode(struct buf *out, const char *bytes, size_t len, const char *kept)
{
    for (size_t i = 0; i < len; i++) {
        if (bytes[i] && (strchr(LETTERS_AND_DIGITS "-._~", bytes[i]) || strchr(kept, bytes[i])))
            buf_putc(out, bytes[i]);
        else
            buf_printf(out, "%%%02X", (uint8_t)bytes[i]);
    }
}

void percent_decode(struct buf *out, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        char byte = text[i];
        if (byte == '%' && len - i > 2 && isxdigit((uint8_t)text[i + 1]) &&
            isxdigit((uint8_t)text[i + 2])) {
            byte = (char)strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
            i += 2;
        }
        buf_putc(out, byte);
    }
}

void hex_encode(struct buf *out, const void *bytes, size_t len)
{
    for (struct reader r = reader_of(bytes, len); r.left > 0;)
        buf_printf(out, "%02x", reader_u8(&r));
}
