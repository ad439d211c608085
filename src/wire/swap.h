/* swap: replace strings in a stream that arrives in pieces.
 *
 * The result does not depend on where the pieces end. Only a tail that could begin a match is held
 * back, so memory is bounded and an event stream is not delayed. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

#include <stdbool.h>

struct swap {
    const char *from, *to; /* `from` is not empty */
};

/* The earliest match wins, and then the longest. */
struct swaps VEC(struct swap);

struct swapper {
    const struct swaps *swaps;
    struct buf tail;
};

#define AUTO_SWAPPER __attribute__((cleanup(swapper_free)))

/* Appends the result so far; with `last`, all of it. */
void swapper_feed(struct swapper *swapper, const void *bytes, size_t len, bool last,
                  struct buf *out);
void swapper_free(struct swapper *swapper);

const char *swap_text(struct arena *arena, const struct swaps *swaps, const char *text);
bool swaps_change_length(const struct swaps *swaps);
