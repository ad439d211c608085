#include "supervisor/sift.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

enum {
    SIBLINGS_MIN = 3 /* this many files in one directory are seldom the last */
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
           (text_among(in_home, ".config/go .yarn .dotnet") || denial_is_shared(places, path)) &&
           access(path, F_OK) < 0;
}

/* What Claude Code tries at every start, and does without. */
static bool is_agents_upkeep(const struct denial *denial)
{
    return text_is(denial->operation, "write") && denial->source_kind == SOURCE_BUILT_IN &&
           text_among(path_leaf(denial->target), ".claude.json plugins rm-guard");
}

static void share_fix(struct arena *arena, const struct places *places, struct denials *denials,
                      struct denial *first)
{
    const char *dir = path_parent(arena, first->target);
    struct VEC(struct denial *) siblings = { 0 };
    if (denial_is_shared(places, dir) || first->fix_kind == FIX_GRANT_LOCKS)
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
    const char *dir = path_parent(arena, database->target), *joined = NULL;
    vec_each (lock, &denials->list) {
        if (!path_below(lock->target, dir) || lock->fix_kind != FIX_GRANT_LOCKS || lock == database)
            continue;
        if (!joined)
            joined = arena_printf(arena, "%s %s", database->fix,
                                  text_after(lock->fix, DENIAL_ALLOW_WRITE));
        lock->fix = joined;
        denial_set_fix(database, FIX_GRANT_LOCKS, joined);
    }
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
        if (is_shut)
            denial_set_fix(&denial, FIX_NOT_NEEDED,
                           "you may not write there outside the sandbox either");
        if (status != 0 || !(is_shut || is_idle))
            denials_add(arena, kept, &denial);
    }
    vec_each (denial, &kept->list) {
        if (!denial_grants_write(denial))
            continue;
        if (text_ends(denial->target, "/.gnupg/trustdb.gpg"))
            join_gnupg_fixes(arena, kept, denial);
        else
            share_fix(arena, places, kept, denial);
    }
    report->denials = *kept;
}
