/* cordon stats: how often commands hit the boundary, and what would stop that. */
#include "base/path.h"
#include "base/size.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/period.h"
#include "cli/screen.h"
#include "record/tally.h"

#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>

enum {
    DAYS_SHOWN = 14,
    CAUSES_SHOWN = 5,
    CAUSES_LISTED = 20, /* as JSON */
    BAR_WIDTH = 30,
    HEAVIEST_KEPT = 5,
    LINE_SHOWN = 68,
};

/* The lines whose worst run took the most, in falling order. */
struct ranking {
    struct ranked {
        const char *line;
        uint64_t amount;
    } items[HEAVIEST_KEPT];
};

struct heaviest {
    struct arena *arena;
    struct ranking by_memory, by_cpu;
    uint64_t ended[LIMIT_COUNT];
};

struct day {
    time_t start, end;
    struct counts counts;
};

struct stats {
    struct tally tally;
    struct counts total;
    struct heaviest heaviest;
    struct responses responses;
    struct VEC(struct day) days; /* those with a run, in order */
};

static void rank(struct arena *arena, struct ranking *ranking, const char *line, uint64_t amount)
{
    struct ranked *first = ranking->items, *at = first;
    while (at < first + HEAVIEST_KEPT - 1 && at->line && !text_is(at->line, line))
        at++;
    if (amount <= at->amount)
        return;
    for (; at > first && at[-1].amount < amount; at--)
        *at = at[-1];
    *at = (struct ranked){ arena_strdup(arena, line), amount };
}

static void heaviest_add(struct heaviest *heaviest, const struct past_run *run)
{
    rank(heaviest->arena, &heaviest->by_memory, run->line, run->peak_memory);
    rank(heaviest->arena, &heaviest->by_cpu, run->line, run->cpu_ms);
    enum limit_kind kind = limit_named(run->limit);
    if (kind != LIMIT_COUNT)
        heaviest->ended[kind]++;
}

static json_t *ranking_json(const struct ranking *ranking, const char *field)
{
    json_t *list = json_array();
    for (size_t i = 0; i < HEAVIEST_KEPT && ranking->items[i].line; i++)
        json_array_append_new(list, json_pack("{so sI}", "line", json_text(ranking->items[i].line),
                                              field, (json_int_t)ranking->items[i].amount));
    return list;
}

static void heaviest_add_json(json_t *answer, const struct heaviest *heaviest)
{
    json_t *ended = json_object();
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++)
        json_object_set_new(ended, limit_name(kind),
                            json_integer((json_int_t)heaviest->ended[kind]));
    json_object_set_new(answer, "ended_by_limit", ended);
    json_object_set_new(answer, "heaviest",
                        json_pack("{so so}", "memory",
                                  ranking_json(&heaviest->by_memory, "peak_memory"), "cpu",
                                  ranking_json(&heaviest->by_cpu, "cpu_ms")));
}

static void print_amount(struct screen *screen, const char *heading, const char *amount,
                         const char *text)
{
    if (heading) {
        screen_end(screen);
        screen_heading(screen, heading);
    }
    int len = (int)strnlen(text, LINE_SHOWN);
    while (len > 0 && (text[len] & 0xc0) == 0x80)
        len--;
    screen_put(screen, PLAIN, "%8s  %.*s%s", amount, len, text, text[len] ? "..." : "");
    screen_end(screen);
}

static void heaviest_print(struct screen *screen, const struct heaviest *heaviest)
{
    const struct ranked *memory = heaviest->by_memory.items, *cpu = heaviest->by_cpu.items;
    for (size_t i = 0; i < HEAVIEST_KEPT && memory[i].line; i++)
        print_amount(screen, i ? NULL : "Heaviest lines, by memory",
                     size_show(memory[i].amount).text, memory[i].line);
    for (size_t i = 0; i < HEAVIEST_KEPT && cpu[i].line; i++)
        print_amount(screen, i ? NULL : "Heaviest lines, by processor time",
                     arena_printf(heaviest->arena, "%.1f s", (double)cpu[i].amount / 1000),
                     cpu[i].line);
    const char *heading = "Ended by a limit";
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        if (heaviest->ended[kind] == 0)
            continue;
        print_amount(screen, heading,
                     arena_printf(heaviest->arena, "%" PRIu64, heaviest->ended[kind]),
                     limit_name(kind));
        heading = NULL;
    }
}

static void add_counts(struct counts *sum, struct counts more)
{
    sum->commands += more.commands;
    sum->hit_boundary += more.hit_boundary;
    sum->retries_asked += more.retries_asked;
    sum->retries_approved += more.retries_approved;
}

/* Runs come in order, unless the clock was set back. */
static struct day *find_day(struct stats *stats, time_t time)
{
    size_t at = stats->days.len;
    while (at > 0 && time < stats->days.items[at - 1].start)
        at--;
    if (at > 0 && time < stats->days.items[at - 1].end)
        return &stats->days.items[at - 1];
    vec_push(stats->tally.arena, &stats->days, { 0 });
    struct day *day = &stats->days.items[at];
    memmove(day + 1, day, (stats->days.len - 1 - at) * sizeof *day);
    *day = (struct day){ period_midnight(time, 0), period_midnight(time, 1), { 0 } };
    return day;
}

static void add_run(void *context, const struct past_run *run)
{
    struct stats *stats = context;
    if (run->is_undo)
        return;
    struct counts counts = tally_add(&stats->tally, run);
    add_counts(&stats->total, counts);
    heaviest_add(&stats->heaviest, run);
    responses_add_record(&stats->responses, run->json);
    add_counts(&find_day(stats, run->time)->counts, counts);
}

static json_t *counts_json(const struct counts *counts)
{
    return json_pack("{sI sI sI sI}", "commands", (json_int_t)counts->commands, "hit_boundary",
                     (json_int_t)counts->hit_boundary, "retries_asked",
                     (json_int_t)counts->retries_asked, "retries_approved",
                     (json_int_t)counts->retries_approved);
}

static void print_json(const struct stats *stats, const struct causes *causes)
{
    json_t *answer = counts_json(&stats->total), *top = json_array(), *days = json_array();
    vec_each (cause, causes)
        if (json_array_size(top) < CAUSES_LISTED)
            json_array_append_new(top, cause_json(cause));
    vec_each (day, &stats->days) {
        json_t *item = counts_json(&day->counts);
        const char *name = period_show(stats->tally.arena, day->start, false);
        json_object_set_new(item, "day", json_text(strchr(name, ' ') + 1));
        json_array_append_new(days, item);
    }
    json_object_set_new(answer, "top_denials", top);
    json_object_set_new(answer, "days", days);
    json_object_set_new(answer, "questions", responses_json(&stats->responses));
    heaviest_add_json(answer, &stats->heaviest);
    screen_json(answer);
}

static void print_totals(struct screen *screen, const struct stats *stats)
{
    struct arena *arena = stats->tally.arena;
    const struct counts *total = &stats->total;
    double hits = (double)total->hit_boundary, days = (double)stats->days.len;
    screen_heading(screen, arena_printf(arena, "Since %s",
                                        period_show(arena, stats->days.items[0].start, false)));
    screen_field(screen, "commands", 20,
                 arena_printf(arena, "%" PRIu64 ", on %zu day%s", total->commands, stats->days.len,
                              stats->days.len == 1 ? "" : "s"));
    screen_field(screen, "hit the boundary", 20,
                 arena_printf(arena, "%" PRIu64 " (%.1f%%), %.1f a day", total->hit_boundary,
                              hits > 0 ? 100 * hits / (double)total->commands : 0, hits / days));
    screen_field(screen, "retries outside", 20,
                 arena_printf(arena, "%" PRIu64 " asked, %" PRIu64 " approved, %.1f a day",
                              total->retries_asked, total->retries_approved,
                              (double)total->retries_approved / days));
    AUTO_BUF struct buf questions = { 0 };
    buf_printf(&questions, "%" PRIu64 " asked", responses_total(&stats->responses));
    for (enum response kind = 0; kind < RESPONSE_KINDS; kind++)
        if (stats->responses.counts[kind] > 0)
            buf_printf(&questions, ", %" PRIu64 " %s", stats->responses.counts[kind],
                       response_name(kind));
    screen_field(screen, "questions", 20, questions.data);
}

static void print_chart(struct screen *screen, const struct stats *stats)
{
    const struct day *end = stats->days.items + stats->days.len;
    const struct day *first = stats->days.len > DAYS_SHOWN ? end - DAYS_SHOWN : stats->days.items;
    uint64_t most = 1;
    for (const struct day *day = first; day < end; day++)
        most = day->counts.hit_boundary > most ? day->counts.hit_boundary : most;
    bool unicode = setlocale(LC_CTYPE, "") && text_is(nl_langinfo(CODESET), "UTF-8");

    screen_put(screen, BOLD, "%-16s  %8s  %7s  %7s", "By day", "commands", "retries", "blocked");
    screen_end(screen);
    for (const struct day *day = first; day < end; day++) {
        const struct counts *counts = &day->counts;
        screen_put(screen, DIM, "  %s", period_show(stats->tally.arena, day->start, false));
        screen_put(screen, PLAIN, "  %8" PRIu64 "  %7" PRIu64 "  %7" PRIu64, counts->commands,
                   counts->retries_asked, counts->hit_boundary);
        AUTO_BUF struct buf bar = { 0 };
        for (uint64_t i = 0; i * most < counts->hit_boundary * BAR_WIDTH; i++)
            buf_puts(&bar, unicode ? "▇" : "#");
        if (bar.len > 0)
            screen_put(screen, YELLOW, " %s", bar.data);
        screen_end(screen);
    }
}

static void print_causes(struct screen *screen, const struct stats *stats,
                         const struct causes *causes, bool liftable)
{
    size_t shown = 0;
    vec_each (cause, causes) {
        const struct denial *denial = &cause->denial;
        if (shown == CAUSES_SHOWN || liftable != denial_has_command(denial))
            continue;
        if (shown++ == 0) {
            screen_end(screen);
            screen_heading(screen, liftable ? "Changes that would unblock the most commands"
                                            : "Blocked by a rule");
        }
        AUTO_BUF struct buf target = { 0 };
        path_abbreviate(&target, denial->target, NULL, stats->tally.home);
        screen_put(screen, PLAIN, "%8" PRIu64 "  ", cause->commands);
        if (liftable)
            screen_put(screen, PLAIN, "%s", denial->fix);
        else
            screen_wrap(screen, PLAIN, "%s %s (%s)", denial->operation, buf_str(&target),
                        denial->rule);
        screen_end(screen);
    }
}

int command_stats(struct arena *arena, const struct options *options, struct err *err)
{
    struct period period;
    if (period_select(arena, options, &period, err) < 0)
        return err_result(err);
    struct stats stats = { .tally = { .arena = arena, .home = period.places.home },
                           .heaviest = { .arena = arena } };
    int result = period_read(&period, options, add_run, &stats, err);
    struct causes causes = tally_finish(&stats.tally);
    if (result < 0)
        return result;

    struct screen screen = { 0 };
    if (options->json) {
        print_json(&stats, &causes);
    } else if (stats.days.len == 0) {
        screen_put(&screen, PLAIN, "No runs to count.");
        screen_end(&screen);
    } else {
        print_totals(&screen, &stats);
        screen_end(&screen);
        print_chart(&screen, &stats);
        print_causes(&screen, &stats, &causes, true);
        print_causes(&screen, &stats, &causes, false);
        heaviest_print(&screen, &stats.heaviest);
    }
    return 0;
}
