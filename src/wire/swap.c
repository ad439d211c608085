#include "wire/swap.h"

#include "base/mem.h"

#include <string.h>

/* Where the first whole match from `at` on starts, or else a match that the end cuts short. */
static size_t find(const char *from, const char *bytes, size_t at, size_t len, bool last)
{
    size_t size = strlen(from);
    const char *whole = memmem(bytes + at, len - at, from, size);
    if (whole)
        return (size_t)(whole - bytes);
    for (size_t start = len - at < size ? at : len - size + 1; !last && start < len; start++)
        if (bytes[start] == from[0] && memcmp(bytes + start, from, len - start) == 0)
            return start;
    return len;
}

/* Returns how many bytes it dealt with. */
static size_t replace(const struct swaps *swaps, const char *bytes, size_t len, bool last,
                      struct buf *out)
{
    AUTO_MEM size_t *starts = mem_resize(NULL, swaps->len, sizeof *starts);
    for (size_t at = 0;;) {
        const struct swap *best = NULL;
        size_t start = len;
        for (size_t i = 0; i < swaps->len; i++) {
            const struct swap *swap = &swaps->items[i];
            if (at == 0 || starts[i] < at)
                starts[i] = find(swap->from, bytes, at, len, last);
            if (starts[i] < start ||
                (best && starts[i] == start && strlen(swap->from) > strlen(best->from))) {
                best = swap;
                start = starts[i];
            }
        }
        buf_add(out, bytes + at, start - at);
        if (!best || strlen(best->from) > len - start)
            return start;
        buf_puts(out, best->to);
        at = start + strlen(best->from);
    }
}

void swapper_feed(struct swapper *swapper, const void *bytes, size_t len, bool last,
                  struct buf *out)
{
    AUTO_BUF struct buf joined = swapper->tail;
    swapper->tail = (struct buf){ 0 };
    if (joined.len > 0 || len == 0) {
        buf_add(&joined, bytes, len);
        bytes = joined.data;
        len = joined.len;
    }
    size_t used = replace(swapper->swaps, bytes, len, last, out);
    if (used < len)
        buf_add(&swapper->tail, (const char *)bytes + used, len - used);
}

void swapper_free(struct swapper *swapper)
{
    buf_free(&swapper->tail);
}

const char *swap_text(struct arena *arena, const struct swaps *swaps, const char *text)
{
    AUTO_BUF struct buf out = { 0 };
    replace(swaps, text, strlen(text), true, &out);
    return arena_strdup(arena, buf_str(&out));
}

bool swaps_change_length(const struct swaps *swaps)
{
    vec_each (swap, swaps)
        if (strlen(swap->from) != strlen(swap->to))
            return true;
    return false;
}
