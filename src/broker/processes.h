/* processes: what /proc says about a thread, and which processes descend from this one. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_status {
    char name[16];
    pid_t process, parent;
    mode_t umask;
    bool zombie;
};

/* `proc` is a descriptor for /proc. These return a negative errno on failure. */
int process_status_open(int proc, pid_t tid);
int process_status_read(int fd, struct process_status *out);
int process_status(int proc, pid_t tid, struct process_status *out);

/* Whether a signal waits that this very thread is sure to be handed. */
bool process_has_signal(int proc, pid_t tid);

/* A subreaper keeps its orphans, so for init these cover the whole sandbox. */
bool process_descends(int proc, pid_t tid);

struct pids VEC(pid_t);

/* Zombies included. */
struct pids process_descendants(struct arena *arena, int proc);
