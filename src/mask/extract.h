/* extract: find the secrets in a text, as the first group of each match of a pattern (PCRE2). */
#pragma once

#include "base/arena.h"

enum {
    EXTRACT_MATCHES_MAX = 1000
};

struct extent {
    size_t start, end;
};

struct extents VEC(struct extent);

/* The pattern is JavaScript's, and `text` is valid UTF-8. The extents are in order and apart. */
int extract_find(struct arena *arena, const char *pattern, const char *text, struct extents *out,
                 struct err *err);
