#include "policy/links.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"

struct decision policy_decide_link(const struct policy *policy, const char *link)
{
    static const struct decision visible = { VERDICT_ALLOW, NULL, "no rule hides it",
                                             .liftable = false };
    vec_each (kept, &policy->files.kept_links)
        if (text_is(*kept, link))
            return visible;
    AUTO_ARENA struct arena arena = { 0 };
    struct decision decision = policy_decide_read(policy, path_parent(&arena, link));
    if (decision.verdict == VERDICT_ALLOW)
        return visible;
    decision.liftable = policy_decide_read(policy, link).liftable;
    return decision;
}

/* The built-in patterns are for files of the project itself. */
static glob_state state_at(const struct path_rule *rule, const char *link)
{
    return rule->flags & RULE_PROTECTED ? 0 : path_rule_glob_state(rule, link);
}

static bool any_reaches(const struct path_rules *rules, const char *link)
{
    return vec_find(rule, rules, state_at(rule, link));
}

bool policy_heeds_link(const struct policy *policy, const char *link)
{
    return any_reaches(&policy->files.deny_read, link) ||
           any_reaches(&policy->files.deny_write, link);
}

/* Links that lead back to their own directory would otherwise multiply the rules. */
static bool has_rule(const struct path_rules *rules, const char *base, const char *const *parts)
{
    return vec_find(rule, rules,
                    (rule->glob ? rule->glob->parts : NULL) == parts && text_is(rule->base, base));
}

/* The rule that is left of `rule` at `target`, once `done` parts of its pattern have matched. */
static void add_rest(struct arena *arena, struct path_rules *rules, struct path_rule rule,
                     size_t done, const char *target)
{
    const struct glob *whole = rule.glob;
    struct glob *rest = done < whole->count ? arena_new(arena, struct glob) : NULL;
    if (rest)
        *rest = (struct glob){ whole->text, whole->count - done, whole->parts + done,
                               whole->spans >> done, whole->letters };
    if (!has_rule(rules, target, rest ? rest->parts : NULL))
        vec_push(arena, rules, { target, rest, rule.flags, rule.origin });
}

static void carry(struct arena *arena, struct path_rules *rules, const char *link,
                  const char *target)
{
    rules->cap = rules->len;
    for (size_t i = 0, count = rules->len; i < count; i++) {
        struct path_rule rule = rules->items[i];
        glob_state state = state_at(&rule, link);
        /* The usual case: a pattern for any depth, and a link that stays in its tree. */
        if (state)
            state &= ~path_rule_glob_state(&rule, target);
        for (; state; state &= state - 1)
            add_rest(arena, rules, rule, (size_t)__builtin_ctzll(state), target);
    }
}

void policy_follow_link(struct arena *arena, struct policy *policy, const char *link,
                        const char *target)
{
    carry(arena, &policy->files.deny_read, link, target);
    carry(arena, &policy->files.deny_write, link, target);
}
