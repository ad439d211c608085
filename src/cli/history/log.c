/* cordon log: past runs and what was blocked in them. */
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/period.h"
#include "cli/history/which.h"
#include "cli/screen.h"
#include "record/tally.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LAST_ON_TERMINAL = 20,
    OUTCOME_COLUMN = 18,
    LINE_COLUMN = 29,
    ITEMS_SHOWN_MAX = 5,
    FOLLOW_PAUSE_US = 100000,
    EXAMPLES_MAX = 5,
    NAMES_SHOWN_MAX = 12,
    SUMMARY_COLUMN = 12,
};

struct listing {
    const struct places *places;
    bool json;
    long skip, seen;
    struct buf heading; /* of the run before */
};

static void print_heading(struct listing *listing, const struct past_run *run)
{
    struct screen screen = { 0 };
    AUTO_BUF struct buf heading = { 0 };
    path_abbreviate(&heading, run->project, NULL, listing->places->home);
    if (*run->session)
        buf_printf(&heading, ", session %s", run->session);
    if (text_is(buf_str(&heading), buf_str(&listing->heading)))
        return;
    screen_heading(&screen, buf_str(&heading));
    buf_truncate(&listing->heading, 0);
    buf_puts(&listing->heading, buf_str(&heading));
}

static void print_detail(const char *label, const char *text)
{
    struct screen screen = { 0 };
    screen_tab(&screen, OUTCOME_COLUMN + 2);
    screen_put(&screen, DIM, "%s", label);
    screen_tab(&screen, LINE_COLUMN);
    screen_wrap(&screen, DIM, "%s", text);
    screen_end(&screen);
}

static const char *show_list(struct arena *arena, const struct strings *items, size_t most)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < items->len && i < most; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", items->items[i]);
    if (items->len > most)
        buf_printf(&text, " and %zu more", items->len - most);
    return arena_strdup(arena, buf_str(&text));
}

static void print_denial(const struct listing *listing, const struct past_run *run,
                         const struct denial *denial)
{
    AUTO_BUF struct buf target = { 0 };
    path_abbreviate(&target, denial->target, run->project, listing->places->home);
    if (denial->count > 1)
        buf_printf(&target, " (%" PRIu64 " times)", denial->count);
    print_detail(denial->operation, buf_str(&target));
}

static const char *show_outcome(struct arena *arena, const struct past_run *run)
{
    enum outcome outcome = history_outcome(run);
    if (outcome == OUTCOME_FAILED)
        return arena_printf(arena, "exit %d", run->status);
    return outcome == OUTCOME_OK && run->lacks_status ? "ended" : outcome_name(outcome);
}

static void print_run(struct listing *listing, const struct past_run *run)
{
    static const enum style styles[] = {
        [OUTCOME_OK] = GREEN,    [OUTCOME_FAILED] = PLAIN, [OUTCOME_BLOCKED] = RED,
        [OUTCOME_REFUSED] = RED, [OUTCOME_ASKED] = YELLOW, [OUTCOME_RUNNING] = YELLOW,
        [OUTCOME_KILLED] = RED,
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct screen screen = { 0 };
    print_heading(listing, run);
    enum outcome outcome = history_outcome(run);
    screen_put(&screen, DIM, "%s", period_show(&arena, run->time, true));
    screen_tab(&screen, OUTCOME_COLUMN);
    screen_put(&screen, styles[outcome], "%s", show_outcome(&arena, run));
    screen_tab(&screen, LINE_COLUMN);
    if (run->on_host)
        screen_put(&screen, YELLOW, "%s ", run->is_retry ? "[retry]" : "[host]");
    if (run->is_background || run->is_learning)
        screen_put(&screen, YELLOW, "%s ", run->is_background ? "[background]" : "[learning]");
    screen_wrap(&screen, PLAIN, "%s", run->line);
    screen_end(&screen);
    if (run->changes > 0)
        print_detail("changed", arena_printf(&arena, "%" PRIu64 " path%s: cordon diff %s",
                                             run->changes, run->changes == 1 ? "" : "s", run->id));
    if (run->hosts.len > 0)
        print_detail("reached", show_list(&arena, &run->hosts, ITEMS_SHOWN_MAX));
    if (run->learned.len > 0)
        print_detail("learned", show_list(&arena, &run->learned, ITEMS_SHOWN_MAX));
    for (size_t i = run->denials_seen; i < run->denials.len; i++)
        print_denial(listing, run, &run->denials.items[i]);
}

static void count_run(void *context, const struct past_run *run __attribute__((unused)))
{
    ++*(long *)context;
}

static void list_run(void *context, const struct past_run *run)
{
    struct listing *listing = context;
    if (listing->seen++ < listing->skip)
        return;
    /* Parsed and printed again, so that whatever is in the file comes out as inert JSON. */
    json_t *record = listing->json ? json_loads(run->json, 0, NULL) : NULL;
    if (record)
        screen_json(record);
    else if (!listing->json)
        print_run(listing, run);
}

/* The summary that heads a session's runs. */

struct summary {
    struct arena *arena;
    time_t first, last;
    const char *project; /* of the first run */
    uint64_t runs, outcomes[OUTCOME_ASKED + 1], changes, created, removed, on_host;
    struct strings host_lines;
    struct strings hosts; /* in the order in which they were first reached */
    json_t *seen_hosts;   /* the same, as its keys */
    struct tally tally;
};

static void sum_up_run(void *context, const struct past_run *run)
{
    struct summary *summary = context;
    enum outcome outcome = history_outcome(run);
    if (!summary->project)
        summary->project = arena_strdup(summary->arena, run->project);
    if (!summary->first || run->started < summary->first)
        summary->first = run->started;
    time_t last = outcome == OUTCOME_RUNNING ? time(NULL) : run->time;
    summary->last = last > summary->last ? last : summary->last;
    if (history_is_command(run)) {
        summary->runs++;
        summary->outcomes[outcome]++;
    }
    summary->changes += run->changes;
    summary->created += run->created;
    summary->removed += run->removed;
    vec_each (host, &run->hosts) {
        if (!json_object_get(summary->seen_hosts, *host))
            vec_push(summary->arena, &summary->hosts, arena_strdup(summary->arena, *host));
        json_object_set_new_nocheck(summary->seen_hosts, *host, json_null());
    }
    tally_add(&summary->tally, run);
    if (run->on_host && outcome < OUTCOME_REFUSED && summary->on_host++ < EXAMPLES_MAX)
        vec_push(summary->arena, &summary->host_lines, arena_strdup(summary->arena, run->line));
}

static void print_counts(struct screen *screen, const struct summary *summary)
{
    struct arena *arena = summary->arena;
    AUTO_BUF struct buf text = { 0 };
    long seconds = summary->last - summary->first, minutes = seconds / 60;
    const char *length = minutes ? arena_printf(arena, "%ld h %ld min", minutes / 60, minutes % 60)
                                 : arena_printf(arena, "%ld s", seconds);
    screen_field(
        screen, "time", SUMMARY_COLUMN,
        arena_printf(arena, "%s from %s", length, period_show(arena, summary->first, true)));
    buf_printf(&text, "%" PRIu64, summary->runs);
    const char *separator = ": ";
    for (enum outcome outcome = 0; outcome <= OUTCOME_ASKED; outcome++)
        if (summary->outcomes[outcome] > 0) {
            buf_printf(&text, "%s%" PRIu64 " %s", separator, summary->outcomes[outcome],
                       outcome_name(outcome));
            separator = ", ";
        }
    screen_field(screen, "commands", SUMMARY_COLUMN, text.data);
}

static void print_more(struct screen *screen, struct arena *arena, uint64_t total)
{
    if (total > EXAMPLES_MAX)
        screen_field(screen, "", SUMMARY_COLUMN,
                     arena_printf(arena, "and %" PRIu64 " more", total - EXAMPLES_MAX));
}

static void print_causes(struct screen *screen, struct summary *summary,
                         const struct causes *causes)
{
    for (size_t i = 0; i < causes->len && i < EXAMPLES_MAX; i++) {
        const struct denial *denial = &causes->items[i].denial;
        AUTO_BUF struct buf text = { 0 };
        buf_printf(&text, "%s ", denial->operation);
        path_abbreviate(&text, denial->target, NULL, summary->tally.home);
        screen_field(screen, i ? "" : "blocked", SUMMARY_COLUMN, text.data);
    }
    print_more(screen, summary->arena, causes->len);
}

/* Undo's store also has what an agent's edit tools did, and counts a path once. Where it has
 * nothing any more, the log's sums stay. */
static void take_net_changes(struct summary *summary, const char *session, struct strings *examples)
{
    struct options options = { .project = summary->project, .session = session };
    struct places places;
    AUTO_SELECTION struct selection selection;
    if (which_select(summary->arena, &options, false, &places, &selection, &(struct err){ 0 }) <
            0 ||
        selection.changes.len == 0)
        return;
    summary->changes = selection.changes.len;
    summary->created = summary->removed = 0;
    vec_each (change, &selection.changes) {
        summary->created += change->kind == NET_CREATED;
        summary->removed += change->kind == NET_REMOVED;
        if (!which_fold(&options, &places, change->path, ".git") &&
            !which_fold(&options, &places, change->path, "node_modules"))
            vec_push(summary->arena, examples,
                     path_show(summary->arena, change->path, places.project, places.home));
    }
}

static void print_changes(struct screen *screen, struct summary *summary, const char *session)
{
    AUTO_BUF struct buf text = { 0 };
    struct strings examples = { 0 };
    take_net_changes(summary, session, &examples);
    if (summary->changes == 0)
        return;
    buf_printf(
        &text,
        "%" PRIu64 " created, %" PRIu64 " modified, %" PRIu64 " removed: cordon diff --session ",
        summary->created, summary->changes - summary->created - summary->removed, summary->removed);
    text_shell_quote(&text, session);
    screen_field(screen, "changes", SUMMARY_COLUMN, text.data);
    screen_field(screen, "", SUMMARY_COLUMN, show_list(summary->arena, &examples, NAMES_SHOWN_MAX));
}

static int print_summary(struct arena *arena, const struct period *period, struct err *err)
{
    AUTO_JSON json_t *hosts = json_object();
    struct summary summary = { arena, .seen_hosts = hosts,
                               .tally = { .arena = arena, .home = period->places.home } };
    int result = history_read(&period->places, &period->filter, sum_up_run, &summary, err);
    struct causes causes = tally_finish(&summary.tally);
    if (result < 0 || !summary.first)
        return result;

    struct screen screen = { 0 };
    screen_heading(&screen, arena_printf(arena, "Session %s", period->filter.session));
    print_counts(&screen, &summary);
    print_changes(&screen, &summary, period->filter.session);
    screen_field(&screen, "reached", SUMMARY_COLUMN,
                 show_list(arena, &summary.hosts, NAMES_SHOWN_MAX));
    print_causes(&screen, &summary, &causes);
    vec_each (line, &summary.host_lines)
        screen_field(&screen, line == summary.host_lines.items ? "on host" : "", SUMMARY_COLUMN,
                     *line);
    print_more(&screen, arena, summary.on_host);
    screen_end(&screen);
    return 0;
}

static bool wait_for_more(void)
{
    return fflush(stdout) == 0 && !ferror(stdout) && usleep(FOLLOW_PAUSE_US) == 0;
}

static int parse_last(const struct options *options, long *last, struct err *err)
{
    bool glances = !options->json && !options->since && isatty(STDOUT_FILENO);
    char *end = NULL;
    *last = options->last ? strtol(options->last, &end, 10) : glances ? LAST_ON_TERMINAL : LONG_MAX;
    if (*last < 1 || (end && *end))
        return err_set(err, EINVAL, "--last: \"%s\" is not a number above 0", options->last);
    return 0;
}

int command_log(struct arena *arena, const struct options *options, struct err *err)
{
    struct period period;
    long last, total = 0;
    if (parse_last(options, &last, err) < 0 || period_select(arena, options, &period, err) < 0 ||
        (last < LONG_MAX &&
         history_read(&period.places, &period.filter, count_run, &total, err) < 0))
        return err_result(err);

    struct listing listing = { &period.places, options->json, .skip = total - last };
    struct screen screen = { 0 };
    if (options->session && !options->json && print_summary(arena, &period, err) < 0)
        return err_result(err);
    if (listing.skip > 0 && !options->last) {
        screen_put(&screen, DIM, "The last %ld of %ld runs; --last N shows more.", last, total);
        screen_end(&screen);
    }
    int result = options->follow ? history_follow(&period.places, &period.filter, list_run,
                                                  wait_for_more, &listing, err)
                                 : period_read(&period, options, list_run, &listing, err);
    buf_free(&listing.heading);
    if (result == 0 && !options->follow && listing.seen == 0 && !options->json) {
        screen_put(&screen, PLAIN, "No runs to show.");
        screen_end(&screen);
    }
    return result < 0 ? result : 0;
}
