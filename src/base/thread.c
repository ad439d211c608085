#include "base/thread.h"

#include <signal.h>

enum {
    STACK_SIZE = 256 * 1024
};

int thread_start(void *(*start)(void *), void *argument, pthread_t *thread)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* see journal/ledger.c */
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(thread, &attributes, start, argument);
    pthread_attr_destroy(&attributes);
    return -error;
}

int thread_start_detached(void *(*start)(void *), void *argument)
{
    pthread_t thread;
    int result = thread_start(start, argument, &thread);
    return result < 0 ? result : -pthread_detach(thread);
}
