#include "supervisor/mender.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/title.h"
#include "ipc/message.h"
#include "supervisor/mender/lookout.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    START_MS = 20
};

/* Few of its pages are ever touched. */
static struct held_files held;

void mender_hold(const struct plan *plan)
{
    if (plan->reads != READS_BROKERED) /* the broker has its own */
        vec_each (path, &plan->hidden)
            held_add(&held, &plan->policy, *path);
}

void mender_schedule(struct mender *mender, const struct plan *plan)
{
    bool hides = !plan->policy.files.disabled || plan->policy.credentials.stand_ins.len > 0;
    if (hides)
        mender->due = clock_ms() + START_MS;
}

int mender_prepare(const struct mender *mender, struct pollfd *poll, int timeout)
{
    *poll = (struct pollfd){ .fd = mender->channel, .events = POLLIN };
    if (!mender->due)
        return timeout;
    return clock_timeout_by(mender->due, timeout);
}

_Noreturn static void be_mender(const struct plan *plan, int supervisor, int init)
{
    int kept[HELD_FILES_MAX + 2] = { supervisor, init };
    for (size_t i = 0; i < held.len; i++)
        kept[i + 2] = held.items[i].fd;
    struct err err;
    title_set("cordon (mender)");
    setsid();
    fd_release_streams(STDERR_FILENO + 1);
    /* With the other end of its own channel, it would wait for ever on an init that has gone. */
    int result = fd_close_others(kept, held.len + 2) < 0
                     ? err_sys(&err, "close the supervisor's descriptors")
                     : lookout_keep(plan, &held, supervisor, init, &err);
    if (result < 0)
        message_send(supervisor, &(struct message){ MSG_FAILED, .text = err.text });
    _exit(0);
}

static int start(struct mender *mender, const struct plan *plan, int init, struct err *err)
{
    int to_init[2], to_us[2];
    if (message_pair(to_init, err) < 0)
        return err_result(err);
    AUTO_FD int asks = to_init[0], answers = to_init[1];
    if (message_pair(to_us, err) < 0)
        return err_result(err);
    AUTO_FD int theirs = to_us[1];
    mender->channel = to_us[0];
    /* If init has gone, so has the command. */
    message_send(init, &(struct message){ MSG_MENDER, .fds = { answers }, .fd_count = 1 });
    mender->pid = fork();
    if (mender->pid == 0)
        be_mender(plan, theirs, asks);
    if (mender->pid < 0)
        return err_sys(err, "start a process");
    held_release_all(&held);
    return 0;
}

int mender_serve(struct mender *mender, const struct pollfd *poll, const struct plan *plan,
                 int init, struct err *err)
{
    if (mender->due && clock_ms() >= mender->due) {
        mender->due = 0;
        return start(mender, plan, init, err);
    }
    if (!poll->revents)
        return 0;
    struct message message;
    static struct message_space space;
    bool has_spoken = message_receive(mender->channel, &message, &space) > 0;
    fd_drop(&mender->channel);
    return err_set(err, EIO, "%s", has_spoken ? message.text : "cordon's mender was killed");
}

void mender_end(struct mender *mender)
{
    if (mender->pid > 0) {
        if (shutdown(mender->channel, SHUT_WR) < 0) /* whoever else may hold this end */
            kill(mender->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(mender->pid, NULL, 0));
    }
    held_release_all(&held);
    fd_drop(&mender->channel);
    *mender = MENDER_NONE;
}
