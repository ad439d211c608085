/* cordon undo: take back what runs changed. */
#include "base/fd.h"
#include "base/path.h"
#include "base/prompt.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/which.h"
#include "cli/screen.h"
#include "record/audit.h"
#include "undo/revert.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    EXIT_NOT_UNDONE = 1,
    LISTED_MAX = 40,
};

struct undoing {
    const struct options *options;
    struct places places;
    struct selection selection;
    struct reverted reverted;
};

static void undoing_drop(struct undoing *undoing)
{
    selection_drop(&undoing->selection);
}

/* Lists them on stderr, and returns how many there are. */
static size_t tell_obstacles(const struct undoing *undoing)
{
    size_t count = 0;
    vec_each (change, &undoing->selection.changes) {
        AUTO_BUF struct buf shown = { 0 };
        if ((!change->conflict && change->is_kept) || count++ >= LISTED_MAX)
            continue;
        path_abbreviate(&shown, change->path, undoing->places.project, undoing->places.home);
        if (change->conflict)
            text_warn("conflict: %s: %s", buf_str(&shown), change->conflict);
        if (!change->is_kept)
            text_warn("not kept: %s", buf_str(&shown));
    }
    if (count > LISTED_MAX)
        text_warn("and %zu more; --json lists them", count - LISTED_MAX);
    vec_each (run, &undoing->selection.chosen)
        count += (*run)->has_gaps;
    return count;
}

static bool is_blocked(const struct undoing *undoing)
{
    if (tell_obstacles(undoing) == 0 || undoing->options->force)
        return false;
    text_warn("nothing was changed. Name other paths after --, or pass --force, which can itself "
              "be undone");
    return true;
}

static int show(struct undoing *undoing, struct err *err)
{
    const struct options *options = undoing->options;
    struct page page;
    page_begin(&page, &undoing->places);
    which_show_runs(&page, &undoing->selection, "");
    int result = which_show_changes(&page, &undoing->selection, options,
                                    options->dry_run ? SIZE_MAX : LISTED_MAX, false, err);
    fputs(buf_str(&page.text), stdout);
    fflush(stdout);
    buf_free(&page.text);
    return result;
}

static bool is_asked_for(const struct options *options)
{
    return !options->yes && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO));
}

static bool ask(struct arena *arena)
{
    struct prompt prompt = { .choices = "yes no" };
    vec_push(arena, &prompt.lines, "Take these changes back?");
    int answer = prompt_ask(&prompt);
    if (answer != 0)
        text_warn(answer == -ENXIO ? "nothing was changed: the terminal cannot be asked; pass --yes"
                                   : "nothing was changed");
    return answer == 0;
}

static void log_undo(const struct undoing *undoing, int status)
{
    struct arena *arena = undoing->selection.arena;
    struct policy policy = { .places = undoing->places };
    struct report *report = arena_new(arena, struct report);
    struct err err;
    report->arena = arena;
    report->id = undoing->reverted.id;
    report->line = undoing->reverted.line;
    report->placement = "undo";
    report->status = status;
    report->changed = undoing->reverted.changed;
    if (audit_write(&policy, report, &err) < 0)
        text_warn("this undo is not in the log: %s", err.text);
}

static int carry_out(struct undoing *undoing)
{
    const struct options *options = undoing->options;
    const struct strings *failures = &undoing->reverted.failures;
    struct err err;
    signal(SIGXFSZ, SIG_IGN);
    int result = revert(&undoing->selection, options->paths.len == 0, &undoing->reverted, &err);
    for (size_t i = 0; i < failures->len && i < LISTED_MAX; i++)
        text_warn("not put back: %s", failures->items[i]);
    if (result < 0)
        text_warn("%s", err.text);
    int status = result < 0 || failures->len > 0 ? EXIT_NOT_UNDONE : 0;
    log_undo(undoing, status);
    struct store_name id = name_of_run(undoing->reverted.id);
    const struct changed *done = &undoing->reverted.changed;
    if (status != 0 && done->created + done->modified + done->removed == 0)
        text_warn("nothing was changed");
    else if (status != 0)
        text_warn("cordon undo tries the rest again, and cordon undo %s takes back this part",
                  id.text);
    else if (!options->json && !options->quiet)
        printf("Undone. To redo: cordon undo %s\n", id.text);
    return status;
}

static int tell_nothing(const struct undoing *undoing)
{
    const struct selection *selection = &undoing->selection;
    const struct run *undone = selection->undone;
    if (undone)
        text_warn("run %s is undone already; to redo it: cordon undo %s",
                  name_of_run(undone->id).text, name_of_run(undone->undone_by->id).text);
    else if (selection->unrecorded.len > 0)
        text_warn("nothing was changed; for an earlier run, name its ID from cordon log");
    else
        which_tell_none(selection, undoing->options, &undoing->places, "undo");
    return selection->unrecorded.len > 0 || selection->live.len > 0 ? EXIT_NOT_UNDONE : 0;
}

static int undo(struct undoing *undoing, struct err *err)
{
    const struct options *options = undoing->options;
    struct selection *selection = &undoing->selection;
    bool asks = is_asked_for(options) && !options->dry_run;
    which_warn(selection);
    if (selection->changes.len == 0 &&
        (options->paths.len > 0 || !selection_is_unfinished(selection)))
        return tell_nothing(undoing);
    if (!options->json && (!options->quiet || asks) && show(undoing, err) < 0)
        return err_result(err);
    if (is_blocked(undoing))
        return EXIT_NOT_UNDONE;
    if (options->dry_run)
        return 0;
    if (!asks)
        return carry_out(undoing);
    if (!ask(selection->arena))
        return EXIT_NOT_UNDONE;
    /* The answer may have been long in coming. */
    if (selection_check(selection, err) < 0)
        return err_result(err);
    return !options->force && is_blocked(undoing) ? EXIT_NOT_UNDONE : carry_out(undoing);
}

int command_undo(struct arena *arena, const struct options *options, struct err *err)
{
    __attribute__((cleanup(undoing_drop))) struct undoing undoing = { .options = options };
    if (which_select(arena, options, true, &undoing.places, &undoing.selection, err) < 0)
        return err_result(err);
    int status = undo(&undoing, err);
    if (status >= 0 && options->json) {
        json_t *answer = which_json(&undoing.selection);
        uint64_t id = undoing.reverted.id;
        json_object_set_new(answer, "id", json_text(id ? name_of_run(id).text : NULL));
        screen_json(answer);
    }
    return status;
}
