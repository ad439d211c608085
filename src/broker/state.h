/* state: what the broker keeps between calls. Only its own thread writes here, unless noted. */
#pragma once

#include "base/arena.h"
#include "broker/broker.h"
#include "policy/nearby.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>

struct inode {
    dev_t device;
    ino_t number;
};

static inline bool inode_is(struct inode inode, const struct stat *st)
{
    return inode.number == st->st_ino && inode.device == st->st_dev;
}

/* Once its thread has gone it fails, even if the number is given out again. */
struct kept_fd {
    pid_t id; /* of the thread or process that it stands for; 0 if none */
    int fd;
};

struct broker {
    struct broker_config config;
    struct arena arena; /* lasts as long as the run */
    sem_t attached;
    pthread_mutex_t busy; /* held during a call, and by any other thread that judges */
    int listener;
    int root;
    int own_fds; /* /proc/self/fd, which is also the current directory */
    dev_t proc_device;
    struct inode streams[3]; /* those that the caller opened for writing */
    mode_t umask;
    atomic_int waiters;
    pid_t last_caller;
    int turns_left;

    struct last_stand_in {
        struct inode copy, real;
    } last_stand_in; /* see stand_ins.c */
    bool warned_unreadable, warned_of_strangers;
    struct kept_fd status_files[32], pidfds[32]; /* by the remainder of `id` */
    bool has_claims;                             /* see claims.h */
    /* The only caller is still cordon's own code, in this memory and as closed as init. */
    bool before_exec;

    /* See recording.c. */
    struct journal *journal;
    uint64_t journal_run;
    bool is_recording;

    /* See judge.c. */
    struct git_redirects *git_rules;
    struct nearby nearby;
    /* Each belongs to the file of its name, and is NULL until first used. */
    struct newcomers *newcomers;
    struct VEC(uint64_t) own_logins; /* hashes of the texts to which the command has added one */
    struct linked_files *read_only_links; /* judge.c */
    struct listings *listings;
    struct parking *parking;
    struct git_drafts *_Atomic git_drafts;
    struct git_operations *git_operations;
    struct repositories *repositories;
    struct liveness *liveness;
    struct ptys *ptys;
    struct own_sockets *own_sockets;
    struct kept_sockets *kept_sockets;
    struct inet *inet;
    struct inet_listeners *inet_listeners;
    struct sysv *sysv;
};
