#include "supervisor/sift.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/redirects.h"
#include "line/changes.h"
#include "plan/mounted.h"
#include "policy/files.h"
#include "record/fix.h"

#include <errno.h>
#include <unistd.h>

enum {
    SIBLINGS_MIN = 3, /* this many files in one directory are seldom the last */
    NEEDS_MAX = 10,
};

/* Neither the file, if there is one, nor the directory that would take or lose it. */
static bool is_shut_to_user(struct arena *arena, const char *path)
{
    if (access(path, W_OK) == 0)
        return false;
    do
        path = path_parent(arena, path);
    while (access(path, F_OK) < 0 && errno == ENOENT);
    return access(path, W_OK) < 0;
}

/* What tools write in passing, and do without. That includes the shared directories on the way. */
static bool is_housekeeping(const struct places *places, const char *path)
{
    static const char *const parts[] = { "telemetry",        "fontconfig", "/.uuid",
                                         "update-notifier",  "/.pki",      "/trustdb.gpg",
                                         "/dotnet/metadata/" };
    const char *in_home = path_below(path, places->home);
    if (in_home && in_home[0] != '.')
        return false;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return in_home &&
           (text_among(in_home, ".config/go .yarn .dotnet") || fix_is_shared(places, path)) &&
           access(path, F_OK) < 0;
}

/* What Claude Code tries at every start, and does without. */
static bool is_agents_upkeep(const struct denial *denial)
{
    return text_is(denial->operation, "write") && denial->source_kind == SOURCE_BUILT_IN &&
           text_among(path_leaf(denial->target), ".claude.json plugins rm-guard");
}

/* A grant would open the lock, but none opens the file that it is to replace. */
static bool locks_gits_settings(struct arena *arena, const struct policy *policy, const char *path)
{
    if (!text_ends(path, ".lock"))
        return false;
    AUTO_REDIRECTS struct git_redirects redirects = { .policy = policy };
    const char *file = arena_strndup(arena, path, strlen(path) - strlen(".lock"));
    return path_rules_find(git_redirects_for(&redirects, policy->places.project), file);
}

static void share_fix(struct arena *arena, const struct places *places, struct denials *denials,
                      struct denial *first)
{
    const char *dir = path_parent(arena, first->target);
    struct VEC(struct denial *) siblings = { 0 };
    if (fix_is_shared(places, dir) || first->fix_kind == FIX_GRANT_GLOB)
        return;
    struct denial wider = denial_for_ungranted(arena, places, dir);
    if (text_is(first->fix, wider.fix) || !denial_grants_write(&wider))
        return;
    for (struct denial *each = first; each < denials->list.items + denials->list.len; each++)
        if (denial_grants_write(each) && path_below(each->target, dir))
            vec_push(arena, &siblings, each);
    for (size_t i = 0; siblings.len >= SIBLINGS_MIN && i < siblings.len; i++)
        denial_set_fix(siblings.items[i], wider.fix_kind, wider.fix);
}

/* GnuPG brings its database up to date under the same locks, and stops if it cannot. */
static void join_gnupg_fixes(struct arena *arena, struct denials *denials, struct denial *database)
{
    const char *dir = path_parent(arena, database->target);
    vec_each (lock, &denials->list)
        if (path_below(lock->target, dir) && lock->fix_kind == FIX_GRANT_GLOB && lock != database &&
            fix_join(arena, database, lock))
            lock->fix = database->fix;
}

/* Git is all or nothing, so a grant is no use while another of its files is beyond any. */
static void share_dead_end(struct denials *denials, struct denial *denial)
{
    const struct denial *stuck =
        vec_find(other, &denials->list,
                 other->git_command == denial->git_command && other->fix_kind == FIX_ADVICE);
    if (stuck)
        denial_set_fix(denial, FIX_ADVICE, stuck->fix);
}

void sift_denials(struct report *report, const struct policy *policy, int status)
{
    const struct places *places = &policy->places;
    if (report->denials.list.len == 0)
        return;
    struct arena *arena = report->arena;
    struct denials *kept = arena_new(arena, struct denials);
    kept->unlisted = report->denials.unlisted;
    vec_each (each, &report->denials.list) {
        struct denial denial = *each;
        bool lacks_only_a_grant = denial.cause == CAUSE_UNGRANTED;
        bool is_shut = lacks_only_a_grant && is_shut_to_user(arena, denial.target);
        bool is_idle = lacks_only_a_grant && is_housekeeping(places, denial.target);
        is_idle |= policy->limits.is_whole_agent && is_agents_upkeep(&denial);
        if (lacks_only_a_grant && locks_gits_settings(arena, policy, denial.target))
            denial_set_fix(&denial, FIX_ADVICE,
                           "the host runs what is there, so make the change outside the sandbox");
        if (is_shut)
            denial_set_fix(&denial, FIX_NOT_NEEDED,
                           "you may not write there outside the sandbox either");
        if (status != 0 || !(is_shut || is_idle))
            denials_add(arena, kept, &denial);
    }
    vec_each (denial, &kept->list) {
        if (denial->git_command && denial_has_command(denial))
            share_dead_end(kept, denial);
        if (!denial_grants_write(denial))
            continue;
        if (text_ends(denial->target, "/.gnupg/trustdb.gpg"))
            join_gnupg_fixes(arena, kept, denial);
        else
            share_fix(arena, places, kept, denial);
    }
    report->denials = *kept;
}

/* What a line needs, by its own words. */

struct needs VEC(struct denial);

static bool is_directory(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

/* The canonical path that would change, or NULL. */
static const char *locate_change(struct arena *arena, const struct line_change *change)
{
    const char *path = path_resolve(arena, "/", change->path, NULL);
    struct stat st;
    if (change->removes) /* a grant of a link's name would be one of its target */
        return lstat(change->path, &st) == 0 && !S_ISLNK(st.st_mode) ? path : NULL;
    if (change->arrival && is_directory(path))
        path = path_resolve(arena, path, change->arrival, NULL);
    return is_directory(path) ? NULL : path;
}

static bool lacks_only_a_grant(struct arena *arena, const struct policy *policy, const char *path)
{
    struct write_query query = { .path = path, .existed = path_exists_now, .context = arena };
    return policy_decide_write(policy, &query).cause == CAUSE_UNGRANTED &&
           policy_decide_read(policy, path).verdict == VERDICT_ALLOW &&
           !is_shut_to_user(arena, path);
}

/* It has no fix where each grant is a mount of its own, or the user could not do it either. */
static struct denial word_removal(struct arena *arena, const struct plan *plan, const char *dir)
{
    struct denial denial = denial_for_removal(arena, &plan->policy.places, dir);
    if (mounted_each_grant(plan->tier, &plan->policy) || access(path_parent(arena, dir), W_OK) < 0)
        denial_set_fix(&denial, FIX_ADVICE, "");
    return denial;
}

static struct needs find_needs(struct arena *arena, const struct plan *plan, const char *line)
{
    const struct policy *policy = &plan->policy;
    struct line_changes changes = line_changes_of(arena, policy, line, plan->cwd);
    struct needs needs = { 0 };
    vec_each (change, &changes) {
        const char *path = needs.len < NEEDS_MAX ? locate_change(arena, change) : NULL;
        if (!path || !lacks_only_a_grant(arena, policy, path))
            continue;
        struct blocked blocked = { CAUSE_UNGRANTED, ACCESS_WRITE, .liftable = true,
                                   .target = path };
        struct denial need = is_directory(path)
                                 ? word_removal(arena, plan, path)
                                 : denial_for_blocked(arena, &policy->places, &blocked);
        if (*need.fix && !vec_find(known, &needs, path_below(path, known->target)))
            vec_push(arena, &needs, need);
    }
    return needs;
}

static bool overlaps(const struct denial *a, const struct denial *b)
{
    return path_below(a->target, b->target) || path_below(b->target, a->target);
}

void sift_by_line(struct report *report, const struct plan *plan)
{
    struct arena *arena = report->arena;
    if (report->denials.list.len == 0)
        return;
    struct needs needs = find_needs(arena, plan, report->line ? report->line : "");
    struct VEC(struct denial *) named = { 0 };
    vec_each (denial, &report->denials.list) {
        if (denial->cause == CAUSE_WRITABLE_ROOT && !*denial->fix) {
            struct denial removal = word_removal(arena, plan, denial->target);
            denial_set_fix(denial, removal.fix_kind, removal.fix);
        } else if (denial->cause != CAUSE_UNGRANTED || denial->fix_kind == FIX_NOT_NEEDED ||
                   !vec_find(need, &needs, overlaps(need, denial))) {
            continue;
        }
        vec_each (need, &needs)
            if (path_below(denial->target, need->target) && is_directory(need->target))
                denial_set_fix(denial, need->fix_kind, need->fix);
        if (denial_grants_write(denial))
            vec_push(arena, &named, denial);
    }
    if (named.len == 0)
        return;
    struct denial whole = *named.items[0];
    vec_each (denial, &named)
        if (!fix_join(arena, &whole, *denial))
            return;
    /* The line has stopped short of these. */
    vec_each (need, &needs)
        if (!vec_find(denial, &report->denials.list, overlaps(need, denial)))
            fix_join(arena, &whole, need);
    vec_each (denial, &named)
        denial_set_fix(*denial, whole.fix_kind, whole.fix);
}
