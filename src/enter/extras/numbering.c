#include "enter/extras/numbering.h"

#include "base/fd.h"
#include "machine/tier.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    AHEAD = 4096, /* and up to as many again */
    CLEAR = 256,
};

#define LAST "kernel/ns_last_pid"
#define LIMIT "kernel/pid_max"

static int open_setting(int root, const char *path)
{
    return openat(root, path, O_RDWR | O_CLOEXEC);
}

static long get(int fd)
{
    char text[24] = "";
    return pread(fd, text, sizeof text - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
}

static void set(int fd, long value)
{
    char text[24];
    ssize_t written = pwrite(fd, text, (size_t)snprintf(text, sizeof text, "%ld", value), 0);
    (void)written;
}

struct numbering numbering_of_host(void)
{
    struct numbering host = { .last = tier_sysctl(LAST), .limit = tier_sysctl(LIMIT) };
    return host.last > 0 && host.limit > NUMBERING_FIRST_FEW ? host : (struct numbering){ 0 };
}

void numbering_begin(int root, struct numbering host, const struct pids *taken)
{
    unsigned random;
    if (host.limit <= NUMBERING_FIRST_FEW || getrandom(&random, sizeof random, GRND_INSECURE) < 0)
        return;
    /* From Linux 6.14 a namespace has a limit of its own, which starts at the highest. */
    AUTO_FD int limit = open_setting(root, "proc/sys/" LIMIT);
    if (get(limit) > host.limit)
        set(limit, host.limit);
    AUTO_FD int last = open_setting(root, "proc/sys/" LAST);
    long start = get(last), lead = numbering_distance(host, start);
    /* A step back would give recent numbers out again. */
    if (start < NUMBERING_FIRST_FEW || lead < AHEAD || lead > 3L * AHEAD) {
        long ahead = host.last + AHEAD + random % AHEAD;
        start = NUMBERING_FIRST_FEW +
                (ahead - NUMBERING_FIRST_FEW) % (host.limit - NUMBERING_FIRST_FEW);
    }
    vec_each (number, taken)
        if (*number > start && *number <= start + CLEAR)
            start = *number;
    set(last, start);
}

long numbering_distance(struct numbering host, long number)
{
    return number - host.last - 1 + (number > host.last ? 0 : host.limit - NUMBERING_FIRST_FEW);
}
