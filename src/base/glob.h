/* glob: path patterns, matched one component at a time.
 *
 * `*` and `?` stay within a component, `**` spans any number of them, `[a-z]` is a set and a
 * backslash quotes. Dot files are not special. Time is linear in the number of components. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    GLOB_PARTS_MAX = 62
};

struct glob {
    const char *text;
    size_t count;
    const char **parts;
    uint64_t spans;   /* bit i: part i is `**` */
    uint64_t letters; /* the glob_letters that every name which completes a match has */
    bool spares_git;  /* `**` does not pass a `.git` */
};

/* The places in the pattern that the components so far can reach. Zero: it can no longer match. */
typedef uint64_t glob_state;

bool glob_has_wildcard(const char *text);

/* `pattern` is relative. Returns NULL if it has more than GLOB_PARTS_MAX components. */
struct glob *glob_compile(struct arena *arena, const char *pattern);

/* A digest of which characters occur, to rule out many patterns for one name at a glance. */
uint64_t glob_letters(const char *text, size_t len);

glob_state glob_start(const struct glob *glob);
/* With `fold`, ASCII letters match in either case. */
glob_state glob_step(const struct glob *glob, glob_state state, const char *name, size_t len,
                     bool fold);
bool glob_matched(const struct glob *glob, glob_state state);
/* Whether more components could lead to a match. */
bool glob_can_go_on(const struct glob *glob, glob_state state);

/* One component against one component's pattern. */
bool glob_match_name(const char *pattern, const char *name, size_t len, bool fold);
