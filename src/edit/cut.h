/* cut: take one value out of a settings file's text, and leave the rest as it is. */
#pragma once

#include "settings/document.h"

/* `path` is a dotted key in which a number stands for an item of a list: "hooks.Stop.0". Lists
 * and objects that would be left empty go too, unless they hold a comment. `out` is UTF-8. False
 * if there is no such value. */
bool cut_value(const struct document *document, const char *path, struct buf *out);
/* The same, but what is left empty stays. */
bool cut_item(const struct document *document, const char *path, struct buf *out);
