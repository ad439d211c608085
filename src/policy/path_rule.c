#include "policy/path_rule.h"

#include <string.h>
#include <strings.h>

/* What is left of `path` after `dir`, from its slash on; NULL if it is elsewhere. */
static const char *after(const char *path, const char *dir, bool fold)
{
    size_t len = dir[1] ? strlen(dir) : 0;
    if ((fold ? strncasecmp(path, dir, len) : strncmp(path, dir, len)) != 0)
        return NULL;
    return path[len] == '/' || !path[len] ? path + len : NULL;
}

/* Feeds the components of `rest` to the glob; `*matched` is where the last match ended. */
static glob_state run(const struct glob *glob, const char *rest, bool fold, const char **matched)
{
    glob_state state = glob_start(glob);
    *matched = glob_matched(glob, state) ? rest : NULL;
    while (state && rest[0] && rest[1]) {
        size_t len = (size_t)(strchrnul(rest + 1, '/') - (rest + 1));
        state = glob_step(glob, state, rest + 1, len, fold);
        rest += len + 1;
        if (glob_matched(glob, state))
            *matched = rest;
    }
    return state;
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
    const char *rest = rule->glob ? after(path, rule->base, false) : NULL, *matched;
    return rest ? run(rule->glob, rest, false, &matched) : 0;
}

const struct path_rule *path_rules_find(const struct path_rules *rules, const char *path)
{
    vec_each (rule, rules)
        if (path_rule_match(rule, path, false) >= 0)
            return rule;
    return NULL;
}
