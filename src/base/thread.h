/* thread: starts a thread with a small stack, and signals blocked. */
#pragma once

#include <pthread.h>

/* They return 0 or a negative errno. */
int thread_start(void *(*start)(void *), void *argument, pthread_t *thread);
int thread_start_detached(void *(*start)(void *), void *argument);
