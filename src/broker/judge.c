#include "broker/judge.h"

#include "base/path.h"
#include "base/text.h"
#include "broker/folding.h"
#include "broker/git/repositories.h"
#include "broker/hostview/moved.h"
#include "broker/newcomers.h"
#include "git/redirects.h"
#include "record/tmp_names.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

const struct path_rules *judge_git_rules(const struct call *call, const char *path)
{
    struct broker *broker = call->broker;
    if (!broker->git_rules) {
        broker->git_rules = arena_new(&broker->arena, struct git_redirects);
        *broker->git_rules = (struct git_redirects){ .policy = broker->config.policy,
                                                     .earlier = broker->config.git,
                                                     .is_bare = repositories_is_bare,
                                                     .context = broker };
    }
    return git_redirects_for(broker->git_rules, path);
}

void judge_forget_git_rules(const struct call *call)
{
    if (call->broker->git_rules)
        git_redirects_forget(call->broker->git_rules);
}

bool judge_has_rules_below(const struct call *call, const char *dir)
{
    return policy_denies_below(call_policy(call), judge_git_rules(call, dir), dir, true);
}

struct refusal judge_denied(const struct call *call, enum access_kind access, const char *path,
                            const struct decision *decision, int error)
{
    struct blocked blocked = { .cause = decision->cause,
                               .access = access,
                               .liftable = decision->liftable,
                               .target = path,
                               .rule = decision->rule };
    /* It outlasts the buffer that `path` is in, and a rule from git's configuration. */
    return (struct refusal){ .error = error, .blocked = blocked_copy(call->arena, &blocked) };
}

/* Without namespaces, two places that are otherwise the sandbox's own are shared. */
static struct decision unless_hosts(const struct call *call, struct decision allowed,
                                    const char *path)
{
    struct broker *broker = call->broker;
    pid_t owner = proc_path_owner(path, NULL);
    if (owner > 0 && !proc_is_commands(call, owner))
        return (struct decision){ .verdict = VERDICT_DENY, .cause = CAUSE_HOSTS_PROCESS };
    const char *name = text_after(path, "/dev/shm/");
    if (name && !allowed.rule && call_has(call, TRAIT_HOST_VIEW) &&
        newcomers_existed(broker, path, (size_t)(strchrnul(name, '/') - path)))
        return (struct decision){ .verdict = VERDICT_DENY, .cause = CAUSE_HOSTS_MEMORY };
    return allowed;
}

/* Until the next question. */
static struct policy policy_near(const struct call *call, const char *path)
{
    struct broker *broker = call->broker;
    struct policy policy = *call_policy(call);
    nearby_narrow(&broker->arena, &broker->nearby, &broker->config.policy->files, path,
                  &policy.files);
    return policy;
}

struct decision judge_decide(const struct call *call, struct write_query query)
{
    repositories_note(call->broker, query.path);
    query.existed = newcomers_existed;
    query.checkout = repositories_checkout;
    query.is_bare = repositories_is_bare;
    query.is_own_name = tmp_names_are_ours;
    query.context = call->broker;
    query.also_denied = judge_git_rules(call, query.path);

    const struct policy near = policy_near(call, query.path);
    struct decision decision = folding_decide_write(&near, query);
    if (decision.verdict != VERDICT_ALLOW)
        return decision;
    return unless_hosts(call, decision, query.path);
}

static enum entry_kind kind_of(const struct write_query *query)
{
    if (query->is_link || query->change == CHANGE_SYMLINK)
        return ENTRY_LINK;
    if (query->change == CHANGE_MAKE_DIR)
        return query->is_private ? ENTRY_PRIVATE_DIR : ENTRY_DIR;
    return query->is_private ? ENTRY_PRIVATE : ENTRY_PLAIN;
}

struct refusal judge_write(const struct call *call, struct write_query query)
{
    struct decision decision = judge_decide(call, query);
    if (decision.verdict == VERDICT_ALLOW)
        return ALLOWED;
    struct refusal refusal = judge_denied(call, ACCESS_WRITE, query.path, &decision, -EROFS);
    refusal.blocked.entry = kind_of(&query);
    return refusal;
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

/* The search for read-only files runs once, when a file with several names is first changed. */
static const struct origin *guard_of(struct broker *broker, const struct stat *st, bool changes)
{
    const struct origin *rule = NULL;
    if (broker->config.linked)
        rule = hard_links_find(broker->config.linked, st);
    if (rule || !changes)
        return rule;
    if (!broker->read_only_links) {
        broker->read_only_links = arena_new(&broker->arena, struct linked_files);
        *broker->read_only_links = hard_links_read_only(&broker->arena, broker->config.policy);
    }
    return hard_links_find(broker->read_only_links, st);
}

static struct refusal judge_other_names(const struct call *call, const struct place *place,
                                        enum access_kind access, int error)
{
    if (!S_ISREG(place->st.st_mode) || (place->st.st_nlink == 1 && !place->unlinked))
        return ALLOWED;
    const struct origin *rule = guard_of(call->broker, &place->st, access == ACCESS_WRITE);
    if (!rule)
        return ALLOWED;
    struct decision decision = { .verdict = VERDICT_DENY, .rule = rule, .cause = CAUSE_HARD_LINK };
    return judge_denied(call, access, place->path.data, &decision, error);
}

struct refusal judge_existing(const struct call *call, const struct place *place, bool git_vetted)
{
    if (place->unlinked && (place->st.st_nlink == 0 || place->path.data[0] != '/'))
        return ALLOWED;
    struct refusal refusal =
        judge_write(call, (struct write_query){ .path = place->path.data,
                                                .change = CHANGE_FILE,
                                                .is_dir = S_ISDIR(place->st.st_mode),
                                                .git_vetted = git_vetted });
    if (refusal.error)
        return refusal;
    if (is_stray_proc(call, place))
        return (struct refusal){ .error = -EACCES };
    return judge_other_names(call, place, ACCESS_WRITE, -EROFS);
}

/* Of other processes, the broker among them, only what `ps` shows is passed on. */
static bool is_others_secret(const struct call *call, const char *path)
{
    const char *rest;
    pid_t owner = proc_path_owner(path, &rest);
    return owner > 0 && *rest && !text_among(rest, "/stat /statm /status /cmdline /comm /cgroup") &&
           !proc_is_commands(call, owner);
}

struct refusal judge_read(const struct call *call, const struct place *place)
{
    const char *path = place->path.data;
    if (path[0] != '/' || policy_is_basic_device(path))
        return ALLOWED;
    if (is_others_secret(call, path) || is_stray_proc(call, place))
        return (struct refusal){ .error = -EACCES };
    moved_follow_pinned(call, place);
    const struct policy near = policy_near(call, path);
    struct decision decision = policy_decide_read(&near, path);
    if (decision.verdict != VERDICT_ALLOW &&
        !newcomers_cover(call->broker, call_policy(call), path))
        return judge_denied(call, ACCESS_READ, path, &decision, -EACCES);
    return judge_other_names(call, place, ACCESS_READ, -EACCES);
}

struct refusal judge_failure(const struct call *call, const struct place *place,
                             enum access_kind access, int error)
{
    bool may_be_hidden = error == -EACCES || (error == -ENOENT && access == ACCESS_WRITE);
    if (!may_be_hidden || !place->path.len || place->path.data[0] != '/')
        return (struct refusal){ .error = error };
    struct decision decision = policy_decide_read(call_policy(call), place->path.data);
    if (decision.verdict == VERDICT_ALLOW)
        return (struct refusal){ .error = error };
    return judge_denied(call, access, place->path.data, &decision, error);
}
