#include "record/audit.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "record/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define CURRENT "audit.jsonl"

enum {
    LINE_BYTES_MAX = 2048,
    FIELD_BYTES_MAX = 512,
    SCANNED_BYTES_MAX = 16 << 10, /* far enough past the cut to see a secret that crosses it */
    RECORDED_DENIALS_MAX = 20,
};

const char *approval_name(enum approval approval)
{
    static const char *const names[] = {
        [APPROVAL_UNNEEDED] = "unneeded", [APPROVAL_GIVEN] = "given",
        [APPROVAL_DECLINED] = "declined", [APPROVAL_FORBIDDEN] = "forbidden",
        [APPROVAL_PENDING] = "pending",
    };
    return names[approval];
}

struct strings audit_files(struct arena *arena, const struct places *places)
{
    struct strings files = { 0 };
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, places->state);
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (text_after(entry->d_name, "audit-") && text_ends(entry->d_name, ".jsonl"))
            vec_push(arena, &files, path_join(arena, places->state, entry->d_name));
    vec_sort(&files, strings_order);
    vec_push(arena, &files, path_join(arena, places->state, CURRENT));
    return files;
}

/* Each name is new and the limit is in bytes, so two runs that rotate at once lose nothing. */
static void rotate(struct arena *arena, const struct places *places, const char *current)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (rename(current, arena_printf(arena, "%s/audit-%011lld.%09ld-%d.jsonl", places->state,
                                     (long long)now.tv_sec, now.tv_nsec, getpid())) < 0)
        return;
    struct strings files = audit_files(arena, places);
    off_t newer = 0;
    for (size_t i = files.len; i-- > 0;) {
        struct stat st;
        if (newer >= AUDIT_KEPT_BYTES)
            unlink(files.items[i]);
        else if (lstat(files.items[i], &st) == 0)
            newer += st.st_size;
    }
}

static int audit_open(struct arena *arena, const struct places *places, struct err *err)
{
    const char *path = path_join(arena, places->state, CURRENT);
    struct stat st;
    if (lstat(path, &st) < 0) {
        if (dir_create(places->state, 0700, err) < 0)
            return err_result(err);
    } else if (!S_ISREG(st.st_mode)) {
        return err_set(err, EINVAL, "%s: not a regular file", path);
    } else if (st.st_size >= AUDIT_FILE_BYTES) {
        rotate(arena, places, path);
    } else if (st.st_mode & 077) {
        chmod(path, 0600);
    }
    int log = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return log < 0 ? err_sys(err, "open %s", path) : log;
}

static const char *storable(const struct policy *policy, struct arena *arena, const char *text,
                            size_t limit)
{
    text =
        secrets_redact(arena, policy, arena_strndup(arena, text, strnlen(text, SCANNED_BYTES_MAX)));
    if (strlen(text) <= limit)
        return text;
    while (limit > 0 && (text[limit] & 0xc0) == 0x80)
        limit--;
    return arena_printf(arena, "%.*s...", (int)limit, text);
}

const char *audit_line(struct arena *arena, const struct policy *policy, const char *line)
{
    return storable(policy, arena, line, LINE_BYTES_MAX);
}

static json_t *denial_record(const struct policy *policy, struct arena *arena,
                             const struct denial *denial)
{
    const char *target = storable(policy, arena, denial->target, FIELD_BYTES_MAX);
    /* A fix that had to be cut or redacted would do something else. It may quote git's line. */
    bool has_fix = *denial->fix && text_is(target, denial->target) &&
                   text_is(secrets_redact(arena, policy, denial->fix), denial->fix);
    return json_pack("{so so sI so so}", "operation", json_text(denial->operation), "target",
                     json_text(target), "count", (json_int_t)denial->count, "rule",
                     json_text(storable(policy, arena, denial->rule, FIELD_BYTES_MAX)), "fix",
                     json_text(has_fix ? denial->fix : NULL));
}

static json_t *list_record(const struct policy *policy, struct arena *arena,
                           const struct strings *texts)
{
    json_t *list = json_array();
    vec_each (text, texts)
        json_array_append_new(list, json_text(storable(policy, arena, *text, FIELD_BYTES_MAX)));
    return list;
}

/* An escape in `project` could as well be part of its name, so the bytes are given too. */
static void add_exact_project(json_t *record, const char *project)
{
    AUTO_BUF struct buf latin = { 0 };
    if (text_is(json_string_value(json_object_get(record, "project")), project))
        return;
    for (; *project; project++)
        text_encode(&latin, (uint8_t)*project);
    json_object_set_new(record, "project_bytes", json_text(latin.data));
}

static json_t *run_record(const struct policy *policy, const struct report *report)
{
    AUTO_ARENA struct arena arena = { 0 };
    json_t *denials = json_array();
    uint64_t unlisted = report->denials.unlisted;
    vec_each (denial, &report->denials.list)
        if (json_array_size(denials) < RECORDED_DENIALS_MAX)
            json_array_append_new(denials, denial_record(policy, &arena, denial));
        else
            unlisted += denial->count;
    json_t *record =
        json_pack("{si sI so so so so so so sb ss si so sI}", "version", AUDIT_VERSION, "time",
                  (json_int_t)time(NULL), "project", json_text(policy->places.project), "line",
                  json_text(audit_line(&arena, policy, report->line)), "placement",
                  json_text(report->placement), "isolation", json_text(report->isolation),
                  "boundary", json_text(report->boundary), "image", json_text(report->image),
                  "retry", report->is_retry, "approval", approval_name(report->approval), "status",
                  report->status, "denials", denials, "unlisted_denials", (json_int_t)unlisted);
    add_exact_project(record, policy->places.project);
    report_add_identity(record, report);
    json_object_set_new(record, "hosts", list_record(policy, &arena, &report->hosts));
    if (report->is_learning)
        json_object_set_new(record, "learned", list_record(policy, &arena, &report->learned));
    return record;
}

/* A full disk or a crash can leave half a line. */
static bool ends_torn(int log)
{
    char last;
    off_t size = lseek(log, 0, SEEK_END);
    return size > 0 && pread(log, &last, 1, size - 1) == 1 && last != '\n';
}

void audit_format(struct buf *out, const struct policy *policy, const struct report *report,
                  bool finished)
{
    AUTO_JSON json_t *record = run_record(policy, report);
    resources_add_json(record, &report->used);
    json_object_set_new(record, "finished", json_boolean(finished));
    if (report->started)
        json_object_set_new(record, finished ? "started" : "time", json_integer(report->started));
    if (!finished || report->lacks_status)
        json_object_set_new(record, "status", json_null());
    json_line(out, record);
}

static int audit_append(int log, const struct policy *policy, const char *record, struct err *err)
{
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, "\n%s", record);
    if (policy->audit_syslog) {
        openlog("cordon", LOG_PID, LOG_AUTHPRIV);
        syslog(LOG_INFO, "%.*s", (int)line.len - 2, line.data + 1);
        closelog();
    }
    if (log < 0)
        return 0;

    /* The rest of a short write is not sent after it: another run's record could come between. */
    size_t skip = !ends_torn(log);
    /* Under ulimit -f, the signal would replace the command's status. */
    sighandler_t before = signal(SIGXFSZ, SIG_IGN);
    ssize_t written = write(log, line.data + skip, line.len - skip);
    int code = written < 0 ? errno : ENOSPC;
    signal(SIGXFSZ, before);
    if (written == (ssize_t)(line.len - skip))
        return 0;
    return err_set(err, code, "write %s/" CURRENT ": %s", policy->places.state, strerror(code));
}

int audit_add(const struct policy *policy, const char *record, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int log = audit_open(&arena, &policy->places, err);
    return audit_append(log, policy, record, err) < 0 || log < 0 ? err_result(err) : 0;
}

int audit_write(const struct policy *policy, const struct report *report, struct err *err)
{
    AUTO_BUF struct buf record = { 0 };
    audit_format(&record, policy, report, true);
    return audit_add(policy, record.data, err);
}
