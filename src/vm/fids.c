#include "vm/fids.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    FIDS_MAX = 1 << 16,
    QID_DIR = 0x80,
    QID_LINK = 0x02,
};

struct fid *fid_take(struct server *s)
{
    static struct fid none;
    uint64_t number = ninep_take(&s->io, 4);
    if (!s->io.is_malformed && number < s->fid_count && s->fids[number].is_used)
        return &s->fids[number];
    s->io.is_malformed = true;
    none = (struct fid){ .node = -1, .file = -1, .site.file = -1 };
    return &none;
}

uint64_t qid_identity(dev_t device, ino_t inode)
{
    return inode ^ (text_hash(&device, sizeof device) << 44 >> 1);
}

void qid_put(struct server *s, mode_t mode, uint64_t id)
{
    ninep_put(&s->io, (S_ISDIR(mode) ? QID_DIR : 0) | (S_ISLNK(mode) ? QID_LINK : 0), 1);
    ninep_put(&s->io, 0, 4);
    ninep_put(&s->io, id, 8);
}

int qid_put_of(struct server *s, int dir, const char *name)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return -errno;
    qid_put(s, st.st_mode, qid_identity(st.st_dev, st.st_ino));
    return 0;
}

uint64_t qid_identity_of(int fd)
{
    struct stat st = { 0 };
    fstat(fd, &st);
    return qid_identity(st.st_dev, st.st_ino);
}

int fid_close_file(struct server *s, struct fid *fid)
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
    return sys_result(close(fd_move(&fid->file)));
}

void fid_release(struct server *s, struct fid *fid)
{
    if (fid->is_used) {
        fid_close_file(s, fid);
        fd_drop(&fid->node);
        free(fid->draft_name);
        s->xattr_bytes -= fid->xattr ? fid->xattr->len : 0;
        free(fid->xattr);
    }
    *fid = (struct fid){ 0 };
}

int fid_assign(struct server *s, uint64_t number, int node)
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
    fid_release(s, &s->fids[number]);
    s->fids[number] = (struct fid){ .is_used = true, .node = node, .file = -1, .site.file = -1 };
    return 0;
}
