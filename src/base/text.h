/* text: string tests, and making untrusted text inert where it is shown or pasted. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool text_is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool text_among(const char *word, const char *words);
/* Whether the `len` bytes end with one of the space-separated `endings`, in either case. */
bool text_ends_with_any(const char *name, size_t len, const char *endings);
uint64_t text_hash(const void *bytes, size_t len);

/* Decodes one UTF-8 character. Returns its length, or 0 if the bytes are not valid. */
size_t text_decode(const char *text, size_t len, uint32_t *point);
bool text_is_utf8(const char *text);
void text_encode(struct buf *out, uint32_t point);

/* Appends `text` for a terminal or a log: control, C1, bidi and invalid bytes become escapes. */
void text_escape(struct buf *out, const char *text);
/* Appends `text` as one shell word, quoted only if it has to be, and inert on a terminal. */
void text_shell_quote(struct buf *out, const char *text);
/* Appends each as such a word, after a space unless `out` is empty. */
void text_shell_words(struct buf *out, const struct strings *words);

/* Prints "cordon: <message>" on stderr as one escaped line. */
void text_warn(const char *fmt, ...) PRINTF(1, 2);
