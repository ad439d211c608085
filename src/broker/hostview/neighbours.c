/* neighbours: where no namespace hides them, keeps the command from the host's processes and from
 * its System V IPC objects. What these calls aim at is a number in a register, so once that has
 * been checked the kernel can be left to make them. */
#include "broker/handlers.h"
#include "broker/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

/* Init has a session of its own, so a group never mixes the command's processes with the host's. */
static bool is_own_group(const struct call *call, pid_t group)
{
    int proc = call->broker->config.proc;
    if (group == getpgrp() || process_descends(proc, group))
        return group != getpgrp();
    struct pids inside = process_descendants(call->arena, proc);
    return vec_find(pid, &inside, getpgid(*pid) == group);
}

int on_aim_at_process(const struct call *call)
{
    pid_t pid = call->args.pid;
    if (pid > 0 ? process_descends(call->broker->config.proc, pid)
                : pid < -1 && pid != INT_MIN && is_own_group(call, -pid))
        return CALL_CONTINUE;
    return kill(pid, 0) < 0 && errno == ESRCH ? -ESRCH : -EPERM;
}

/* Each init of a session locks the byte of its own number in the file that they share. */
static struct flock byte_of(pid_t init)
{
    return (struct flock){ .l_type = F_WRLCK, .l_start = init, .l_len = 1 };
}

void neighbours_enrol(const struct broker *broker)
{
    struct flock lock = byte_of(getpid());
    if (broker->config.own_sockets >= 0)
        fcntl(broker->config.own_sockets, F_SETLK, &lock);
}

bool neighbours_share_session(const struct broker *broker, pid_t pid)
{
    struct process_status status = { .parent = pid };
    while (process_status(broker->config.proc, status.parent, &status) == 0 && status.parent > 1) {
        struct flock lock = byte_of(status.parent);
        if (fcntl(broker->config.own_sockets, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
            return true;
    }
    return false;
}

/* Landlock would keep a command from the server that an earlier one started. */
int on_kill_in_session(const struct call *call)
{
    pid_t pid = call->args.pid;
    if (pid == -1 || pid == INT_MIN || !neighbours_share_session(call->broker, abs(pid)))
        return on_aim_at_process(call);
    return kill(pid, call->args.signal) < 0 ? -errno : 0;
}

struct sysv_object {
    enum sysv_kind kind;
    int id;
};

struct sysv VEC(struct sysv_object);

static bool is_own(const struct broker *broker, enum sysv_kind kind, int id)
{
    if (broker->sysv)
        vec_each (object, broker->sysv)
            if (object->kind == kind && object->id == id)
                return true;
    return false;
}

static int get(enum sysv_kind kind, key_t key, size_t size, int flags)
{
    int id = kind == SYSV_MEMORY       ? shmget(key, size, flags)
             : kind == SYSV_SEMAPHORES ? semget(key, (int)size, flags)
                                       : msgget(key, flags);
    return id < 0 ? -errno : id;
}

int on_sysv_get(const struct call *call)
{
    struct broker *broker = call->broker;
    enum sysv_kind kind = (enum sysv_kind)call->args.kind;
    key_t key = call->args.id;
    int flags = call->args.flags, id = -EEXIST;
    if (key == IPC_PRIVATE || flags & IPC_CREAT)
        id = get(kind, key, call->args.size, flags | IPC_EXCL);
    if (id >= 0) {
        if (!broker->sysv)
            broker->sysv = arena_new(&broker->arena, struct sysv);
        vec_push(&broker->arena, broker->sysv, { kind, id });
    }
    if (id != -EEXIST || (flags & IPC_CREAT && flags & IPC_EXCL))
        return id;
    id = get(kind, key, call->args.size, flags & ~IPC_CREAT);
    return id < 0 || is_own(broker, kind, id) ? id : -EACCES;
}

int on_sysv_use(const struct call *call)
{
    return is_own(call->broker, (enum sysv_kind)call->args.kind, call->args.id) ? CALL_CONTINUE
                                                                                : -EINVAL;
}

void sysv_remove_all(struct broker *broker)
{
    if (broker->sysv)
        vec_each (object, broker->sysv) {
            if (object->kind == SYSV_MEMORY)
                shmctl(object->id, IPC_RMID, NULL);
            else if (object->kind == SYSV_SEMAPHORES)
                semctl(object->id, 0, IPC_RMID);
            else
                msgctl(object->id, IPC_RMID, NULL);
        }
}
