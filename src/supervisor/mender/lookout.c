#include "supervisor/mender/lookout.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "enter/covers.h"
#include "enter/mount_ops.h"
#include "ipc/message.h"
#include "policy/files.h"
#include "policy/mixed.h"
#include "supervisor/mender/arrivals.h"
#include "survey/expand.h"
#include "survey/read_index.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHELF "/dev/pts"
#define NEWLY_DENIED "has come to be denied"

enum {
    APPEARS = IN_CREATE | IN_MOVED_TO,
    LEAVES = IN_DELETE | IN_MOVED_FROM,
    /* Where the kernel has no watch to give, everything is looked at again and again. */
    LOOK_MS = 50,
    REST_PER_LOOK = 20,
};

struct lookout {
    const struct plan *plan;
    struct arena arena;
    struct err *err;
    int init, inotify;
    int self;     /* in the host's /proc */
    int view;     /* the command's mount namespace */
    int workshop; /* a copy of it, with the shelf on which new covers are made; or -1 */
    dev_t cover_devices[2];
    struct arrivals arrivals;
    struct read_index rules;
    struct path_rules patterns;
    struct held_files *held;
    struct VEC(
        struct strings) watched; /* by watch descriptor. Mounts give a directory many paths */
    bool has_strays;             /* something that Landlock has granted has left its place */
    bool is_blind, failed;
};

static int enter_view(struct lookout *l)
{
    struct message view;
    struct message_space space;
    int result = message_expect(l->init, MSG_MOUNTS, &view, &space);
    if (result == -EBADMSG)
        return err_set(l->err, EPROTO, "init did not hand over the sandbox's mounts");
    if (result <= 0)
        return 0; /* the command has ended already */
    l->view = view.fds[0];
    AUTO_FD int owner = ioctl(l->view, NS_GET_USERNS);
    struct stat dev;
    if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0)
        return err_sys(l->err, "enter the sandbox's user namespace");
    l->arrivals = arrivals_open(l->plan, l->self);
    if (setns(l->view, CLONE_NEWNS) < 0 || stat("/dev", &dev) < 0)
        return err_sys(l->err, "enter the sandbox's mounts");
    l->cover_devices[0] = l->cover_devices[1] = dev.st_dev;
    return 0;
}

/* Only covers need it. */
static void pass_over_view(const struct lookout *l)
{
    struct message view;
    struct message_space space;
    if (message_receive(l->init, &view, &space) > 0)
        message_close_fds(&view);
}

/* Older kernels copy only a mount that is attached, and the command must not see the shelf. */
static int enter_workshop(struct lookout *l)
{
    if (l->workshop >= 0)
        return setns(l->workshop, CLONE_NEWNS) < 0 ? err_sys(l->err, "reach the shelf") : 0;
    struct stat shelf;
    if (unshare(CLONE_NEWNS) < 0 || (l->workshop = openat(l->self, "ns/mnt", O_RDONLY)) < 0)
        return err_sys(l->err, "copy the sandbox's mounts");
    if (mount_new("tmpfs", SHELF, MS_NODEV, "mode=700", l->err) < 0)
        return err_result(l->err);
    if (mkdir(SHELF "/dir", 0) < 0 || mknod(SHELF "/file", S_IFREG, 0) < 0 ||
        stat(SHELF, &shelf) < 0)
        return err_sys(l->err, "fill the shelf");
    l->cover_devices[1] = shelf.st_dev;
    return 0;
}

/* If the path has gone or become something else meanwhile, another event follows. */
static int unless_changed(int result)
{
    bool has_changed = result == -ENOENT || result == -ELOOP || result == -ENOTDIR ||
                       result == -EISDIR || result == -EINVAL;
    return has_changed ? 0 : result;
}

/* `text` is for a stand-in, or NULL. */
static int cover(struct lookout *l, const char *path, bool is_dir, const char *text)
{
    if (enter_workshop(l) < 0)
        return err_result(l->err);
    const char *name = is_dir ? SHELF "/dir" : SHELF "/file";
    char stand_in[] = SHELF "/XXXXXX";
    if (text && !is_dir) {
        AUTO_FD int file = mkstemp(stand_in);
        if (file < 0 || fd_write_all(file, text, strlen(text)) < 0 || fchmod(file, 0400) < 0)
            return err_sys(l->err, "write a stand-in");
        name = stand_in;
    }
    AUTO_FD int tree = mount_clone(AT_FDCWD, name, l->err);
    if (tree < 0 || mount_restrict(tree, "", MOUNT_ATTR_RDONLY, l->err) < 0)
        return err_result(l->err);
    if (setns(l->view, CLONE_NEWNS) < 0)
        return err_sys(l->err, "return to the sandbox's mounts");
    return unless_changed(mount_attach(fd_move(&tree), path, l->err));
}

static bool is_commands_own(const struct lookout *l, const char *path)
{
    struct message answer;
    struct message_space space;
    return message_send(l->init, &(struct message){ MSG_IS_OWN, .text = path }) == 0 &&
           message_expect(l->init, MSG_IS_OWN, &answer, &space) > 0 && answer.is_own;
}

/* The broker holds each file that it is asked about and did not make: see broker/hostview/moved.h.
 */
static void tell_broker(const struct lookout *l, const char *path)
{
    is_commands_own(l, path);
}

static bool has_command_ended(const struct lookout *l)
{
    return poll(&(struct pollfd){ l->init, POLLRDHUP, 0 }, 1, 0) > 0;
}

static bool is_exposed(const struct lookout *l, const char *path, struct stat *st)
{
    return !l->failed && lstat(path, st) == 0 && st->st_dev != l->cover_devices[0] &&
           st->st_dev != l->cover_devices[1];
}

static bool is_hidden(const struct lookout *l, const char *path)
{
    return read_index_verdict(&l->rules, path) != VERDICT_ALLOW;
}

/* Without mounts nothing can be covered, and Landlock cannot take a grant back. */
static void fail_if_granted(struct lookout *l, const char *path, const char *target,
                            const char *what)
{
    if (l->failed || !readable_has_now(&l->plan->readable, target))
        return;
    l->failed = true;
    err_format(l->err, EACCES,
               "%s %s, and without namespaces only a new command can lose sight of it", path, what);
}

/* What is moved under a grant, or to another of the sandbox's mounts, leaves its cover behind. */
static void watch_for_move(const struct lookout *l, const char *path)
{
    inotify_add_watch(l->inotify, path, IN_MOVE_SELF | IN_MASK_ADD);
}

static void hold(struct lookout *l, const char *path)
{
    if (held_add(l->held, &l->plan->policy, path))
        watch_for_move(l, path);
}

/* `target` is where the hidden `path` leads, or has moved to. */
static void mend_at(struct lookout *l, const char *path, const char *target)
{
    const struct stand_in *stand_in = policy_find_stand_in(&l->plan->policy, path);
    struct stat st;
    if (!is_exposed(l, target, &st))
        return;
    /* A way to the work itself hides nothing. */
    if (!text_is(target, path) && (path_below(l->plan->policy.places.project, target) ||
                                   path_below(target, "/proc") || path_below(target, "/dev")))
        return;
    if (l->plan->reads == READS_GRANTED) {
        fail_if_granted(l, path, target,
                        text_is(target, path) ? NEWLY_DENIED : "has moved to a readable place");
    } else if (l->plan->reads == READS_BROKERED) {
        tell_broker(l, path);
    } else if (!is_commands_own(l, path)) {
        hold(l, path);
        l->failed = cover(l, target, S_ISDIR(st.st_mode), stand_in ? stand_in->text : NULL) < 0;
    }
}

static void mend_moved(struct lookout *l)
{
    held_release_removed(l->held);
    for (size_t i = 0; i < l->held->len; i++) {
        const struct held_file *file = &l->held->items[i];
        char name[32], now[PATH_MAX] = "";
        snprintf(name, sizeof name, "fd/%d", file->fd);
        if (readlinkat(l->self, name, now, sizeof now - 1) > 0 && !text_is(now, file->path))
            mend_at(l, file->path, now);
    }
}

static void mend_hidden(struct lookout *l, const char *path)
{
    AUTO_ARENA struct arena arena = { 0 };
    if (!policy_find_stand_in(&l->plan->policy, path) && !is_hidden(l, path))
        return;
    mend_at(l, path, path_resolve(&arena, "/", path, NULL));
    if (l->plan->reads == READS_GRANTED)
        hold(l, path);
}

static void mend_mixed(struct lookout *l, const char *path)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf text = { 0 }, blank = { 0 };
    struct stat st;
    if (!is_exposed(l, path, &st) || file_read(AT_FDCWD, path, MIXED_BYTES_MAX, &text) < 0 ||
        !mixed_blank(buf_str(&text), &blank))
        return;
    const char *target = path_resolve(&arena, "/", path, NULL);
    if (l->plan->reads == READS_COVERED)
        l->failed = cover(l, target, false, blank.data) < 0;
    else if (l->plan->reads == READS_BROKERED)
        tell_broker(l, path);
    else if (!plan_root_of(l->plan, path) || !(is_commands_own(l, path) || has_command_ended(l)))
        fail_if_granted(l, path, target, "has gained a secret");
}

static void mend_read_only(struct lookout *l, const char *path)
{
    struct statvfs fs;
    if (!l->failed && statvfs(path, &fs) == 0 && !(fs.f_flag & ST_RDONLY))
        l->failed = unless_changed(covers_make_read_only(path, l->err)) < 0;
}

/* Returns false if there is no such directory. */
static bool watch(struct lookout *l, const char *dir, uint32_t events)
{
    int number =
        inotify_add_watch(l->inotify, dir, events | IN_MOVE_SELF | IN_MASK_ADD | IN_ONLYDIR);
    if (number < 0) {
        bool is_absent = errno == ENOENT || errno == ENOTDIR;
        l->is_blind |= !is_absent && access(dir, X_OK) == 0;
        return !is_absent;
    }
    while (l->watched.len <= (size_t)number)
        vec_push(&l->arena, &l->watched, { 0 });
    struct strings *paths = &l->watched.items[number];
    if (!strings_have(paths, dir))
        vec_push(&l->arena, paths, arena_strdup(&l->arena, dir));
    return true;
}

/* Watches the directories from `from` down to the one that holds `path`, if it lies there. */
static bool watch_way(struct lookout *l, const char *from, const char *path, uint32_t events)
{
    if (!path_below(path, from))
        return false;
    AUTO_MEM char *way = mem_strdup(path);
    for (char *slash = way + (from[1] ? strlen(from) : 0); *slash;
         slash = strchrnul(slash + 1, '/')) {
        *slash = '\0';
        if (!watch(l, *way ? way : "/", strchr(slash + 1, '/') ? APPEARS : events))
            return false;
        *slash = '/';
    }
    return true;
}

static void on_listing(void *context, const char *dir)
{
    watch(context, dir, APPEARS);
}

static void on_match(void *context, const struct path_rule *rule, const char *path)
{
    (void)rule;
    mend_hidden(context, path);
}

/* Landlock's grant goes with a file that is moved, even into a hidden directory. Such a directory
 * can be large, so it is watched only once something has gone astray. */

static bool finds_stray(struct lookout *l, const char *from)
{
    vec_each (tree, &l->plan->readable.trees) {
        struct stat st;
        if (path_below(tree->path, from) &&
            (lstat(tree->path, &st) < 0 || st.st_ino != tree->inode))
            return true;
    }
    return false;
}

/* An editor's backup of ~/.ssh/config has a hidden name too, and holds nothing new. */
static bool was_reopened(const struct lookout *l, const struct stat *st)
{
    AUTO_ARENA struct arena arena = { 0 };
    vec_each (tree, &l->plan->readable.trees)
        if (tree->inode == st->st_ino && tree->device == st->st_dev)
            return is_hidden(l, path_parent(&arena, tree->path));
    return false;
}

/* cordon's own state is large, and links to what commands have removed. */
static bool is_state(const struct lookout *l, const char *path)
{
    return vec_find(rule, &l->plan->policy.files.deny_read,
                    rule->flags & RULE_STATE && path_below(path, rule->base));
}

static void search_hidden(struct lookout *l, const char *top)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, top, top);
    walk.depth_max = SIZE_MAX; /* the length of a path is the only limit */
    while (!l->failed && walk_next(&walk)) {
        const char *path = walk_path(&walk);
        struct stat st;
        if (is_state(l, path) || !is_hidden(l, path) || lstat(path, &st) < 0 ||
            was_reopened(l, &st))
            continue;
        fail_if_granted(l, path, path, NEWLY_DENIED);
        if (S_ISDIR(st.st_mode) && watch(l, path, APPEARS))
            walk_enter(&walk);
    }
}

static void look_for_strays(struct lookout *l, const char *from)
{
    vec_each (way, &l->plan->readable.ways)
        if (path_below(*way, from))
            watch(l, *way, LEAVES);
    if (!l->has_strays && finds_stray(l, from)) {
        l->has_strays = true;
        from = "/";
    }
    if (!l->has_strays)
        return;
    search_hidden(l, from);
    vec_each (path, &l->plan->readable.denied)
        if (path_below(*path, from))
            search_hidden(l, *path);
}

/* Each watch is set before the look, so nothing that appears is missed. */
static void look(struct lookout *l, const char *from, bool is_dir)
{
    const struct policy *policy = &l->plan->policy;
    vec_each (path, &policy->credentials.mixed)
        if (watch_way(l, from, *path, APPEARS | IN_CLOSE_WRITE))
            mend_mixed(l, *path);
    vec_each (rule, &policy->files.deny_read) {
        if (watch_way(l, from, rule->base, APPEARS) && !rule->glob)
            mend_hidden(l, rule->base);
        if (rule->glob && path_rule_match(rule, from, false) == (ssize_t)strlen(from))
            mend_hidden(l, from);
    }
    vec_each (step, &l->plan->mounts)
        if (step->kind == MOUNT_READ_ONLY && watch_way(l, from, step->path, APPEARS))
            mend_read_only(l, step->path);
    if (l->plan->reads == READS_GRANTED)
        look_for_strays(l, from);
    if (is_dir)
        expand_rules(&l->patterns,
                     &(struct expansion){ on_match, l, SIZE_MAX, .from = from,
                                          .listing = on_listing, .reports_links = true });
}

static void take_events(struct lookout *l)
{
    _Alignas(struct inotify_event) char events[16384];
    ssize_t len = read(l->inotify, events, sizeof events);
    bool has_moves = false;
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const void *)(events + at);
        at += (ssize_t)(sizeof *event + event->len);
        has_moves |= event->mask & (IN_MOVE_SELF | LEAVES | IN_Q_OVERFLOW);
        if (event->mask & IN_Q_OVERFLOW)
            look(l, "/", true);
        if (!event->len || !l->watched.items || (size_t)event->wd >= l->watched.len)
            continue;
        struct strings dirs = l->watched.items[event->wd];
        vec_each (dir, &dirs) {
            AUTO_BUF struct buf path = { 0 };
            buf_puts(&path, *dir);
            path_push(&path, event->name);
            look(l, path.data, event->mask & IN_ISDIR);
        }
    }
    if (has_moves)
        mend_moved(l);
}

int lookout_keep(const struct plan *plan, struct held_files *held, int supervisor, int init,
                 struct err *err)
{
    struct lookout l = {
        .plan = plan, .held = held, .err = err, .init = init, .view = -1, .workshop = -1
    };
    l.arrivals = (struct arrivals){ .outside = -1, .table = -1 };
    l.rules = read_index_make(&l.arena, &plan->policy);
    l.self = open("/proc/self", O_PATH);
    l.inotify = inotify_init1(IN_NONBLOCK);
    for (size_t i = 0; i < held->len; i++)
        watch_for_move(&l, fd_full_name(held->items[i].fd).text);
    if (plan->reads == READS_COVERED && enter_view(&l) < 0)
        return err_result(err);
    if (plan->reads != READS_COVERED)
        pass_over_view(&l);
    bool has_ended = plan->reads == READS_COVERED && l.view < 0;
    vec_each (rule, &plan->policy.files.deny_read)
        if (rule->glob && !plan->has_too_many_hidden)
            vec_push(&l.arena, &l.patterns, *rule);

    struct pollfd polls[] = { { supervisor, POLLIN, 0 },
                              { l.inotify, POLLIN, 0 },
                              { .fd = l.arrivals.table, .events = POLLPRI, .revents = POLLPRI } };
    for (int64_t due = has_ended ? INT64_MAX : 0; !l.failed && !polls[0].revents;) {
        int64_t start = clock_ms();
        if (start >= due) {
            l.is_blind = false;
            look(&l, "/", true);
            mend_moved(&l);
            due = clock_ms() + LOOK_MS + REST_PER_LOOK * (clock_ms() - start);
        }
        if (polls[1].revents)
            take_events(&l);
        if (polls[2].revents && !l.failed)
            l.failed = arrivals_take(&l.arrivals, l.view, err) < 0;
        if (!l.is_blind)
            due = INT64_MAX;
        else if (due == INT64_MAX)
            due = clock_ms() + LOOK_MS;
        if (!l.failed)
            poll(polls, COUNT(polls), l.is_blind ? LOOK_MS : -1);
    }
    message_abandon(&l.inotify); /* closing it takes some ten milliseconds */
    arrivals_close(&l.arrivals);
    return l.failed ? err_result(err) : 0;
}
