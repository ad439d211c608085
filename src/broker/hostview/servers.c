#include "broker/hostview/servers.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "broker/hostview/liveness.h"
#include "broker/processes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_MS = 250, /* it grows */
    LAST_PAUSE_MS = 1000,
    REST_PER_LOOK = 400,
    /* Init passes no signal on while it looks. */
    THREADS_MAX = 2048,
    DESCRIPTORS_MAX = 256, /* of one process */
};

struct look {
    struct servers *servers;
    struct arena *arena;
    struct pids family; /* parents before their children */
    size_t threads;
    struct VEC(ino_t) listeners;
    struct pids wanted;
};

static void add_children(struct look *look, pid_t pid)
{
    AUTO_DIR DIR *threads =
        dir_open(look->servers->proc, arena_printf(look->arena, "%d/task", pid));
    for (struct dirent *entry;
         threads && look->threads++ < THREADS_MAX && (entry = dir_next(threads));)
        liveness_add_children(look->arena, dirfd(threads), entry->d_name, &look->family);
}

/* A worker shares the socket of its master, which comes first and is the one in the pid file. */
static bool is_new_listener(struct look *look, int process, int number)
{
    AUTO_FD int socket = (int)syscall(SYS_pidfd_getfd, process, number, 0);
    int listens = 0;
    struct stat st;
    getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof listens });
    if (!listens || fstat(socket, &st) < 0)
        return false;
    vec_each (known, &look->listeners)
        if (*known == st.st_ino)
            return false;
    vec_push(look->arena, &look->listeners, st.st_ino);
    return true;
}

static bool serves(struct look *look, pid_t pid)
{
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_DIR DIR *links = dir_open(look->servers->proc, arena_printf(look->arena, "%d/fd", pid));
    bool found = false;
    int count = 0;
    for (struct dirent *entry; links && count++ < DESCRIPTORS_MAX && (entry = dir_next(links));) {
        char start[sizeof "socket:"] = "";
        if (readlinkat(dirfd(links), entry->d_name, start, sizeof start - 1) > 0 &&
            text_is(start, "socket:"))
            found |= is_new_listener(look, process, (int)strtol(entry->d_name, NULL, 10));
    }
    return found;
}

static void want(struct look *look, pid_t pid)
{
    struct servers *servers = look->servers;
    for (size_t i = 0; i < COUNT(servers->doubled); i++)
        if (servers->doubled[i] == pid)
            return;
    servers->doubled[servers->count++ % COUNT(servers->doubled)] = pid;
    vec_push(look->arena, &look->wanted, pid);
}

static void take_look(struct servers *servers, bool may_wait)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct look look = { .servers = servers, .arena = &arena };
    int64_t start = clock_ms();
    add_children(&look, getpid());
    size_t orphans = servers->has_command_ended ? look.family.len : 0;
    for (size_t i = 0; i < look.family.len && look.threads < THREADS_MAX; i++) {
        if (serves(&look, look.family.items[i]))
            want(&look, look.family.items[i]);
        add_children(&look, look.family.items[i]);
    }
    bool has_new_listener = look.wanted.len > 0;
    for (size_t i = 0; i < orphans; i++)
        want(&look, look.family.items[i]);
    servers->due = clock_ms() + servers->pause + REST_PER_LOOK * (clock_ms() - start);
    if (look.wanted.len > 0)
        liveness_ask_for_doubles(servers->reports, &look.wanted, may_wait && has_new_listener);
}

int servers_watch(struct servers *servers)
{
    if (!servers->pause) {
        servers->pause = FIRST_PAUSE_MS;
        servers->due = clock_ms() + FIRST_PAUSE_MS;
    } else if (clock_ms() >= servers->due) {
        take_look(servers, false);
        servers->pause += servers->pause < LAST_PAUSE_MS ? FIRST_PAUSE_MS : 0;
    }
    return clock_timeout_by(servers->due, -1);
}

void servers_keep(struct servers *servers)
{
    servers->has_command_ended = true;
    servers->pause = FIRST_PAUSE_MS;
    take_look(servers, true);
}
