/* clock: time for deadlines, which never goes back, and the calendar's. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Nanoseconds since 1970. */
static inline int64_t clock_real_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Shortens a timeout for poll, where -1 is none, so that it ends by `due`. */
static inline int clock_timeout_by(int64_t due, int timeout)
{
    int64_t left = due - clock_ms();
    if (timeout >= 0 && timeout < left)
        return timeout;
    return left > 0 ? (int)left : 0;
}
