#include "policy/files.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/fold.h"
#include "policy/git_paths.h"
#include "policy/names.h"

#include <ctype.h>

static struct decision allow(const struct origin *rule, const char *reason)
{
    return (struct decision){ .verdict = VERDICT_ALLOW, .rule = rule, .reason = reason };
}

static struct decision deny(const struct origin *rule, enum denial_cause cause, bool liftable)
{
    return (struct decision){
        .verdict = VERDICT_DENY, .rule = rule, .liftable = liftable, .cause = cause
    };
}

struct match {
    const struct path_rule *rule;
    ssize_t len;
};

/* A protected path comes before any other, and of two that name the same, a deny before an ask. */
static bool outranks(struct match match, struct match other)
{
    if (match.len < 0 || !other.rule)
        return match.len >= 0;
    if ((match.rule->flags ^ other.rule->flags) & RULE_PROTECTED)
        return match.rule->flags & RULE_PROTECTED;
    return match.len > other.len || (match.len == other.len && other.rule->flags & RULE_ASK);
}

static struct match deepest(const struct path_rules *rules, const char *path, unsigned left_out)
{
    struct match best = { NULL, -1 };
    vec_each (rule, rules) {
        struct match match = { rule, path_rule_match(rule, path, false) };
        if (!(rule->flags & left_out) && outranks(match, best))
            best = match;
    }
    return best;
}

static bool is_reopened(const struct file_policy *files, const char *path, struct match denied)
{
    return !(denied.rule->flags & RULE_PROTECTED) &&
           deepest(&files->allow_read, path, 0).len + files->allow_wins_ties > denied.len;
}

/* The rule that hides `path`, if no deeper allow reopens it. A deny beats an ask. */
static struct match hidden_by(const struct file_policy *files, const char *path)
{
    struct match closest = deepest(&files->deny_read, path, 0);
    if (!closest.rule || is_reopened(files, path, closest))
        return (struct match){ NULL, -1 };
    if (!(closest.rule->flags & RULE_ASK))
        return closest;
    struct match denied = deepest(&files->deny_read, path, RULE_ASK);
    if (denied.rule && !is_reopened(files, path, denied))
        return denied;
    return closest;
}

static struct decision ask(const struct path_rule *rule)
{
    return (struct decision){ .verdict = VERDICT_ASK, .rule = &rule->origin };
}

static struct decision deny_hidden(const struct file_policy *files, struct match hidden,
                                   const char *path)
{
    unsigned flags = hidden.rule->flags;
    if (flags & RULE_ASK)
        return ask(hidden.rule);
    /* An allowRead has to be deeper than the deny, but it takes a store out of the preset. */
    bool liftable = files->allow_wins_ties || flags & RULE_SECRET || path[hidden.len] != '\0';
    return deny(&hidden.rule->origin, CAUSE_RULE, liftable && !(flags & RULE_PROTECTED));
}

struct decision policy_decide_read(const struct policy *policy, const char *path)
{
    const struct file_policy *files = &policy->files;
    if (files->disabled)
        return allow(NULL, "file rules are disabled");
    struct match hidden = hidden_by(files, path);
    if (hidden.rule)
        return deny_hidden(files, hidden, path);
    const struct path_rule *reopened = deepest(&files->allow_read, path, 0).rule;
    if (reopened)
        return allow(&reopened->origin, "reopened");
    return allow(NULL, "no rule hides it");
}

const struct stand_in *policy_find_stand_in(const struct policy *policy, const char *path)
{
    return vec_find(file, &policy->credentials.stand_ins, text_is(file->path, path));
}

static bool rule_forbids(const struct path_rule *rule, const struct write_query *query,
                         const char *path)
{
    ssize_t len = path_rule_match(rule, path, query->folds);
    if (len < 0) {
        /* A link on the way to a denied name would decide where that name leads. Patterns that
         * match at any depth have no such way. */
        return query->change == CHANGE_SYMLINK && !(rule->flags & RULE_IF_EXISTING) &&
               (!rule->glob || !rule->glob->spans || path_below(rule->base, path)) &&
               path_rule_reaches_below(rule, path, query->folds);
    }
    if (query->gitmodules_vetted && rule->flags & RULE_PROTECTED &&
        text_is(rule->origin.text, ".gitmodules"))
        return false;
    if (rule->flags & RULE_NOT_A_DIR)
        return !path[len] && !query->is_dir;
    if (rule->flags & RULE_IF_EXISTING) {
        /* Packages ship such names, and must stay removable. */
        if (rule->glob && strstr(path + strlen(rule->base), "/node_modules/"))
            return false;
        return query->existed(query->context, path, (size_t)len);
    }
    return true;
}

/* The first of the rules whose flags, of those in `mask`, are `flags`. */
static const struct path_rule *forbidden_by(const struct path_rules *rules, unsigned mask,
                                            unsigned flags, const struct write_query *query,
                                            const char *path)
{
    return vec_find(rule, rules, (rule->flags & mask) == flags && rule_forbids(rule, query, path));
}

static struct name_match find_name(const struct policy *policy, const struct write_query *query,
                                   const char *path)
{
    struct name_match match = { NULL, CHECKOUT_NONE };
    if (policy->files.guards_checkouts)
        match = names_match(query, path);
    if (match.rule && (!git_paths_guarded(policy, path) ||
                       (query->gitmodules_vetted && text_is(match.rule->text, ".gitmodules"))))
        return (struct name_match){ NULL, CHECKOUT_NONE };
    return match;
}

static const struct origin *find_deny(const struct policy *policy, const struct write_query *query,
                                      const char *path)
{
    struct name_match name = find_name(policy, query, path);
    /* Git removes a worktree or a submodule whole, and keeps what it tracked. */
    bool lets_go = name.checkout == CHECKOUT_LINKED && query->change == CHANGE_REMOVE;
    unsigned left_out = RULE_ASK | (lets_go ? RULE_IF_EXISTING : 0);
    const struct path_rule *rule =
        forbidden_by(&policy->files.deny_write, left_out, 0, query, path);
    if (!rule && query->also_denied)
        rule = forbidden_by(query->also_denied, 0, 0, query, path);
    if (rule)
        return &rule->origin;
    if (name.rule && !lets_go)
        return name.rule;
    return git_paths_forbid(policy, query, path);
}

static struct decision find_write_deny(const struct policy *policy, const struct write_query *query,
                                       const char *path)
{
    const struct origin *denied = find_deny(policy, query, path);
    if (denied)
        return deny(denied, denied->file ? CAUSE_RULE : CAUSE_PROTECTED, false);
    const struct path_rule *rule =
        forbidden_by(&policy->files.deny_write, RULE_ASK, RULE_ASK, query, path);
    if (rule)
        return ask(rule);
    return allow(NULL, "no rule denies it");
}

static bool is_own_name(const struct policy *policy, const struct path_rule *rule,
                        const struct write_query *query)
{
    const char *name = path_below(query->path, rule->base);
    /* The temp directories of cordon and of other sandboxes are named so. */
    return name && *name && !text_after(name, "claude") && query->is_own_name &&
           query->is_own_name(&policy->places, query->path,
                              (size_t)(strchrnul(name, '/') - query->path));
}

static struct decision find_grant(const struct policy *policy, const struct write_query *query)
{
    vec_each (rule, &policy->files.allow_write) {
        if (rule->flags & RULE_OWN_NAMES && !is_own_name(policy, rule, query))
            continue;
        ssize_t len = path_rule_match(rule, query->path, false);
        /* A link in a grant's own place would move the next command's grant. */
        bool moves_grant =
            query->change == CHANGE_SYMLINK && !rule->glob && len >= 0 && !query->path[len];
        if (len >= 0 && !moves_grant)
            return allow(&rule->origin, "inside a writable path");
        if (query->change == CHANGE_MAKE_DIR && path_rule_reaches_below(rule, query->path, false))
            return allow(&rule->origin, "on the way to a writable path");
    }
    return deny(NULL, CAUSE_UNGRANTED, true);
}

bool policy_is_basic_device(const char *path)
{
    const char *name = path_below(path, "/dev");
    return name && text_among(name, POLICY_DEVICES);
}

static bool is_sandboxes_own(const char *path)
{
    const char *in_proc = path_below(path, "/proc");
    return policy_is_basic_device(path) || text_is(path, "/dev/ptmx") ||
           text_after(path, "/dev/pts/") || (in_proc && isdigit((unsigned char)*in_proc));
}

struct decision policy_decide_device(const struct policy *policy, const char *path)
{
    const struct path_rule *denied = path_rules_find(&policy->files.deny_write, path);
    if (denied)
        return deny(&denied->origin, CAUSE_RULE, false);
    vec_each (rule, &policy->files.allow_write)
        if (text_after(rule->base, "/dev/") || (text_is(rule->base, "/dev") && rule->glob))
            if (path_rule_match(rule, path, false) >= 0)
                return allow(&rule->origin, "a listed device");
    return deny(NULL, CAUSE_UNLISTED_DEVICE, true);
}

/* A read deny does not stop a command from making the name, unless another hides the way to it. */
static bool was_hidden(const struct file_policy *files, const struct write_query *query,
                       struct match hidden)
{
    AUTO_MEM char *path = mem_strdup(query->path);
    while (hidden.rule && !query->existed(query->context, path, (size_t)hidden.len)) {
        char *slash = memrchr(path, '/', (size_t)hidden.len);
        if (!slash)
            return false;
        *slash = '\0';
        hidden = hidden_by(files, *path ? path : "/");
    }
    return hidden.rule;
}

struct decision policy_decide_write(const struct policy *policy, const struct write_query *query)
{
    const struct file_policy *files = &policy->files;
    if (is_sandboxes_own(query->path))
        return allow(NULL, "the sandbox's own");
    if (path_below(query->path, "/proc") || path_below(query->path, "/sys"))
        return deny(NULL, CAUSE_KERNEL_SETTING, false);
    bool in_shm = text_after(query->path, "/dev/shm/");
    if (text_after(query->path, "/dev/") && !in_shm)
        return policy_decide_device(policy, query->path);
    if (files->disabled)
        return allow(NULL, "file rules are disabled");

    struct decision denied = find_write_deny(policy, query, query->path);
    if (denied.verdict == VERDICT_ALLOW && query->folds && !fold_is_ascii(query->path)) {
        AUTO_MEM char *folded = fold_to_ascii(query->path);
        denied = find_write_deny(policy, query, folded);
    }
    if (denied.verdict != VERDICT_ALLOW)
        return denied;

    struct decision granted = find_grant(policy, query);
    if (granted.verdict != VERDICT_ALLOW)
        return in_shm ? allow(NULL, "the sandbox's own") : granted;
    struct match hidden = hidden_by(files, query->path);
    /* Git's guard puts the logins back into the configuration that it has checked. */
    bool is_restored = hidden.rule && hidden.rule->flags & RULE_SECRET && query->git_vetted &&
                       query->change == CHANGE_FILE && git_paths_is_own(policy, query->path);
    if (hidden.rule && !is_restored && was_hidden(files, query, hidden))
        return deny_hidden(files, hidden, query->path);
    return granted;
}

static bool any_reaches_below(const struct path_rules *rules, const char *dir, bool fold)
{
    return vec_find(rule, rules, path_rule_reaches_below(rule, dir, fold));
}

bool policy_denies_below(const struct policy *policy, const struct path_rules *also_denied,
                         const char *dir, bool folds)
{
    const struct file_policy *files = &policy->files;
    AUTO_MEM char *folded = folds && !fold_is_ascii(dir) ? fold_to_ascii(dir) : NULL;
    if (folded && !text_is(folded, dir) && policy_denies_below(policy, also_denied, folded, true))
        return true;
    return !files->disabled &&
           (names_lie_below(dir) || any_reaches_below(&files->deny_write, dir, folds) ||
            any_reaches_below(&files->deny_read, dir, folds) ||
            any_reaches_below(also_denied, dir, folds));
}

struct decision policy_decide_socket(const struct policy *policy, const char *path)
{
    if (path_below(path, policy->places.runtime))
        return deny(NULL, CAUSE_CORDONS_SOCKET, false);
    if (policy->net.all_unix_sockets)
        return allow(NULL, "allowAllUnixSockets is set");
    const struct path_rule *rule = path_rules_find(&policy->net.unix_sockets, path);
    if (rule)
        return allow(&rule->origin, "a listed socket");
    return deny(NULL, CAUSE_UNLISTED_SOCKET, true);
}

const struct origin *policy_find_denied_env(const struct policy *policy, const char *name)
{
    vec_each (rule, &policy->credentials.deny_env)
        if (glob_match_name(rule->value, name, strlen(name), false))
            return &rule->origin;
    return NULL;
}

static bool passes(const struct pass_list *list, const char *name)
{
    vec_each (pattern, &list->patterns)
        if (glob_match_name(*pattern, name, strlen(name), false))
            return true;
    return text_after(name, "LC_") ||
           text_among(name, "PATH HOME USER LOGNAME SHELL PWD TERM COLORTERM LANG LANGUAGE TZ");
}

struct decision policy_decide_env(const struct policy *policy, const char *name)
{
    const struct origin *denied = policy_find_denied_env(policy, name);
    if (denied)
        return deny(denied, CAUSE_RULE, false);
    vec_each (list, &policy->credentials.pass_env)
        if (!passes(list, name))
            return deny(&list->origin, CAUSE_RULE, false);
    return allow(NULL, "no rule hides it");
}
