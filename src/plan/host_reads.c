#include "plan/host_reads.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/reads.h"
#include "policy/files.h"
#include "policy/git_paths.h"

enum {
    HELD_MAX = 200 /* of init's descriptors */
};

static bool is_search(const struct plan *plan)
{
    return plan->searched.paths.len > 0;
}

/* Any command but a search may come to any path. */
static bool may_come_to(const struct plan *plan, const char *path)
{
    return !is_search(plan) || vec_find(top, &plan->searched.paths, path_below(path, *top));
}

/* The broker opens a file in the time that a walk takes for some forty entries, so a search of the
 * project is worth a longer walk: whole, or twenty entries for each of about 80 bytes of index. */
struct survey_limits host_reads_limits(const struct plan *plan)
{
    const struct places *places = &plan->policy.places;
    struct survey_limits limits = SURVEY_QUICK;
    struct stat index;
    if (plan->searched.is_whole_project)
        limits.unmetered = places->project;
    else if (is_search(plan) && may_come_to(plan, places->project) && places->git_dir &&
             stat(path_join(plan->arena, places->git_dir, "index"), &index) == 0)
        limits.entries += (size_t)index.st_size / 4;
    return limits;
}

/* Of git's configuration the broker makes every change, so it knows whose a secret there is. */
static bool is_freely_written(const struct plan *plan, const char *path)
{
    return plan_root_of(plan, path) && git_paths_role(&plan->policy, path, false) != GIT_CONFIG;
}

/* A file that comes to match inside a granted tree ends the run, which only a search can afford. */
static bool can_grant_around(const struct plan *plan, const struct path_rule *deny)
{
    if (path_below(deny->base, "/dev"))
        return false;
    return !deny->glob || (is_search(plan) && !text_is(deny->base, "/"));
}

static bool is_walked_over(const struct plan *plan, const char *path)
{
    return vec_find(top, &plan->searched.walked, path_below(path, *top) && !text_is(path, *top));
}

const char *host_reads_why_no_grants(const struct plan *plan, const struct hidden_survey *survey)
{
    vec_each (file, &plan->policy.credentials.stand_ins)
        if (policy_decide_read(&plan->policy, file->path).verdict == VERDICT_ALLOW)
            return "a file that no rule hides has a stand-in";
    if (vec_find(file, &plan->policy.credentials.stand_ins, is_walked_over(plan, file->path)))
        return "grep -r would be refused a file with a stand-in";
    vec_each (path, &plan->policy.credentials.mixed)
        if (is_freely_written(plan, *path))
            return "a writable directory holds a file that may gain a secret";
    if (plan->learns && !plan->policy.files.disabled)
        return "--learn lets a command make files where Landlock has no grant";
    if (survey->hides_symlinks)
        return "Landlock would follow the symlinks in a hidden directory";
    vec_each (border, &survey->borders)
        if (border->role == BORDER_SHUT || !border->type)
            return "a directory cannot be searched for what is denied";
    vec_each (rule, &plan->policy.files.deny_read)
        if (!plan->policy.files.disabled && !can_grant_around(plan, rule))
            return "a deny is a pattern, or names something in /dev";
    return reads_why_no_kernel(plan, survey);
}

/* Even a search reads back what sort spills and git's new index, and its walk gets no stand-in. */
static bool will_do_for_search(const struct plan *plan, const struct readable *readable)
{
    const struct places *places = &plan->policy.places;
    return is_search(plan) && (!places->temp || readable_holds(readable, places->temp)) &&
           (!places->git_dir || readable_holds(readable, places->git_dir)) &&
           !vec_find(file, &plan->policy.credentials.stand_ins, plan_root_of(plan, file->path));
}

const char *host_reads_why_not_these(const struct plan *plan, const struct readable *readable)
{
    if (!readable->is_whole)
        return "a directory on the way to a hidden path cannot be listed";
    vec_each (top, &plan->searched.opened)
        if (vec_find(way, &readable->ways, path_below(*way, *top)))
            return "rg would be refused a directory on the way to a hidden path";
    /* What a command makes outside the trees, it could not run: only the kernel can open for that.
     */
    vec_each (root, &plan->roots)
        if (!readable_holds(readable, *root) && !will_do_for_search(plan, readable))
            return "a writable directory holds a hidden path, or lies in one";
    return NULL;
}

static void hold_if_remote(struct plan *plan, const struct mount_table *mounts, const char *path)
{
    const struct mount_entry *mount = mount_table_holder(mounts, path);
    if (mount && mount_is_remote(mount) && plan->held.len < HELD_MAX)
        vec_push(plan->arena, &plan->held, path);
}

static bool needs_stand_ins(const struct plan *plan)
{
    return vec_find(file, &plan->policy.credentials.stand_ins, may_come_to(plan, file->path));
}

/* Lets Landlock itself list the ways that a search comes to, if it safely can. */
static bool needs_listings(struct plan *plan, const struct hidden_survey *survey)
{
    return vec_find(
        way, &plan->readable.ways,
        may_come_to(plan, *way) &&
            !(is_search(plan) && readable_let_list(plan->arena, &plan->readable, survey, *way)));
}

/* Where the broker sees opens in any case, it also serves the files that may yet gain a secret. */
static struct strings withheld_files(const struct plan *plan)
{
    struct strings withheld = { 0 };
    if (!needs_stand_ins(plan))
        return withheld;
    vec_each (path, &plan->policy.credentials.mixed)
        if (!plan_root_of(plan, *path))
            vec_push(plan->arena, &withheld, *path);
    return withheld;
}

void host_reads_plan(struct plan *plan, const struct hidden_survey *survey)
{
    vec_each (root, &plan->roots)
        hold_if_remote(plan, &survey->mounts, *root);
    plan->why_brokered = host_reads_why_no_grants(plan, survey);
    if (!plan->why_brokered && plan->policy.files.disabled)
        return;
    if (!plan->why_brokered) {
        struct strings withheld = withheld_files(plan);
        plan->readable = readable_find(plan->arena, survey, &withheld);
        plan->why_brokered = host_reads_why_not_these(plan, &plan->readable);
    }
    plan->reads = plan->why_brokered ? READS_BROKERED : READS_GRANTED;
    if (plan->reads == READS_BROKERED)
        return;
    if (needs_stand_ins(plan))
        plan->traits |= TRAIT_READ_GRANTS | TRAIT_STAND_INS;
    else if (needs_listings(plan, survey))
        plan->traits |= TRAIT_READ_GRANTS;
    vec_each (tree, &plan->readable.trees)
        hold_if_remote(plan, &survey->mounts, tree->path);
}
