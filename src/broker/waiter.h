/* waiter: a thread for a call that may block, such as opening a FIFO, so that others go on. */
#pragma once

#include "broker/call.h"

#include <pthread.h>
#include <sys/socket.h>

enum {
    WAITERS_MAX = 256
};

struct wait {
    /* Blocks, and returns the result or a negative errno.
     * After -EINTR it is tried again, unless the caller has died or has a signal to take. */
    int (*attempt)(const struct wait *wait);
    int fds[2]; /* the waiter closes them; -1 if unused */
    int flags;
    bool yields_fd; /* the result is a descriptor for the caller; `flags` may hold O_CLOEXEC */
    struct sockaddr_storage address;
    socklen_t address_len;
};

/* Returns CALL_ANSWERED, or -EAGAIN if too many calls wait already. */
int waiter_start(const struct call *call, struct wait wait);

/* How init starts any thread: with a small stack, and signals blocked. The first is detached. They
 * return 0 or a negative errno. */
int waiter_thread(void *(*start)(void *), void *argument);
int waiter_thread_joinable(void *(*start)(void *), void *argument, pthread_t *thread);
