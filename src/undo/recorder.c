#include "undo/recorder.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "journal/coverage.h"
#include "journal/journal.h"
#include "undo/seal.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PATIENCE_TICKS = 50 * 1000, /* for a change that the broker has begun */
    TICK_MICROSECONDS = 100,
};

/* Under ulimit -f, a write to the store must fail rather than end the process. */
static void restore_signal(sighandler_t *before)
{
    signal(SIGXFSZ, *before);
}

#define IGNORING_SIZE_LIMIT                                                                        \
    __attribute__((cleanup(restore_signal), unused)) sighandler_t before_ = signal(SIGXFSZ, SIG_IGN)

static struct run describe(const struct policy *policy, const struct report *report,
                           enum run_kind kind)
{
    return (struct run){ .id = report->id,
                         .group = report->id,
                         .kind = kind,
                         .project = policy->places.project,
                         .session = report->session ? report->session : "",
                         .line = "", /* until it has been redacted */
                         .start = clock_real_ns() };
}

static int take_desk(struct recorder *recorder)
{
    const struct places *places = &recorder->policy->places;
    recorder->store = store_open(places);
    int result = recorder->store < 0 ? recorder->store
                                     : desk_take(recorder->store, &recorder->run, &recorder->desk);
    if (result != -ENOENT)
        return result;
    fd_drop(&recorder->store);
    recorder->store = store_make(places);
    return recorder->store < 0 ? recorder->store
                               : desk_take(recorder->store, &recorder->run, &recorder->desk);
}

void recorder_open(struct recorder *recorder, const struct policy *policy, struct report *report)
{
    *recorder = (struct recorder){ 0 };
    if (!policy->undo.enabled)
        return;
    struct journal_control *control =
        mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (control == MAP_FAILED) {
        report_notice(report, "this run cannot be undone: %s", strerror(errno));
        return;
    }
    *recorder = (struct recorder){ .policy = policy,
                                   .report = report,
                                   .desk = DESK_NONE,
                                   .run = describe(policy, report, RUN_COMMAND) };
    struct strings *roots = &recorder->run.roots;
    if (policy->files.disabled)
        vec_push(report->arena, roots, "/");
    vec_each (grant, &policy->files.allow_write)
        if (journal_covers_grant(policy, grant))
            vec_push(report->arena, roots, grant->base);
    recorder->part = report->part;
    control->run = recorder->run.id = report->part ? report->part->id : report->id;
    /* Without a desk, the broker says so if it comes to need one. */
    IGNORING_SIZE_LIMIT;
    int result = take_desk(recorder);
    recorder->link = (struct journal_link){ .control = control,
                                            .desk = result < 0 ? result : recorder->desk.dir };
}

void recorder_add_root(struct recorder *recorder, const char *tree)
{
    if (!recorder->link.control)
        return;
    struct arena *arena = recorder->report->arena;
    vec_push(arena, &recorder->run.roots, arena_strdup(arena, tree));
    IGNORING_SIZE_LIMIT;
    desk_describe(&recorder->desk, &recorder->run);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_changes(struct changed *sum, const struct changed *more)
{
    sum->is_known = true;
    sum->created += more->created;
    sum->modified += more->modified;
    sum->removed += more->removed;
    sum->has_losses |= more->has_losses;
}

static void tell(const struct recorder *recorder, const struct run *run,
                 const struct sealed *sealed)
{
    struct report *report = recorder->report;
    const struct places *places = &recorder->policy->places;
    add_changes(&report->changed, &sealed->changed);
    if (recorder->part)
        add_changes(&recorder->part->changed, &sealed->changed);
    if (sealed->beyond_git)
        report_notice(report,
                      "removed or overwrote %" PRIu64 " file%s that git cannot restore; to take "
                      "that back: cordon undo %s",
                      sealed->beyond_git, plural(sealed->beyond_git), name_of_run(run->id).text);
    if (!sealed->unkept)
        return;
    AUTO_BUF struct buf shown = { 0 };
    path_abbreviate(&shown, sealed->first_unkept, places->project, places->home);
    if (sealed->unkept > 1)
        buf_printf(&shown, " and %" PRIu64 " more", sealed->unkept - 1);
    report_notice(report,
                  "undo could not keep %s: over a limit of cordon.undo, unreadable, or the disk is "
                  "short of space",
                  shown.data);
}

static void end_run(const struct recorder *recorder, struct run run)
{
    struct journal_control *control = recorder->link.control;
    struct report *report = recorder->report;
    AUTO_ARENA struct arena arena = { 0 };
    IGNORING_SIZE_LIMIT;
    run.has_gaps |= control->failed == run.id;
    run.line = recorder->part ? recorder->part->line : report->line;
    run.dir = recorder->link.desk < 0 ? NULL : desk_dir_of(&arena, &recorder->desk, run.id);
    struct sealed sealed;
    int result = seal_run(&arena, recorder->store, &run, recorder->policy, &sealed);
    sealed.changed.has_losses |= result < 0;
    tell(recorder, &run, &sealed);
    if (control->failed == run.id)
        result = -control->error;
    if (result < 0)
        report_notice(report, "this run's changes are not all recorded for undo: %s: %s",
                      store_path(&arena, &recorder->policy->places), strerror(-result));
}

void recorder_cut(struct recorder *recorder)
{
    struct journal_control *control = recorder->link.control;
    if (!control)
        return;
    struct run ended = recorder->run;
    recorder->run.start = clock_real_ns();
    struct report *next = recorder->report->part;
    control->run = recorder->run.id = next ? next->id : report_new_id();
    for (int ticks = 0; control->serving == ended.id && ticks < PATIENCE_TICKS; ticks++)
        usleep(TICK_MICROSECONDS);
    ended.has_gaps = control->serving == ended.id;
    end_run(recorder, ended);
    recorder->part = next;
}

void recorder_finish(struct recorder *recorder)
{
    if (recorder->link.control)
        end_run(recorder, recorder->run);
    recorder_close(recorder);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder->link.control)
        return;
    munmap(recorder->link.control, sizeof *recorder->link.control);
    desk_leave(&recorder->desk);
    fd_drop(&recorder->store);
    *recorder = (struct recorder){ 0 };
}

void recorder_note_unrecorded(const struct policy *policy, const struct report *report,
                              enum run_kind why)
{
    AUTO_ARENA struct arena arena = { 0 };
    IGNORING_SIZE_LIMIT;
    /* Switched off, it adds only to a store whose older runs could be mistaken for this one. */
    AUTO_FD int store =
        policy->undo.enabled ? store_make(&policy->places) : store_open(&policy->places);
    struct run run = describe(policy, report, why);
    struct sealed sealed;
    run.line = report->line;
    if (store >= 0)
        seal_run(&arena, store, &run, policy, &sealed);
}
