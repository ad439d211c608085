#include "record/draft.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define REPLACING ".lock .tmp .part"

static bool is_new(const char *path)
{
    return access(path, F_OK) < 0;
}

static bool is_file(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 && S_ISREG(st.st_mode);
}

static bool has_room_for_a_file(const char *path)
{
    return is_file(path) || is_new(path);
}

/* The last dot of the name, unless it is the first character; or NULL. */
static char *ending_of(const char *path)
{
    char *dot = strrchr(path, '.');
    return dot && dot > path_leaf(path) ? dot : NULL;
}

bool draft_looks_random(const char *name)
{
    size_t run = 0;
    bool mixed = false;
    for (const unsigned char *at = (const void *)name; *at && !(mixed && run >= 6); at++) {
        run = isalnum(*at) || *at == '_' ? run + 1 : 0;
        mixed = run > 1 && (mixed || isupper(*at) || (isalpha(*at) && isdigit(at[-1])));
    }
    return (mixed && run >= 6) || strstr(name, "tmp");
}

bool draft_is_one(const char *path)
{
    const char *name = path_leaf(path);
    return (text_ends_with_any(name, strlen(name), REPLACING " .swp .swx ~") ||
            (draft_looks_random(name) && strpbrk(name, DIGITS))) &&
           is_new(path);
}

const char *draft_partner(struct arena *arena, const char *path)
{
    static const char *const packed[] = { ".gz", ".bz2", ".xz", ".zst" };
    const char *dot = ending_of(path);
    const char *stem = dot ? arena_strndup(arena, path, (size_t)(dot - path)) : NULL;
    if (dot && text_among(dot, REPLACING))
        return has_room_for_a_file(stem) ? stem : NULL;
    for (size_t i = 0; i < COUNT(packed) && is_new(path); i++) {
        const char *source =
            dot && text_is(dot, packed[i]) ? stem : arena_printf(arena, "%s%s", path, packed[i]);
        if (is_file(source))
            return source;
    }
    return NULL;
}

const char *draft_original(struct arena *arena, const char *path, bool is_private)
{
    char *name = arena_strdup(arena, path);
    bool varies = false, says_so = false;
    for (char *dot; (dot = ending_of(name)); *dot = '\0')
        if (text_among(dot, ".tmp .temp"))
            says_so = true;
        else if (draft_looks_random(dot) || !dot[1 + strspn(dot + 1, DIGITS)])
            varies = true;
        else
            break;
    /* Longer than the number of a rotated log, and shorter than a date. */
    const char *rest = path + strlen(name);
    bool has_pid = strlen(rest) > 2 && strlen(rest) <= 8 && !rest[strspn(rest, "." DIGITS)];
    bool is_draft = says_so ? has_room_for_a_file(name) : (is_private || has_pid) && is_file(name);
    return varies && is_draft && !strpbrk(name, "*?[\\") && is_new(path) ? name : NULL;
}
