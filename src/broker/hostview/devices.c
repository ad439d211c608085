#include "broker/hostview/devices.h"

#include "base/fd.h"
#include "base/text.h"
#include "broker/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    PTMX_MAJOR = 5,
    PTMX_MINOR = 2,
};

/* Without namespaces /dev/pts is the host's, and holds the user's other terminals. The broker
 * opens each master, and holds its slave's node: that is unlinked when the master closes, so a
 * later terminal of the same number is not mistaken for it. */
struct ptys VEC(int);

static void remember_slave(struct broker *broker, int master)
{
    int slave = ioctl(master, TIOCGPTPEER, O_PATH | O_CLOEXEC);
    struct stat st;
    if (!broker->ptys)
        broker->ptys = arena_new(&broker->arena, struct ptys);
    vec_each (held, broker->ptys)
        if (fstat(*held, &st) < 0 || st.st_nlink == 0) {
            fd_drop(held);
            *held = slave;
            return;
        }
    vec_push(&broker->arena, broker->ptys, slave);
}

static bool is_own_slave(const struct broker *broker, const struct stat *slave)
{
    struct stat st;
    if (broker->ptys)
        vec_each (held, broker->ptys)
            if (fstat(*held, &st) == 0 && st.st_nlink > 0 &&
                inode_is((struct inode){ st.st_dev, st.st_ino }, slave))
                return true;
    return false;
}

static int open_here(const struct call *call, const struct place *place, int flags)
{
    int result = call_confirm(call);
    if (result < 0)
        return result;
    int ours = (flags & ~(O_CREAT | O_NOFOLLOW | O_ASYNC)) | O_CLOEXEC | O_NOCTTY;
    AUTO_FD int fd = open(fd_name(place->object).text, ours | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    fcntl(fd, F_SETFL, ours);
    if (call_has(call, TRAIT_HOST_VIEW) && place->st.st_rdev == makedev(PTMX_MAJOR, PTMX_MINOR))
        remember_slave(call->broker, fd);
    return call_give_fd(call, fd, flags);
}

int devices_open(const struct call *call, const struct place *place, int flags, bool may_continue)
{
    const char *path = place->path.data;
    bool is_pty = text_is(path, "/dev/ptmx") || text_after(path, "/dev/pts/");
    if (is_pty && call_has(call, TRAIT_HOST_VIEW)) {
        if (!text_ends(path, "/ptmx") && !is_own_slave(call->broker, &place->st))
            return call_refuse(call, refusal_for(CAUSE_HOSTS_TERMINAL, path, -EACCES));
        return open_here(call, place, flags);
    }
    if (!is_pty && !policy_is_basic_device(path)) {
        struct decision decision = policy_decide_device(call_policy(call), path);
        if (decision.verdict != VERDICT_ALLOW)
            return call_refuse(call, judge_denied(call, ACCESS_WRITE, path, &decision, -EACCES));
    }
    /* The command's own open is better: /dev/tty depends on who opens it. */
    return may_continue ? CALL_CONTINUE : open_here(call, place, flags);
}
