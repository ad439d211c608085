#include "wire/swap.h"

#include <stdint.h>
#include <string.h>

enum {
    GRAM_BYTES = 4,
    STRIDE_MAX = 16,
    SLOT_BITS_MIN = 10,
    SLOT_BITS_MAX = 20,
    SLOTS_FOR_EACH = 32, /* so that nearly every probe finds an empty one */
};

/* The text is probed once every `stride` bytes. A match then has one of its first `stride` grams
 * at a probe, and the table has each of those. */
struct swap_index {
    size_t gram, stride;
    unsigned bits;
    uint32_t *slots; /* the first of each chain; entries count from 1 */
    struct entry {
        uint32_t next, offset;
        size_t swap, len;
    } * entries;
};

static inline uint32_t *find_slot(const struct swap_index *index, const char *at)
{
    uint32_t gram = (uint8_t)*at;
    if (index->gram == GRAM_BYTES)
        memcpy(&gram, at, GRAM_BYTES);
    return &index->slots[gram * 0x9e3779b1U >> (32 - index->bits)];
}

static void choose_shape(struct swap_index *index, const struct swaps *swaps)
{
    size_t shortest = STRIDE_MAX + GRAM_BYTES - 1;
    vec_each (swap, swaps) {
        size_t len = strlen(swap->from);
        shortest = len < shortest ? len : shortest;
    }
    index->gram = shortest < GRAM_BYTES ? 1 : GRAM_BYTES;
    index->stride = shortest - index->gram + 1;
    index->bits = SLOT_BITS_MIN;
    while (index->bits < SLOT_BITS_MAX &&
           (size_t)1 << index->bits < swaps->len * index->stride * SLOTS_FOR_EACH)
        index->bits++;
}

void swaps_index(struct arena *arena, struct swaps *swaps)
{
    struct swap_index *index = arena_new(arena, struct swap_index);
    choose_shape(index, swaps);
    index->slots = arena_alloc(arena, sizeof *index->slots << index->bits);
    index->entries = arena_alloc(arena, (1 + swaps->len * index->stride) * sizeof *index->entries);
    uint32_t count = 0;
    for (size_t i = 0; i < swaps->len; i++) {
        size_t len = strlen(swaps->items[i].from);
        for (uint32_t offset = 0; offset < index->stride; offset++) {
            uint32_t *slot = find_slot(index, swaps->items[i].from + offset);
            index->entries[++count] = (struct entry){ *slot, offset, i, len };
            *slot = count;
        }
    }
    swaps->index = index;
}

struct match {
    size_t start, len;
    const char *to; /* NULL if there is none */
};

static struct match check_probe(const struct swaps *swaps, const char *bytes, size_t len, size_t at,
                                size_t probe)
{
    struct match best = { .start = len };
    const struct entry *entries = swaps->index->entries;
    for (uint32_t i = *find_slot(swaps->index, bytes + probe); i; i = entries[i].next) {
        const struct entry *entry = &entries[i];
        const struct swap *swap = &swaps->items[entry->swap];
        size_t start = probe - entry->offset;
        if (entry->offset <= probe - at && entry->len <= len - start &&
            (start < best.start || (start == best.start && entry->len >= best.len)) &&
            memcmp(bytes + start, swap->from, entry->len) == 0)
            best = (struct match){ start, entry->len, swap->to };
    }
    return best;
}

static struct match find_whole(const struct swaps *swaps, const char *bytes, size_t len, size_t at)
{
    const struct swap_index index = *swaps->index;
    for (size_t probe = at + index.stride - 1; probe + index.gram <= len; probe += index.stride) {
        if (!*find_slot(&index, bytes + probe))
            continue;
        struct match match = check_probe(swaps, bytes, len, at, probe);
        if (match.to)
            return match;
    }
    return (struct match){ .start = len };
}

/* Where the first match from `at` on starts that the end cuts short, or else `len`. */
static size_t find_cut(const struct swaps *swaps, const char *bytes, size_t len, size_t at)
{
    size_t first = len;
    vec_each (swap, swaps) {
        size_t size = strlen(swap->from);
        const char *start = bytes + (len - at < size ? at : len - size + 1);
        for (; start < bytes + first; start++) {
            start = memchr(start, swap->from[0], (size_t)(bytes + first - start));
            if (!start)
                break;
            if (memcmp(start, swap->from, (size_t)(bytes + len - start)) == 0)
                first = (size_t)(start - bytes);
        }
    }
    return first;
}

/* Returns how many bytes it dealt with. */
static size_t replace(const struct swaps *given, const char *bytes, size_t len, bool last,
                      struct buf *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct swaps indexed = *given, *swaps = &indexed;
    if (!swaps->index)
        swaps_index(&arena, swaps);
    size_t at = 0, cut = last ? len : find_cut(swaps, bytes, len, 0);
    while (swaps->len > 0) {
        struct match match = find_whole(swaps, bytes, len, at);
        if (match.start >= cut)
            break;
        buf_add(out, bytes + at, match.start - at);
        buf_puts(out, match.to);
        at = match.start + match.len;
        if (at > cut)
            cut = find_cut(swaps, bytes, len, at);
    }
    buf_add(out, bytes + at, cut - at);
    return cut;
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
    if (swaps->len == 0)
        return text;
    AUTO_BUF struct buf out = { 0 };
    replace(swaps, text, strlen(text), true, &out);
    return arena_strdup(arena, buf_str(&out));
}

bool swaps_change_length(const struct swaps *swaps)
{
    return vec_find(swap, swaps, strlen(swap->from) != strlen(swap->to));
}

void swaps_keep_length(struct arena *arena, struct swaps *swaps)
{
    vec_each (swap, swaps) {
        size_t len = strlen(swap->from);
        char *fitted = memset(arena_alloc(arena, len + 1), '_', len);
        swap->to = memcpy(fitted, swap->to, strnlen(swap->to, len));
    }
}
