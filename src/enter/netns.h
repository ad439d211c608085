/* netns: the command's network, which has a loopback and nothing else. */
#pragma once

#include "base/err.h"

#include <pthread.h>
#include <semaphore.h>

/* Making a network namespace is the slowest step of the set-up, so a thread does it meanwhile. */
struct netns_maker {
    int root;
    pthread_t thread;
    sem_t is_done;
    int made; /* the namespace, or a negative errno */
    struct err err;
};

/* `root` is for loopback_configure. */
int netns_begin(struct netns_maker *maker, int root, struct err *err);
/* Waits for it, and moves the calling thread there. */
int netns_enter(struct netns_maker *maker, struct err *err);
/* Waits for the thread, which has every capability, to be gone. */
void netns_end(struct netns_maker *maker);
