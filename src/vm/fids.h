/* fids: the guest's numbers for the files in its hands, and the qids that tell files apart. */
#pragma once

#include "vm/locks.h"
#include "vm/ninep.h"

#include <sys/types.h>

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

/* Takes a number from the request. An unknown one is malformed, and gives a fid with no file. */
struct fid *fid_take(struct server *s);
/* Takes `node`. Any pointer to a fid is stale afterwards. */
int fid_assign(struct server *s, uint64_t number, int node);
int fid_close_file(struct server *s, struct fid *fid);
void fid_release(struct server *s, struct fid *fid);

/* The guest sees one device. */
uint64_t qid_identity(dev_t device, ino_t inode);
uint64_t qid_identity_of(int fd);
void qid_put(struct server *s, mode_t mode, uint64_t id);
int qid_put_of(struct server *s, int dir, const char *name);
