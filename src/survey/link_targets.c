#include "survey/link_targets.h"

#include "survey/expand.h"

#include <string.h>

struct search {
    struct arena *arena;
    struct path_rules *denies;
};

void link_targets_note(struct arena *arena, struct path_rules *targets,
                       const struct path_rule *rule, const char *path)
{
    if (path_rule_match(rule, path, false) != (ssize_t)strlen(path))
        vec_push(arena, targets, { arena_strdup(arena, path), NULL, rule->flags, rule->origin });
}

void link_targets_note_rest(struct arena *arena, struct path_rules *targets,
                            const struct path_rule *rule, glob_state state, const char *target)
{
    const struct glob *whole = rule->glob;
    state &= ~path_rule_glob_state(rule, target);
    while (glob_can_go_on(whole, state)) {
        int done = __builtin_ctzll(state);
        struct glob *rest = arena_new(arena, struct glob);
        *rest = (struct glob){ whole->text,         whole->count - (size_t)done,
                               whole->parts + done, whole->spans >> done,
                               whole->letters,      whole->spares_git };
        vec_push(arena, targets, { arena_strdup(arena, target), rest, rule->flags, rule->origin });
        state &= ~(glob_start(rest) << done);
    }
}

static void on_found(void *context, const struct path_rule *rule, const char *path)
{
    struct search *search = context;
    link_targets_note(search->arena, search->denies, rule, path);
}

void link_targets_deny(struct arena *arena, struct path_rules *denies, size_t budget)
{
    struct path_rules followed = { 0 };
    vec_each (rule, denies)
        if (!(rule->flags & RULE_PROTECTED))
            vec_push(arena, &followed, *rule);
    denies->cap = denies->len;
    struct search search = { arena, denies };
    expand_rules(&followed,
                 &(struct expansion){ on_found, &search, budget, .follows_links = true });
}
