#include "plan/mounted.h"

#include "base/path.h"
#include "base/text.h"

#include <unistd.h>

bool mounted_each_grant(enum tier tier, const struct policy *policy)
{
    return tier == TIER_NO_BROKER || policy->boundary.image.root;
}

/* A name that looks like a file's is left for the user. */
static bool looks_like_a_file(const char *name)
{
    return strchr(name + 1, '.') ||
           (name[0] == '.' && (text_ends(name, "rc") || text_ends(name, "history")));
}

static bool is_in_another_grant(const struct file_policy *files, const struct path_rule *rule)
{
    vec_each (other, &files->allow_write)
        if (!other->glob && !(other->flags & RULE_OWN_NAMES) &&
            path_below(rule->base, other->base) && access(other->base, F_OK) == 0)
            return true;
    return files->disabled;
}

struct strings mounted_needs(struct arena *arena, enum tier tier, const struct policy *policy)
{
    struct strings needs = { 0 };
    vec_each (rule, &policy->files.allow_write)
        if (mounted_each_grant(tier, policy) && !rule->glob &&
            !is_in_another_grant(&policy->files, rule) &&
            !looks_like_a_file(path_leaf(rule->base)) &&
            (!path_below(rule->base, "/dev") || path_below(rule->base, "/dev/shm")) &&
            !path_rules_find(&policy->files.deny_write, rule->base))
            vec_push(arena, &needs, rule->base);
    return needs;
}

void mounted_drop_shared_tmp(struct plan *plan)
{
    struct path_rules others = { 0 };
    vec_each (rule, &plan->policy.files.allow_write)
        if (!(rule->flags & RULE_OWN_NAMES))
            vec_push(plan->arena, &others, *rule);
    plan->policy.files.allow_write = others;
}
