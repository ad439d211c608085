#include "base/glob.h"

#include "base/text.h"

bool glob_has_wildcard(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

uint64_t glob_letters(const char *text, size_t len)
{
    uint64_t letters = 0;
    for (const uint8_t *c = (const uint8_t *)text; len-- > 0; c++)
        if (*c < 0x80 && *c != '*' && *c != '?')
            letters |= UINT64_C(1) << (*c < 64 ? *c : *c % 32);
    return letters;
}

struct glob *glob_compile(struct arena *arena, const char *pattern)
{
    struct strings parts = { 0 };
    uint64_t spans = 0;
    char *rest = arena_strdup(arena, pattern);
    for (char *part; (part = strsep(&rest, "/"));) {
        if (!*part || text_is(part, "."))
            continue;
        if (parts.len == GLOB_PARTS_MAX)
            return NULL;
        spans |= (uint64_t)text_is(part, "**") << parts.len;
        vec_push(arena, &parts, part);
    }
    struct glob *glob = arena_new(arena, struct glob);
    const char *last = parts.len ? parts.items[parts.len - 1] : "";
    *glob = (struct glob){ arena_strdup(arena, pattern),
                           parts.len,
                           parts.items,
                           spans,
                           glob_letters(last, strcspn(last, "[\\")),
                           false };
    return glob;
}

/* The next character; an invalid byte stands for itself. */
static inline uint32_t take(const char **at, size_t left, bool fold)
{
    uint32_t point = (uint8_t)(*at)[0];
    size_t size = point < 0x80 ? 1 : text_decode(*at, left, &point);
    if (size == 0)
        point = (uint8_t)(*at)[0];
    *at += size ? size : 1;
    return fold && point >= 'A' && point <= 'Z' ? point + ('a' - 'A') : point;
}

static uint32_t take_quoted(const char **at, bool fold)
{
    if ((*at)[0] == '\\' && (*at)[1])
        ++*at;
    return take(at, strnlen(*at, 4), fold);
}

/* Matches `point` against the set that opens at `*pattern`. An unclosed '[' is a plain one. */
static bool take_set(const char **pattern, uint32_t point, bool fold)
{
    const char *at = *pattern + 1;
    bool negated = *at == '!' || *at == '^', found = false;
    at += negated;
    for (const char *first = at; *at && (*at != ']' || at == first);) {
        uint32_t low = take_quoted(&at, fold), high = low;
        if (at[0] == '-' && at[1] && at[1] != ']') {
            at++;
            high = take_quoted(&at, fold);
        }
        found |= point >= low && point <= high;
    }
    *pattern = *at ? at + 1 : *pattern + 1;
    return *at ? found != negated : point == '[';
}

static bool take_one(const char **pattern, uint32_t point, bool fold)
{
    if (**pattern == '[')
        return take_set(pattern, point, fold);
    if (**pattern != '?')
        return take_quoted(pattern, fold) == point;
    ++*pattern;
    return true;
}

bool glob_match_name(const char *pattern, const char *name, size_t len, bool fold)
{
    const char *end = name + len, *after_star = NULL, *resume = NULL;
    while (name < end) {
        if (*pattern == '*') {
            after_star = ++pattern;
            if (!*pattern)
                return true;
            resume = name;
        } else if (!*pattern ||
                   !take_one(&pattern, take(&name, (size_t)(end - name), fold), fold)) {
            /* Only the last star ever needs to take more. */
            if (!after_star)
                return false;
            take(&resume, (size_t)(end - resume), fold);
            name = resume;
            pattern = after_star;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

/* A `**` may stand for nothing. */
static glob_state skip_spans(const struct glob *glob, glob_state state)
{
    for (glob_state before = 0; state != before;) {
        before = state;
        state |= (state & glob->spans) << 1;
    }
    return state;
}

glob_state glob_start(const struct glob *glob)
{
    return skip_spans(glob, 1);
}

static glob_state unfinished(const struct glob *glob, glob_state state)
{
    return state & (((glob_state)1 << glob->count) - 1);
}

glob_state glob_step(const struct glob *glob, glob_state state, const char *name, size_t len,
                     bool fold)
{
    bool is_spared = glob->spares_git && len == strlen(".git") && memcmp(name, ".git", len) == 0;
    glob_state next = is_spared ? 0 : state & glob->spans;
    for (state = unfinished(glob, state) & ~glob->spans; state; state &= state - 1) {
        int i = __builtin_ctzll(state);
        if (glob_match_name(glob->parts[i], name, len, fold))
            next |= (glob_state)2 << i;
    }
    return skip_spans(glob, next);
}

bool glob_matched(const struct glob *glob, glob_state state)
{
    return state >> glob->count & 1;
}

bool glob_can_go_on(const struct glob *glob, glob_state state)
{
    return unfinished(glob, state) != 0;
}
