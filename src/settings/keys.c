#include "settings/keys.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>

static const struct key_info keys[KEY_COUNT] = {
#define KEY(key, name, type, flags, ...) { name, type, flags },
#include "settings/keys.def"
#undef KEY
};

static const char *const sections[] = {
    "sandbox", "sandbox.filesystem", "sandbox.network", "sandbox.credentials", "permissions",
    "cordon",
};

const struct key_info *key_info(enum key key)
{
    return &keys[key];
}

bool key_is_list(enum key key)
{
    return keys[key].type >= TYPE_STRINGS;
}

const char *key_name(enum key key, const struct dialect *dialect)
{
    if (!keys[key].name || keys[key].flags & dialect->lacks)
        return NULL;
    return text_after(keys[key].name, dialect->implied);
}

enum key key_find(const char *name, const struct dialect *dialect)
{
    enum key key = 0;
    while (key < KEY_COUNT && !(key_name(key, dialect) && text_is(key_name(key, dialect), name)))
        key++;
    return key;
}

bool key_is_section(const char *name, const struct dialect *dialect)
{
    for (size_t i = 0; i < COUNT(sections); i++) {
        const char *section = text_after(sections[i], dialect->implied);
        if (section && text_is(section, name))
            return true;
    }
    return false;
}

static bool is_top_level(const char *name)
{
    return key_is_section(name, &claude_dialect) || key_find(name, &claude_dialect) != KEY_COUNT;
}

const struct dialect claude_dialect = {
    .program = "Claude Code",
    .flag = "--settings",
    .empty = "{}",
    .implied = "",
    .lacks = KEY_BARE_ONLY,
    .has_variables = true,
    .is_top_level = is_top_level,
};

const char *key_last_word(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* Whether at most `slips` insertions, deletions, changes or swaps turn one word into the other.
 * Case, '_' and '-' are free. */
static bool is_near(const char *a, const char *b, size_t slips)
{
    for (;; a++, b++) {
        while (*a == '_' || *a == '-')
            a++;
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            break;
    }
    if (!*a || !*b)
        return strnlen(*a ? a : b, slips + 1) <= slips;
    if (slips-- == 0)
        return false;
    return is_near(a + 1, b + 1, slips) || is_near(a + 1, b, slips) || is_near(a, b + 1, slips) ||
           (a[0] == b[1] && a[1] == b[0] && is_near(a + 2, b + 2, slips));
}

enum key key_nearest(const char *name, const struct dialect *dialect, size_t slips)
{
    const char *word = key_last_word(name);
    enum key best = KEY_COUNT;
    for (size_t used = 0; used <= slips && best == KEY_COUNT; used++)
        for (enum key key = 0; key < KEY_COUNT; key++)
            if ((best == KEY_COUNT || keys[best].flags & KEY_NO_EFFECT) && key_name(key, dialect) &&
                is_near(word, key_last_word(keys[key].name), used))
                best = key;
    return best;
}

const char *key_nearest_section(const char *name, size_t slips)
{
    for (size_t i = 0; i < COUNT(sections); i++)
        if (is_near(key_last_word(name), key_last_word(sections[i]), slips))
            return sections[i];
    return NULL;
}
