#include "enter/extras/host_pids.h"

#include "base/fd.h"
#include "base/mem.h"
#include "enter/extras/numbering.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PER_FILTER = 245, /* a jump reaches 255 instructions */
    COMING = 4096,
};

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define IF_ABOVE(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, (uint32_t)(value), yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

void host_pids_find(int root, struct host_pids *out)
{
    AUTO_DIR DIR *listing = dir_open(root, "proc");
    uid_t user = geteuid();
    struct stat st;
    char self[16] = "";
    if (readlinkat(root, "proc/self", self, sizeof self - 1) > 0)
        out->latest = (pid_t)strtol(self, NULL, 10);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        /* A number that the session has as well is left to the kernel, which sees it end. */
        if (pid > 0 && fstatat(dirfd(listing), entry->d_name, &st, 0) == 0 && st.st_uid == user &&
            kill(pid, 0) < 0)
            vec_push(&out->arena, &out->living, pid);
    }
}

/* The host's next numbers end where the sandbox's begin. */
static pid_t last_to_come(pid_t latest)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, "/proc");
    if (!listing || getpid() < NUMBERING_FIRST_FEW)
        return latest;
    pid_t last = latest + COMING;
    for (struct dirent *entry; (entry = dir_next(listing));) {
        pid_t own = (pid_t)strtol(entry->d_name, NULL, 10);
        last = own > latest && own <= last ? own - 1 : last;
    }
    return last;
}

/* The main filter ends a call of another architecture, whatever this one says. */
static long load(const pid_t *pids, uint8_t count, pid_t above, pid_t last)
{
    const struct sock_filter head[] = {
        LOAD(nr),
        IF_EQUAL(SYS_kill, 0, (uint8_t)(count + 5)),
        LOAD(args[1]),
        IF_EQUAL(0, 0, (uint8_t)(count + 3)),
        LOAD(args[0]),
        IF_ABOVE(last, 1, 0),
        IF_ABOVE(above, (uint8_t)(count + 1), 0),
    };
    struct sock_filter code[COUNT(head) + PER_FILTER + 2];
    struct sock_fprog filter = { .len = COUNT(head), .filter = memcpy(code, head, sizeof head) };
    for (uint8_t i = 0; i < count; i++)
        code[filter.len++] =
            (struct sock_filter)IF_EQUAL((uint32_t)pids[i], (uint8_t)(count - i), 0);
    code[filter.len++] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
    code[filter.len++] = (struct sock_filter)RETURN(SECCOMP_RET_ERRNO | 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

int host_pids_load(const struct host_pids *pids, struct err *err)
{
    pid_t last = pids->latest ? last_to_come(pids->latest) : 0;
    for (size_t done = 0; done < pids->living.len; done += PER_FILTER) {
        size_t left = pids->living.len - done;
        uint8_t count = (uint8_t)(left < PER_FILTER ? left : PER_FILTER);
        if (load(pids->living.items + done, count, pids->latest, last) < 0)
            return err_sys(err, "list your %zu processes for kill -0", pids->living.len);
    }
    return 0;
}
