#include "broker/claims.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/naming.h"
#include "policy/fold.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

enum {
    LEVELS = 10, /* deeper paths share their ancestor's range */
    LEVEL_BITS = 6,
};

/* A range of the lock file that lies within those of all its ancestors. Spellings that a filesystem
 * could take for one name get one range. */
static struct flock range_of(const char *path)
{
    AUTO_MEM char *folded = NULL;
    if (!fold_is_ascii(path))
        path = folded = fold_to_ascii(path);
    struct flock range = { .l_type = F_WRLCK, .l_len = (off_t)1 << LEVELS * LEVEL_BITS };
    uint64_t hash = 0;
    for (const char *at = path; *at == '/' && range.l_len > 1;) {
        /* A draft is about to take another name of its directory, so it stands for them all. */
        if (strncasecmp(at + 1, FILE_DRAFT_PREFIX, strlen(FILE_DRAFT_PREFIX)) == 0)
            break;
        uint64_t name = 0, bytes = 0;
        for (at++; *at && *at != '/'; at++) {
            name = name * 131 + ((uint8_t)*at | 0x20);
            bytes |= (uint8_t)*at;
        }
        hash = (hash + (bytes & 0x80 ? 0 : name) + 1) * UINT64_C(0x9e3779b97f4a7c15);
        range.l_len >>= LEVEL_BITS;
        range.l_start += (off_t)(hash >> (64 - LEVEL_BITS)) * range.l_len;
    }
    return range;
}

static int lock(struct broker *broker, struct flock range)
{
    broker->has_claims = true;
    return sys_result(TEMP_FAILURE_RETRY(fcntl(broker->config.lock, F_OFD_SETLKW, &range)));
}

/* Every run takes the lower range first, so that no two wait for each other. */
static int lock_both(struct broker *broker, struct flock one, struct flock other)
{
    bool in_order =
        one.l_start < other.l_start || (one.l_start == other.l_start && one.l_len >= other.l_len);
    if (!in_order)
        return lock_both(broker, other, one);
    int result = lock(broker, one);
    if (result < 0)
        return result;
    return lock(broker, other);
}

static bool is_at(const struct broker *broker, int fd, const char *path)
{
    AUTO_BUF struct buf now = { 0 };
    bool unlinked;
    if (naming_find(broker, fd, &now, &unlinked) == 0 && text_is(now.data, path))
        return true;
    /* Where case is folded, the kernel may have another spelling. */
    AUTO_FD int found =
        fd_open_resolve(broker->root, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    return fd_same_file(found, fd);
}

static bool is_where_it_was(const struct call *call, const struct place *place)
{
    struct stat st;
    bool is_pinned = place->object >= 0;
    if (place->dir < 0 || place->dots)
        return !is_pinned || place->unlinked ||
               is_at(call->broker, place->object, place->path.data);
    if (is_pinned && (fstatat(place->dir, place->name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
                      !inode_is((struct inode){ st.st_dev, st.st_ino }, &place->st)))
        return false;
    return is_at(call->broker, place->dir, path_parent(call->arena, place->path.data));
}

/* The verdict on a move rests on what kind of thing moves. */
static bool is_what_it_was(const struct place *place)
{
    struct stat st;
    if (fstatat(place->dir, place->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return !place->exists;
    return place->exists && !((st.st_mode ^ place->st.st_mode) & S_IFMT);
}

/* The rest is as if it had come just before the rename. A write is not: git's guard renews a file
 * before it moves, and nobody may get hold of the new one under its old name. */
static bool needs_claim(const struct file_change *change)
{
    if (change->kind == SET_MODE || change->kind == SET_XATTR)
        return S_ISDIR(change->at->st.st_mode);
    if (change->kind == OPEN_TO_WRITE || change->kind == SET_LENGTH)
        return S_ISREG(change->at->st.st_mode) && !change->at->unlinked;
    return change->kind < MAKE_NAMELESS && change->kind != REMOVE_NAME;
}

int claims_take(const struct call *call, const struct file_change *change)
{
    struct broker *broker = call->broker;
    const struct place *at = change->at, *from = change->from;
    claims_drop(broker);
    if (!needs_claim(change))
        return 0;
    bool moves = change->kind == MOVE_NAME || change->kind == SWAP_NAMES;
    bool has_two = moves || (change->kind == MAKE_LINK && !from->unlinked);
    struct flock range = range_of(at->path.data);
    int result =
        has_two ? lock_both(broker, range, range_of(from->path.data)) : lock(broker, range);
    if (result < 0)
        return result;
    if (!is_where_it_was(call, at) || (has_two && !is_where_it_was(call, from)))
        return CALL_AGAIN;
    if (moves && !(is_what_it_was(from) && is_what_it_was(at)))
        return CALL_AGAIN;
    return 0;
}

bool claims_hold(const struct broker *broker, const struct file_change *change)
{
    return broker->has_claims || !needs_claim(change);
}

void claims_drop(struct broker *broker)
{
    if (broker->has_claims)
        fcntl(broker->config.lock, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
    broker->has_claims = false;
}
