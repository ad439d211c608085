#include "vm/files.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "bridge/notes.h"
#include "vm/locks.h"
#include "vm/ninep.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MESSAGE_MAX = 1 << 19,
    HEADER_SIZE = 7,
    COUNT_SIZE = 4,
    FIDS_MAX = 1 << 16,
    XATTR_BYTES_MAX = 16 << 20, /* held at once, for all fids */
    WALK_MAX = 16,
    TYPE_ERROR = 7,
    QID_DIR = 0x80,
    QID_LINK = 0x02,
    WIRE_TRUNC = 01000,
    WIRE_EXCL = 0200,
    WIRE_APPEND = 02000,
    WIRE_REMOVEDIR = 0x200,
    BASIC_ATTRIBUTES = 0x7ff,
    LOCK_BLOCKED = 1,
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

/* An extended attribute, or the list of them. One that is written is set when its fid ends. */
struct xattr {
    char name[XATTR_NAME_MAX + 1];
    bool is_written;
    int flags;
    size_t len, filled;
    char bytes[];
};

/* A descriptor follows its file through a rename or a removal, as the guest expects of a fid. */
struct fid {
    bool is_used, is_writable;
    int node, file; /* O_PATH; and once opened, the real thing */
    /* The broker holds some of git's files back until they are closed. The guest looks one up as
     * soon as it has made it, so until then it is found here. */
    char *draft_name;
    uint64_t draft_dir;
    struct lock_site site; /* once opened */
    struct xattr *xattr;   /* if the fid stands for that, and not for the file */
};

struct server {
    struct fid *fids;
    size_t fid_count, xattr_bytes;
    struct locks locks;
    struct ninep io;
};

static struct fid *take_fid(struct server *s)
{
    static struct fid none;
    uint64_t number = ninep_take(&s->io, 4);
    if (!s->io.is_malformed && number < s->fid_count && s->fids[number].is_used)
        return &s->fids[number];
    s->io.is_malformed = true;
    none = (struct fid){ .node = -1, .file = -1, .site.file = -1 };
    return &none;
}

/* The guest sees one device. */
static uint64_t identity(dev_t device, ino_t inode)
{
    return inode ^ (text_hash(&device, sizeof device) << 44 >> 1);
}

static void put_qid(struct server *s, mode_t mode, uint64_t id)
{
    ninep_put(&s->io, (S_ISDIR(mode) ? QID_DIR : 0) | (S_ISLNK(mode) ? QID_LINK : 0), 1);
    ninep_put(&s->io, 0, 4);
    ninep_put(&s->io, id, 8);
}

static int outcome(long result)
{
    return result < 0 ? -errno : 0;
}

static int put_qid_of(struct server *s, int dir, const char *name)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return -errno;
    put_qid(s, st.st_mode, identity(st.st_dev, st.st_ino));
    return 0;
}

static uint64_t identity_of(int fd)
{
    struct stat st = { 0 };
    fstat(fd, &st);
    return identity(st.st_dev, st.st_ino);
}

static int close_file(struct server *s, struct fid *fid)
{
    if (fid->file < 0)
        return 0;
    int heir = -1;
    for (const struct fid *other = s->fids; s->locks.count && other < s->fids + s->fid_count;
         other++)
        if (other != fid && other->is_used && other->file >= 0 &&
            other->site.inode == fid->site.inode)
            heir = other->file;
    locks_forget(&s->locks, &fid->site, heir);
    fid->site.file = -1;
    return outcome(close(fd_move(&fid->file)));
}

static void release(struct server *s, struct fid *fid)
{
    if (fid->is_used) {
        close_file(s, fid);
        fd_drop(&fid->node);
        free(fid->draft_name);
        s->xattr_bytes -= fid->xattr ? fid->xattr->len : 0;
        free(fid->xattr);
    }
    *fid = (struct fid){ 0 };
}

/* Takes `node`. Any pointer to a fid is stale afterwards. */
static int assign(struct server *s, uint64_t number, int node)
{
    if (number >= FIDS_MAX) {
        close(node);
        return -EMFILE;
    }
    if (number >= s->fid_count) {
        s->fids = mem_resize(s->fids, 2 * number + 1, sizeof *s->fids);
        while (s->fid_count < 2 * number + 1)
            s->fids[s->fid_count++] = (struct fid){ 0 };
    }
    release(s, &s->fids[number]);
    s->fids[number] = (struct fid){ .is_used = true, .node = node, .file = -1, .site.file = -1 };
    return 0;
}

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
    put_qid_of(s, root, "");
    return assign(s, ninep_take(&s->io, 4), root);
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
            identity(st.st_dev, st.st_ino) == identity_of(dir))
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
        if (fid->draft_name && text_is(fid->draft_name, name) && fid->draft_dir == identity_of(dir))
            node = dup(fid->node);
    return node < 0 ? -error : node;
}

static int on_walk(struct server *s)
{
    AUTO_FD int node = dup(take_fid(s)->node);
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
        put_qid_of(s, node, "");
    }
    return assign(s, number, fd_move(&node));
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

static int on_xattr_walk(struct server *s)
{
    static char bytes[XATTR_SIZE_MAX];
    AUTO_FD int node = dup(take_fid(s)->node);
    uint64_t number = ninep_take(&s->io, 4);
    char name[XATTR_NAME_MAX + 1];
    ninep_take_text(&s->io, name, sizeof name);
    if (s->io.is_malformed || node < 0)
        return -EBADF;
    struct fd_name link = fd_full_name(node);
    ssize_t len = *name ? getxattr(link.text, name, bytes, sizeof bytes)
                        : listxattr(link.text, bytes, sizeof bytes);
    int result = len < 0 ? -errno : assign(s, number, fd_move(&node));
    if (result < 0)
        return result;
    struct fid *fid = &s->fids[number];
    if (hold_xattr(s, fid, &(struct xattr){ .len = (size_t)len }) < 0) {
        release(s, fid);
        return -ENOMEM;
    }
    memcpy(fid->xattr->bytes, bytes, (size_t)len);
    ninep_put(&s->io, (uint64_t)len, 8);
    return 0;
}

static int on_xattr_create(struct server *s)
{
    struct fid *fid = take_fid(s);
    struct xattr head = { .is_written = true };
    ninep_take_text(&s->io, head.name, sizeof head.name);
    head.len = ninep_take(&s->io, 8);
    head.flags = (int)ninep_take(&s->io, 4);
    if (s->io.is_malformed || fid->xattr || head.len > XATTR_SIZE_MAX)
        return -EINVAL;
    return hold_xattr(s, fid, &head);
}

/* The protocol has no removal, but this way to ask for one. */
static int set_xattr(int node, const struct xattr *xattr)
{
    struct fd_name link = fd_full_name(node);
    if (xattr->filled < xattr->len)
        return -EINVAL;
    if (xattr->len == 0 && xattr->flags == XATTR_REPLACE)
        return outcome(removexattr(link.text, xattr->name));
    return outcome(setxattr(link.text, xattr->name, xattr->bytes, xattr->len, xattr->flags));
}

static ssize_t read_xattr(const struct xattr *xattr, void *out, size_t count, uint64_t offset)
{
    size_t start = offset < xattr->len ? offset : xattr->len;
    size_t len = count < xattr->len - start ? count : xattr->len - start;
    memcpy(out, xattr->bytes + start, len);
    return (ssize_t)len;
}

static ssize_t write_xattr(struct xattr *xattr, const void *bytes, size_t count, uint64_t offset)
{
    errno = EINVAL;
    if (offset != xattr->filled || count > xattr->len - xattr->filled)
        return -1;
    memcpy(xattr->bytes + offset, bytes, count);
    xattr->filled += count;
    return (ssize_t)count;
}

static int on_clunk(struct server *s)
{
    struct fid *fid = take_fid(s);
    int result = fid->xattr && fid->xattr->is_written ? set_xattr(fid->node, fid->xattr)
                                                      : close_file(s, fid);
    release(s, fid);
    return result;
}

static int finish_open(struct server *s, struct fid *fid, int file, uint64_t flags)
{
    close_file(s, fid);
    fid->file = file;
    fid->site = (struct lock_site){ .file = file, .inode = identity_of(file) };
    fid->is_writable = (flags & O_ACCMODE) != O_RDONLY;
    int result = put_qid_of(s, fid->node, "");
    ninep_put(&s->io, 0, 4);
    return result;
}

/* A mapping makes the guest open a file again, perhaps one that has been made read-only. */
static int share_writable(const struct server *s, const struct fid *wanted)
{
    for (const struct fid *fid = s->fids; fid < s->fids + s->fid_count; fid++)
        if (fid->is_writable && identity_of(fid->node) == identity_of(wanted->node))
            return dup(fid->file);
    errno = EACCES;
    return -1;
}

static int on_open(struct server *s)
{
    struct fid *fid = take_fid(s);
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
    struct fid *fid = take_fid(s);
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
        fid->draft_dir = identity_of(fid->node);
    }
    close(fid->node);
    fid->node = node;
    return finish_open(s, fid, fd_move(&file), flags);
}

static int on_read(struct server *s)
{
    const struct fid *fid = take_fid(s);
    uint64_t offset = ninep_take(&s->io, 8), count = ninep_take(&s->io, 4);
    if (count > MESSAGE_MAX)
        return -EINVAL;
    ninep_put(&s->io, 0, COUNT_SIZE);
    char *out = buf_reserve(&s->io.reply, count);
    ssize_t len = fid->xattr ? read_xattr(fid->xattr, out, count, offset)
                             : pread(fid->file, out, count, (off_t)offset);
    if (len < 0)
        return -errno;
    buf_commit(&s->io.reply, (size_t)len);
    ninep_put_at(&s->io, HEADER_SIZE, (uint64_t)len, COUNT_SIZE);
    return 0;
}

static int on_write(struct server *s)
{
    const struct fid *fid = take_fid(s);
    uint64_t offset = ninep_take(&s->io, 8), count = ninep_take(&s->io, 4);
    const uint8_t *bytes = ninep_take_bytes(&s->io, count);
    if (!bytes)
        return -EINVAL;
    ssize_t len = fid->xattr ? write_xattr(fid->xattr, bytes, count, offset)
                             : pwrite(fid->file, bytes, count, (off_t)offset);
    if (len < 0)
        return -errno;
    ninep_put(&s->io, (uint64_t)len, COUNT_SIZE);
    return 0;
}

static int on_readdir(struct server *s)
{
    static _Alignas(struct dirent64) char entries[1 << 16];
    int file = take_fid(s)->file;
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
        put_qid(s, DTTOIF(entry->d_type), identity(st.st_dev, entry->d_ino));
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

static int on_getattr(struct server *s)
{
    struct stat st;
    if (fstat(take_fid(s)->node, &st) < 0)
        return -errno;
    ninep_put(&s->io, BASIC_ATTRIBUTES, 8);
    put_qid(s, st.st_mode, identity(st.st_dev, st.st_ino));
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

static int on_setattr(struct server *s)
{
    const struct fid *fid = take_fid(s);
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
        return outcome(fid->is_writable ? ftruncate(fid->file, size) : truncate(link.text, size));
    if (valid & (TOUCH_ATIME | TOUCH_MTIME))
        return outcome(utimensat(fid->node, "", times, AT_EMPTY_PATH));
    return 0;
}

static int on_statfs(struct server *s)
{
    struct statfs st;
    if (fstatfs(take_fid(s)->node, &st) < 0)
        return -errno;
    ninep_put(&s->io, V9FS_MAGIC, 4);
    ninep_put(&s->io, (uint64_t)st.f_bsize, 4);
    const uint64_t numbers[] = { st.f_blocks, st.f_bfree, st.f_bavail, st.f_files, st.f_ffree, 0 };
    for (size_t i = 0; i < COUNT(numbers); i++)
        ninep_put(&s->io, numbers[i], 8);
    ninep_put(&s->io, (uint64_t)st.f_namelen, 4);
    return 0;
}

static int on_readlink(struct server *s)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(take_fid(s)->node, "", target, sizeof target);
    if (len < 0)
        return -errno;
    ninep_put_text(&s->io, target, (size_t)len);
    return 0;
}

static int on_symlink(struct server *s)
{
    char target[PATH_MAX];
    int dir = take_fid(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    ninep_take_text(&s->io, target, sizeof target);
    if (s->io.is_malformed)
        return -EINVAL;
    return symlinkat(target, dir, name.text) < 0 ? -errno : put_qid_of(s, dir, name.text);
}

static int on_mkdir(struct server *s)
{
    int dir = take_fid(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    mode_t mode = ninep_take(&s->io, 4) & ALLPERMS;
    if (s->io.is_malformed)
        return -EINVAL;
    return mkdirat(dir, name.text, mode) < 0 ? -errno : put_qid_of(s, dir, name.text);
}

static int on_mknod(struct server *s)
{
    int dir = take_fid(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    mode_t mode = (mode_t)ninep_take(&s->io, 4);
    if (s->io.is_malformed || S_ISCHR(mode) || S_ISBLK(mode))
        return -EPERM;
    return mknodat(dir, name.text, mode, 0) < 0 ? -errno : put_qid_of(s, dir, name.text);
}

static int on_link(struct server *s)
{
    int dir = take_fid(s)->node;
    struct fd_name link = fd_full_name(take_fid(s)->node);
    struct ninep_name name = ninep_take_name(&s->io);
    if (s->io.is_malformed)
        return -EINVAL;
    return outcome(linkat(AT_FDCWD, link.text, dir, name.text, AT_SYMLINK_FOLLOW));
}

static int on_rename(struct server *s)
{
    int from_dir = take_fid(s)->node;
    struct ninep_name from = ninep_take_name(&s->io);
    int to_dir = take_fid(s)->node;
    struct ninep_name to = ninep_take_name(&s->io);
    return s->io.is_malformed ? -EINVAL : outcome(renameat(from_dir, from.text, to_dir, to.text));
}

static int on_unlink(struct server *s)
{
    int dir = take_fid(s)->node;
    struct ninep_name name = ninep_take_name(&s->io);
    int flags = ninep_take(&s->io, 4) & WIRE_REMOVEDIR ? AT_REMOVEDIR : 0;
    return s->io.is_malformed ? -EINVAL : outcome(unlinkat(dir, name.text, flags));
}

static int on_fsync(struct server *s)
{
    return outcome(fsync(take_fid(s)->file));
}

static int on_lock(struct server *s)
{
    struct fid *fid = take_fid(s);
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
    const struct fid *fid = take_fid(s);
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
        release(&s, &s.fids[i]);
    free(s.locks.holders);
    free(s.fids);
    buf_free(&s.io.reply);
}
