#include "cli/run/bulletin.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/run/watch.h"
#include "ipc/codec.h"
#include "machine/traits.h"
#include "record/audit.h"
#include "supervisor/scratch.h"
#include "supervisor/sift.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_VARIABLE "CORDON_REPORT_SOCKET"

enum {
    PATIENCE_SECONDS = 5,
    LOGGED_BYTES_MAX = AUDIT_KEPT_BYTES / 2, /* so that a command cannot push out the rest */
    BACKLOG = 64,
    ISSUE_BYTES_MAX = 1 << 20,
};

static void code_denial(struct codec *codec, struct denial *denial)
{
    code_text(codec, &denial->operation);
    code_text(codec, &denial->target);
    code_text(codec, &denial->rule);
    code_text(codec, &denial->source);
    code_text(codec, &denial->fix);
    code_value(codec, &denial->count);
    code_value(codec, &denial->cause);
    code_value(codec, &denial->source_kind);
    code_value(codec, &denial->fix_kind);
}

static void code_issue(struct codec *codec, void *value)
{
    struct bulletin_issue *issue = value;
    code_vec(codec, &issue->denials, code_denial);
    code_vec(codec, &issue->notices, code_text);
}

/* Records. */

/* Without a line, it is the time between calls. */
static struct tool_call *new_call(const struct bulletin *bulletin, const char *line)
{
    const struct report *whole = bulletin->launch->report;
    struct tool_call *call = mem_alloc(sizeof *call);
    *call = (struct tool_call){ .report = { .arena = &call->arena,
                                            .id = report_new_id(),
                                            .session = whole->session,
                                            .parent = whole->id,
                                            .started = line ? time(NULL) : 0,
                                            .line = whole->line,
                                            .placement = whole->placement,
                                            .lacks_status = true } };
    if (line)
        call->report.line = arena_strdup(&call->arena, line);
    else if (whole->calls > 0)
        call->report.line = REPORT_BETWEEN_CALLS;
    return call;
}

static void free_call(struct tool_call *call)
{
    arena_free(&call->arena);
    free(call);
}

static bool has_happenings(const struct report *report)
{
    const struct changed *changed = &report->changed;
    return report->denials.list.len > 0 || changed->created || changed->modified ||
           changed->removed;
}

/* Logs the call, and frees it. */
static void log_call(struct bulletin *bulletin, struct tool_call *call, bool finished)
{
    struct launch *launch = bulletin->launch;
    const struct policy *policy = &launch->settings->policy;
    struct report *whole = launch->report, *report = &call->report;
    AUTO_BUF struct buf record = { 0 };
    struct err err;
    report->isolation = tier_name(launch->confinement.tier);
    report->boundary = whole->boundary;
    report->image = whole->image;
    report->changed.is_known &= (launch->confinement.traits & TRAIT_BROKER) != 0;
    sift_denials(report, policy, report->status);
    if (whole->calls > 0 && (report->started || has_happenings(report)))
        audit_format(&record, policy, report, finished);
    bulletin->logged_bytes += record.len;
    if (bulletin->logged_bytes > LOGGED_BYTES_MAX)
        report_notice(whole, "the later calls are not in the log: they passed %d MiB",
                      LOGGED_BYTES_MAX >> 20);
    else if (record.len > 0 && audit_add(policy, record.data, &err) < 0)
        report_notice(whole, "some calls are not in the log: %s", err.text);
    running_drop(&launch->running, report->id);
    free_call(call);
}

/* From now on, what happens is that call's. */
static void turn_to(struct bulletin *bulletin, struct tool_call *next)
{
    struct launch *launch = bulletin->launch;
    struct tool_call *last = bulletin->current;
    bulletin->current = next;
    launch->report->part = &next->report;
    recorder_cut(&launch->recorder);
    if (!last->is_followed)
        log_call(bulletin, last, true);
    if (next->report.started)
        running_put(&launch->running, &launch->settings->policy, &next->report);
}

static void count_call(struct bulletin *bulletin)
{
    struct launch *launch = bulletin->launch;
    if (launch->report->calls++ == 0)
        bulletin->current->report.line = REPORT_BETWEEN_CALLS;
    running_put(&launch->running, &launch->settings->policy, launch->report);
}

/* Callers. */

static void begin_call(struct bulletin *bulletin, struct caller *caller,
                       const struct call_note *note)
{
    uint8_t stage = note->stage, approval = note->approval;
    struct tool_call *call = new_call(bulletin, note->line);
    count_call(bulletin);
    if (stage == CALL_IS_HELD && approval >= APPROVAL_DECLINED && approval <= APPROVAL_PENDING)
        call->report.approval = (enum approval)approval;
    /* A look beside a command must not be given that command's changes. */
    if (stage == CALL_IS_HELD || (stage == CALL_LOOKS && bulletin->current->is_followed)) {
        log_call(bulletin, call, true);
        return;
    }
    turn_to(bulletin, call);
    if (stage != CALL_RUNS)
        return;
    call->is_followed = true;
    caller->call = call;
    vec_each (denial, &bulletin->launch->report->denials.list)
        vec_push(&call->arena, &caller->counts, denial->count);
}

/* The agent works on while a command runs, and is refused its own settings now and then. */
static void pass_on_housekeeping(const struct settings *settings, struct report *from,
                                 struct report *to)
{
    struct denials *kept = arena_new(from->arena, struct denials);
    kept->unlisted = from->denials.unlisted;
    vec_each (denial, &from->denials.list)
        if (path_below(denial->target, settings->config_dir) ||
            text_after(denial->target, settings->claude_state))
            denials_add(to->arena, &to->denials, denial);
        else
            denials_add(from->arena, kept, denial);
    from->denials = *kept;
}

static void end_call(struct bulletin *bulletin, struct caller *caller, bool finished)
{
    struct tool_call *call = mem_move(&caller->call);
    caller->counts.items = NULL;
    caller->counts.len = caller->counts.cap = 0;
    if (call == bulletin->current) {
        struct tool_call *between = new_call(bulletin, NULL);
        if (finished && call->report.status == 0)
            pass_on_housekeeping(bulletin->launch->settings, &call->report, &between->report);
        turn_to(bulletin, between);
    }
    log_call(bulletin, call, finished);
}

/* Whichever call they were put down to, the command may have met them. */
static void write_issue(struct bulletin *bulletin, const struct caller *caller, struct buf *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct report *whole = bulletin->launch->report;
    struct bulletin_issue issue = { 0 };
    for (size_t i = 0; i < whole->denials.list.len; i++) {
        struct denial denial = whole->denials.list.items[i];
        denial.count -= i < caller->counts.len ? caller->counts.items[i] : 0;
        if (denial.count)
            vec_push(&arena, &issue.denials, denial);
    }
    for (; bulletin->notices_told < whole->notices.len; bulletin->notices_told++)
        if (text_after(whole->notices.items[bulletin->notices_told], WATCH_SERVER_HINT))
            vec_push(&arena, &issue.notices, whole->notices.items[bulletin->notices_told]);
    AUTO_FD int file = codec_write(code_issue, &issue, &(struct err){ 0 });
    fd_read_all(file, ISSUE_BYTES_MAX, out);
}

static void hang_up(struct bulletin *bulletin, struct caller *caller)
{
    epoll_ctl(bulletin->follower.input, EPOLL_CTL_DEL, caller->channel, NULL);
    close(caller->channel);
    caller->channel = 0;
    buf_free(&caller->heard);
}

static void take_note(struct bulletin *bulletin, struct caller *caller,
                      const struct call_note *note)
{
    AUTO_BUF struct buf answer = { 0 };
    if (caller->call) {
        caller->call->report.lacks_status = false;
        caller->call->report.status = note->status;
        write_issue(bulletin, caller, &answer);
        end_call(bulletin, caller, true);
    } else if (note->stage != CALL_IS_OVER) {
        begin_call(bulletin, caller, note);
    } else if (!bulletin->current->is_followed) {
        turn_to(bulletin, new_call(bulletin, NULL));
    }
    /* At once, since a caller may never read. */
    setsockopt(caller->channel, SOL_SOCKET, SO_SNDBUF, &(int){ ISSUE_BYTES_MAX }, sizeof(int));
    send(caller->channel, buf_str(&answer), answer.len ? answer.len : 1, MSG_NOSIGNAL);
}

static void hear(struct bulletin *bulletin, struct caller *caller)
{
    struct buf *heard = &caller->heard;
    struct call_note note;
    size_t missing = sizeof note - heard->len;
    ssize_t len = read(caller->channel, buf_reserve(heard, missing), missing);
    if (len > 0) {
        buf_commit(heard, (size_t)len);
        if (heard->len < sizeof note)
            return;
        memcpy(&note, heard->data, sizeof note);
        note.line[sizeof note.line - 1] = '\0';
        buf_truncate(heard, 0);
        take_note(bulletin, caller, &note);
    } else if (caller->call) {
        end_call(bulletin, caller, false);
    }
    if (!caller->call)
        hang_up(bulletin, caller);
}

static int listen_to(const struct bulletin *bulletin, int fd, struct caller *caller)
{
    return epoll_ctl(bulletin->follower.input, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){ .events = EPOLLIN, .data.ptr = caller });
}

static void admit_caller(struct bulletin *bulletin)
{
    AUTO_FD int channel = accept4(bulletin->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    for (size_t i = 0; channel >= 0 && i < COUNT(bulletin->callers); i++) {
        struct caller *caller = &bulletin->callers[i];
        if (!caller->channel && listen_to(bulletin, channel, caller) == 0)
            caller->channel = fd_move(&channel);
    }
}

static struct follower_order on_input(struct follower *follower)
{
    struct bulletin *bulletin = (struct bulletin *)follower;
    struct epoll_event event;
    if (epoll_wait(follower->input, &event, 1, 0) == 1) {
        if (event.data.ptr)
            hear(bulletin, event.data.ptr);
        else
            admit_caller(bulletin);
    }
    return (struct follower_order){ 0 };
}

static bool address_of(const char *path, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){ .sun_family = AF_UNIX };
    return path && memccpy(out->sun_path, path, 0, sizeof out->sun_path);
}

void bulletin_open(struct bulletin *bulletin, struct launch *launch, const char *name)
{
    const struct places *places = &launch->settings->policy.places;
    const char *path = path_join(launch->settings->arena, places->temp, name);
    struct report *whole = launch->report;
    struct sockaddr_un address;
    if (!whole->session)
        whole->session = arena_printf(whole->arena, "%012" PRIx64, whole->id);
    AUTO_FD int runtime = scratch_prepare(places, &(struct err){ 0 });
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (runtime < 0 || !address_of(path, &address) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0)
        return;
    *bulletin = (struct bulletin){ .follower = { epoll_create1(EPOLL_CLOEXEC), on_input, true },
                                   .launch = launch,
                                   .path = path,
                                   .listener = fd_move(&listener) };
    if (listen(bulletin->listener, BACKLOG) < 0 ||
        listen_to(bulletin, bulletin->listener, NULL) < 0 || setenv(SOCKET_VARIABLE, path, 1) < 0) {
        bulletin_close(bulletin);
        return;
    }
    bulletin->current = new_call(bulletin, NULL);
    whole->part = &bulletin->current->report;
}

void bulletin_conclude(struct bulletin *bulletin)
{
    struct tool_call *last = mem_move(&bulletin->current);
    if (!last)
        return;
    struct report *whole = bulletin->launch->report;
    whole->part = NULL;
    if (!last->is_followed)
        log_call(bulletin, last, true);
    for (size_t i = 0; i < COUNT(bulletin->callers); i++) {
        struct caller *caller = &bulletin->callers[i];
        if (caller->call)
            end_call(bulletin, caller, false);
        if (caller->channel)
            hang_up(bulletin, caller);
    }
    if (whole->calls > 0)
        report_notice(whole, "to sum up the %" PRIu64 " tool call%s: cordon log --session %s",
                      whole->calls, whole->calls == 1 ? "" : "s", whole->session);
}

void bulletin_close(struct bulletin *bulletin)
{
    if (!bulletin->path)
        return;
    unlink(bulletin->path);
    fd_drop(&bulletin->listener);
    fd_drop(&bulletin->follower.input);
    bulletin->path = NULL;
}

/* From inside. */

static bool send_note(int channel, const struct call_note *note)
{
    return send(channel, note, sizeof *note, MSG_NOSIGNAL) == sizeof *note;
}

int bulletin_announce(enum call_stage stage, const char *line, enum approval approval)
{
    struct sockaddr_un address;
    struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    struct call_note note = { .stage = (uint8_t)stage, .approval = (uint8_t)approval };
    char answer;
    memccpy(note.line, line ? line : "", 0, sizeof note.line);
    AUTO_FD int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!address_of(getenv(SOCKET_VARIABLE), &address) ||
        setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        connect(channel, (struct sockaddr *)&address, sizeof address) < 0 ||
        !send_note(channel, &note) || read(channel, &answer, 1) != 1)
        return -1;
    return fd_move(&channel);
}

bool bulletin_finish(struct arena *arena, int channel, int status, struct bulletin_issue *out)
{
    *out = (struct bulletin_issue){ 0 };
    return send_note(channel,
                     &(struct call_note){ .stage = CALL_ENDS, .status = (uint8_t)status }) &&
           codec_read(arena, channel, code_issue, out, &(struct err){ 0 }) == 0;
}
