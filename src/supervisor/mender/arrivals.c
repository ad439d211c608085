#include "supervisor/mender/arrivals.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "enter/mount_ops.h"
#include "ipc/message.h"
#include "policy/files.h"
#include "survey/aliases.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

enum {
    TRIES_MAX = 8 /* while the host keeps mounting; its next mount brings another */
};

/* These show the host's processes, devices or kernel, of which the sandbox has its own or none. */
#define KERNELS_TYPES "proc sysfs devtmpfs devpts mqueue cgroup cgroup2 debugfs tracefs bpf"

struct arrivals arrivals_open(const struct plan *plan, int self)
{
    struct arrivals arrivals = { .plan = plan, .outside = -1, .table = -1 };
    if (plan->policy.boundary.image.root || plan->host_mounts.len == 0 || unshare(CLONE_NEWNS) < 0)
        return arrivals;
    arrivals.outside = openat(self, "ns/mnt", O_RDONLY | O_CLOEXEC);
    if (arrivals.outside >= 0)
        arrivals.table = openat(self, "mountinfo", O_RDONLY | O_CLOEXEC);
    return arrivals;
}

static bool is_among(const struct mount_table *table, const struct mount_entry *mount)
{
    return vec_find(known, table,
                    text_is(known->point, mount->point) && text_is(known->device, mount->device) &&
                        text_is(known->root, mount->root));
}

/* Whether it, with the mounts below it, would show nothing that is hidden and cover no step. */
static bool needs_no_cover(struct arena *arena, const struct plan *plan,
                           const struct mount_table *table, const char *point)
{
    const struct path_rules *denies = &plan->policy.files.deny_read;
    if (path_below(point, "/proc") || path_below(point, "/sys") || path_below(point, "/dev") ||
        path_rules_concern(denies, point))
        return false;
    vec_each (mount, table)
        if (path_below(mount->point, point) && text_among(mount->type, KERNELS_TYPES))
            return false;
    vec_each (root, &plan->roots)
        if (path_below(*root, point))
            return false;
    vec_each (step, &plan->mounts)
        if (path_below(step->path, point))
            return false;
    struct path_rules aliases = aliases_of_rules(arena, table, denies);
    return !path_rules_concern(&aliases, point);
}

/* Returns a restricted copy, or a negative number. */
static int copy_of(const struct plan *plan, const char *point)
{
    struct err ignored;
    uint64_t flags = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    if (!plan_has(plan, TRAIT_BROKER) || !plan_root_of(plan, point))
        flags |= MOUNT_ATTR_RDONLY;
    AUTO_FD int tree = mount_clone(AT_FDCWD, point, &ignored);
    if (tree < 0 || mount_restrict(tree, "", flags, &ignored) < 0)
        return -1;
    return fd_move(&tree);
}

/* With `whole`, the copy has brought those below it along. */
static void settle(struct arrivals *arrivals, const struct mount_table *table, const char *point,
                   bool whole)
{
    struct arena *arena = &arrivals->arena;
    vec_each (mount, table)
        if (whole ? path_below(mount->point, point) != NULL : text_is(mount->point, point))
            vec_push(arena, &arrivals->settled,
                     { .device = arena_strdup(arena, mount->device),
                       .root = arena_strdup(arena, mount->root),
                       .point = arena_strdup(arena, mount->point) });
}

/* Returns -EAGAIN if the table has changed since it was read, which a copy may show. */
static int take_all(struct arrivals *arrivals, int view, struct err *err)
{
    const struct plan *plan = arrivals->plan;
    AUTO_ARENA struct arena arena = { 0 };
    struct mount_table table;
    if (mount_table_parse(&arena, arrivals->table, &table) < 0)
        return 0;
    vec_each (mount, &table) {
        if (is_among(&plan->host_mounts, mount) || is_among(&arrivals->settled, mount) ||
            setns(arrivals->outside, CLONE_NEWNS) < 0)
            continue;
        AUTO_FD int tree =
            needs_no_cover(&arena, plan, &table, mount->point) ? copy_of(plan, mount->point) : -1;
        if (setns(view, CLONE_NEWNS) < 0)
            return err_sys(err, "return to the sandbox's mounts");
        if (poll(&(struct pollfd){ .fd = arrivals->table, .events = POLLPRI }, 1, 0) != 0)
            return -EAGAIN;
        bool is_attached = mount_attach(fd_move(&tree), mount->point, &(struct err){ 0 }) == 0;
        settle(arrivals, &table, mount->point, is_attached);
    }
    return 0;
}

int arrivals_take(struct arrivals *arrivals, int view, struct err *err)
{
    for (int tries = 0; arrivals->table >= 0 && tries < TRIES_MAX; tries++) {
        int result = take_all(arrivals, view, err);
        if (result != -EAGAIN)
            return result;
    }
    return 0;
}

void arrivals_close(struct arrivals *arrivals)
{
    fd_drop(&arrivals->table);
    message_abandon(&arrivals->outside); /* whoever lets go last waits for the kernel */
    arena_free(&arrivals->arena);
}
