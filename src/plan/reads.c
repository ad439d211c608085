#include "plan/reads.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/git_paths.h"
#include "survey/read_index.h"

/* Whether covers would keep a command from something that it may read. No I/O. */

static bool is_shown(const struct plan *plan, const char *path)
{
    bool shown = true;
    vec_each (step, &plan->mounts)
        if ((step->kind == MOUNT_HIDE || step->kind == MOUNT_REOPEN) &&
            path_below(path, step->path))
            shown = step->kind == MOUNT_REOPEN;
    return shown;
}

static bool exists(const struct hidden_survey *survey, const char *allowed)
{
    vec_each (border, &survey->borders)
        if (border->role == BORDER_ALLOWED && text_is(border->path, allowed))
            return true;
    return false;
}

static bool may_gain_an_opening(const struct plan *plan, const struct hidden_survey *survey,
                                const char *hidden)
{
    const struct file_policy *files = &plan->policy.files;
    vec_each (opening, &files->allow_read) {
        if (!path_rule_reaches_below(opening, hidden, false) ||
            (!opening->glob && exists(survey, opening->base)))
            continue;
        vec_each (grant, &files->allow_write) {
            /* For a store, only a pattern that is granted in it, as for GnuPG's lock files. */
            if (opening->flags & RULE_SECRET && !(grant->glob && text_is(grant->base, hidden)))
                continue;
            bool inside = path_below(grant->base, opening->base);
            if (!inside && !path_below(opening->base, grant->base))
                continue;
            const char *both = inside ? grant->base : opening->base;
            if (path_below(hidden, both) || (path_below(both, hidden) && !is_shown(plan, both)))
                return true;
        }
    }
    return false;
}

/* Whether a command may make something under one of the plan's covers that an allow reopens. */
static bool openings_may_appear(const struct plan *plan, const struct hidden_survey *survey)
{
    vec_each (step, &plan->mounts)
        if (step->kind == MOUNT_HIDE && may_gain_an_opening(plan, survey, step->path))
            return true;
    return false;
}

/* Choosing the means, and the covers. */

const char *reads_why_no_kernel(const struct plan *plan, const struct hidden_survey *survey)
{
    if (plan->traces)
        return "--trace reports denied reads";
    if (plan->holds_reads)
        return "a read may have to wait for an answer";
    if (survey->linked.len > 0)
        return "a hidden file has another hard link";
    if (survey->too_many_denied || survey->too_many_allowed)
        return "there is too much to search for what the patterns name";
    vec_each (rule, &plan->policy.files.deny_read)
        if (path_below(rule->base, "/proc") && !plan->policy.files.disabled)
            return "a deny names something in /proc, through which the broker works";
    return NULL;
}

/* Why a cover is the wrong way to hide it, or NULL. */
static const char *why_no_cover(const struct plan *plan, const struct border *border)
{
    if (border->role == BORDER_SHUT || !border->type)
        return "a directory cannot be searched for what is denied";
    if (path_below(border->path, "/proc"))
        return "the broker works through /proc";
    if (border->is_tracked)
        return "git would see a hidden file that it tracks as changed";
    if (git_paths_role(&plan->policy, border->path, false) == GIT_CONFIG)
        return "git could not change its configuration under a cover";
    return NULL;
}

static bool is_hidden(const struct read_index *rules, const struct border *border)
{
    if (border->role == BORDER_SHUT || policy_find_stand_in(rules->policy, border->path))
        return true;
    return border->role != BORDER_OWN && read_index_verdict(rules, border->path) != VERDICT_ALLOW;
}

static const char *why_brokered(const struct plan *plan, const struct read_index *rules,
                                const struct hidden_survey *survey)
{
    const char *why = reads_why_no_kernel(plan, survey);
    vec_each (border, &survey->borders)
        if (!why && why_no_cover(plan, border) && is_hidden(rules, border))
            why = why_no_cover(plan, border);
    return why;
}

/* The covers and openings around the border in hand, as indexes of steps, outermost first. */
struct nesting VEC(size_t);

static const struct mount_step *enclosing(const struct plan *plan, struct nesting *nesting,
                                          const char *path)
{
    for (; nesting->len > 0; nesting->len--) {
        const struct mount_step *step = &plan->mounts.items[nesting->items[nesting->len - 1]];
        if (path_below(path, step->path))
            return step;
    }
    return NULL;
}

/* Where the broker serves reads, covers only keep the names in a directory from `stat`. */
static bool takes_cover(const struct plan *plan, const struct read_index *rules,
                        const struct border *border)
{
    if (plan->reads != READS_BROKERED)
        return true;
    if (plan->holds_reads && read_index_verdict(rules, border->path) == VERDICT_ASK)
        return false;
    return S_ISDIR(border->type) && !border->by_pattern && !why_no_cover(plan, border);
}

/* Returns false if the border needs no step. */
static bool choose_step(const struct plan *plan, const struct read_index *rules,
                        const struct border *border, bool in_cover, struct mount_step *step)
{
    const struct stand_in *stand_in = policy_find_stand_in(&plan->policy, border->path);
    if (S_ISLNK(border->type)) {
        step->kind = MOUNT_LINK;
        step->text = border->link;
        return in_cover && border->link;
    }
    if (stand_in) {
        step->kind = MOUNT_STAND_IN;
        step->text = stand_in->text;
        return in_cover || plan->reads != READS_BROKERED;
    }
    if (!is_hidden(rules, border)) {
        step->kind = MOUNT_REOPEN;
        return in_cover && border->type;
    }
    if (in_cover) {
        step->kind = MOUNT_WAY;
        return border->role == BORDER_CWD;
    }
    step->kind = MOUNT_HIDE;
    return takes_cover(plan, rules, border);
}

static void add_covers(struct plan *plan, const struct read_index *rules,
                       const struct hidden_survey *survey)
{
    struct nesting nesting = { 0 };
    const char *last = "";
    vec_each (border, &survey->borders) {
        const struct mount_step *outer = enclosing(plan, &nesting, border->path);
        bool in_cover = outer && outer->kind == MOUNT_HIDE;
        struct mount_step step = { .path = border->path, .is_dir = S_ISDIR(border->type) };
        step.within = in_cover ? outer - plan->mounts.items : -1;
        if (text_is(border->path, last) || !choose_step(plan, rules, border, in_cover, &step))
            continue;
        last = border->path;
        if (step.kind == MOUNT_HIDE || step.kind == MOUNT_REOPEN)
            vec_push(plan->arena, &nesting, plan->mounts.len);
        vec_push(plan->arena, &plan->mounts, step);
    }
}

int reads_plan_covers(struct plan *plan, const struct hidden_survey *survey, struct err *err)
{
    const struct read_index rules = read_index_make(plan->arena, &plan->policy);
    bool has_broker = plan_has(plan, TRAIT_BROKER);
    if (has_broker)
        plan->why_brokered = why_brokered(plan, &rules, survey);
    plan->reads = plan->why_brokered ? READS_BROKERED : READS_COVERED;
    if (!survey->too_many_allowed)
        add_covers(plan, &rules, survey);
    if (!has_broker)
        return hard_links_check_all_hidden(&survey->linked, err);
    /* Nothing can be made under a cover, or shown there later. */
    if (openings_may_appear(plan, survey)) {
        plan->reads = READS_BROKERED;
        plan->why_brokered = "a command may make something readable inside a hidden path";
        plan->mounts.len = 0;
    }
    return 0;
}
