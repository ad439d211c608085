/* change: one change to the filesystem, as plain data.
 *
 * A handler describes what the command asks for, decide.c says which changes may be made for it,
 * and apply.c makes those. Nothing else in the broker changes a user's file. */
#pragma once

#include "broker/resolve.h"

#include <linux/fs.h>
#include <sys/socket.h>

enum change_kind {
    /* `at` is a name that does not exist yet. */
    MAKE_FILE,    /* flags, mode. The result is a descriptor */
    MAKE_DIR,     /* mode */
    MAKE_NODE,    /* mode */
    MAKE_SYMLINK, /* target */
    MAKE_SOCKET,  /* bind */
    MAKE_LINK,    /* from, which is pinned */

    /* `at` is a name. */
    REMOVE_NAME,  /* flags, as for unlinkat */
    MOVE_NAME,    /* from, and flags as for renameat2 */
    SWAP_NAMES,   /* from */
    REPLACE_FILE, /* bytes, mode. Only for git's control files, whose bytes have been checked */

    /* `at` is pinned. */
    MAKE_NAMELESS, /* flags, mode: an O_TMPFILE in that directory. The result is a descriptor */
    OPEN_TO_WRITE, /* flags. The result is a descriptor, or -EWOULDBLOCK if the open has to wait */
    SET_LENGTH,    /* length */
    SET_MODE,      /* mode */
    SET_OWNER,     /* owner */
    SET_TIMES,     /* times */
    SET_XATTR,     /* xattr, bytes, flags */
    REMOVE_XATTR,  /* xattr */
    SET_FLAGS,     /* inode_flags */
};

struct bytes {
    const void *data;
    size_t len;
};

struct file_change {
    enum change_kind kind;
    const struct place *at, *from;
    int flags;
    mode_t mode;
    struct bytes bytes;
    union {
        const char *target, *xattr;
        off_t length;
        struct timespec times[2];
        struct {
            uid_t user;
            gid_t group;
        } owner;
        struct {
            unsigned long request;
            struct fsxattr argument;
        } inode_flags;
        struct {
            int socket;
            int dir; /* where a relative address starts */
            const struct sockaddr *address;
            socklen_t len;
        } bind;
    };
};

struct file_changes VEC(struct file_change);

/* If not, it is to a file that is pinned. */
static inline bool change_is_to_a_name(const struct file_change *change)
{
    return change->kind < MAKE_NAMELESS;
}
