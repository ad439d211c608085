#include "broker/hostview/liveness.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "broker/claims.h"
#include "broker/handlers.h"
#include "ipc/message.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STATUS_MAX = 1 << 20,
    RECENT = 256,      /* numbers */
    WRITERS_MAX = 500, /* in one run; each costs the host some work */
    DOUBLE_WAIT_MS = 3000,
};

struct liveness {
    pid_t seen[RECENT]; /* alive, in the sandbox */
    unsigned writers;
    uint64_t last_call;
};

static struct liveness *state(struct broker *broker)
{
    if (!broker->liveness)
        broker->liveness = arena_new(&broker->arena, struct liveness);
    return broker->liveness;
}

static long field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

pid_t liveness_inner_number(const char *text)
{
    const char *line = strstr(text, "\nNSpid:\t");
    if (!line)
        return 0;
    line += strlen("\nNSpid:\t");
    const char *last = memrchr(line, '\t', strcspn(line, "\n"));
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

/* Processes outside, asked about from inside. */

/* Whether the number means a process of the command's, which is gone, whoever has it outside. A
 * server that has just started cannot have made one that is older than itself. */
static bool was_ours(const struct call *call, pid_t pid)
{
    AUTO_BUF struct buf text = { 0 };
    if (call_has(call, TRAIT_HOST_PROCESSES))
        return false;
    file_read(call->broker->config.proc, "sys/kernel/ns_last_pid", STATUS_MAX, &text);
    long last = strtol(buf_str(&text), NULL, 10);
    return state(call->broker)->seen[pid % RECENT] == pid ||
           (pid > call_process(call) && pid <= last && pid > last - RECENT);
}

/* 0 or -EPERM if the process knows itself by that number; else -ESRCH. */
static int probe(const struct call *call, int proc, const char *name, pid_t pid)
{
    AUTO_BUF struct buf status = { 0 };
    file_read(proc, arena_printf(call->arena, "%s/status", name), STATUS_MAX, &status);
    const char *text = buf_str(&status);
    pid_t inner = liveness_inner_number(text);
    if ((inner ? inner : field(text, "\nTgid:")) != pid ||
        text_after(text, "Name:\t" LIVENESS_DOUBLE "\n"))
        return -ESRCH;
    if (field(text, "\nUid:") == (long)getuid())
        return 0;
    return inner ? -ESRCH : -EPERM;
}

static int look_outside(const struct call *call, pid_t pid)
{
    const struct broker_config *config = &call->broker->config;
    AUTO_DIR DIR *listing =
        config->host_root < 0 ? dir_open(config->proc, ".") : dir_open(config->host_root, "proc");
    if (!listing)
        return -ESRCH;
    int result = probe(call, dirfd(listing), arena_printf(call->arena, "%d", pid), pid);
    for (struct dirent *entry; result == -ESRCH && (entry = dir_next(listing));)
        if (isdigit((unsigned char)entry->d_name[0]))
            result = probe(call, dirfd(listing), entry->d_name, pid);
    return result;
}

int on_probe_process(const struct call *call)
{
    pid_t pid = call->args.pid;
    if (kill(pid, 0) == 0) {
        state(call->broker)->seen[pid % RECENT] = pid;
        return 0;
    }
    if (errno != ESRCH)
        return -errno;
    return was_ours(call, pid) ? -ESRCH : look_outside(call, pid);
}

/* Processes inside, asked about from outside. */

static bool makes_pid_file(const struct file_change *change)
{
    const char *name = change->at->name;
    bool writes = change->kind == MAKE_FILE || change->kind == OPEN_TO_WRITE ||
                  change->kind == MOVE_NAME || change->kind == MAKE_LINK;
    return writes && name &&
           (text_ends_with_any(name, strlen(name), ".pid _pid -pid pidfile") ||
            text_among(name, "pid mongod.lock"));
}

void liveness_ask_for_doubles(int reports, const struct pids *processes, bool waits)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO_FD int done = ends[0];
    struct message message = { MSG_PID_FILE, .fds = { ends[1] }, .fd_count = 1 };
    for (size_t i = 0; i < processes->len && message.fd_count < MESSAGE_FDS; i++) {
        int process = (int)syscall(SYS_pidfd_open, processes->items[i], 0);
        if (process >= 0)
            message.fds[message.fd_count++] = process;
    }
    message_send(reports, &message);
    message_close_fds(&message);
    if (waits)
        poll(&(struct pollfd){ done, POLLIN, 0 }, 1, DOUBLE_WAIT_MS);
}

void liveness_add_children(struct arena *arena, int dir, const char *thread, struct pids *out)
{
    AUTO_BUF struct buf list = { 0 };
    file_read(dir, arena_printf(arena, "%s/children", thread), STATUS_MAX, &list);
    long child;
    for (char *rest = list.data; rest && (child = strtol(rest, &rest, 10)) > 0;)
        vec_push(arena, out, (pid_t)child);
}

bool liveness_prepares(const struct call *call, const struct file_change *change)
{
    if (!makes_pid_file(change) || call_has(call, TRAIT_HOST_PROCESSES))
        return false;
    struct liveness *known = state(call->broker);
    if (known->last_call == call->id || known->writers > WRITERS_MAX)
        return false;
    known->last_call = call->id;
    if (known->writers++ == WRITERS_MAX) {
        call_notice(call, (struct notice){ NOTICE_MANY_PID_FILES, .number = WRITERS_MAX,
                                           .name = change->at->path.data });
        return true;
    }
    struct pids processes = { 0 }, children = { 0 };
    vec_push(call->arena, &processes, call_process(call));
    /* The youngest first, for `server & echo $! > server.pid`. */
    liveness_add_children(call->arena, call->broker->config.proc,
                          arena_printf(call->arena, "%d/task/%d", call->tid, call->tid), &children);
    while (children.len > 0)
        vec_push(call->arena, &processes, children.items[--children.len]);
    claims_drop(call->broker);
    liveness_ask_for_doubles(call->broker->config.reports, &processes, true);
    return true;
}
