/* waiter: a thread for a call that may block, such as opening a FIFO, so that others go on. */
#pragma once

#include "broker/call.h"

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
