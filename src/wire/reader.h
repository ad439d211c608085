/* reader: the one bounded way through bytes from the wire.
 *
 * Failure sticks: read the fields, then check `truncated` before using any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *at;
    size_t left;
    bool truncated;
};

static inline struct reader reader_of(const void *bytes, size_t len)
{
    return (struct reader){ bytes, len, false };
}

static inline const uint8_t *reader_bytes(struct reader *r, size_t n)
{
    if (r->truncated || n > r->left) {
        r->truncated = true;
        return NULL;
    }
    const uint8_t *start = r->at;
    if (n > 0)
        r->at += n;
    r->left -= n;
    return start;
}

/* A big-endian number of up to four bytes. */
static inline uint32_t reader_number(struct reader *r, size_t size)
{
    const uint8_t *bytes = reader_bytes(r, size);
    uint32_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static inline uint8_t reader_u8(struct reader *r)
{
    return (uint8_t)reader_number(r, 1);
}

static inline uint16_t reader_be16(struct reader *r)
{
    return (uint16_t)reader_number(r, 2);
}

/* The next `n` bytes, as a reader of their own. */
static inline struct reader reader_take(struct reader *r, size_t n)
{
    const uint8_t *bytes = reader_bytes(r, n);
    return (struct reader){ bytes, r->truncated ? 0 : n, r->truncated };
}

/* The same for bytes that follow their own count, a number of `size` bytes. */
static inline struct reader reader_counted(struct reader *r, size_t size)
{
    return reader_take(r, reader_number(r, size));
}

/* The same for the bytes before the next `end`, which is passed over. */
static inline struct reader reader_until(struct reader *r, char end)
{
    const uint8_t *found = r->left ? memchr(r->at, end, r->left) : NULL;
    struct reader part = reader_take(r, found ? (size_t)(found - r->at) : SIZE_MAX);
    reader_bytes(r, 1);
    return part;
}

/* Passes over `text` if it comes next. */
static inline bool reader_skip(struct reader *r, const char *text)
{
    size_t len = strlen(text);
    return len <= r->left && memcmp(r->at, text, len) == 0 && reader_bytes(r, len);
}

/* Passes over `last` if the bytes end with it. */
static inline bool reader_trim(struct reader *r, char last)
{
    bool found = r->left > 0 && r->at[r->left - 1] == (uint8_t)last;
    r->left -= found;
    return found;
}

/* Copies all that is left as a string. False if it does not fit or holds a NUL. */
static inline bool reader_text(struct reader r, char *out, size_t size)
{
    if (r.truncated || r.left >= size || (r.left && memchr(r.at, '\0', r.left)))
        return false;
    if (r.left)
        memcpy(out, r.at, r.left);
    out[r.left] = '\0';
    return true;
}
