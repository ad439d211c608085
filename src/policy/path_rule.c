#include "policy/path_rule.h"

#include "base/path.h"

/* What is left of `path` after `dir`, from its slash on; NULL if it is elsewhere. */
static const char *after(const char *path, const char *dir, bool fold)
{
    if (!dir[1])
        dir = "";
    return path_starts(path, dir, fold) ? path + strlen(dir) : NULL;
}

/* Feeds the components of `rest` to the glob; `*matched` is where the last match ended. */
static glob_state run(const struct glob *glob, const char *rest, bool fold, const char **matched)
{
    *matched = NULL;
    for (glob_state state = glob_start(glob);;) {
        if (glob_matched(glob, state))
            *matched = rest;
        if (!state || !rest[0] || !rest[1])
            return state;
        const char *name = rest + 1;
        rest = strchrnul(name, '/');
        state = glob_step(glob, state, name, (size_t)(rest - name), fold);
    }
}

ssize_t path_rule_match(const struct path_rule *rule, const char *path, bool fold)
{
    const char *end = after(path, rule->base, fold);
    if (end && rule->glob)
        run(rule->glob, end, fold, &end);
    return end ? end - path : -1;
}

bool path_rule_reaches_below(const struct path_rule *rule, const char *dir, bool fold)
{
    const char *rest = after(dir, rule->base, fold), *matched;
    if (!rest)
        return after(rule->base, dir, fold) != NULL;
    return rule->glob && glob_can_go_on(rule->glob, run(rule->glob, rest, fold, &matched));
}

glob_state path_rule_glob_state(const struct path_rule *rule, const char *path)
{
    if (!rule->glob)
        return 0;
    const char *rest = after(path, rule->base, false), *matched;
    return rest ? run(rule->glob, rest, false, &matched) : 0;
}

const struct path_rule *path_rules_find(const struct path_rules *rules, const char *path)
{
    return vec_find(rule, rules, path_rule_match(rule, path, false) >= 0);
}

bool path_rules_concern(const struct path_rules *rules, const char *dir)
{
    return vec_find(rule, rules,
                    path_rule_match(rule, dir, false) >= 0 ||
                        path_rule_reaches_below(rule, dir, false));
}
