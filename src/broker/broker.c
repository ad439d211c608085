#include "broker/broker.h"

#include "base/kernel.h"
#include "base/mem.h"
#include "base/thread.h"
#include "broker/ask/parking.h"
#include "broker/git/git_drafts.h"
#include "broker/git/git_operations.h"
#include "broker/git/own_logins.h"
#include "broker/newcomers.h"
#include "broker/recording.h"
#include "broker/table.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    ATTEMPTS_MAX = 256,
    TURNS = 8, /* for how many calls one sign of several callers counts */
};

static int handle(struct call *call, const struct seccomp_notif *request)
{
    const struct trap *trap = trap_find(call, request->data.args);
    if (!trap)
        return -ENOSYS;
    git_drafts_settle(call);
    for (int i = 0; i < ATTEMPTS_MAX; i++) {
        int result = trap->handler(call);
        if (result != CALL_AGAIN)
            return result;
    }
    return -EAGAIN;
}

/* Whether the broker and a caller wake each other on one processor. Older kernels only lose speed.
 */
static void share_processor(const struct broker *broker, bool shares)
{
    ioctl(broker->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
          shares * SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

/* Answering each on the broker's processor would gather a program's threads there. */
static bool callers_take_turns(struct broker *broker, pid_t tid)
{
    if (tid < broker->last_caller) /* one process after another would have rising numbers */
        broker->turns_left = TURNS;
    else if (broker->turns_left > 0)
        broker->turns_left--;
    broker->last_caller = tid;
    return broker->turns_left > 0;
}

static void answer(const struct call *call, int result)
{
    /* Only a caller that goes on to do the work itself gains by a processor of its own. */
    bool apart = result == CALL_CONTINUE && callers_take_turns(call->broker, call->tid);
    if (apart)
        share_processor(call->broker, false);
    call_answer(call->broker, call->id, result);
    if (apart)
        share_processor(call->broker, true);
}

static void serve_call(struct broker *broker, const struct seccomp_notif *request)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct policy policy = parking_policy(broker);
    struct call call = { .broker = broker,
                         .arena = &arena,
                         .policy = &policy,
                         .id = request->id,
                         .tid = (pid_t)request->pid,
                         .nr = request->data.nr };
    int result = handle(&call, request);
    if (!parking_take(&call, request, result, serve_call))
        answer(&call, result);
    newcomers_settle(broker);
}

static bool has_no_callers(int listener)
{
    struct pollfd watched = { .fd = listener };
    return poll(&watched, 1, 0) > 0 && watched.revents & POLLHUP;
}

static void *serve(void *argument)
{
    struct broker *broker = argument;
    TEMP_FAILURE_RETRY(sem_wait(&broker->attached));
    if (fchdir(broker->own_fds) < 0)
        call_give_up("enter /proc/self/fd");
    umask(broker->umask);
    share_processor(broker, true);

    for (;;) {
        struct seccomp_notif request = { 0 };
        if (ioctl(broker->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0) {
            if (errno != EINTR && errno != ENOENT)
                call_give_up("receive a call");
            if (has_no_callers(broker->listener))
                return NULL; /* init is quicker to exit with one thread */
            continue;
        }
        pthread_mutex_lock(&broker->busy);
        serve_call(broker, &request);
        pthread_mutex_unlock(&broker->busy);
    }
}

int broker_start(const struct broker_config *config, struct broker **out, struct err *err)
{
    struct broker *broker = *out = mem_alloc(sizeof *broker);
    broker->config = *config;
    broker->root = open("/", O_PATH | O_CLOEXEC);
    broker->own_fds = openat(config->proc, "self/fd", O_PATH | O_CLOEXEC);
    struct stat st;
    if (broker->root < 0 || broker->own_fds < 0 || fstat(config->proc, &st) < 0)
        return err_sys(err, "open /proc/self/fd");
    broker->proc_device = st.st_dev;
    for (int fd = 0; fd < (int)COUNT(broker->streams); fd++)
        if (fcntl(fd, F_GETFL) & O_ACCMODE && fstat(fd, &st) == 0)
            broker->streams[fd] = (struct inode){ st.st_dev, st.st_ino };

    pthread_mutex_init(&broker->busy, NULL);
    neighbours_enrol(broker);
    sem_init(&broker->attached, 0, 0);
    errno = -thread_start_detached(serve, broker);
    if (errno)
        return err_sys(err, "start a thread");
    return 0;
}

void broker_attach(struct broker *broker, int listener)
{
    broker->listener = listener;
    broker->before_exec = broker->config.traits & TRAIT_READS; /* or no exec would end it */
    sem_post(&broker->attached);
}

bool broker_has_made(struct broker *broker, const char *path)
{
    const struct policy *policy = broker->config.policy;
    pthread_mutex_lock(&broker->busy);
    bool made = path_rules_find(&policy->files.deny_read, path)
                    ? newcomers_cover(broker, policy, path)
                    : own_logins_only(broker, path);
    pthread_mutex_unlock(&broker->busy);
    return made;
}

void broker_finish(struct broker *broker)
{
    git_drafts_settle_apart(broker);
    pthread_mutex_lock(&broker->busy);
    git_operations_finish(broker);
    recording_finish(broker);
    pthread_mutex_unlock(&broker->busy);
    sysv_remove_all(broker);
}
