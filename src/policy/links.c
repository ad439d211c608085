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

/* The rest of the rule's base, if the link is on the way to it. */
static const char *base_below(const struct path_rule *rule, const char *link)
{
    const char *rest = path_below(rule->base, link);
    return rest && (*rest || !rule->glob) ? rest : NULL;
}

bool policy_heeds_link(const struct policy *policy, const char *link)
{
    const struct credential_policy *credentials = &policy->credentials;
    return vec_find(rule, &policy->files.deny_read, base_below(rule, link)) ||
           vec_find(file, &credentials->stand_ins, path_below(file->path, link)) ||
           vec_find(path, &credentials->mixed, path_below(*path, link)) ||
           any_reaches(&policy->files.deny_read, link) ||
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
        *rest = (struct glob){ whole->text,          whole->count - done, whole->parts + done,
                               whole->spans >> done, whole->letters,      whole->spares_git };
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

static void carry_bases(struct arena *arena, struct path_rules *rules, const char *link,
                        const char *target)
{
    rules->cap = rules->len;
    for (size_t i = 0, count = rules->len; i < count; i++) {
        struct path_rule rule = rules->items[i];
        const char *rest = base_below(&rule, link);
        if (rest)
            rule.base = path_join(arena, target, rest);
        if (rest && !has_rule(rules, rule.base, rule.glob ? rule.glob->parts : NULL))
            vec_push(arena, rules, rule);
    }
}

static void carry_stand_ins(struct arena *arena, struct credential_policy *credentials,
                            const char *link, const char *target)
{
    const struct credential_policy before = *credentials;
    credentials->stand_ins.cap = credentials->stand_ins.len;
    credentials->mixed.cap = credentials->mixed.len;
    vec_each (file, &before.stand_ins)
        if (path_below(file->path, link))
            vec_push(arena, &credentials->stand_ins,
                     { path_join(arena, target, path_below(file->path, link)), file->text });
    vec_each (path, &before.mixed)
        if (path_below(*path, link))
            vec_push(arena, &credentials->mixed, path_join(arena, target, path_below(*path, link)));
}

void policy_follow_link(struct arena *arena, struct policy *policy, const char *link,
                        const char *target)
{
    carry_bases(arena, &policy->files.deny_read, link, target);
    carry_stand_ins(arena, &policy->credentials, link, target);
    carry(arena, &policy->files.deny_read, link, target);
    carry(arena, &policy->files.deny_write, link, target);
}
