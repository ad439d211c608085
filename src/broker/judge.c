#include "broker/judge.h"

#include "base/path.h"
#include "base/text.h"
#include "broker/folding.h"
#include "broker/git_files.h"
#include "broker/hard_links.h"
#include "broker/newcomers.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

static void report(const struct call *call, const char *operation, const char *path,
                   const struct decision *decision, enum entry_kind kind)
{
    const struct places *places = &call_policy(call)->places;
    struct denial denial = denial_for_path(call->arena, places, operation, path, decision);
    denial_refit(call->arena, places, &denial, kind);
    bool is_protected = decision->rule && !decision->rule->file && text_is(operation, "write");
    const char *advice = is_protected ? git_files_advice(call, path) : NULL;
    denial.fix = advice ? advice : denial.fix;
    call_report(call, &denial);
}

int judge_report(const struct call *call, const char *operation, const char *path,
                 const struct decision *decision, int error)
{
    report(call, operation, path, decision, ENTRY_PLAIN);
    return error;
}

int judge_refuse(const struct call *call, const char *operation, const char *target,
                 const char *reason, int error)
{
    call_report(call, &(struct denial){ operation, target, reason, "", "", 1 });
    return error;
}

/* Without namespaces, two places that are otherwise the sandbox's own are shared. */
static const char *belongs_to_host(const struct call *call, const struct decision *decision,
                                   const char *path)
{
    struct broker *broker = call->broker;
    pid_t owner = proc_path_owner(path, NULL);
    if (owner > 0 && !proc_is_commands(call, owner))
        return "a process that is not the command's";
    const char *name = text_after(path, "/dev/shm/");
    if (name && !decision->rule && call_has(call, TRAIT_HOST_VIEW) &&
        newcomers_existed(broker, path, (size_t)(strchrnul(name, '/') - path)))
        return "the host's shared memory";
    return NULL;
}

struct decision judge_decide(const struct call *call, struct write_query query)
{
    query.existed = newcomers_existed;
    query.context = call->broker;
    query.also_denied = git_files_also_denied(call, query.path);

    /* Whether the filesystem folds case is slow to learn, and seldom changes the verdict. */
    query.folds = true;
    struct decision decision = policy_decide_write(call_policy(call), &query);
    if (decision.verdict != VERDICT_ALLOW) {
        query.folds = false;
        struct decision exact = policy_decide_write(call_policy(call), &query);
        if (exact.verdict != VERDICT_ALLOW || !folding_on_the_way(query.path))
            decision = exact;
    }
    const char *foreign =
        decision.verdict == VERDICT_ALLOW ? belongs_to_host(call, &decision, query.path) : NULL;
    return foreign ? (struct decision){ VERDICT_DENY, NULL, foreign, false } : decision;
}

static enum entry_kind kind_of(const struct write_query *query)
{
    if (query->is_link || query->change == CHANGE_SYMLINK)
        return ENTRY_LINK;
    if (query->change == CHANGE_MAKE_DIR)
        return query->is_private ? ENTRY_PRIVATE_DIR : ENTRY_DIR;
    return query->is_private ? ENTRY_PRIVATE : ENTRY_PLAIN;
}

int judge_query(const struct call *call, struct write_query query)
{
    struct decision decision = judge_decide(call, query);
    if (decision.verdict == VERDICT_ALLOW)
        return 0;
    report(call, "write", query.path, &decision, kind_of(&query));
    return -EROFS;
}

int judge_entry(const struct call *call, const struct place *place, enum change change, bool is_dir)
{
    if (place->dots)
        return 0;
    const char *path = place->path.data;
    bool vetted =
        change == CHANGE_REMOVE && git_files_may_remove(call, place->dir, place->name, path);
    return judge_query(call,
                       (struct write_query){ path, change, .is_dir = is_dir,
                                             .is_link = place->exists && S_ISLNK(place->st.st_mode),
                                             .git_vetted = vetted });
}

/* Only /proc is judged as procfs, so another mount of it could lead to the broker's memory. */
static bool is_stray_proc(const struct call *call, const struct place *place)
{
    struct statfs fs;
    if (path_below(place->path.data, "/proc") || place->st.st_blocks > 0)
        return false;
    return place->st.st_dev == call->broker->proc_device ||
           fstatfs(place->object >= 0 ? place->object : place->dir, &fs) < 0 ||
           fs.f_type == PROC_SUPER_MAGIC;
}

static int judge_other_names(const struct call *call, const struct place *place,
                             const char *operation, int error)
{
    if (!S_ISREG(place->st.st_mode) || (place->st.st_nlink == 1 && !place->unlinked))
        return 0;
    const struct origin *rule =
        hard_links_find(call->broker, &place->st, text_is(operation, "read"));
    if (!rule)
        return 0;
    struct decision decision = { VERDICT_DENY, rule, "guarded", false };
    struct denial denial = denial_for_path(call->arena, &call_policy(call)->places, operation,
                                           place->path.data, &decision);
    denial.fix = "it is a hard link to a file that this rule covers; outside the sandbox, replace "
                 "one of the two with a copy";
    call_report(call, &denial);
    return error;
}

static int judge_existing(const struct call *call, const struct place *place, bool git_vetted)
{
    if (place->unlinked && (place->st.st_nlink == 0 || place->path.data[0] != '/'))
        return 0;
    int result = judge_query(call, (struct write_query){ place->path.data, CHANGE_FILE,
                                                         .is_dir = S_ISDIR(place->st.st_mode),
                                                         .git_vetted = git_vetted });
    if (result == 0 && is_stray_proc(call, place))
        return -EACCES;
    return result < 0 ? result : judge_other_names(call, place, "write", -EROFS);
}

int judge_change(const struct call *call, const struct place *place)
{
    return judge_existing(call, place, false);
}

int judge_touch(const struct call *call, const struct place *place, mode_t mode)
{
    if (place->unlinked)
        return judge_change(call, place);
    int result = judge_existing(call, place, git_files_may_touch(call, place, mode));
    return result < 0 ? result : git_files_judge_mode(call, place, mode);
}

/* Of other processes, the broker among them, only what `ps` shows is passed on. */
static bool is_others_secret(const struct call *call, const char *path)
{
    const char *rest;
    pid_t owner = proc_path_owner(path, &rest);
    return owner > 0 && *rest && !text_among(rest, "/stat /statm /status /cmdline /comm /cgroup") &&
           !proc_is_commands(call, owner);
}

int judge_read(const struct call *call, const struct place *place)
{
    const char *path = place->path.data;
    if (path[0] != '/' || policy_is_basic_device(path))
        return 0;
    if (is_others_secret(call, path) || is_stray_proc(call, place))
        return -EACCES;
    struct decision decision = policy_decide_read(call_policy(call), path);
    if (decision.verdict != VERDICT_ALLOW && !newcomers_cover(call, path))
        return judge_report(call, "read", path, &decision, -EACCES);
    return judge_other_names(call, place, "read", -EACCES);
}

int judge_mode(const struct call *call, const struct place *place, mode_t mode, mode_t had)
{
    if (S_ISDIR(had) || !(mode & ~had & (S_ISUID | S_ISGID)))
        return 0;
    return judge_refuse(call, "chmod", place->path.data,
                        "a set-id program would lend your rights to anyone on the host", -EPERM);
}

int judge_failure(const struct call *call, const struct place *place, const char *operation,
                  int error)
{
    if ((error != -EACCES && error != -ENOENT) || !place->path.len || place->path.data[0] != '/')
        return error;
    struct decision decision = policy_decide_read(call_policy(call), place->path.data);
    if (decision.verdict == VERDICT_ALLOW || (error == -ENOENT && text_is(operation, "read")))
        return error;
    return judge_report(call, operation, place->path.data, &decision, error);
}
