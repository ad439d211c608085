/* span: find members in JSON text by position, without building a tree.
 *
 * For editing a file in place, and for one answer from a large file. The text ends in a NUL and
 * has no comments. Text that is not JSON is safe to scan, but the answers mean little. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Offsets of one member of an object, or one element of an array (then `start` is `value`). */
struct span {
    size_t start, value, end;
};

size_t span_skip_space(const char *text, size_t at);
/* The offset after the string that opens at `at`. */
size_t span_skip_string(const char *text, size_t at);

/* The top-level value. */
struct span span_root(const char *text);
/* Moves `child`, which starts as zero, to the next member or element of `parent`. */
bool span_next(const char *text, const struct span *parent, struct span *child);
bool span_is_named(const char *text, const struct span *member, const char *name);
/* The first member of that name, if `parent` is an object. */
bool span_find(const char *text, struct span parent, const char *name, struct span *out);
/* The same, but it does not read on to find the end. The result serves only as a parent. */
bool span_enter(const char *text, struct span parent, const char *name, struct span *out);
