/* session: list this user's sessions and live runs, or stop them. */
#include "supervisor/session.h"
#include "ask/memory.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/period.h"
#include "cli/run/live.h"
#include "cli/run/processes.h"
#include "cli/screen.h"
#include "record/json.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    GRACE_MS = 2000, /* between SIGTERM and the end */
    STOP_MS = 10000,
    PAUSE_US = 10000,
    PROCESSES_SHOWN_MAX = 10,
    TEXT_COLUMN = 11,
};

/* A session, or a run that is in none. */
struct row {
    const char *id, *project, *isolation;
    time_t started;
    bool is_busy;
    struct inventory inventory;
};

struct rows VEC(struct row);

static struct row *find_row(const struct rows *rows, const char *id)
{
    return vec_find(row, rows, text_is(row->id, id));
}

static void add_processes(struct arena *arena, struct inventory *inventory, int proc,
                          const struct live_run *run)
{
    if (run->pid > 0)
        inventory_add(arena, inventory, proc, run->pid, !run->record.is_on_host_alone);
    if (run->where.root > 0)
        inventory_add(arena, inventory, proc, run->where.root, run->where.is_holder);
}

/* A session whose file has gone with the temp directory is still known by its runs. */
static struct rows find_rows(struct arena *arena, const struct places *places)
{
    AUTO_FD int proc = open("/proc", O_PATH | O_CLOEXEC);
    struct rows rows = { 0 };
    struct session_entries sessions = session_list(arena, places);
    vec_each (session, &sessions) {
        const struct session_record *record = &session->record;
        struct row row = { record->id, record->project, record->tier, record->started,
                           .is_busy = session->busy };
        if (session->busy && session->holder > 0)
            inventory_add(arena, &row.inventory, proc, session->holder, true);
        vec_push(arena, &rows, row);
    }
    struct live_runs runs = live_list(arena, places);
    vec_each (run, &runs) {
        const struct past_run *record = &run->record;
        if (!find_row(&rows, live_name(run)))
            vec_push(
                arena, &rows,
                { live_name(run), record->project, record->isolation, .started = record->started });
        struct row *row = find_row(&rows, live_name(run));
        row->is_busy = true;
        add_processes(arena, &row->inventory, proc, run);
    }
    return rows;
}

static json_t *row_json(const struct row *row)
{
    char started[32];
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&row->started, &(struct tm){ 0 }));
    json_t *processes = json_array(), *ports = json_array();
    vec_each (process, &row->inventory.processes)
        json_array_append_new(processes, json_pack("{si so}", "pid", process->pid, "command",
                                                   json_text(process->command)));
    vec_each (port, &row->inventory.ports)
        json_array_append_new(ports, json_integer(*port));
    return json_pack("{so sb so ss so so so}", "id", json_text(row->id), "busy", row->is_busy,
                     "isolation", json_text(*row->isolation ? row->isolation : NULL), "started",
                     started, "project", json_text(row->project), "processes", processes, "ports",
                     ports);
}

static void print_inventory(struct arena *arena, const struct inventory *inventory)
{
    struct screen screen = { 0 };
    AUTO_BUF struct buf ports = { 0 };
    size_t count = inventory->processes.len;
    vec_each (port, &inventory->ports)
        buf_printf(&ports, "%s%u", ports.len ? ", " : "", *port);
    screen_field(&screen, "ports", TEXT_COLUMN, buf_str(&ports));
    for (size_t i = 0; i < count && i < PROCESSES_SHOWN_MAX; i++)
        screen_field(&screen, arena_printf(arena, "%d", inventory->processes.items[i].pid),
                     TEXT_COLUMN, inventory->processes.items[i].command);
    if (count > PROCESSES_SHOWN_MAX)
        screen_field(
            &screen, "", TEXT_COLUMN,
            arena_printf(arena, "and %zu more; --json lists them", count - PROCESSES_SHOWN_MAX));
}

static void print_text(struct arena *arena, const struct rows *rows, const char *home)
{
    struct screen screen = { 0 };
    size_t width = 0;
    vec_each (row, rows)
        width = strlen(row->id) > width ? strlen(row->id) : width;
    vec_each (row, rows) {
        screen_put(&screen, BOLD, "%s", row->id);
        screen_tab(&screen, width + 2);
        screen_put(&screen, row->is_busy ? GREEN : DIM, row->is_busy ? "busy" : "idle");
        screen_put(&screen, PLAIN, "  %s  %s", period_show(arena, row->started, true),
                   path_show(arena, row->project, NULL, home));
        screen_end(&screen);
        print_inventory(arena, &row->inventory);
    }
}

static int list(struct arena *arena, const struct places *places, bool as_json)
{
    struct rows rows = find_rows(arena, places);
    if (!as_json) {
        print_text(arena, &rows, places->home);
        return 0;
    }
    json_t *sessions = json_array();
    vec_each (row, &rows)
        json_array_append_new(sessions, row_json(row));
    screen_json(json_pack("{so}", "sessions", sessions));
    return 0;
}

/* Stopping. */

static void kill_run(struct arena *arena, const struct live_run *run)
{
    AUTO_FD int proc = open("/proc", O_PATH | O_CLOEXEC);
    struct inventory on_host = { 0 };
    if (run->record.is_on_host_alone)
        add_processes(arena, &on_host, proc, run);
    vec_each (process, &on_host.processes)
        kill(process->pid, SIGKILL);
    live_steer(run, STEER_STOP);
}

static void ask_to_end(const struct live_run *run)
{
    if (run->pid <= 0)
        return;
    kill(run->pid, SIGTERM);
    kill(run->pid, SIGCONT);
}

/* Returns -ENOENT if there was none. */
static int stop_runs(const struct places *places, const char *id, int grace_ms, struct err *err)
{
    int64_t began = clock_ms();
    for (bool is_first = true;; is_first = false, usleep(PAUSE_US)) {
        AUTO_ARENA struct arena arena = { 0 };
        struct live_runs runs = live_list(&arena, places);
        bool found = false;
        vec_each (run, &runs) {
            if (!text_is(run->record.session, id) && !text_is(run->record.id, id))
                continue;
            found = true;
            /* What is left of a line on the host could not be found once its shell has gone. */
            if (run->record.is_background || run->record.is_on_host_alone ||
                clock_ms() >= began + grace_ms)
                kill_run(&arena, run);
            else if (is_first)
                ask_to_end(run);
        }
        if (!found)
            return is_first ? err_set(err, ENOENT, "there is no session or run \"%s\"", id) : 0;
        if (clock_ms() > began + STOP_MS)
            return err_set(err, ETIMEDOUT, "a command of \"%s\" does not end", id);
    }
}

static int stop(const struct places *places, const char *id, struct err *err)
{
    bool had_answers = memory_forget(places, id);
    int session = session_stop(places, id, err);
    if (session < 0 && session != -ENOENT)
        return session;
    int runs = stop_runs(places, id, session == 0 ? 0 : GRACE_MS, err);
    return runs == -ENOENT && (session == 0 || had_answers) ? 0 : runs;
}

static int stop_all(struct arena *arena, const struct places *places, bool as_json, struct err *err)
{
    struct rows rows = find_rows(arena, places);
    struct strings stopped = { 0 };
    int result = 0;
    vec_each (row, &rows) {
        struct err own;
        if (stop(places, row->id, &own) == 0 || own.code == ENOENT)
            vec_push(arena, &stopped, row->id);
        else
            result = err_set(err, own.code, "%s", own.text);
    }
    if (as_json)
        screen_json(json_pack("{so}", "stopped", json_texts(&stopped)));
    return result;
}

int command_session(struct arena *arena, const struct options *options, struct err *err)
{
    const struct strings *words = &options->operands;
    const char *verb = words->len > 0 ? words->items[0] : "";
    bool lists = text_is(verb, "list") && words->len == 1 && !options->all;
    if (!lists && !(text_is(verb, "stop") && words->len == (options->all ? 1 : 2)))
        return err_set(err, EINVAL, "usage: cordon session list, or cordon session stop ID|--all");
    /* Only the places are needed, so broken settings cannot keep a session from being stopped. */
    struct places places;
    if (settings_locate(arena, &places, err) < 0)
        return err_result(err);
    if (lists)
        return list(arena, &places, options->json);
    if (options->all)
        return stop_all(arena, &places, options->json, err);
    if (!*words->items[1])
        return err_set(err, EINVAL, "the ID is empty; to stop everything, pass --all");
    if (stop(&places, words->items[1], err) < 0)
        return err_result(err);
    if (options->json)
        screen_json(json_pack("{so}", "stopped", json_text(words->items[1])));
    return 0;
}
