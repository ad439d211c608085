/* shadows: whether a grant names something that a read deny hides. The denies are sorted, so that
 * only those above and below the grant are compared with it. */
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "settings/stages.h"

#include <stdlib.h>

struct shadow {
    const struct path_rule *deny;
    const struct entry *entry;
};

struct shadows VEC(struct shadow);

static int by_base(const void *left, const void *right)
{
    const struct shadow *first = left, *second = right;
    return path_compare(first->deny->base, second->deny->base);
}

void shadows_index(struct settings *s)
{
    s->shadows = arena_new(s->arena, struct shadows);
    vec_each (entry, &s->entries)
        if (entry->feeds == KEY_DENY_READ)
            vec_each (deny, &entry->rules)
                vec_push(s->arena, s->shadows, { deny, entry });
    vec_sort(s->shadows, by_base);
}

bool shadows_rule(const struct path_rule *deny, const struct path_rule *allow)
{
    if (path_rule_match(deny, allow->base, false) >= 0)
        return true;
    if (!allow->glob)
        return false;
    return path_rule_reaches_below(allow, deny->base, false) ||
           path_rule_match(allow, deny->base, false) == (ssize_t)strlen(deny->base);
}

/* Tries the denies whose base is `dir` and, with `below`, those under it. */
static bool is_shadowed_from(const struct shadows *shadows, const char *dir, bool below,
                             const struct path_rule *allow, unsigned scopes)
{
    size_t at = 0;
    for (size_t end = shadows->len; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (path_compare(shadows->items[middle].deny->base, dir) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < shadows->len; at++) {
        const struct shadow *it = &shadows->items[at];
        if (below ? !path_below(it->deny->base, dir) : !text_is(it->deny->base, dir))
            break;
        if (!it->entry->drop && entry_in(it->entry, scopes) && shadows_rule(it->deny, allow))
            return true;
    }
    return false;
}

bool shadows_cover(const struct settings *s, const struct entry *entry, unsigned scopes)
{
    vec_each (allow, &entry->rules) {
        if (is_shadowed_from(s->shadows, allow->base, allow->glob != NULL, allow, scopes))
            return true;
        AUTO_MEM char *above = mem_strdup(allow->base);
        for (char *slash; (slash = strrchr(above, '/'));) {
            *slash = '\0';
            if (is_shadowed_from(s->shadows, *above ? above : "/", false, allow, scopes))
                return true;
        }
    }
    return false;
}

bool entry_widens_sandbox(const struct settings *s, const struct entry *entry)
{
    if (entry->feeds == KEY_ENABLED || entry->feeds == KEY_FAIL_IF_UNAVAILABLE)
        return !entry->number && settings_find_true(s, entry->feeds, SCOPE_BIT(SCOPE_USER));
    if (entry->feeds == KEY_ALLOW_READ)
        return shadows_cover(s, entry, SCOPES_TRUSTED);
    return key_info(entry->feeds)->flags & KEY_LOOSENS && entry_loosens(entry);
}
