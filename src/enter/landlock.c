#include "enter/landlock.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "machine/features.h"
#include "policy/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Spelt out, since distributions' headers stop at different versions. */
enum {
    READ = LANDLOCK_ACCESS_FS_READ_FILE,
    LIST = LANDLOCK_ACCESS_FS_READ_DIR,
    WRITE = LANDLOCK_ACCESS_FS_WRITE_FILE,
    MAKE_DEVICES = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK,
    MAKE_AND_REMOVE = LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                      LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                      LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |
                      LANDLOCK_ACCESS_FS_MAKE_SYM,
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    RESOLVE_UNIX = 1 << 16,
    CHANGE = WRITE | TRUNCATE | MAKE_AND_REMOVE | REFER,

    TCP_BIND_AND_CONNECT = 3,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
};

struct handled {
    uint64_t files, network, scopes;
};

struct layer {
    struct handled handled;
    int ruleset;
    int error; /* the first one */
};

static struct layer begin(int abi, struct handled handled)
{
    if (abi < LANDLOCK_ABI_REFER)
        handled.files &= ~(uint64_t)REFER;
    if (abi < LANDLOCK_ABI_TRUNCATE)
        handled.files &= ~(uint64_t)TRUNCATE;
    if (abi < LANDLOCK_ABI_UNIX)
        handled.files &= ~(uint64_t)RESOLVE_UNIX;
    if (abi < LANDLOCK_ABI_TCP)
        handled.network = 0;
    if (abi < LANDLOCK_ABI_SCOPES)
        handled.scopes = 0;
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    return (
        struct layer){ .handled = handled, .ruleset = ruleset, .error = ruleset < 0 ? errno : 0 };
}

static void grant_fd(struct layer *layer, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = { .allowed_access = rights & layer->handled.files,
                                               .parent_fd = fd };
    /* EBADFD is a pipe or the like, which Landlock does not restrict. */
    if (rule.allowed_access && !layer->error &&
        syscall(SYS_landlock_add_rule, layer->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0 &&
        errno != EBADFD)
        layer->error = errno;
}

/* What cannot be reached gets no rights. */
static void grant_at(struct layer *layer, int dir, const char *path, uint64_t rights)
{
    AUTO_FD int fd = openat(dir, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        grant_fd(layer, fd, rights);
}

static void grant(struct layer *layer, const char *path, uint64_t rights)
{
    grant_at(layer, AT_FDCWD, path, rights);
}

/* So that `> /dev/stdout` works when the stream is a file that is otherwise out of reach. */
static void grant_streams(struct layer *layer)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int access = fcntl(fd, F_GETFL) & O_ACCMODE;
        if (access != O_RDONLY)
            grant_fd(layer, fd, WRITE | TRUNCATE);
        if (access != O_WRONLY)
            grant_fd(layer, fd, READ);
    }
}

static int finish(struct layer *layer, struct err *err)
{
    AUTO_FD int ruleset = layer->ruleset;
    errno = layer->error;
    if (errno || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return err_sys(err, "apply Landlock");
    return 0;
}

static bool limits_abstract_sockets(const struct plan *plan)
{
    return plan_has(plan, TRAIT_HOST_VIEW) && !plan->policy.net.all_unix_sockets;
}

int landlock_confine_broker(const struct plan *plan, struct err *err)
{
    /* 9p forgets a directory that nobody has open, and its rule with it. */
    vec_each (path, &plan->held)
        open(*path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (plan->landlock_abi == 0)
        return err_set(err, EOPNOTSUPP, "this kernel has no Landlock, or a filter hides it");
    /* The first version would refuse the broker every move between two directories. */
    if (plan->landlock_abi < LANDLOCK_ABI_REFER)
        return 0;
    struct handled handled = { .files = CHANGE | MAKE_DEVICES };
    if (limits_abstract_sockets(plan) && !plan_has(plan, TRAIT_SESSION))
        handled.scopes = SCOPE_ABSTRACT_SOCKETS;
    struct layer layer = begin(plan->landlock_abi, handled);
    /* Without a capability, the only device that can be made is a whiteout. */
    vec_each (root, &plan->roots)
        grant(&layer, *root, CHANGE | LANDLOCK_ACCESS_FS_MAKE_CHAR);
    if (plan_desk(plan) >= 0)
        grant_fd(&layer, plan_desk(plan), CHANGE);
    grant(&layer, "/dev/shm", CHANGE);
    grant(&layer, "/dev", WRITE);
    if (!plan_has(plan, TRAIT_HOST_VIEW)) /* mq_open goes through no mount of /dev */
        grant(&layer, "/dev/mqueue", WRITE);
    grant(&layer, "/proc", WRITE | TRUNCATE);
    grant_streams(&layer);
    return finish(&layer, err);
}

static void grant_devices(struct layer *layer, const struct plan *plan)
{
    AUTO_FD int dev = open("/dev", O_PATH | O_CLOEXEC);
    char *names = arena_strdup(plan->arena, POLICY_DEVICES);
    for (const char *name; (name = strsep(&names, " "));)
        grant_at(layer, dev, name, READ | WRITE);
    vec_each (device, &plan->devices)
        grant(layer, *device, READ | WRITE);
    if (plan_has(plan, TRAIT_HOST_VIEW))
        return;
    grant_at(layer, dev, "pts", READ | WRITE);
    grant_at(layer, dev, "mqueue", READ | WRITE);
}

/* The host's /dev has the user's other terminals, camera and disks. */
static void grant_all_but_dev(struct layer *layer)
{
    AUTO_DIR DIR *root = dir_open(AT_FDCWD, "/");
    for (struct dirent *entry; root && (entry = dir_next(root));)
        if (entry->d_type != DT_LNK && !text_is(entry->d_name, "dev"))
            grant_at(layer, dirfd(root), entry->d_name, READ);
    grant(layer, "/dev/shm", READ);
}

static void grant_readable(struct layer *layer, const struct plan *plan)
{
    vec_each (tree, &plan->readable.trees)
        grant(layer, tree->path, (tree->is_only_listed ? 0 : READ) | (tree->is_dir ? LIST : 0));
    grant(layer, "/dev", LIST);
    grant(layer, "/dev/shm", READ);
    grant(layer, "/proc", READ | LIST);
}

static struct handled handled_for_command(const struct plan *plan)
{
    struct handled handled = { .files = REFER };
    if (plan_has(plan, TRAIT_BROKER))
        handled.files |= CHANGE | MAKE_DEVICES;
    if (plan_has(plan, TRAIT_HOST_VIEW)) {
        handled.files |= READ;
        handled.network = TCP_BIND_AND_CONNECT;
    }
    if (plan->reads == READS_GRANTED)
        handled.files |= LIST;
    if (!plan->policy.net.all_unix_sockets)
        handled.files |= RESOLVE_UNIX;
    if (limits_abstract_sockets(plan))
        handled.scopes |= SCOPE_ABSTRACT_SOCKETS;
    if (plan_has(plan, TRAIT_HOST_PROCESSES))
        handled.scopes |= SCOPE_SIGNALS;
    return handled;
}

int landlock_confine_command(const struct plan *plan, struct err *err)
{
    bool broker = plan_has(plan, TRAIT_BROKER);
    if (!broker && plan->landlock_abi < LANDLOCK_ABI_SCOPES)
        return 0;
    struct layer layer = begin(plan->landlock_abi, handled_for_command(plan));
    if (broker) {
        grant_devices(&layer, plan);
        grant_streams(&layer);
    } else {
        grant(&layer, "/", REFER);
        grant(&layer, plan->policy.places.temp, RESOLVE_UNIX);
    }
    if (plan->reads == READS_GRANTED)
        grant_readable(&layer, plan);
    else if (plan_has(plan, TRAIT_HOST_VIEW))
        grant_all_but_dev(&layer);
    vec_each (rule, &plan->policy.net.unix_sockets)
        if (!rule->glob)
            grant(&layer, rule->base, RESOLVE_UNIX);
    return finish(&layer, err);
}
