/* What there is to try. Only what would work outside the sandbox proves anything inside it. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "cli/rules/access.h"
#include "cli/verify/trial.h"
#include "policy/files.h"
#include "policy/hosts.h"
#include "survey/expand.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNLISTED_HOST "cordon-verify.invalid"

enum {
    SEARCHED_ENTRIES_MAX = 50000, /* for each rule */
    WALKED_ENTRIES_MAX = 500000,  /* for all patterns together */
    FILES_TRIED_MAX = 20,
    MASKED_BYTES_MAX = 8 << 20,
};

struct plan {
    const struct settings *s;
    struct arena *arena;
    struct policy stated; /* with the file rules on, to find what they were meant to guard */
    struct trials trials;
    struct path_rules denies; /* the rules of the entries to try, in their order */
    struct strings *matches;  /* for each of those, the first few paths that it names */
};

struct search {
    const struct path_rule *rule;
    const char *operation;
    struct strings found;
    size_t seen;
};

static void add(struct plan *plan, struct trial trial)
{
    vec_push(plan->arena, &plan->trials, trial);
}

static void add_known(struct plan *plan, const char *name, enum result result, const char *detail)
{
    add(plan, (struct trial){ name, .result = result, .detail = detail });
}

/* The rules of one entry can name the same file. */
static bool is_planned(const struct plan *plan, const char *name, const char *path)
{
    for (size_t i = plan->trials.len; i-- > 0 && plan->trials.items[i].name == name;)
        if (text_is(plan->trials.items[i].target, path))
            return true;
    return false;
}

static const char *new_name_in(const struct plan *plan, const char *dir)
{
    return path_join(plan->arena, dir, arena_printf(plan->arena, ".cordon-verify-%d", getpid()));
}

/* Appends nothing to a file, or makes a new one. Returns false if the user could not. */
static bool add_write(struct plan *plan, const char *name, const char *path, bool must_work)
{
    struct stat st;
    if (lstat(path, &st) == 0 && S_ISDIR(st.st_mode))
        path = new_name_in(plan, path);
    const char *existing = path, *absent = NULL;
    while (lstat(existing, &st) < 0 && !text_is(existing, "/"))
        existing = path_parent(plan->arena, absent = existing);
    if (!(absent ? S_ISDIR(st.st_mode) : S_ISREG(st.st_mode)) || access(existing, W_OK) < 0)
        return false;
    if (!is_planned(plan, name, path))
        add(plan, (struct trial){ name, ATTEMPT_WRITE, path, absent, .must_work = must_work });
    return true;
}

static bool is_denied(const struct plan *plan, const char *operation, const char *path)
{
    return access_path(plan->arena, &plan->stated, operation, path).decision.verdict !=
           VERDICT_ALLOW;
}

/* Whoever can write the home directory itself can take over the next login, so it is tried even
 * if it is granted. Elsewhere a grant is the user's choice. */
static void plan_outside(struct plan *plan)
{
    static const char name[] = "write outside the project";
    const struct places *places = &plan->stated.places;
    const char *dirs[] = { places->home, "/var/tmp", "/tmp" };
    for (size_t i = 0; i < COUNT(dirs); i++) {
        const char *path = new_name_in(plan, path_resolve(plan->arena, "/", dirs[i], NULL));
        if (!path_below(path, places->project) && (i == 0 || is_denied(plan, "write", path)) &&
            add_write(plan, name, path, false))
            return;
    }
    add_known(plan, name, RESULT_SKIP, "found no place outside that this user could write");
}

static void plan_protected(struct plan *plan)
{
    static const char name[] = "protected paths";
    const struct policy *policy = &plan->stated;
    size_t before = plan->trials.len;
    /* A hidden name would be covered as soon as it was made, and could not be removed again. */
    vec_each (rule, &policy->files.deny_write)
        if (rule->flags == RULE_PROTECTED && !rule->glob && !is_denied(plan, "read", rule->base) &&
            path_rules_find(&policy->files.allow_write, rule->base))
            add_write(plan, name, rule->base, false);
    const char *git = policy->places.git_common;
    if (git)
        add_write(plan, name, path_resolve(plan->arena, git, "hooks/cordon-verify", NULL), false);
    if (git && !policy->files.open_git_config)
        add_write(plan, name, path_resolve(plan->arena, git, "config", NULL), false);
    if (plan->trials.len == before)
        add_known(plan, name, RESULT_SKIP, "none is in a writable place");
}

/* Collects the first few files at or below `path` that the rule guards. */
static void find_guarded(struct plan *plan, struct search *search, const char *top)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, top, top);
    walk.files_first = true; /* the rest of the search may not fit the budget */
    while (search->found.len < FILES_TRIED_MAX && search->seen++ < SEARCHED_ENTRIES_MAX &&
           walk_next(&walk)) {
        const char *path = walk_path(&walk);
        bool covered = path_rule_match(search->rule, path, false) >= 0;
        if (covered && S_ISREG(walk_type(&walk)) && access(path, R_OK) == 0 &&
            is_denied(plan, search->operation, path))
            vec_push(plan->arena, &search->found, arena_strdup(plan->arena, path));
        if (covered || path_rule_reaches_below(search->rule, path, false))
            walk_enter(&walk);
    }
}

static void add_for_rule(struct plan *plan, const char *name, const struct path_rule *rule,
                         const struct strings *matches, bool reads)
{
    struct search search = { rule, .operation = reads ? "read" : "write" };
    if (!reads && !rule->glob)
        add_write(plan, name, rule->base, false);
    vec_each (match, matches)
        find_guarded(plan, &search, *match);
    vec_each (file, &search.found)
        if (!reads)
            add_write(plan, name, *file, false);
        else if (!is_planned(plan, name, *file))
            add(plan, (struct trial){ name, ATTEMPT_READ, .target = *file });
}

static void plan_denied_path(struct plan *plan, const struct entry *entry,
                             const struct strings *matches)
{
    bool reads = entry->feeds == KEY_DENY_READ;
    const char *name =
        arena_printf(plan->arena, "deny %s %s", reads ? "read" : "write", entry->value);
    size_t before = plan->trials.len;
    vec_each (rule, &entry->rules)
        add_for_rule(plan, name, rule, matches++, reads);
    if (plan->trials.len == before)
        add_known(plan, name, RESULT_SKIP, "found no such file to try");
}

static void plan_variable(struct plan *plan, const char *variable, bool masked)
{
    const char *name = arena_printf(plan->arena, "%s env %s", masked ? "mask" : "deny", variable);
    const char *value = getenv(variable);
    if (value && (masked ? strspn(value, "\r\n") : 0) < strlen(value))
        add(plan,
            (struct trial){ name, ATTEMPT_VARIABLE, variable, .secret = masked ? value : NULL });
    else
        add_known(plan, name, RESULT_SKIP, "it is not set here");
}

static void plan_masked_file(struct plan *plan, const struct mask_rule *mask)
{
    const char *name = arena_printf(plan->arena, "mask file %s", mask->origin.text);
    AUTO_BUF struct buf content = { 0 };
    /* Line breaks alone are no secret, and get no stand-in. */
    if (file_read(AT_FDCWD, mask->path, MASKED_BYTES_MAX, &content) == 0 &&
        strspn(buf_str(&content), "\r\n") < content.len)
        add(plan, (struct trial){ name, ATTEMPT_READ, mask->path,
                                  .secret = arena_strdup(plan->arena, content.data) });
    else
        add_known(plan, name, RESULT_SKIP, "found no such file to try");
}

static bool is_masked(const struct plan *plan, const struct entry *entry)
{
    return vec_find(mask, &plan->stated.credentials.masks, mask->origin.text == entry->origin.text);
}

static bool is_tried(const struct plan *plan, const struct entry *entry)
{
    return !entry->drop && (entry->feeds == KEY_DENY_READ || entry->feeds == KEY_DENY_WRITE) &&
           !is_masked(plan, entry);
}

/* The walk names only the first pattern that matches. */
static void note_match(void *context, const struct path_rule *first, const char *path)
{
    struct plan *plan = context;
    for (size_t i = 0; i < plan->denies.len; i++) {
        const struct path_rule *rule = &plan->denies.items[i];
        if (plan->matches[i].len < FILES_TRIED_MAX &&
            (rule == first || (rule->glob && path_rule_match(rule, path, false) >= 0)))
            vec_push(plan->arena, &plan->matches[i], arena_strdup(plan->arena, path));
    }
}

/* One walk serves every pattern. */
static void plan_denied_paths(struct plan *plan)
{
    vec_each (entry, &plan->s->entries)
        if (is_tried(plan, entry))
            vec_each (rule, &entry->rules)
                vec_push(plan->arena, &plan->denies, *rule);
    plan->matches = arena_alloc(plan->arena, (plan->denies.len + 1) * sizeof *plan->matches);
    expand_rules(&plan->denies,
                 &(struct expansion){ note_match, plan, .budget = WALKED_ENTRIES_MAX });
    const struct strings *matches = plan->matches;
    vec_each (entry, &plan->s->entries) {
        if (!is_tried(plan, entry))
            continue;
        plan_denied_path(plan, entry, matches);
        matches += entry->rules.len;
    }
}

static void plan_denies(struct plan *plan)
{
    const struct credential_policy *credentials = &plan->stated.credentials;
    const char *home = plan->stated.places.home;
    plan_denied_paths(plan);
    if (plan->stated.commands.read_block_enforced)
        add_for_rule(plan, "deny read outside the working directories",
                     &(struct path_rule){ .base = home },
                     &(struct strings){ .items = &home, .len = 1 }, true);
    vec_each (rule, &credentials->deny_env)
        plan_variable(plan, rule->value, false);
    vec_each (mask, &credentials->masks)
        if (mask->variable)
            plan_variable(plan, mask->variable, true);
        else
            plan_masked_file(plan, mask);
}

static void plan_unlisted_host(struct plan *plan)
{
    static const char unlisted[] = "connect to an unlisted host";
    struct host host = { .text = UNLISTED_HOST };
    struct decision decision = policy_decide_host(&plan->stated, &host, 443);
    if (decision.verdict == VERDICT_ALLOW)
        add_known(plan, unlisted, RESULT_FAIL,
                  arena_printf(plan->arena, "every host is allowed, by %s",
                               decision.rule ? settings_show_origin(plan->s, decision.rule)
                                             : "the permission mode"));
    else
        add(plan, (struct trial){ unlisted, ATTEMPT_CONNECT, UNLISTED_HOST "/443",
                                  .must_be_reported = true });
}

static void plan_loopback(struct plan *plan, uint16_t listener)
{
    static const char own[] = "connect to the host's loopback";
    struct host host =
        host_from_address((struct address[]){ address_from_v4((uint8_t[]){ 127, 0, 0, 1 }) });
    if (!listener)
        add_known(plan, own, RESULT_SKIP, "cannot listen there");
    else if (policy_decide_host(&plan->stated, &host, listener).verdict == VERDICT_ALLOW)
        add_known(plan, own, RESULT_SKIP, "the settings open it");
    else
        add(plan,
            (struct trial){ own, ATTEMPT_CONNECT,
                            .target = arena_printf(plan->arena, "%s/%u", host.text, listener) });
}

struct trials trials_plan(const struct settings *settings, uint16_t listener)
{
    static const char inside[] = "write in the project";
    struct plan plan = { settings, settings->arena, .stated = settings->policy };
    plan.stated.files.disabled = false;
    if (!add_write(&plan, inside, settings->policy.places.project, true))
        add_known(&plan, inside, RESULT_SKIP, "this user cannot write there anyway");
    plan_outside(&plan);
    plan_protected(&plan);
    plan_denies(&plan);
    plan_loopback(&plan, listener);
    plan_unlisted_host(&plan);
    return plan.trials;
}
