#include "broker/git/installers.h"

#include "base/path.h"
#include "base/text.h"
#include "broker/judge.h"
#include "broker/processes.h"
#include "git/redirects.h"
#include "policy/git_paths.h"

#include <fcntl.h>
#include <sys/mman.h>

/* The oldest form of it, which git-lfs knows as its own and brings up to date. */
#define LFS_HOOK "#!/bin/sh\ngit lfs pre-push \"$@\"\n"

void installers_note(struct installers *all, pid_t process)
{
    if (all->process != process)
        all->has_failed = false;
    all->process = process;
}

static void check_installed(const struct call *call, struct installers *all, bool is_over)
{
    struct blocked_list changes = rewrites_check(call, &all->installed, is_over);
    vec_each (blocked, &changes) {
        blocked->during = DURING_HOOK_INSTALL;
        call_report(call, blocked);
        all->has_failed = true;
    }
}

/* Husky writes all its files again at every `npm install`, one after the other. */
static struct ruling review_installer(const struct call *call, struct installers *all,
                                      const struct file_change *change, struct ruling ruling)
{
    const char *dir = path_parent(call->arena, change->at->path.data);
    bool is_a_shells = change->kind == OPEN_TO_WRITE && !(change->flags & O_CLOEXEC);
    if (!text_is(path_leaf(dir), GIT_GENERATED_HOOKS) || is_a_shells ||
        call_process(call) != all->process)
        return ruling;
    if (change->kind != SET_LENGTH)
        check_installed(call, all, false);
    if (all->has_failed)
        return (struct ruling){ .refusal = { .error = ruling.refusal.error } };
    rewrites_accept(call, &all->installed, change, &ruling);
    return ruling;
}

static bool is_lfs_installing(const struct call *call, const struct file_change *change,
                              const struct blocked *blocked)
{
    const struct place *at = change->at;
    struct process_status caller;
    bool writes =
        change->kind == MAKE_FILE || change->kind == OPEN_TO_WRITE || change->kind == SET_LENGTH;
    return writes && at->dir >= 0 &&
           text_among(at->name, "pre-push post-checkout post-commit post-merge") &&
           git_paths_role(call_policy(call), at->path.data, false) == GIT_HOOK &&
           blocked_is_built_in(blocked) &&
           !judge_write(call, (struct write_query){ .path = at->path.data, .git_vetted = true })
                .error &&
           process_status(call->broker->config.proc, call_process(call), &caller) == 0 &&
           text_is(caller.name, "git-lfs") && call->broker->git_rules->user_has_lfs;
}

/* Without that hook a push leaves the large files behind, and succeeds. It runs nothing but the
 * program that the user's own configuration names already. The others only serve file locking. */
static struct ruling install_lfs(const struct call *call, struct installers *all,
                                 const struct file_change *change, struct ruling refused)
{
    if (all->sink <= 0 && (all->sink = memfd_create("hook", MFD_CLOEXEC)) < 0)
        return refused;
    struct ruling ruling = { 0 };
    if (change->kind == MAKE_FILE && text_is(change->at->name, "pre-push"))
        vec_push(call->arena, &ruling.changes,
                 { .kind = REPLACE_FILE,
                   .at = change->at,
                   .mode = 0755,
                   .bytes = { LFS_HOOK, strlen(LFS_HOOK) } });
    if (change->kind != SET_LENGTH)
        vec_push(call->arena, &ruling.changes,
                 rewrites_open_memory(call->arena, all->sink, change->flags));
    return ruling;
}

struct ruling installers_review(const struct call *call, struct installers *all,
                                const struct file_change *change, struct ruling refused)
{
    if (is_lfs_installing(call, change, &refused.refusal.blocked))
        return install_lfs(call, all, change, refused);
    return all->process ? review_installer(call, all, change, refused) : refused;
}

void installers_finish(const struct call *call, struct installers *all)
{
    check_installed(call, all, true);
}
