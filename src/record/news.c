#include "record/news.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

/* One line of JSON for each report. */
enum {
    NEWS_VERSION = 1,
    NEWS_BYTES_MAX = 1 << 20,
    NEWS_SECONDS = 24 * 60 * 60,
    LINE_SHOWN_MAX = 100,
};

static const char *file_for(struct arena *arena, const struct places *places, const char *session)
{
    return arena_printf(arena, "%s/news/%016" PRIx64, places->state,
                        text_hash(session, strlen(session)));
}

/* Whoever has read the file removes it before letting go. */
static int open_locked(const char *path, int flags, struct stat *st)
{
    for (;;) {
        AUTO_FD int fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, st) < 0)
            return -1;
        if (st->st_nlink > 0)
            return fd_move(&fd);
    }
}

void news_forget_old(const char *dir, time_t seconds)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, dir);
    struct stat st;
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
            st.st_mtime < time(NULL) - seconds)
            unlinkat(dirfd(listing), entry->d_name, 0);
}

void news_post(const struct places *places, const struct report *report)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf line = { 0 };
    AUTO_JSON json_t *row = report_json(report);
    const char *path = file_for(&arena, places, report->session), *dir = path_parent(&arena, path);
    struct stat st;
    json_object_set_new(row, "version", json_integer(NEWS_VERSION));
    json_line(&line, row);
    dir_create(dir, 0700, &(struct err){ 0 });
    news_forget_old(dir, NEWS_SECONDS);
    AUTO_FD int fd = open_locked(path, O_WRONLY | O_APPEND | O_CREAT, &st);
    if (fd >= 0 && (size_t)st.st_size + line.len <= NEWS_BYTES_MAX)
        fd_write_all(fd, line.data, line.len);
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static void take_row(const json_t *row, struct report *report)
{
    const json_t *denials = json_object_get(row, "denials"), *item;
    const json_t *notices = json_object_get(row, "notices");
    for (size_t i = 0; (item = json_array_get(denials, i)); i++) {
        struct denial denial = {
            text_of(item, "operation"),
            text_of(item, "target"),
            text_of(item, "rule"),
            text_of(item, "source"),
            text_of(item, "fix"),
            .count = (uint64_t)json_integer_value(json_object_get(item, "count")),
        };
        denial_recognise(&denial);
        denials_add(report->arena, &report->denials, &denial);
    }
    if (json_array_size(denials) > 0)
        report_notice(report, "the list includes what was blocked in the background of: %.*s",
                      LINE_SHOWN_MAX, text_of(row, "line"));
    for (size_t i = 0; json_is_string(item = json_array_get(notices, i)); i++)
        report_notice(report, "%s", json_string_value(item));
}

void news_take(const struct places *places, struct report *report)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf text = { 0 };
    struct stat st;
    const char *path = file_for(&arena, places, report->session);
    AUTO_FD int fd = open_locked(path, O_RDONLY, &st);
    if (fd < 0 || unlink(path) < 0 || fd_read_all(fd, NEWS_BYTES_MAX, &text) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        AUTO_JSON json_t *row = json_loads(line, 0, NULL);
        if (json_integer_value(json_object_get(row, "version")) == NEWS_VERSION &&
            text_is(text_of(row, "session"), report->session))
            take_row(row, report);
    }
}
