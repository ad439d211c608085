#include "vm/files.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "bridge/notes.h"
#include "vm/fids.h"
#include "vm/metadata.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
    MESSAGE_MAX = 1 << 19,
    HEADER_SIZE = 7,
    COUNT_SIZE = 4,
    WALK_MAX = 16,
    TYPE_ERROR = 7,
    WIRE_TRUNC = 01000,
    WIRE_EXCL = 0200,
    WIRE_APPEND = 02000,
    WIRE_REMOVEDIR = 0x200,
    LOCK_BLOCKED = 1,
};

/* The guest has a kernel of its own, with its own devices, pipes and sockets. */
static bool may_open(int fd)
{
    struct statfs system;
    struct stat st;
    return fstatfs(fd, &system) == 0 && system.f_type != PROC_SUPER_MAGIC &&
           system.f_type != SYSFS_MAGIC && fstat(fd, &st) == 0 &&
           (S_ISREG(st.st_mode) || S_ISDIR(st.st_mode));
}

static int host_flags(uint64_t wire)
{
    return (int)(wire & O_ACCMODE) | O_NOCTTY | (wire & WIRE_TRUNC ? O_TRUNC : 0) |
           (wire & WIRE_APPEND ? O_APPEND : 0);
}

static int on_version(struct server *s)
{
    uint64_t size = ninep_take(&s->io, 4);
    ninep_put(&s->io, size < MESSAGE_MAX ? size : MESSAGE_MAX, 4);
    ninep_put_text(&s->io, "9P2000.L", strlen("9P2000.L"));
    return 0;
}

static int on_attach(struct server *s)
{
    int root = open("/", O_PATH);
    if (root < 0)
        return -errno;
    qid_put_of(s, root, "");
    return fid_assign(s, ninep_take(&s->io, 4), root);
}

/* Requests are answered in turn, so the one to flush has had its answer. */
static int on_flush(struct server *s)
{
    (void)s;
    return 0;
}

static bool is_guests_mount_point(int dir, const char *name)
{
    static const char *const dirs[][2] = { CONTAINERS_DIRS };
    struct stat st;
    for (size_t i = 0; i < COUNT(dirs); i++)
        if (text_is(name, dirs[i][1]) && stat(dirs[i][0], &st) == 0 &&
            qid_identity(st.st_dev, st.st_ino) == qid_identity_of(dir))
            return true;
    return false;
}

static int step(const struct server *s, int dir, const char *name)
{
    if (!may_open(dir))
        return -EACCES;
    int node = openat(dir, name, O_PATH | O_NOFOLLOW), error = errno;
    if (node < 0 && is_guests_mount_point(dir, name))
        node = open("/sys", O_PATH); /* a directory that cannot be entered or changed */
    for (const struct fid *fid = s->fids; node < 0 && fid < s->fids + s->fid_count; fid++)
        if (fid->draft_name && text_is(fid->draft_name, name) &&
            fid->draft_dir == qid_identity_of(dir))
            node = dup(fid->node);
    return node < 0 ? -error : node;
}

static int on_walk(struct server *s)
{
    AUTO_FD int node = dup(fid_take(s)->node);
    uint64_t number = ninep_take(&s->io, 4), count = ninep_take(&s->io, 2);
    if (node < 0 || count > WALK_MAX)
        return node < 0 ? -errno : -EINVAL;
    ninep_put(&s->io, count, 2);
    for (uint64_t i = 0; i < count; i++) {
        struct ninep_name name = ninep_take_name(&s->io);
        int next = s->io.is_malformed ? -EINVAL : step(s, node, name.text);
        if (next < 0)
            return next;
        close(node);
        node = next;
        qid_put_of(s, node, "");
    }
    return fid_assign(s, number, fd_move(&node));
}

static int on_clunk(struct server *s)
{
    struct fid *fid = fid_take(s);
    int result = fid->xattr && fid->xattr->is_written ? xattr_set(fid->node, fid->xattr)
                                                      : fid_close_file(s, fid);
    fid_release(s, fid);
    return result;
}

static int finish_open(struct server *s, struct fid *fid, int file, uint64_t flags)
{
    fid_close_file(s, fid);
    fid->file = file;
    fid->site = (struct lock_site){ .file = file, .inode = qid_identity_of(file) };
    fid->is_writable = (flags & O_ACCMODE) != O_RDONLY;
    int result = qid_put_of(s, fid->node, "");
    ninep_put(&s->io, 0, 4);
    return result;
}

/* A mapping makes the guest open a file again, perhaps one that has been made read-only. */
static int share_writable(const struct server *s, const struct fid *wanted)
{
    for (const struct fid *fid = s->fids; fid < s->fids + s->fid_count; fid++)
        if (fid->is_writable && qid_identity_of(fid->node) == qid_identity_of(wanted->node))
            return dup(fid->file);
    errno = EACCES;
    return -1;
}

static int on_open(struct server *s)
{
    struct fid *fid = fid_take(s);
    uint64_t flags = ninep_take(&s->io, 4);
    if (s->io.is_malformed || !may_open(fid->node))
        return -EACCES;
    int file = open(fd_full_name(fid->node).text, host_flags(flags));
    if (file < 0 && errno == EACCES && (flags & O_ACCMODE) == O_RDWR)
        file = share_writable(s, fid);
    return file < 0 ? -errno : finish_open(s, fid, file, flags);
}

static int on_create(struct server *s)
{
    struct fid *fid = fid_take(s);
    struct ninep_name name = ninep_take_name(&s->io);
    uint64_t flags = ninep_take(&s->io, 4);
    mode_t mode = ninep_take(&s->io, 4) & ALLPERMS;
    if (s->io.is_malformed || !may_open(fid->node))
        return -EACCES;
    /* The broker vets these for git, and refuses them to others unseen. Who asks is not known. */
    bool is_gits = text_among(name.text, ".git config config.worktree commondir");
    if (is_gits)
        prctl(PR_SET_NAME, "git", 0, 0, 0);
    AUTO_FD int file = openat(fid->node, name.text,
                              host_flags(flags) | O_CREAT | O_NOFOLLOW | O_NONBLOCK |
                                  (flags & WIRE_EXCL ? O_EXCL : 0),
                              mode);
    int error = errno;
    if (is_gits)
        prctl(PR_SET_NAME, "cordon-vm", 0, 0, 0);
    if (file < 0 || !may_open(file))
        return file < 0 ? -error : -EACCES;
    int node = dup(file);
    if (node < 0)
        return -errno;
    if (is_gits && !fid->draft_name &&
        faccessat(fid->node, name.text, F_OK, AT_SYMLINK_NOFOLLOW) < 0) {
        fid->draft_name = mem_strdup(name.text);
        fid->draft_dir = qid_identity_of(fid->node);
    }
    close(fid->node);
    fid->node = node;
    return finish_open(s, fid, fd_move(&file), flags);
}

static int on_read(struct server *s)
{
    const struct fid *fid = fid_take(s);
    uint64_t offset = ninep_take(&s->io, 8), count = ninep_take(&s->io, 4);
    if (count > MESSAGE_MAX)
        return -EINVAL;
    ninep_put(&s->io, 0, COUNT_SIZE);
    char *out = buf_reserve(&s->io.reply, count);
    ssize_t len = fid->xattr ? xattr_read(fid->xattr, out, count, offset)
                             : pread(fid->file, out, count, (off_t)offset);
    if (len < 0)
        return -errno;
    buf_commit(&s->io.reply, (size_t)len);
    ninep_put_at(&s->io, HEADER_SIZE, (uint64_t)len, COUNT_SIZE);
    return 0;
}

static int on_write(struct server *s)
{
    const struct fid *fid = fid_take(s);
    uint64_t offset = ninep_take(&s->io, 8), count = ninep_take(&s->io, 4);
    const uint8_t *bytes = ninep_take_bytes(&s->io, count);
    if (!bytes)
        return -EINVAL;
    ssize_t len = fid->xattr ? xattr_write(fid->xattr, bytes, count, offset)
                             : pwrite(fid->file, bytes, count, (off_t)offset);
    if (len < 0)
        return -errno;
    ninep_put(&s->io, (uint64_t)len, COUNT_SIZE);
    return 0;
}

static int on_readdir(struct server *s)
{
    static _Alignas(struct dirent64) char entries[1 << 16];
    int file = fid_take(s)->file;
    uint64_t offset = ninep_take(&s->io, 8), count = ninep_take(&s->io, 4);
    struct stat st;
    if (fstat(file, &st) < 0 || lseek(file, (off_t)offset, SEEK_SET) < 0)
        return -errno;
    ssize_t len = getdents64(file, entries, sizeof entries);
    if (len < 0)
        return -errno;
    ninep_put(&s->io, 0, COUNT_SIZE);
    for (const struct dirent64 *entry = (void *)entries; (const char *)entry < entries + len;
         entry = (const void *)((const char *)entry + entry->d_reclen)) {
        size_t before = s->io.reply.len;
        qid_put(s, DTTOIF(entry->d_type), qid_identity(st.st_dev, entry->d_ino));
        ninep_put(&s->io, (uint64_t)entry->d_off, 8);
        ninep_put(&s->io, entry->d_type, 1);
        ninep_put_text(&s->io, entry->d_name, strlen(entry->d_name));
        if (s->io.reply.len - HEADER_SIZE - COUNT_SIZE > count) {
            buf_truncate(&s->io.reply, before);
            break;
        }
    }
    ninep_put_at(&s->io, HEADER_SIZE, s->io.reply.len - HEADER_SIZE - COUNT_SIZE, COUNT_SIZE);
    return 0;
}

static int on_readlink(struct server *s)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(fid_take(s)->node, "", target, sizeof target);
    if (len < 0)
        return -errno;
    ninep_put_text(&s->io, target, (size_t)len);
    return 0;
}

static int on_symlink(struct server *s)
{
    char target[PATH_MAX];
    int dir = fid_take(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    ninep_take_text(&s->io, target, sizeof target);
    if (s->io.is_malformed)
        return -EINVAL;
    return symlinkat(target, dir, name.text) < 0 ? -errno : qid_put_of(s, dir, name.text);
}

static int on_mkdir(struct server *s)
{
    int dir = fid_take(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    mode_t mode = ninep_take(&s->io, 4) & ALLPERMS;
    if (s->io.is_malformed)
        return -EINVAL;
    return mkdirat(dir, name.text, mode) < 0 ? -errno : qid_put_of(s, dir, name.text);
}

static int on_mknod(struct server *s)
{
    int dir = fid_take(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    mode_t mode = (mode_t)ninep_take(&s->io, 4);
    if (s->io.is_malformed || S_ISCHR(mode) || S_ISBLK(mode))
        return -EPERM;
    return mknodat(dir, name.text, mode, 0) < 0 ? -errno : qid_put_of(s, dir, name.text);
}

static int on_link(struct server *s)
{
    int dir = fid_take(s)->node;
    struct fd_name link = fd_full_name(fid_take(s)->node);
    struct ninep_name name = ninep_take_name(&s->io);
    if (s->io.is_malformed)
        return -EINVAL;
    return sys_result(linkat(AT_FDCWD, link.text, dir, name.text, AT_SYMLINK_FOLLOW));
}

static int on_rename(struct server *s)
{
    int from_dir = fid_take(s)->node;
    struct ninep_name from = ninep_take_name(&s->io);
    int to_dir = fid_take(s)->node;
    struct ninep_name to = ninep_take_name(&s->io);
    return s->io.is_malformed ? -EINVAL
                              : sys_result(renameat(from_dir, from.text, to_dir, to.text));
}

static int on_unlink(struct server *s)
{
    int dir = fid_take(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    int flags = ninep_take(&s->io, 4) & WIRE_REMOVEDIR ? AT_REMOVEDIR : 0;
    return s->io.is_malformed ? -EINVAL : sys_result(unlinkat(dir, name.text, flags));
}

static int on_fsync(struct server *s)
{
    return sys_result(fsync(fid_take(s)->file));
}

static int on_lock(struct server *s)
{
    struct fid *fid = fid_take(s);
    struct flock lock = { .l_type = (short)ninep_take(&s->io, 1) };
    ninep_take(&s->io, 4);
    lock.l_start = (off_t)ninep_take(&s->io, 8);
    lock.l_len = (off_t)ninep_take(&s->io, 8);
    uint32_t process = (uint32_t)ninep_take(&s->io, 4);
    if (s->io.is_malformed || fid->file < 0)
        return -EBADF;
    int result = locks_set(&s->locks, &fid->site, process, lock);
    ninep_put(&s->io, result == -EAGAIN ? LOCK_BLOCKED : 0, 1);
    return result == -EAGAIN ? 0 : result;
}

static int on_getlock(struct server *s)
{
    const struct fid *fid = fid_take(s);
    struct flock lock = { .l_type = (short)ninep_take(&s->io, 1) };
    lock.l_start = (off_t)ninep_take(&s->io, 8);
    lock.l_len = (off_t)ninep_take(&s->io, 8);
    /* The guest asks only if it has no such lock itself, and then names no type. */
    if (lock.l_type == F_UNLCK)
        lock.l_type = F_WRLCK;
    int result = locks_test(&s->locks, &fid->site, (uint32_t)ninep_take(&s->io, 4), &lock);
    if (result < 0)
        return result;
    ninep_put(&s->io, (uint64_t)lock.l_type, 1);
    ninep_put(&s->io, (uint64_t)lock.l_start, 8);
    ninep_put(&s->io, (uint64_t)lock.l_len, 8);
    ninep_put(&s->io, 0, 4);
    ninep_put_text(&s->io, "", 0);
    return 0;
}

/* By the protocol's numbers. A reply's is one more. */
static int (*const handlers[UINT8_MAX + 1])(struct server *) = {
    [8] = on_statfs,      [12] = on_open,         [14] = on_create,   [16] = on_symlink,
    [18] = on_mknod,      [22] = on_readlink,     [24] = on_getattr,  [26] = on_setattr,
    [30] = on_xattr_walk, [32] = on_xattr_create, [40] = on_readdir,  [50] = on_fsync,
    [52] = on_lock,       [54] = on_getlock,      [70] = on_link,     [72] = on_mkdir,
    [74] = on_rename,     [76] = on_unlink,       [100] = on_version, [104] = on_attach,
    [108] = on_flush,     [110] = on_walk,        [116] = on_read,    [118] = on_write,
    [120] = on_clunk,
};

static void answer(struct server *s)
{
    uint64_t type = ninep_take(&s->io, 1), tag = ninep_take(&s->io, 2);
    buf_truncate(&s->io.reply, 0);
    ninep_put(&s->io, 0, 4);
    ninep_put(&s->io, type + 1, 1);
    ninep_put(&s->io, tag, 2);
    int result = handlers[type] ? handlers[type](s) : -EOPNOTSUPP;
    if (result < 0) {
        buf_truncate(&s->io.reply, HEADER_SIZE);
        ninep_put_at(&s->io, 4, TYPE_ERROR, 1);
        ninep_put(&s->io, (uint64_t)-result, 4);
    }
    ninep_put_at(&s->io, 0, s->io.reply.len, 4);
}

void files_serve(int stream)
{
    AUTO_MEM uint8_t *request = mem_alloc(MESSAGE_MAX);
    struct server s = { 0 };
    while (stream_read(stream, request, 4)) {
        s.io.at = request;
        s.io.left = 4;
        s.io.is_malformed = false;
        uint64_t size = ninep_take(&s.io, 4);
        if (size < HEADER_SIZE || size > MESSAGE_MAX || !stream_read(stream, request + 4, size - 4))
            break;
        s.io.left = size - 4;
        answer(&s);
        if (fd_write_all(stream, s.io.reply.data, s.io.reply.len) < 0)
            break;
    }
    for (size_t i = 0; i < s.fid_count; i++)
        fid_release(&s, &s.fids[i]);
    free(s.locks.holders);
    free(s.fids);
    buf_free(&s.io.reply);
}
