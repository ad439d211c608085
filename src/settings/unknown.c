/* unknown: what to say about a key that cordon does not read.
 *
 * Settings files hold many keys for other purposes, so outside the sandbox's own sections only a
 * near miss is worth a word. */
#include "base/mem.h"
#include "base/text.h"
#include "settings/readings.h"
#include "settings/stages.h"

#include <strings.h>

static const char *nearest(const struct dialect *dialect, const char *word, bool ours)
{
    size_t len = strlen(word), slips = ours ? (len + 2) / 4 : len >= 12 ? 2 : len / 6;
    slips = slips > 4 ? 4 : slips;
    const char *section = key_nearest_section(word, slips > 2 ? 2 : slips);
    if (section && !text_is(section, "cordon"))
        return text_after(section, dialect->implied);
    enum key key = key_nearest(word, dialect, slips);
    return key == KEY_COUNT ? NULL : key_name(key, dialect);
}

/* Other words for permissions.deny and ask, too far from them to be slips. */
static const char *list_by_meaning(const struct origin *origin, const char *word,
                                   const json_t *value)
{
    static const char *const stems[] = { "den", "disallow", "block", "forbid", "reject", "ignore" };
    bool inside = text_after(origin->key, "permissions.");
    if (!json_is_array(value) ||
        !(inside || text_among(origin->key, "disallowedTools deniedTools ignorePatterns")))
        return NULL;
    for (size_t i = 0; i < COUNT(stems); i++)
        if (strncasecmp(word, stems[i], strlen(stems[i])) == 0)
            return key_name(KEY_DENY, &claude_dialect);
    return strncasecmp(word, "ask", 3) == 0 ? key_name(KEY_ASK, &claude_dialect) : NULL;
}

/* {"a": {"b": ...}} for a.b */
static const char *nested(struct arena *arena, const char *name)
{
    const char *dot = strchr(name, '.');
    return arena_printf(arena, "{\"%.*s\": %s}", (int)strcspn(name, "."), name,
                        dot ? nested(arena, dot + 1) : "...");
}

bool unknown_is_comment(const char *word)
{
    return strchr("_$/#", word[0]) || text_among(word, "comment description");
}

void unknown_key(struct settings *s, const struct dialect *dialect, const struct origin *origin,
                 const char *word, const json_t *value)
{
    /* Claude Code also takes this at the top level, for a mode that cordon lacks. */
    if (unknown_is_comment(word) || text_is(word, "disableAutoMode"))
        return;
    bool ours = *dialect->implied || text_after(origin->key, "sandbox.") ||
                text_after(origin->key, "cordon.");
    const char *meant = ours ? NULL : list_by_meaning(origin, word, value);
    meant = meant ? meant : nearest(dialect, readings_visible(s->arena, word), ours);
    if (!meant && !ours && !(text_after(origin->key, "permissions.") && json_is_array(value)))
        return;

    const char *message = "unknown key, so it does nothing", *fix = "remove it";
    if (meant)
        fix = arena_printf(s->arena, "write it as %s", nested(s->arena, meant));
    if (meant && text_is(meant, origin->key))
        message = arena_printf(s->arena, "a key with a dot in it does nothing; nest it, as %s",
                               nested(s->arena, meant));
    else if (meant)
        message = arena_printf(s->arena, "%s; did you mean %s?", message, meant);
    enum key key = meant ? key_find(meant, dialect) : KEY_COUNT;
    bool matters = meant && (key == KEY_COUNT || !(key_info(key)->flags & KEY_NO_EFFECT));
    note_add(s, (struct note){ "unknown-key", matters, true, *origin, message, fix });
}
