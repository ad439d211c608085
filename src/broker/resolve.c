#include "broker/resolve.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/hostview/moved.h"
#include "broker/naming.h"
#include "broker/newcomers.h"
#include "broker/processes.h"
#include "policy/links.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40, /* the kernel's own limit */
    ARRIVED = 1,
};

struct walk {
    const struct call *call;
    struct place *place;
    unsigned flags;
    const char *rest; /* what is still to follow */
    int root;
    const char *root_path;
    int links;
    bool stepping; /* a link lies ahead */
};

void place_drop(struct place *place)
{
    fd_drop(&place->dir);
    fd_drop(&place->object);
    buf_free(&place->path);
}

struct fd_name fd_name(int fd)
{
    struct fd_name name;
    snprintf(name.text, sizeof name.text, "%d", fd);
    return name;
}

int fd_reopen(struct fd_name name, int flags)
{
    return sys_result(open(name.text, (flags & ~(O_CREAT | O_NOFOLLOW)) | O_CLOEXEC | O_NOCTTY));
}

unsigned resolve_flags_of(int at_flags)
{
    unsigned flags = 0;
    if (!(at_flags & AT_SYMLINK_NOFOLLOW))
        flags |= RESOLVE_FOLLOW;
    if (at_flags & AT_EMPTY_PATH)
        flags |= RESOLVE_EMPTY;
    return flags;
}

pid_t proc_path_owner(const char *path, const char **rest)
{
    const char *number = text_after(path, "/proc/");
    if (!number)
        return 0;
    return (pid_t)strtol(number, (char **)rest, 10);
}

bool proc_is_commands(const struct call *call, pid_t tid)
{
    return tid == call->tid || process_descends(call->broker->config.proc, tid);
}

static int enter(struct place *place, int dir)
{
    fd_drop(&place->dir);
    if (dir < 0)
        return dir;
    place->dir = dir;
    return 0;
}

/* Goes to what one of the broker's descriptors refers to, and takes the descriptor. */
static int jump(struct walk *walk, int fd)
{
    struct place *place = walk->place;
    if (enter(place, fd) < 0)
        return fd;
    return naming_find(walk->call->broker, fd, &place->path, &place->unlinked);
}

static int arrive_at_descriptor(struct place *place)
{
    place->object = fd_move(&place->dir);
    place->name = place->typed = "";
    place->exists = true;
    if (fstat(place->object, &place->st) < 0)
        return -errno;
    return ARRIVED;
}

static bool is_on_proc(int dir)
{
    struct statfs fs;
    return fstatfs(dir, &fs) < 0 || fs.f_type == PROC_SUPER_MAGIC;
}

/* /proc/PID/fd/N, cwd and the like lead to an open file, whatever their text says. */
static int follow_magic_link(struct walk *walk, const char *name)
{
    struct place *place = walk->place;
    pid_t owner = proc_path_owner(place->path.data, NULL);
    if (walk->flags & RESOLVE_PLAIN_LINKS)
        return -ELOOP;
    if (!proc_is_commands(walk->call, owner))
        return -EACCES;
    int result = jump(walk, sys_result(openat(place->dir, name, O_PATH | O_CLOEXEC)));
    walk->rest += strspn(walk->rest, "/");
    if (result < 0)
        return result;
    if (!*walk->rest)
        return arrive_at_descriptor(place);
    if (place->path.data[0] == '/')
        return 0;
    return -ENOTDIR;
}

/* Returns the length of `target`. */
static int read_link(struct walk *walk, const char *name, bool in_proc, char target[PATH_MAX])
{
    const struct call *call = walk->call;
    if (in_proc && text_is(name, "self"))
        return snprintf(target, PATH_MAX, "%d", call_process(call));
    if (in_proc && text_is(name, "thread-self"))
        return snprintf(target, PATH_MAX, "%d/task/%d", call_process(call), call->tid);
    /* fs.protected_symlinks may forbid following another user's link. */
    int dir = walk->place->dir;
    if (walk->place->st.st_uid != geteuid() && faccessat(dir, name, F_OK, 0) < 0 && errno == EACCES)
        return -EACCES;
    int len = sys_result(readlinkat(dir, name, target, PATH_MAX));
    return len == -EINVAL ? CALL_AGAIN : len;
}

/* Refuses a link in a hidden directory, as a mount would. Otherwise the denies that reach
 * the link hold where it leads, for the rest of the call. */
static bool may_follow(const struct call *call, const char *dir, const char *name)
{
    const char *link = path_join(call->arena, dir, name);
    if (policy_decide_link(call->policy, link).verdict != VERDICT_ALLOW &&
        !newcomers_cover(call->broker, call_policy(call), dir))
        return false;
    if (!policy_heeds_link(call->policy, link))
        return true;
    /* A read deny covers only what was there at the start, and so only such links. */
    struct path_rules hidden = call->policy->files.deny_read;
    bool is_new =
        path_rules_find(&hidden, link) && newcomers_cover(call->broker, call_policy(call), link);
    policy_follow_link(call->arena, call->policy, link, path_resolve(call->arena, dir, name, NULL));
    if (is_new)
        call->policy->files.deny_read = hidden;
    return true;
}

static int follow_link(struct walk *walk, const char *name)
{
    struct place *place = walk->place;
    if (++walk->links > LINKS_MAX)
        return -ELOOP;
    walk->stepping = false;
    bool in_proc = is_on_proc(place->dir);
    place->via_proc |= in_proc;
    if (in_proc && !text_is(place->path.data, "/proc"))
        return follow_magic_link(walk, name);

    if (!in_proc && !may_follow(walk->call, place->path.data, name)) {
        walk->rest = name; /* so that the denial names the link */
        return -EACCES;
    }

    char target[PATH_MAX];
    int len = read_link(walk, name, in_proc, target);
    if (len < 0)
        return len;
    walk->rest = arena_printf(walk->call->arena, "%.*s%s", len, target, walk->rest);
    return 0;
}

static bool follows_last(const struct walk *walk)
{
    if (walk->place->slash)
        return !(walk->flags & RESOLVE_ENTRY);
    return walk->flags & RESOLVE_FOLLOW;
}

/* Takes one component, which is the last if only slashes follow it. */
static int step(struct walk *walk)
{
    struct place *place = walk->place;
    const char *typed = walk->rest;
    size_t len = strcspn(typed, "/");
    const char *name = arena_strndup(walk->call->arena, typed, len);
    if (len == 0 || (text_is(name, "..") && text_is(place->path.data, walk->root_path)))
        name = ".";
    walk->rest += len;
    const char *next = walk->rest + strspn(walk->rest, "/");
    place->slash = !*next && *walk->rest;

    int result = sys_result(fstatat(place->dir, name, &place->st, AT_SYMLINK_NOFOLLOW));
    if (result == 0 && S_ISLNK(place->st.st_mode) && (*next || follows_last(walk)))
        return follow_link(walk, name);

    path_append(&place->path, name);
    walk->rest = next;
    if (*next && result < 0)
        return result;
    if (*next)
        return enter(place, dir_pin(place->dir, name));
    place->name = name;
    place->typed = len ? typed : "/";
    place->dots = text_is(name, ".") || text_is(name, "..");
    place->exists = result == 0;
    place->unlinked = false;
    if (result == 0 || result == -ENOENT)
        return ARRIVED;
    return result;
}

/* The usual case, in one call: no link among the directories. */
static int stride(struct walk *walk)
{
    struct place *place = walk->place;
    bool is_chrooted = walk->root_path[1];
    if (walk->stepping || is_chrooted)
        return 0;
    const char *leaf = walk->rest + strlen(walk->rest);
    while (leaf > walk->rest && leaf[-1] == '/')
        leaf--;
    while (leaf > walk->rest && leaf[-1] != '/')
        leaf--;
    if (leaf == walk->rest)
        return 0;
    const char *dirs = arena_strndup(walk->call->arena, walk->rest, (size_t)(leaf - walk->rest));
    int dir = dir_pin(place->dir, dirs);
    if (dir == -ELOOP || dir == -ENAMETOOLONG) {
        walk->stepping = true;
        return 0;
    }
    path_append(&place->path, dirs);
    walk->rest = leaf;
    return enter(place, dir);
}

static int advance(struct walk *walk)
{
    struct place *place = walk->place;
    int result = stride(walk);
    if (result == 0 && *walk->rest == '/') {
        buf_truncate(&place->path, 0);
        buf_puts(&place->path, walk->root_path);
        walk->rest += strspn(walk->rest, "/");
        result = enter(place, dir_pin(walk->root, "."));
    }
    if (result < 0)
        return result;
    return step(walk);
}

/* A command with a user namespace of its own may have called chroot. */
static int open_root(const struct walk *walk)
{
    if (walk->flags & RESOLVE_CHROOT)
        return sys_result(openat(walk->place->dir, ".", O_PATH | O_CLOEXEC));
    const char *name = arena_printf(walk->call->arena, "%d/root", walk->call->tid);
    return sys_result(openat(walk->call->broker->config.proc, name, O_PATH | O_CLOEXEC));
}

static int walk_on(struct walk *walk)
{
    struct place *place = walk->place;
    if (place->path.data[0] != '/')
        return -ENOTDIR;
    int result = 0;
    while (result == 0)
        result = advance(walk);
    if (result == -EACCES)
        path_append(&place->path, walk->rest + strspn(walk->rest, "/"));
    return result;
}

static int walk_under_other_root(struct walk walk)
{
    AUTO_FD int root = open_root(&walk);
    if (root < 0)
        return root;
    AUTO_BUF struct buf root_path = { 0 };
    bool unlinked;
    int named = naming_find(walk.call->broker, root, &root_path, &unlinked);
    if (named < 0)
        return named;
    walk.root = root;
    walk.root_path = root_path.data;
    walk.place->via_proc = root_path.len > 1;
    return walk_on(&walk);
}

static bool needs_start(const char *path, unsigned flags)
{
    return path[0] != '/' || flags & RESOLVE_CHROOT;
}

/* Takes `start`, which may be an errno, and is unused unless needs_start. */
static int walk_from(const struct call *call, int start, const char *path, unsigned flags,
                     struct place *out)
{
    struct walk walk = { .call = call,
                         .place = out,
                         .flags = flags,
                         .rest = path,
                         .root = call->broker->root,
                         .root_path = "/" };
    buf_puts(&out->path, "/");
    int result = needs_start(path, flags) ? jump(&walk, start) : 0;
    if (result < 0)
        return result;
    if (!*path)
        result = arrive_at_descriptor(out);
    else if (flags & RESOLVE_CHROOT || call_has(call, TRAIT_USER_NAMESPACES))
        result = walk_under_other_root(walk);
    else
        result = walk_on(&walk);
    if (result != ARRIVED)
        return result;
    moved_follow(call, out);
    return 0;
}

int resolve_from(const struct call *call, int start, const char *path, unsigned flags,
                 struct place *out)
{
    if (!*path && !(flags & RESOLVE_EMPTY))
        return -ENOENT;
    if (!needs_start(path, flags))
        return walk_from(call, -1, path, flags, out);
    return walk_from(call, sys_result(fcntl(start, F_DUPFD_CLOEXEC, 0)), path, flags, out);
}

int resolve_path(const struct call *call, int dirfd, const char *path, unsigned flags,
                 struct place *out)
{
    if (!*path && !(flags & RESOLVE_EMPTY))
        return -ENOENT;
    if (!needs_start(path, flags))
        return walk_from(call, -1, path, flags, out);
    return walk_from(call, call_pin_fd(call, dirfd), path, flags, out);
}

int resolve_argument(const struct call *call, int dirfd, uint64_t address, unsigned flags,
                     struct place *out)
{
    char path[PATH_MAX];
    int result = call_read_string(call, address, path, sizeof path);
    if (result < 0)
        return result;
    return resolve_path(call, dirfd, arena_strdup(call->arena, path), flags, out);
}

struct place *place_by_path(struct arena *arena, const char *path)
{
    struct place *place = arena_new(arena, struct place);
    char *copy = arena_strdup(arena, path);
    *place = (struct place){ .dir = -1,
                             .object = -1,
                             .name = path_leaf(copy),
                             .typed = path_leaf(copy),
                             .path = { .data = copy, .len = strlen(copy) } };
    return place;
}

bool place_has_long_name(const struct place *place, int result)
{
    return result == -ENAMETOOLONG && place->name;
}

int place_pin(struct place *place)
{
    if (!place->exists)
        return -ENOENT;
    if (place->object < 0) {
        place->object = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (place->object < 0 || fstat(place->object, &place->st) < 0)
            return -errno;
    }
    if (place->slash && !S_ISDIR(place->st.st_mode))
        return -ENOTDIR;
    return 0;
}

int place_open(const struct place *place, int flags)
{
    bool may_wait = !(flags & O_NONBLOCK);
    if (may_wait && S_ISFIFO(place->st.st_mode))
        return -EWOULDBLOCK;
    int fd = fd_reopen(fd_name(place->object), flags | O_NONBLOCK);
    if (fd >= 0 && may_wait)
        fcntl(fd, F_SETFL, flags & ~O_ASYNC);
    return fd;
}
