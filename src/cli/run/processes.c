#include "cli/run/processes.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "supervisor/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GO_BETWEENS                                                                                \
    "bash sh dash zsh ksh fish busybox env timeout setsid nohup nice stdbuf time sudo su runuser " \
    "setpriv unshare script strace cordon"

enum {
    COMMAND_BYTES_MAX = 512
};

/* NULL for one that has ended. */
static const char *command_of(struct arena *arena, int proc, pid_t pid)
{
    char text[COMMAND_BYTES_MAX];
    AUTO_FD int file = openat(proc, arena_printf(arena, "%d/cmdline", pid), O_RDONLY | O_CLOEXEC);
    ssize_t len = read(file, text, sizeof text);
    if (len <= 0)
        return NULL;
    while (len > 0 && !text[len - 1])
        len--;
    for (char *gap = text; (gap = memchr(gap, 0, (size_t)(text + len - gap)));)
        *gap = ' ';
    return arena_strndup(arena, text, (size_t)len);
}

static bool has_process(const struct inventory *inventory, pid_t pid)
{
    return vec_find(process, &inventory->processes, process->pid == pid);
}

static void carry_on(void *context)
{
    (void)context;
}

void inventory_add(struct arena *arena, struct inventory *inventory, int proc, pid_t root,
                   bool skips_children)
{
    __attribute__((cleanup(census_free))) struct census census = {
        .proc = fcntl(proc, F_DUPFD_CLOEXEC, 0), .init = root, .on_many = carry_on
    };
    struct pids found = { 0 };
    census_take(&census);
    vec_each (member, &census.members) {
        if ((skips_children && member->parent == root) || has_process(inventory, member->pid))
            continue;
        const char *command = command_of(arena, proc, member->pid);
        if (!command)
            continue;
        vec_push(arena, &inventory->processes, { member->pid, command });
        vec_push(arena, &found, member->pid);
    }
    struct ports ports = caller_listeners(arena, proc, &found);
    vec_each (port, &ports)
        if (!vec_find(known, &inventory->ports, *known == *port))
            vec_push(arena, &inventory->ports, *port);
}

static bool is_go_between(pid_t pid)
{
    char name[32], program[PATH_MAX];
    snprintf(name, sizeof name, "/proc/%d/exe", pid);
    ssize_t len = readlink(name, program, sizeof program - 1);
    if (len < 0)
        return true; /* another user's, such as sudo */
    program[len] = '\0';
    return text_among(path_leaf(program), GO_BETWEENS);
}

int processes_open_agent(void)
{
    pid_t pid = getppid();
    while (pid > 1 && is_go_between(pid))
        pid = process_parent(pid);
    return pid > 1 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}
