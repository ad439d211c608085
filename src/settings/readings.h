/* readings: what a deny may have been meant to say, where it is written in another syntax.
 *
 * A deny covers every reading, and so is never weaker than its author thinks. A grant covers only
 * what it says. */
#pragma once

#include "settings/settings.h"

/* The text without zero-width and direction marks, which come along when it is pasted. */
char *readings_visible(struct arena *arena, const char *text);

/* Both lists start with the text as it is written. The others are without quotes and invisible
 * characters, with `a, b` taken apart, `{a,b}` spelt out, and `~` for `$HOME`. Paths also have
 * `.a .b` taken apart, `@(a|b)` spelt out, and no `file://`. */
struct strings readings_of_command(struct arena *arena, const char *pattern);
/* `path` is the entry's value, less any '!'. Only a deny has more than one reading. */
struct strings readings_of_path(struct arena *arena, const struct entry *entry, const char *path);
/* For a deny or an ask that is no host entry: the hosts of its URLs, and of `a, b`, `user@a`, `.a`
 * and `a:*`. Each is one that host_pattern_parse takes. */
struct strings readings_of_host(struct arena *arena, const char *text);
