#include "plan/image.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/environment.h"
#include "survey/expand.h"

#include <stdlib.h>
#include <unistd.h>

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static void show(void *context, const struct path_rule *rule, const char *path)
{
    struct plan *plan = context;
    (void)rule;
    /* The sandbox's own /dev, /proc and /sys come along whole. */
    if (!text_is(path, "/") && !path_below(path, "/dev") && !path_below(path, "/proc") &&
        !path_below(path, "/sys"))
        vec_push(plan->arena, &plan->shown, arena_strdup(plan->arena, path));
}

/* A pattern shows what it matches. Cordon's own are for an agent's state, which grows. */
static void show_grants(struct plan *plan, const struct path_rules *rules)
{
    struct path_rules wanted = { 0 };
    vec_each (rule, rules)
        if (rule->glob && rule->origin.scope == SCOPE_BUILT_IN)
            show(plan, rule, rule->base);
        else if (!(rule->flags & RULE_SECRET))
            vec_push(plan->arena, &wanted, *rule);
    expand_rules(&wanted, &(struct expansion){ show, plan, .budget = SIZE_MAX });
}

static void choose_shown(struct plan *plan)
{
    show_grants(plan, &plan->policy.files.allow_write);
    show_grants(plan, &plan->policy.files.allow_read);
    show_grants(plan, &plan->policy.net.unix_sockets);
    vec_each (mask, &plan->policy.credentials.masks)
        if (mask->path)
            show(plan, NULL, mask->path);
    vec_each (path, &plan->policy.boundary.image.agents_files)
        show(plan, NULL, *path);
    paths_sort(&plan->shown);
    size_t kept = 0;
    vec_each (path, &plan->shown)
        if (kept == 0 || !path_below(*path, plan->shown.items[kept - 1]))
            plan->shown.items[kept++] = *path;
    plan->shown.len = kept;
}

/* Landlock gives the broker its rights by directory. Only the file is shown of that directory. */
static void widen_files(struct plan *plan)
{
    struct stat st;
    vec_each (root, &plan->roots)
        if (lstat(*root, &st) == 0 && !S_ISDIR(st.st_mode))
            *root = path_parent(plan->arena, *root);
    paths_sort(&plan->roots);
}

static const char **find_variable(const struct strings *env, const char *assignment)
{
    size_t len = strcspn(assignment, "=") + 1;
    return vec_find(variable, env, *variable && strncmp(*variable, assignment, len) == 0);
}

static bool is_callers(const char *assignment)
{
    for (char **variable = environ; *variable; variable++)
        if (*variable == assignment)
            return true;
    return false;
}

/* The image's variables replace the caller's, and not those that cordon sets. */
static void set_variable(struct plan *plan, const char *assignment)
{
    const char **place = find_variable(&plan->env, assignment);
    if (!place) {
        plan->env.items[plan->env.len - 1] = assignment;
        vec_push(plan->arena, &plan->env, NULL);
    } else if (is_callers(*place)) {
        *place = assignment;
    }
}

static void set_variables(struct plan *plan)
{
    const struct strings *env = &plan->policy.boundary.image.env;
    const char *callers = environment_inherited(&plan->policy, "PATH");
    vec_each (assignment, env)
        set_variable(plan, *assignment);
    if (!find_variable(env, "PATH="))
        set_variable(plan, callers ? arena_printf(plan->arena, "PATH=%s:" USUAL_PATH, callers)
                                   : "PATH=" USUAL_PATH);
}

void plan_image(struct plan *plan)
{
    choose_shown(plan);
    set_variables(plan);
    if (!plan_has(plan, TRAIT_BROKER))
        return;
    widen_files(plan);
    /* In the image, the user's git configuration is out of the broker's sight. */
    if (!plan->git)
        plan->git = git_redirects_keep(plan->arena, &plan->policy);
}
