/* splice: change one value in a settings file's text, and leave every other byte as it is. */
#pragma once

#include "settings/document.h"

/* Sets the dotted key `name` to the JSON text `value` or, with `append`, adds `value` to the list
 * there. Missing objects are made, in the file's own layout. `out` is UTF-8. Returns false if
 * something of another type is in the way. */
bool splice_value(const struct document *document, const char *name, const char *value, bool append,
                  struct buf *out);

/* The first offset from `at` that is neither blank nor in a comment, in a text that has parsed. */
size_t splice_next_token(const char *text, size_t at);
