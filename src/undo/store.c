#include "undo/store.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DESCRIPTION_MAX = 16 << 20,
    HOUR = 3600,
    DAY = 24 * HOUR,
    MANY_CHANGES = 500,
};

#define FOR_EVER INT64_MAX

const char *store_path(struct arena *arena, const struct places *places)
{
    return path_join(arena, places->state, "undo");
}

int store_open(const struct places *places)
{
    AUTO_ARENA struct arena arena = { 0 };
    int store = open(store_path(&arena, places), O_PATH | O_DIRECTORY | O_CLOEXEC);
    return store < 0 ? -errno : store;
}

int store_make(const struct places *places)
{
    static const char *const parts[] = { "runs", "edits", "trash", "desks" };
    AUTO_ARENA struct arena arena = { 0 };
    struct err err;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (dir_create(path_join(&arena, store_path(&arena, places), parts[i]), 0700, &err) < 0)
            return err_result(&err);
    return store_open(places);
}

int store_open_run(int store, const struct run *run)
{
    return dir_pin(store, run->dir);
}

const char *store_dir_of(struct arena *arena, uint64_t id)
{
    return arena_printf(arena, "runs/%s", name_of_run(id).text);
}

/* A description is "name=value" fields, each ended by a NUL since a path can hold any other byte,
 * and then an empty one. */

static void put_text(struct buf *out, const char *name, const char *value)
{
    buf_puts(out, name);
    buf_putc(out, '=');
    buf_add(out, value, strlen(value) + 1);
}

static void put_number(struct buf *out, const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    put_text(out, name, text);
}

void run_encode(struct buf *out, const struct run *run)
{
    put_number(out, "version", STORE_VERSION);
    put_number(out, "id", run->id);
    put_number(out, "group", run->group);
    put_number(out, "kind", run->kind);
    put_text(out, "project", run->project);
    put_text(out, "session", run->session);
    put_text(out, "line", run->line);
    vec_each (root, &run->roots)
        put_text(out, "root", *root);
    vec_each (id, &run->undoes)
        put_text(out, "undoes", *id);
    put_number(out, "start", (uint64_t)run->start);
    put_number(out, "end", (uint64_t)run->end);
    put_number(out, "length", run->length);
    put_number(out, "bytes", run->bytes);
    put_number(out, "changes", run->changes);
    put_number(out, "killed", run->is_killed);
    put_number(out, "gaps", run->has_gaps);
    put_number(out, "whole", run->is_whole);
    buf_putc(out, '\0');
}

static void take_field(struct arena *arena, const char *name, const char *value, struct run *run)
{
    uint64_t number = strtoull(value, NULL, 10);
    /* clang-format off */
    if (text_is(name, "id"))           run->id = number;
    else if (text_is(name, "group"))   run->group = number;
    else if (text_is(name, "kind"))    run->kind = (enum run_kind)number;
    else if (text_is(name, "project")) run->project = arena_strdup(arena, value);
    else if (text_is(name, "session")) run->session = arena_strdup(arena, value);
    else if (text_is(name, "line"))    run->line = arena_strdup(arena, value);
    else if (text_is(name, "root"))    vec_push(arena, &run->roots, arena_strdup(arena, value));
    else if (text_is(name, "undoes"))  vec_push(arena, &run->undoes, arena_strdup(arena, value));
    else if (text_is(name, "start"))   run->start = (int64_t)number;
    else if (text_is(name, "end"))     run->end = (int64_t)number;
    else if (text_is(name, "length"))  run->length = number;
    else if (text_is(name, "bytes"))   run->bytes = number;
    else if (text_is(name, "changes")) run->changes = number;
    else if (text_is(name, "killed"))  run->is_killed = number;
    else if (text_is(name, "gaps"))    run->has_gaps = number;
    else if (text_is(name, "whole"))   run->is_whole = number;
    /* clang-format on */
}

int run_read(struct arena *arena, int dir, const char *name, struct run *out)
{
    AUTO_BUF struct buf text = { 0 };
    *out = (struct run){ .project = "", .session = "", .line = "" };
    int result = file_read(dir, name, DESCRIPTION_MAX, &text);
    if (result < 0)
        return result;
    const char *version = text_after(buf_str(&text), "version=");
    if (!version || strtol(version, NULL, 10) != STORE_VERSION)
        return -EPROTO;
    size_t at = 0;
    while (at < text.len && text.data[at]) {
        char *value = text.data + at;
        at += strlen(value) + 1;
        const char *field = strsep(&value, "=");
        if (value)
            take_field(arena, field, value, out);
    }
    if (at >= text.len || !out->id || out->kind > RUN_SWITCHED_OFF)
        return -EPROTO;
    out->dir = store_dir_of(arena, out->id);
    return 0;
}

static int by_end(const void *left, const void *right)
{
    const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;
    return (a->end > b->end) - (a->end < b->end);
}

size_t store_list(struct arena *arena, int store, struct runs *out)
{
    size_t unread = 0;
    AUTO_DIR DIR *listing = dir_open(store, "runs");
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        if (!text_ends(entry->d_name, ".run"))
            continue;
        struct run *run = arena_new(arena, struct run);
        int result = run_read(arena, dirfd(listing), entry->d_name, run);
        if (result == 0)
            vec_push(arena, out, run);
        unread += result < 0 && result != -ENOENT;
    }
    vec_sort(out, by_end);
    return unread;
}

int store_add(int store, struct run *run)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_BUF struct buf name = { 0 };
    AUTO_FD int runs = openat(store, "runs", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (runs < 0)
        return -errno;
    run->bytes += STORE_BLOCK;
    run_encode(&text, run);
    buf_printf(&name, "%s.run", name_of_run(run->id).text);
    /* The description first: until the directory has moved, a later cordon can do it all again. */
    int result = file_replace(runs, name.data, 0600, text.data, text.len);
    if (result < 0 || !run->dir)
        return result;
    if (!run->changes)
        tree_remove(store, run->dir);
    else if (renameat(store, run->dir, runs, name_of_run(run->id).text) < 0)
        return -errno;
    return 0;
}

static void remove_run(struct arena *arena, int store, const struct run *run)
{
    tree_remove(store, arena_printf(arena, "%s.run", run->dir));
    const char *binned = arena_printf(arena, "trash/%s", name_of_run(run->id).text);
    if (run->changes >= MANY_CHANGES && renameat(store, run->dir, store, binned) == 0)
        return;
    tree_remove(store, run->dir);
}

/* To free a large run can take many seconds, for which no command should wait. If the process is
 * killed, the next one goes on. */
static void empty_trash_apart(int store)
{
    AUTO_DIR DIR *listing = dir_open(store, "trash");
    if (!listing || !dir_next(listing))
        return;
    pid_t child = fork();
    if (child == 0 && setsid() > 0 && fork() == 0) {
        fd_release_streams(STDERR_FILENO + 1);
        if (fd_close_others(&store, 1) == 0 && chdir("/") == 0)
            tree_remove_older(store, "trash", FOR_EVER);
    }
    if (child == 0)
        _exit(0);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

struct usage {
    uint64_t bytes;
    int64_t counted; /* in seconds */
};

static struct usage evict(int store, const struct run *spared, uint64_t most, unsigned days)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct usage usage = { .counted = time(NULL) };
    time_t oldest = usage.counted - (time_t)days * DAY;
    struct runs runs = { 0 };
    /* No description that can be read accounts for what is this old. */
    tree_remove_older(store, "runs", oldest - DAY);
    tree_remove_older(store, "edits", usage.counted - DAY);
    store_list(&arena, store, &runs);
    vec_each (run, &runs)
        usage.bytes += (*run)->bytes;
    /* Some way below the limit, or a full store would be counted after every run. */
    if (usage.bytes > most)
        most -= most / 10;
    vec_each (run, &runs) {
        if ((*run)->id == spared->id ||
            (usage.bytes <= most && (*run)->end / NANOSECONDS >= oldest))
            continue;
        remove_run(&arena, store, *run);
        usage.bytes -= (*run)->bytes;
    }
    empty_trash_apart(store);
    return usage;
}

void store_trim(int store, const struct run *run, const struct undo_policy *limits)
{
    struct usage usage = { 0 };
    struct statvfs disk;
    AUTO_FD int file = openat(store, "usage", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* No run waits for another. What goes uncounted here is found within the hour. */
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) < 0 || pread(file, &usage, sizeof usage, 0) < 0)
        return;
    usage.bytes += run->bytes;
    uint64_t most = limits ? limits->max_size : UINT64_MAX;
    /* It never takes more of a disk than it leaves. */
    if (fstatvfs(file, &disk) == 0 && disk.f_blocks > 0 &&
        (usage.bytes + disk.f_bavail * disk.f_frsize) / 2 < most)
        most = (usage.bytes + disk.f_bavail * disk.f_frsize) / 2;
    if (limits && (usage.bytes > most || llabs(time(NULL) - usage.counted) > HOUR))
        usage = evict(store, run, most, limits->days);
    if (fd_write_at(file, &usage, sizeof usage, 0) < 0)
        unlinkat(store, "usage", 0);
}

void store_empty(int store)
{
    tree_remove_older(store, "runs", FOR_EVER);
    tree_remove_older(store, "edits", FOR_EVER);
    tree_remove_older(store, "trash", FOR_EVER);
    unlinkat(store, "usage", 0);
}
