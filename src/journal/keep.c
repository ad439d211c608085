#include "journal/keep.h"

#include "base/attributes.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

int journal_copy_bytes(int from, int to)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    struct stat st;
    if (fstat(from, &st) < 0)
        return -errno;
    /* No further than it is long now: someone may be adding to it. */
    for (off_t offset = 0; offset < st.st_size;) {
        ssize_t sent = sendfile(to, from, &offset, (size_t)(st.st_size - offset));
        if (sent <= 0)
            return sent < 0 ? -errno : 0;
    }
    return 0;
}

/* The others are the system's labels, which a journal must not be able to hand out. */
void journal_copy_attributes(int from, int to)
{
    attributes_copy(from, to, "user.");
    attributes_copy(from, to, ACCESS_LIST);
}

static int open_content(const struct journal_entry *entry)
{
    AUTO_FD int pinned =
        entry->object < 0 ? openat(entry->dir, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    int object = entry->object < 0 ? pinned : entry->object;
    struct stat st;
    if (object < 0 || fstat(object, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return -ESTALE;
    const struct fd_name link = fd_full_name(object);
    const char *name = link.text;
    int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 || errno != EACCES || st.st_mode & S_IRUSR)
        return fd < 0 ? -errno : fd;
    /* Its owner may read it, by allowing that for a moment. */
    if (chmod(name, st.st_mode | S_IRUSR) < 0)
        return -EACCES;
    fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    chmod(name, st.st_mode);
    return fd < 0 ? -EACCES : fd;
}

int keep_copy_in(int dir, const struct journal_entry *entry, const char *name)
{
    AUTO_FD int from = open_content(entry);
    if (from < 0)
        return from;
    AUTO_FD int to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -errno;
    journal_copy_attributes(from, to);
    int result = fchmod(to, 0600) < 0 ? -errno : journal_copy_bytes(from, to);
    if (result < 0)
        unlinkat(dir, name, 0);
    return result;
}

int keep_link_in(int dir, const struct journal_entry *entry, const char *name, int host_root)
{
    if (host_root >= 0)
        return linkat(host_root, entry->path + 1, dir, name, 0) < 0 ? -errno : 0;
    return linkat(entry->dir, entry->name, dir, name, 0) < 0 ? -errno : 0;
}
