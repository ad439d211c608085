#include "plan/make.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/pointer.h"
#include "git/redirects.h"
#include "machine/features.h"
#include "plan/environment.h"
#include "plan/host_ports.h"
#include "plan/host_reads.h"
#include "plan/image.h"
#include "plan/mounted.h"
#include "plan/reads.h"
#include "plan/ssh_config.h"
#include "plan/streams.h"
#include "plan/writes.h"
#include "policy/files.h"
#include "survey/expand.h"
#include "survey/link_targets.h"
#include "survey/stalls.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROOTS_MAX = 800 /* each takes a mount and, during the set-up, a descriptor */
};

/* To answer takes a trap on every stat, which other commands are spared. */
static bool may_ask_for_sockets(const struct plan *plan)
{
    return plan_mentions(plan, "lsof fuser netstat ss");
}

static unsigned choose_traits(const struct plan_request *request, const struct plan *plan)
{
    unsigned lacks = request->lacks;
    const struct policy *policy = request->policy;
    bool broker = plan->tier != TIER_NO_BROKER, host_view = plan->tier == TIER_NO_NAMESPACES;
    bool host_processes = host_view || lacks & LACK_FRESH_PROC;
    int abi = plan->landlock_abi;
    const struct {
        enum trait trait;
        bool holds;
    } rows[] = {
        { TRAIT_BROKER, broker },
        { TRAIT_HOST_VIEW, host_view },
        { TRAIT_HOST_PROCESSES, host_processes },
        { TRAIT_OPEN_SIGNALS, host_processes && abi < LANDLOCK_ABI_SCOPES },
        { TRAIT_OPEN_TRUNCATE, abi < LANDLOCK_ABI_TRUNCATE },
        { TRAIT_OPEN_SOCKETS, abi < LANDLOCK_ABI_UNIX && !policy->net.all_unix_sockets },
        { TRAIT_NO_GETFD, broker && syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno != EBADF },
        { TRAIT_SESSION, request->in_session },
        { TRAIT_OLD_SOCKETS, broker && request->in_session && may_ask_for_sockets(plan) },
        { TRAIT_USER_NAMESPACES, policy->user_namespaces },
        { TRAIT_REDIRECT, !broker && !(lacks & LACK_REDIRECT) },
        { TRAIT_PUBLISH, policy->net.local_binding },
    };
    unsigned traits = 0;
    for (size_t i = 0; i < COUNT(rows); i++)
        if (rows[i].holds)
            traits |= rows[i].trait;
    return traits;
}

static void add_root(struct plan *plan, const char *path)
{
    size_t kept = 0;
    if (plan->roots.len > ROOTS_MAX || plan_root_of(plan, path))
        return;
    vec_each (root, &plan->roots)
        if (!path_below(*root, path))
            plan->roots.items[kept++] = *root;
    plan->roots.len = kept;
    vec_push(plan->arena, &plan->roots, path);
}

static void add_device(void *context, const struct path_rule *rule, const char *path)
{
    struct plan *plan = context;
    struct stat st;
    (void)rule;
    if (lstat(path, &st) == 0 &&
        (S_ISCHR(st.st_mode) || S_ISBLK(st.st_mode) || S_ISDIR(st.st_mode)) &&
        !policy_is_basic_device(path) && !path_below(path, "/dev/pts") &&
        !text_among(path, "/dev /dev/shm /dev/ptmx") &&
        policy_decide_device(&plan->policy, path).verdict == VERDICT_ALLOW)
        vec_push(plan->arena, &plan->devices, arena_strdup(plan->arena, path));
}

static void add_match(void *context, const struct path_rule *rule, const char *path)
{
    struct plan *plan = context;
    (void)rule;
    if (!path_rules_find(&plan->policy.files.deny_write, path))
        add_root(plan, arena_strdup(plan->arena, path));
}

/* Nothing can remove a root, and git's guard refuses to empty one. */
static bool may_be_removed_by_git(const struct plan *plan, const char *path)
{
    return !text_is(path, plan->policy.places.project) &&
           git_pointer_checkout(NULL, path, strlen(path)) == CHECKOUT_LINKED;
}

/* The broker keeps to the grant, so its root can be wider: the nearest directory that exists. */
static void add_grant(struct plan *plan, const struct path_rule *rule)
{
    struct path_rules one = { .items = (struct path_rule *)rule, .len = 1 };
    const char *path = rule->base;
    if (path_below(path, "/proc") || path_below(path, "/sys"))
        return;
    if (path_below(path, "/dev") && !text_after(path, "/dev/shm/")) {
        expand_rules(&one, &(struct expansion){
                               .found = add_device, .context = plan, .budget = EXPAND_BUDGET });
    } else if (mounted_each_grant(plan->tier, &plan->policy)) {
        expand_rules(
            &one, &(struct expansion){ .found = add_match, .context = plan, .budget = SIZE_MAX });
    } else {
        path = path_nearest_dir(plan->arena, path);
        if (may_be_removed_by_git(plan, path))
            path = path_parent(plan->arena, path);
        if (!text_is(path, "/dev/shm"))
            add_root(plan, path);
    }
}

static int plan_roots(struct plan *plan, struct err *err)
{
    const struct file_policy *files = &plan->policy.files;
    if (files->shared_tmp && mounted_each_grant(plan->tier, &plan->policy))
        mounted_drop_shared_tmp(plan);
    else if (files->shared_tmp)
        add_root(plan, plan->policy.places.runtime); /* the broker notes there whose a name is */
    if (files->disabled)
        add_root(plan, "/");
    /* A run makes the cache first. Until one has, it counts as the root that it will be. */
    const char *cache = plan->policy.places.cache;
    bool lacks_cache = cache && access(cache, F_OK) < 0;
    vec_each (rule, &files->allow_write) {
        if (!lacks_cache || !text_is(rule->base, cache))
            add_grant(plan, rule);
        if (plan->roots.len + lacks_cache > ROOTS_MAX)
            return err_set(err, E2BIG,
                           "%s passes the limit of %d separate writable paths; grant a directory "
                           "that holds them",
                           rule->base, ROOTS_MAX);
    }
    return 0;
}

/* Only so many can be held, and a pattern may name thousands. */
static void list_hidden(struct plan *plan, const struct hidden_survey *survey)
{
    for (int by_pattern = 0; by_pattern <= 1; by_pattern++)
        vec_each (border, &survey->borders)
            if (border->role == BORDER_DENIED && border->type && border->by_pattern == by_pattern)
                vec_push(plan->arena, &plan->hidden, border->path);
    plan->has_too_many_hidden = survey->too_many_denied;
}

static int plan_reads(struct plan *plan, struct err *err)
{
    struct hidden_survey survey;
    struct survey_limits limits = plan_has(plan, TRAIT_BROKER) ? SURVEY_QUICK : SURVEY_WHOLE;
    if (plan_has(plan, TRAIT_HOST_VIEW))
        limits = host_reads_limits(plan);
    if (hidden_survey(plan->arena, &plan->policy, plan->cwd, limits, &survey, err) < 0)
        return err_result(err);
    plan->policy = survey.policy;
    plan->linked = survey.linked;
    plan->host_mounts = survey.mounts;
    list_hidden(plan, &survey);
    if (plan_has(plan, TRAIT_HOST_VIEW))
        host_reads_plan(plan, &survey);
    else if (reads_plan_covers(plan, &survey, err) < 0)
        return err_result(err);
    if (plan->reads == READS_BROKERED)
        plan->traits |= TRAIT_READS;
    if (plan->reads == READS_BROKERED && plan->policy.credentials.stand_ins.len > 0)
        plan->traits |= TRAIT_STAND_INS;
    return 0;
}

/* Whether init may lack the files of git's configuration, or the variables that name them. */
static bool may_lose_gits_files(const struct plan *plan)
{
    const struct credential_policy *credentials = &plan->policy.credentials;
    return plan->mounts.len > 0 || credentials->deny_env.len > 0 || credentials->pass_env.len > 0;
}

int plan_make(struct arena *arena, const struct plan_request *request, struct plan *out,
              struct err *err)
{
    WATCH_FOR_STALLS;
    const char *cwd = path_current(arena, err);
    if (!cwd)
        return err_result(err);
    *out = (struct plan){
        .arena = arena,
        .policy = *request->policy,
        .tier = request->tier,
        .landlock_abi = landlock_abi(),
        .program = request->program,
        .argv = request->argv,
        .cwd = cwd,
        .vault = -1,
        .traces = request->trace,
        .holds_reads = request->holds_reads,
        .learns = request->learns,
        .searched = request->searched,
    };
    /* Landlock forbids every mount, and the mounts alone can do without it. */
    if (out->tier == TIER_NO_BROKER && request->policy->user_namespaces)
        out->landlock_abi = 0;
    out->traits = choose_traits(request, out);
    if (streams_check(out, request->streams, err) < 0)
        return err_result(err);

    bool by_mounts = !plan_has(out, TRAIT_BROKER) && !out->policy.files.disabled;
    if (by_mounts)
        link_targets_deny(arena, &out->policy.files.deny_write, SIZE_MAX);
    if (plan_roots(out, err) < 0)
        return err_result(err);
    if (by_mounts)
        plan_read_only(out);
    if (plan_reads(out, err) < 0)
        return err_result(err);
    if (by_mounts)
        plan_pins(out);
    if (plan_has(out, TRAIT_BROKER) && may_lose_gits_files(out))
        out->git = git_redirects_keep(arena, request->policy);
    ssh_config_plan(out);
    host_ports_find(out);
    environment_build(out);
    if (out->policy.boundary.image.root)
        plan_image(out);
    return 0;
}
