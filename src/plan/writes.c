#include "plan/writes.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/guarded.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool always(void *context, const char *path, size_t len)
{
    (void)context, (void)path, (void)len;
    return true;
}

/* What is in a directory that cannot be searched is unknown, so all of it stays as it is. */
static void on_guarded(void *context, const char *path, const struct decision *decision)
{
    struct plan *plan = context;
    (void)decision;
    vec_push(plan->arena, &plan->guarded, arena_strdup(plan->arena, path));
}

void plan_read_only(struct plan *plan)
{
    plan->redirects = arena_new(plan->arena, struct git_redirects);
    plan->redirects->policy = &plan->policy;
    guarded_find(&(struct guarded_search){ plan, always, on_guarded, plan, false, &plan->checkouts,
                                           &plan->bare_repositories, &plan->local_files, NULL });
    paths_sort(&plan->guarded);
    const char *last = NULL;
    vec_each (path, &plan->guarded) {
        struct stat st;
        if ((last && path_below(*path, last)) || !path_may_exist(*path, &st))
            continue;
        last = *path;
        vec_push(
            plan->arena, &plan->mounts,
            { S_ISLNK(st.st_mode) ? MOUNT_PIN : MOUNT_READ_ONLY, .path = *path, .within = -1 });
    }
}

static void add_way(const struct plan *plan, struct strings *ways, const char *path)
{
    const char *root = plan_root_of(plan, path);
    for (; root && strlen(path) > strlen(root); path = path_parent(plan->arena, path))
        vec_push(plan->arena, ways, path);
}

/* Moving a directory would carry what is guarded in it out from under the next run's rules. */
void plan_pins(struct plan *plan)
{
    struct strings ways = { 0 };
    vec_each (step, &plan->mounts)
        add_way(plan, &ways, path_parent(plan->arena, step->path));
    paths_sort(&ways);
    vec_each (way, &ways)
        if (way == ways.items || !text_is(*way, way[-1]))
            vec_push(plan->arena, &plan->mounts, { MOUNT_PIN, .path = *way, .within = -1 });
}
