#include "broker/ask/errands.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "ipc/message.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ERRAND_BYTES_MAX = 64 << 20
};

/* What is sent for a place, beside its path and its descriptor. */
enum hold {
    HOLD_NOTHING,
    HOLD_DIR,
    HOLD_OBJECT,
    HOLD_NAMELESS,
};

static bool yields_fd(enum change_kind kind)
{
    return kind == MAKE_FILE || kind == MAKE_NAMELESS || kind == OPEN_TO_WRITE;
}

static bool has_text(enum change_kind kind)
{
    return kind == MAKE_SYMLINK || kind == SET_XATTR || kind == REMOVE_XATTR;
}

static enum hold add_place(struct message *order, const struct place *place, bool is_pinned)
{
    order->fds[order->fd_count++] = is_pinned ? place->object : place->dir;
    if (!is_pinned)
        return HOLD_DIR;
    return place->unlinked ? HOLD_NAMELESS : HOLD_OBJECT;
}

/* The kernel's errors depend on a final slash. */
static const char *spell(const struct call *call, const struct place *place)
{
    return arena_printf(call->arena, "%s%s", place->path.data, place->slash ? "/" : "");
}

int errand_send(const struct call *call, int deputy, const struct file_change *change)
{
    const struct place *at = change->at, *from = change->from;
    bool is_pinned = change->kind >= MAKE_NAMELESS;
    if (change->kind == MAKE_SOCKET)
        return -EROFS;
    if ((!is_pinned && at->dots) || (from && from->dots))
        return -EINVAL;
    AUTO_FD int file = memfd_create("change", MFD_CLOEXEC);
    if (file < 0 || fd_write_all(file, change, sizeof *change) < 0 ||
        fd_write_all(file, change->bytes.data, change->bytes.len) < 0 ||
        lseek(file, 0, SEEK_SET) < 0)
        return -errno;

    struct message order = {
        MSG_CHANGE,
        .errand.umask = call->broker->umask,
        .places = { spell(call, at), from ? spell(call, from) : NULL,
                    has_text(change->kind) ? change->target : NULL },
        .fds = { file },
        .fd_count = 1,
    };
    order.errand.at = add_place(&order, at, is_pinned);
    order.errand.from = from ? add_place(&order, from, change->kind == MAKE_LINK) : HOLD_NOTHING;
    struct message done, released;
    struct message_space space;
    if (message_send(deputy, &order) < 0)
        return -EIO;
    int heard = message_expect(deputy, MSG_CALL_DONE, &done, &space);
    message_expect(deputy, MSG_GO, &released, &space);
    if (heard <= 0)
        return -EIO;
    if (done.call.error)
        return -(int)done.call.error;
    if (!yields_fd(change->kind))
        return 0;
    return done.fd_count ? done.fds[0] : -EMFILE;
}

static bool is_among(const struct strings *trees, const char *path, bool makes_dir)
{
    return vec_find(tree, trees, path_below(path, *tree) || (makes_dir && path_below(*tree, path)));
}

/* Finds on the host's mounts the very directory or file that the broker holds. */
static int find_place(struct arena *arena, const char *spelt, uint64_t hold, int theirs,
                      struct place *out)
{
    if (hold == HOLD_NAMELESS) {
        out->object = fcntl(theirs, F_DUPFD_CLOEXEC, 0);
        return fstat(theirs, &out->st) < 0 || out->st.st_nlink > 0 ? -EXDEV : 0;
    }
    const char *path = path_join(arena, "/", spelt);
    out->name = path_leaf(path);
    out->typed = arena_printf(arena, "%s%s", out->name, text_ends(spelt, "/") ? "/" : "");
    int fd = fd_open_resolve(AT_FDCWD, hold == HOLD_DIR ? path_parent(arena, path) : path,
                             O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    if (fd < 0)
        return fd;
    *(hold == HOLD_DIR ? &out->dir : &out->object) = fd;
    struct stat judged;
    if (fstat(fd, &out->st) < 0 || fstat(theirs, &judged) < 0)
        return -errno;
    return inode_is((struct inode){ judged.st_dev, judged.st_ino }, &out->st) ? 0 : -ESTALE;
}

static int carry_out(const struct message *order, const struct strings *trees,
                     int (*make)(const struct file_change *), bool *is_fd)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_PLACE(at);
    AUTO_PLACE(from);
    struct file_change change;
    if (fd_read_all(order->fds[0], ERRAND_BYTES_MAX, &bytes) < 0 || bytes.len < sizeof change)
        return -EINVAL;
    /* Every pointer in it is the broker's, and is replaced. */
    memcpy(&change, bytes.data, sizeof change);
    change.at = &at;
    change.from = &from;
    change.bytes = (struct bytes){ bytes.data + sizeof change, bytes.len - sizeof change };
    if (has_text(change.kind))
        change.target = order->places.text;

    bool has_named_source = order->errand.from == HOLD_DIR || order->errand.from == HOLD_OBJECT;
    if (change.kind == MAKE_SOCKET || order->errand.at == HOLD_NAMELESS ||
        (order->errand.at != HOLD_DIR && change.kind < MAKE_NAMELESS) ||
        !is_among(trees, path_join(&arena, "/", order->places.at), change.kind == MAKE_DIR))
        return -EROFS;
    if (has_named_source && !is_among(trees, path_join(&arena, "/", order->places.from), false))
        return -EXDEV;
    int result = find_place(&arena, order->places.at, order->errand.at, order->fds[1], &at);
    if (result == 0 && (has_named_source || order->errand.from == HOLD_NAMELESS))
        result = find_place(&arena, order->places.from, order->errand.from, order->fds[2], &from);
    if (result < 0)
        return result;
    umask((mode_t)order->errand.umask);
    *is_fd = yields_fd(change.kind);
    return make(&change);
}

bool errand_serve(int broker, const struct strings *trees,
                  int (*make)(const struct file_change *change))
{
    struct message order;
    struct message_space space;
    if (message_expect(broker, MSG_CHANGE, &order, &space) <= 0)
        return false;
    bool is_fd = false;
    int result = carry_out(&order, trees, make, &is_fd);
    message_close_fds(&order);
    AUTO_FD int opened = is_fd && result >= 0 ? result : -1;
    struct message done = { MSG_CALL_DONE, .call.error = result < 0 ? (uint64_t)-result : 0,
                            .fds = { opened }, .fd_count = opened >= 0 };
    bool is_sent = message_send(broker, &done) == 0;
    /* A program cannot be executed while it is open for writing here, so the broker waits. */
    fd_drop(&opened);
    return is_sent && message_send(broker, &(struct message){ .type = MSG_GO }) == 0;
}
