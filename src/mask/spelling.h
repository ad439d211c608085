/* spelling: the ways in which programs write a secret in a form, a URL or JSON, or read it there.
 *
 * A client escapes the stand-in and never the secret. So the stand-in has a mark that changes when
 * the secret would, and each of its spellings stands for that spelling of the secret. */
#pragma once

#include "base/arena.h"

enum spelling {
    SPELLING_AS_IT_IS,
    SPELLING_PERCENT,
    SPELLING_PERCENT_PATH, /* with its slashes */
    SPELLING_FROM_PERCENT,
    SPELLING_JSON,
    SPELLING_FROM_JSON,
    SPELLING_JSON_SLASH, /* PHP's */
    SPELLING_JSON_PLUS,  /* .NET's */
    SPELLING_JSON_ASCII, /* Python's */
    SPELLING_JSON_HTML,  /* Go's */
    SPELLINGS,
};

/* Of the hex digits in %XX and \uXXXX, which mean the same in either. */
enum hex_case {
    HEX_AS_IT_IS,
    HEX_LOWER,
    HEX_UPPER,
    HEX_CASES,
};

/* "" if the secret means the same without escapes. */
const char *spelling_mark(const char *secret);
/* Returns `text` itself if it cannot be read so. */
const char *spelling_of(struct arena *arena, const char *text, enum spelling way,
                        enum hex_case hex);
