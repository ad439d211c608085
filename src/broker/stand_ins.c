#include "broker/stand_ins.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

const struct stand_in *stand_ins_find(const struct call *call, const char *path)
{
    vec_each (file, &call_policy(call)->credentials.stand_ins)
        if (text_is(file->path, path))
            return file;
    return NULL;
}

int stand_ins_open(const struct call *call, const struct stand_in *file, int flags)
{
    AUTO_FD int fd = memfd_create("stand-in", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Programs such as ssh and psql refuse a credential file that others could read. */
    if (fd < 0 || fd_write_all(fd, file->text, strlen(file->text)) < 0 || fchmod(fd, 0400) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    return call_answer_fd(call, fd, flags);
}
