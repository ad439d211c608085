#include "broker/waiter.h"

#include "base/fd.h"
#include "base/kernel.h"
#include "base/mem.h"
#include "base/thread.h"
#include "broker/processes.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    TICK_NS = 50 * 1000 * 1000,
    TICK_SIGNAL = SIGURG,
    WAITERS_PER_TICK = 16,
};

_Static_assert(2 + WAITERS_MAX / WAITERS_PER_TICK < 1000000000 / TICK_NS, "under a second");

struct waiter {
    struct call call;
    struct wait wait;
};

static void on_tick(int signal)
{
    (void)signal;
}

/* The caller sleeps where only a fatal signal wakes it, so the waiter looks for others. */
static int keep_trying(const struct waiter *waiter)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL };
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return -errno;
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
    const struct call *call = &waiter->call;
    /* Among many, each looks less often, or the looking would take a whole processor. */
    struct timespec period = { 0, TICK_NS * (1L + call->broker->waiters / WAITERS_PER_TICK) };
    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);

    int result;
    while ((result = waiter->wait.attempt(&waiter->wait)) == -EINTR && call_confirm(call) == 0)
        if (process_has_signal(call->broker->config.proc, call->tid)) {
            result = -KERNEL_ERESTARTSYS;
            break;
        }
    pthread_sigmask(SIG_BLOCK, &tick, NULL);
    timer_delete(timer);
    return result;
}

static void release(struct waiter *waiter)
{
    fd_drop(&waiter->wait.fds[0]);
    fd_drop(&waiter->wait.fds[1]);
    waiter->call.broker->waiters--;
}

static void *run(void *argument)
{
    AUTO_MEM struct waiter *waiter = argument;
    pthread_setname_np(pthread_self(), "cordon-waiter");
    int result = keep_trying(waiter);
    if (result >= 0 && waiter->wait.yields_fd) {
        AUTO_FD int fd = result;
        result = call_give_fd(&waiter->call, fd, waiter->wait.flags);
    }
    release(waiter);
    call_answer(waiter->call.broker, waiter->call.id, result);
    return NULL;
}

int waiter_start(const struct call *call, struct wait wait)
{
    sigaction(TICK_SIGNAL, &(struct sigaction){ .sa_handler = on_tick }, NULL);
    struct waiter *waiter = mem_alloc(sizeof *waiter);
    *waiter = (struct waiter){ *call, wait };
    waiter->call.arena = NULL;
    if (call->broker->waiters++ < WAITERS_MAX && thread_start_detached(run, waiter) == 0)
        return CALL_ANSWERED;
    release(waiter);
    free(waiter);
    call_notice(call, (struct notice){ NOTICE_MANY_WAITERS, .number = WAITERS_MAX });
    return -EAGAIN;
}
