#include "vm/metadata.h"

#include "base/fd.h"
#include "base/mem.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    XATTR_BYTES_MAX = 16 << 20, /* held at once, for all fids */
    BASIC_ATTRIBUTES = 0x7ff,
};

enum attribute {
    SET_MODE = 1 << 0,
    SET_UID = 1 << 1,
    SET_GID = 1 << 2,
    SET_SIZE = 1 << 3,
    TOUCH_ATIME = 1 << 4,
    TOUCH_MTIME = 1 << 5,
    SET_ATIME = 1 << 7,
    SET_MTIME = 1 << 8,
};

int on_getattr(struct server *s)
{
    struct stat st;
    if (fstat(fid_take(s)->node, &st) < 0)
        return -errno;
    ninep_put(&s->io, BASIC_ATTRIBUTES, 8);
    qid_put(s, st.st_mode, qid_identity(st.st_dev, st.st_ino));
    ninep_put(&s->io, st.st_mode, 4);
    ninep_put(&s->io, st.st_uid, 4);
    ninep_put(&s->io, st.st_gid, 4);
    /* The last four are a birth time, a generation and a version, which are not given. */
    const int64_t numbers[15] = { (int64_t)st.st_nlink, (int64_t)st.st_rdev, st.st_size,
                                  st.st_blksize,        st.st_blocks,        st.st_atim.tv_sec,
                                  st.st_atim.tv_nsec,   st.st_mtim.tv_sec,   st.st_mtim.tv_nsec,
                                  st.st_ctim.tv_sec,    st.st_ctim.tv_nsec };
    for (size_t i = 0; i < COUNT(numbers); i++)
        ninep_put(&s->io, (uint64_t)numbers[i], 8);
    return 0;
}

static struct timespec take_time(struct server *s, bool changes, bool is_given)
{
    time_t seconds = (time_t)ninep_take(&s->io, 8);
    long nanoseconds = (long)ninep_take(&s->io, 8);
    if (!changes)
        return (struct timespec){ 0, UTIME_OMIT };
    return (struct timespec){ seconds, is_given ? nanoseconds : UTIME_NOW };
}

int on_setattr(struct server *s)
{
    const struct fid *fid = fid_take(s);
    uint64_t valid = ninep_take(&s->io, 4);
    mode_t mode = ninep_take(&s->io, 4) & ALLPERMS;
    uid_t uid = (uid_t)ninep_take(&s->io, 4);
    gid_t gid = (gid_t)ninep_take(&s->io, 4);
    off_t size = (off_t)ninep_take(&s->io, 8);
    struct timespec times[2];
    times[0] = take_time(s, valid & TOUCH_ATIME, valid & SET_ATIME);
    times[1] = take_time(s, valid & TOUCH_MTIME, valid & SET_MTIME);
    struct fd_name link = fd_full_name(fid->node);
    if (s->io.is_malformed)
        return -EINVAL;
    if (valid & (SET_UID | SET_GID) &&
        fchownat(fid->node, "", valid & SET_UID ? uid : (uid_t)-1,
                 valid & SET_GID ? gid : (gid_t)-1, AT_EMPTY_PATH) < 0)
        return -errno;
    if (valid & SET_MODE && chmod(link.text, mode) < 0)
        return -errno;
    /* That sets the time too. */
    if (valid & SET_SIZE)
        return sys_result(fid->is_writable ? ftruncate(fid->file, size)
                                           : truncate(link.text, size));
    if (valid & (TOUCH_ATIME | TOUCH_MTIME))
        return sys_result(utimensat(fid->node, "", times, AT_EMPTY_PATH));
    return 0;
}

int on_statfs(struct server *s)
{
    struct statfs st;
    if (fstatfs(fid_take(s)->node, &st) < 0)
        return -errno;
    ninep_put(&s->io, V9FS_MAGIC, 4);
    ninep_put(&s->io, (uint64_t)st.f_bsize, 4);
    const uint64_t numbers[] = { st.f_blocks, st.f_bfree, st.f_bavail, st.f_files, st.f_ffree, 0 };
    for (size_t i = 0; i < COUNT(numbers); i++)
        ninep_put(&s->io, numbers[i], 8);
    ninep_put(&s->io, (uint64_t)st.f_namelen, 4);
    return 0;
}

static int hold_xattr(struct server *s, struct fid *fid, const struct xattr *head)
{
    if (head->len > XATTR_BYTES_MAX - s->xattr_bytes)
        return -ENOMEM;
    s->xattr_bytes += head->len;
    fid->xattr = mem_alloc(sizeof *head + head->len);
    *fid->xattr = *head;
    return 0;
}

int on_xattr_walk(struct server *s)
{
    static char bytes[XATTR_SIZE_MAX];
    AUTO_FD int node = dup(fid_take(s)->node);
    uint64_t number = ninep_take(&s->io, 4);
    char name[XATTR_NAME_MAX + 1];
    ninep_take_text(&s->io, name, sizeof name);
    if (s->io.is_malformed || node < 0)
        return -EBADF;
    struct fd_name link = fd_full_name(node);
    ssize_t len = *name ? getxattr(link.text, name, bytes, sizeof bytes)
                        : listxattr(link.text, bytes, sizeof bytes);
    int result = len < 0 ? -errno : fid_assign(s, number, fd_move(&node));
    if (result < 0)
        return result;
    struct fid *fid = &s->fids[number];
    if (hold_xattr(s, fid, &(struct xattr){ .len = (size_t)len }) < 0) {
        fid_release(s, fid);
        return -ENOMEM;
    }
    memcpy(fid->xattr->bytes, bytes, (size_t)len);
    ninep_put(&s->io, (uint64_t)len, 8);
    return 0;
}

int on_xattr_create(struct server *s)
{
    struct fid *fid = fid_take(s);
    struct xattr head = { .is_written = true };
    ninep_take_text(&s->io, head.name, sizeof head.name);
    head.len = ninep_take(&s->io, 8);
    head.flags = (int)ninep_take(&s->io, 4);
    if (s->io.is_malformed || fid->xattr || head.len > XATTR_SIZE_MAX)
        return -EINVAL;
    return hold_xattr(s, fid, &head);
}

int xattr_set(int node, const struct xattr *xattr)
{
    struct fd_name link = fd_full_name(node);
    if (xattr->filled < xattr->len)
        return -EINVAL;
    if (xattr->len == 0 && xattr->flags == XATTR_REPLACE)
        return sys_result(removexattr(link.text, xattr->name));
    return sys_result(setxattr(link.text, xattr->name, xattr->bytes, xattr->len, xattr->flags));
}

ssize_t xattr_read(const struct xattr *xattr, void *out, size_t count, uint64_t offset)
{
    size_t start = offset < xattr->len ? offset : xattr->len;
    size_t len = count < xattr->len - start ? count : xattr->len - start;
    memcpy(out, xattr->bytes + start, len);
    return (ssize_t)len;
}

ssize_t xattr_write(struct xattr *xattr, const void *bytes, size_t count, uint64_t offset)
{
    errno = EINVAL;
    if (offset != xattr->filled || count > xattr->len - xattr->filled)
        return -1;
    memcpy(xattr->bytes + offset, bytes, count);
    xattr->filled += count;
    return (ssize_t)count;
}
