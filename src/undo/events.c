#include "undo/events.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

void events_free(struct events *events)
{
    vec_each (file, &events->files)
        buf_free(file);
    arena_free(&events->arena);
    *events = (struct events){ 0 };
}

static bool is_normal(const char *path)
{
    if (text_is(path, "/"))
        return true;
    while (*path == '/') {
        size_t len = strcspn(++path, "/");
        if (len == 0 || len > NAME_MAX || (len <= 2 && strspn(path, ".") == len))
            return false;
        path += len;
        if (!*path)
            return true;
    }
    return false;
}

/* A grant that does not exist yet lets a command make the directories on the way to it. */
static bool may_name(const struct run *run, const struct record *record, const char *path)
{
    if (!is_normal(path))
        return false;
    if (run->kind != RUN_COMMAND)
        return true;
    bool is_way = record->kind == RECORD_STAMP ||
                  (S_ISDIR(record->state.mode) &&
                   (record->kind == RECORD_NOTE || record->kind == RECORD_CREATE));
    return vec_find(root, &run->roots,
                    path_below(path, *root) || (is_way && path_below(*root, path)));
}

static bool is_sound(const struct event *event)
{
    const struct record *record = event->record;
    bool has_path = may_name(event->run, record, event->path);
    bool is_entry = has_path && event->path[1];
    switch (record->kind) {
    case RECORD_NOTE:
    case RECORD_STAMP:
        return has_path;
    case RECORD_TOUCH:
    case RECORD_WRITE:
        return has_path || !*event->path;
    case RECORD_CREATE:
    case RECORD_REMOVE:
        return is_entry;
    case RECORD_LINK:
        return (is_entry || !*event->path) && !S_ISDIR(record->state.mode) &&
               may_name(event->run, record, event->other) && event->other[1];
    case RECORD_MOVE:
    case RECORD_SWAP:
        return is_entry && may_name(event->run, record, event->other) &&
               !path_below(event->path, event->other) && !path_below(event->other, event->path);
    default:
        return record->kind == RECORD_END;
    }
}

static bool is_string(const char *text, size_t size)
{
    return size > 0 && strnlen(text, size) == size - 1;
}

/* A record that is cut short is one whose change was never made. */
static int parse(struct events *out, const struct run *run, const char *bytes, size_t len)
{
    int64_t time = 0;
    if (out->list.len > 0 && out->list.items[out->list.len - 1].run == run)
        time = out->list.items[out->list.len - 1].time;
    for (size_t at = 0; len - at >= sizeof(struct record);) {
        const struct record *record = (const struct record *)(bytes + at);
        size_t size = sizeof *record + (size_t)record->path_size + record->other_size;
        size += -size % RECORD_ALIGN;
        if (size > len - at || record->kind == 0)
            break;
        time = record->time > time ? record->time : time;
        struct event event = { .record = record,
                               .path = (const char *)(record + 1),
                               .other = (const char *)(record + 1) + record->path_size,
                               .run = run,
                               .time = time,
                               .order = out->list.len };
        if (!is_string(event.path, record->path_size) ||
            !is_string(event.other, record->other_size) || !is_sound(&event))
            return -EBADMSG;
        vec_push(&out->arena, &out->list, event);
        at += size;
    }
    return 0;
}

static int read_file(int dir, const char *name, const struct run *run, size_t most,
                     struct events *out)
{
    struct buf bytes = { 0 };
    struct stat st;
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode) || st.st_size > 2 * (off_t)JOURNAL_BYTES_MAX)
        return -EBADMSG;
    buf_reserve(&bytes, (size_t)st.st_size + 1);
    int result = fd_read_all(fd, 2 * (size_t)JOURNAL_BYTES_MAX, &bytes);
    vec_push(&out->arena, &out->files, bytes);
    return result < 0 ? result : parse(out, run, bytes.data, bytes.len < most ? bytes.len : most);
}

int events_read(int store, const struct run *run, struct events *out, struct err *err)
{
    AUTO_FD int dir = store_open_run(store, run);
    int result = dir;
    if (result >= 0)
        result = read_file(dir, JOURNAL_FILE, run, run->is_live ? SIZE_MAX : run->length, out);
    if (result >= 0 && !run->is_live)
        result = read_file(dir, STAMPS_FILE, run, SIZE_MAX, out);
    if (result >= 0)
        return 0;
    return err_set(err, -result, "the journal of run %s %s", name_of_run(run->id).text,
                   result == -EBADMSG
                       ? "is damaged, or names a path that the run could not change"
                       : arena_printf(&out->arena, "cannot be read: %s", strerror(-result)));
}

void events_take(struct events *out, const struct run *run, struct buf *bytes)
{
    vec_push(&out->arena, &out->files, *bytes);
    parse(out, run, bytes->data, bytes->len);
    *bytes = (struct buf){ 0 };
}
