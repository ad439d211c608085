#include "survey/aliases.h"

#include "base/path.h"
#include "base/text.h"

#include <sys/stat.h>

/* Later mounts can cover either one. In doubt, they do not. What is absent goes by its directory.
 */
static bool is_same_file(struct arena *arena, const char *a, const char *b)
{
    struct stat first, second;
    bool has_first = path_may_exist(a, &first), has_second = path_may_exist(b, &second);
    if (!has_first && !has_second)
        return is_same_file(arena, path_parent(arena, a), path_parent(arena, b));
    return has_first && has_second &&
           (!first.st_mode || !second.st_mode ||
            (first.st_dev == second.st_dev && first.st_ino == second.st_ino));
}

static void add_aliases(struct arena *arena, const struct mount_table *mounts,
                        const struct path_rule *rule, struct path_rules *out)
{
    const struct mount_entry *holder = mount_table_holder(mounts, rule->base);
    if (!holder)
        return;
    vec_each (mount, mounts) {
        if (mount == holder || !text_is(mount->device, holder->device))
            continue;
        const char *inner = path_join(arena, holder->root, path_below(rule->base, holder->point));
        const char *whole = path_below(inner, mount->root), *part = path_below(mount->root, inner);
        if (!whole && !part)
            continue;
        const char *original = whole ? rule->base : path_join(arena, rule->base, part);
        const char *alias = path_join(arena, mount->point, whole ? whole : "");
        if (!text_is(alias, original) && (whole || path_rule_match(rule, original, false) >= 0) &&
            is_same_file(arena, original, alias))
            vec_push(arena, out, { alias, whole ? rule->glob : NULL, rule->flags, rule->origin });
    }
}

static bool has_twin(const struct mount_table *mounts, const struct mount_entry *mount)
{
    return vec_find(other, mounts, other != mount && text_is(other->device, mount->device));
}

struct path_rules aliases_of_rules(struct arena *arena, const struct mount_table *mounts,
                                   const struct path_rules *rules)
{
    struct path_rules aliases = { 0 };
    /* Most rules lie on one filesystem that is mounted once. */
    struct mount_table twins = { 0 };
    vec_each (mount, mounts)
        if (has_twin(mounts, mount))
            vec_push(arena, &twins, *mount);
    vec_each (rule, rules)
        if (mount_table_holder(&twins, rule->base))
            add_aliases(arena, mounts, rule, &aliases);
    return aliases;
}
