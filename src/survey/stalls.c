#include "survey/stalls.h"

#include "base/text.h"
#include "base/thread.h"
#include "survey/mount_table.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
    PATIENCE_S = 2,
    PROBE_S = 1,
};

/* The thread never ends: one that did might hold a lock of libc's just as init is forked. */
static struct {
    bool has_looked, has_thread;
    struct mount_table mounts;
    sem_t begun, ended;
} watch;

static struct timespec after(time_t seconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds;
    return time;
}

/* No cache answers this call. */
static void *probe(void *point)
{
    struct statfs answer;
    statfs(point, &answer);
    return NULL;
}

static void name_if_silent(const struct mount_entry *mount)
{
    pthread_t thread;
    struct timespec deadline = after(PROBE_S);
    if (thread_start(probe, (void *)mount->point, &thread) == 0 &&
        pthread_timedjoin_np(thread, NULL, &deadline) == ETIMEDOUT)
        text_warn("waiting for %s, a %s mount that does not answer; revive or unmount it",
                  mount->point, mount->type);
}

static void *keep_time(void *unused)
{
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&watch.begun));
        struct timespec deadline = after(PATIENCE_S);
        if (TEMP_FAILURE_RETRY(sem_timedwait(&watch.ended, &deadline)) == 0)
            continue;
        vec_each (mount, &watch.mounts)
            if (mount_is_remote(mount))
                name_if_silent(mount);
        TEMP_FAILURE_RETRY(sem_wait(&watch.ended));
    }
    return unused;
}

static bool has_remote_mount(void)
{
    if (mount_table_read(&watch.mounts, &(struct err){ 0 }) < 0)
        return false;
    vec_each (mount, &watch.mounts)
        if (mount_is_remote(mount))
            return true;
    return false;
}

int stalls_begin(void)
{
    pthread_t thread;
    if (!watch.has_looked && has_remote_mount()) {
        sem_init(&watch.begun, 0, 0);
        sem_init(&watch.ended, 0, 0);
        watch.has_thread = thread_start(keep_time, NULL, &thread) == 0;
    }
    watch.has_looked = true;
    return watch.has_thread && sem_post(&watch.begun) == 0;
}

void stalls_end(const int *watched)
{
    if (*watched)
        sem_post(&watch.ended);
}
