#include "supervisor/shortfall.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "machine/guarantees.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool could_be_made(const struct plan *plan, const struct path_rule *rule)
{
    struct stat st;
    if (!rule->glob && lstat(rule->base, &st) == 0)
        return false;
    return vec_find(grant, &plan->policy.files.allow_write,
                    path_rule_match(grant, rule->base, false) >= 0 ||
                        path_rule_reaches_below(rule, grant->base, false));
}

static int refuse(const struct plan *plan, const struct origin *rule, const char *gap,
                  struct err *err)
{
    return err_set(err, EOPNOTSUPP,
                   "failIfUnavailable is set, and the %s tier cannot enforce \"%s\" in %s (%s): "
                   "%s; see cordon doctor",
                   tier_name(plan->tier), rule->text, rule->file, rule->key, gap);
}

int shortfall_check(const struct plan *plan, struct err *err)
{
    const struct policy *policy = &plan->policy;
    if (!policy->fail_if_unavailable || policy->files.disabled)
        return 0;
    vec_each (rule, &policy->files.deny_write)
        if (!plan_has(plan, TRAIT_BROKER) && rule->origin.file && could_be_made(plan, rule))
            return refuse(plan, &rule->origin, "a mount protects only what exists", err);
    return 0;
}

/* Where nothing can be recorded, every run is the first. */
static bool is_first_time(const struct plan *plan)
{
    const struct places *places = &plan->policy.places;
    const char *dir = path_join(plan->arena, places->state, "told");
    const char *mark =
        arena_printf(plan->arena, "%s/%s.%s", dir, path_leaf(places->temp), tier_name(plan->tier));
    struct err ignored;
    if (access(mark, F_OK) == 0)
        return false;
    if (dir_create(dir, 0700, &ignored) == 0)
        mknod(mark, S_IFREG | 0600, 0);
    return true;
}

void shortfall_tell(const struct plan *plan, struct report *report)
{
    struct confinement confinement = plan_confinement(plan);
    if (!confinement_is_lesser(&confinement) || !is_first_time(plan))
        return;
    AUTO_BUF struct buf lost = { 0 };
    const struct guarantee *guarantee;
    for (size_t i = 0; (guarantee = guarantee_at(i)); i++)
        if (guarantee->loss(&confinement))
            buf_printf(&lost, "%s%s", lost.len ? ", " : "", guarantee->name);
    report_notice(report, "running in the %s tier, without: %s. Said once; see cordon doctor",
                  tier_name(plan->tier), buf_str(&lost));
}
