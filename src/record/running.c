#include "record/running.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "record/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define FILE_NAME "running"

enum {
    SLOT_BYTES = 64 << 10 /* most of it a hole */
};

static struct flock lock_for(off_t slot)
{
    return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1 };
}

/* A slot has the record on one line, then the whereabouts, then a NUL. Returns "" if it is clear,
 * or NULL past the last one. */
static char *read_slot(struct arena *arena, int file, off_t slot)
{
    char first;
    if (pread(file, &first, 1, slot) != 1)
        return NULL;
    if (!first)
        return arena_strdup(arena, "");
    AUTO_MEM char *text = mem_alloc(SLOT_BYTES);
    ssize_t len = pread(file, text, SLOT_BYTES, slot);
    size_t used = len > 0 ? strnlen(text, (size_t)len) : 0;
    return arena_strndup(arena, text, memchr(text, '\n', used) ? used : 0);
}

/* Leaves the record in `text`, and returns what followed it. */
static char *cut_record(struct arena *arena, char *text)
{
    char *end = strchr(text, '\n') + 1, *rest = arena_strdup(arena, end);
    *end = '\0';
    return rest;
}

static bool write_slot(int file, off_t slot, const char *text)
{
    /* Under ulimit -f, the signal would end the run. */
    sighandler_t before = signal(SIGXFSZ, SIG_IGN);
    int result = fd_write_at(file, text, strlen(text) + 1, slot);
    signal(SIGXFSZ, before);
    return result == 0;
}

/* Returns whether the slot may be written over. */
static bool vacate(const struct policy *policy, int file, off_t slot)
{
    AUTO_ARENA struct arena arena = { 0 };
    char *left = read_slot(&arena, file, slot);
    if (!left || !*left)
        return true;
    cut_record(&arena, left);
    return audit_add(policy, left, &(struct err){ 0 }) == 0;
}

static int open_slots(const struct places *places)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *path = path_join(&arena, places->state, FILE_NAME);
    int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int file = open(path, flags, 0600);
    if (file < 0 && errno == ENOENT && dir_create(places->state, 0700, &(struct err){ 0 }) == 0)
        return open(path, flags, 0600);
    return file;
}

static void unlock(int file, off_t slot)
{
    struct flock lock = lock_for(slot);
    lock.l_type = F_UNLCK;
    fcntl(file, F_SETLK, &lock);
}

static bool is_held(const struct running *running, off_t slot)
{
    for (size_t i = 0; i < running->count; i++)
        if (running->held[i].slot == slot)
            return true;
    return false;
}

/* The process's own kind of lock, which no child that outlives the run inherits. Returns -1 if
 * there is none to be had. */
static off_t take_slot(const struct running *running)
{
    for (off_t slot = 0;; slot += SLOT_BYTES) {
        struct flock lock = lock_for(slot);
        if (is_held(running, slot))
            continue;
        if (fcntl(running->file, F_SETLK, &lock) == 0)
            return slot;
        if (errno != EAGAIN && errno != EACCES)
            return -1;
    }
}

static struct held *find(struct running *running, uint64_t id)
{
    for (size_t i = 0; i < running->count; i++)
        if (running->held[i].id == id)
            return &running->held[i];
    return NULL;
}

static struct held *add(struct running *running, const struct policy *policy, uint64_t id)
{
    if (!running->is_open)
        running->file = open_slots(&policy->places);
    running->is_open = running->file >= 0;
    off_t slot = running->count < RUNNING_MAX ? take_slot(running) : -1;
    if (slot < 0)
        return NULL;
    if (!vacate(policy, running->file, slot)) {
        unlock(running->file, slot);
        return NULL;
    }
    running->held[running->count] = (struct held){ id, slot };
    return &running->held[running->count++];
}

void running_put(struct running *running, const struct policy *policy, const struct report *report)
{
    const struct whereabouts *where = &running->where;
    AUTO_BUF struct buf text = { 0 };
    audit_format(&text, policy, report, false);
    buf_printf(&text, "%d %d %d %" PRId64 " %d", getpid(), where->root, where->is_holder,
               where->looked, where->steers);
    if (text.len >= SLOT_BYTES)
        return;
    const struct held *held = find(running, report->id);
    if (!held)
        held = add(running, policy, report->id);
    if (held && !write_slot(running->file, held->slot, text.data))
        running_drop(running, report->id);
}

void running_drop(struct running *running, uint64_t id)
{
    struct held *held = find(running, id);
    if (!held)
        return;
    write_slot(running->file, held->slot, "");
    unlock(running->file, held->slot);
    *held = running->held[--running->count];
}

void running_end(struct running *running)
{
    for (size_t i = 0; i < running->count; i++)
        write_slot(running->file, running->held[i].slot, "");
    running_disown(running);
}

void running_disown(struct running *running)
{
    if (running->is_open)
        close(running->file);
    running->is_open = false;
    running->count = 0;
}

static struct begun parse_slot(struct arena *arena, char *text, const struct flock *lock)
{
    char *rest = cut_record(arena, text);
    struct begun begun = { .json = text, .is_alive = lock->l_type != F_UNLCK };
    pid_t own_number = (pid_t)strtol(rest, &rest, 10);
    begun.where.root = (pid_t)strtol(rest, &rest, 10);
    begun.where.is_holder = strtol(rest, &rest, 10);
    begun.where.looked = strtoll(rest, &rest, 10);
    begun.where.steers = strtol(rest, &rest, 10);
    begun.pid = begun.is_alive && lock->l_pid > 0 ? lock->l_pid : 0;
    /* In another process namespace, its numbers are those of other processes here. */
    if (own_number != begun.pid)
        begun.where.root = 0;
    return begun;
}

struct begun_runs running_list(struct arena *arena, const struct places *places)
{
    struct begun_runs runs = { 0 };
    AUTO_FD int file = open(path_join(arena, places->state, FILE_NAME),
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* The lock is looked at twice, so that a run that begins or ends meanwhile is not taken for one
     * that was killed. */
    for (off_t slot = 0;; slot += SLOT_BYTES) {
        struct flock before = lock_for(slot), after = before;
        char *text = fcntl(file, F_GETLK, &before) < 0 ? NULL : read_slot(arena, file, slot);
        if (!text || fcntl(file, F_GETLK, &after) < 0)
            return runs;
        if (*text)
            vec_push(arena, &runs,
                     parse_slot(arena, text, after.l_type != F_UNLCK ? &after : &before));
    }
}
