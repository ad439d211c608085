/* buf: a growing run of bytes, always followed by a NUL. */
#pragma once

#include "base/err.h"

#include <stddef.h>

/* Zero is an empty buffer. */
struct buf {
    char *data;
    size_t len, cap;
};

#define AUTO_BUF __attribute__((cleanup(buf_free)))

/* Makes room for `more` bytes and returns where they go; buf_commit counts those written. */
char *buf_reserve(struct buf *buf, size_t more) __attribute__((returns_nonnull));
void buf_commit(struct buf *buf, size_t written);

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *fmt, ...) PRINTF(2, 3);
void buf_truncate(struct buf *buf, size_t len);
void buf_free(struct buf *buf);

static inline const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}
