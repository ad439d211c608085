#include "cli/history/which.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/history/period.h"
#include "cli/screen.h"
#include "record/json.h"
#include "settings/settings.h"
#include "undo/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    RUNS_SHOWN_MAX = 20,
    WARNINGS_MAX = 5,
    LINE_SHOWN_MAX = 100,
};

/* The path itself may be a symlink, or be gone. */
static const char *canonical(struct arena *arena, const char *cwd, const char *path)
{
    const char *normal = path_join(arena, cwd, path);
    return path_join(arena, path_resolve(arena, "/", path_parent(arena, normal), NULL),
                     path_leaf(normal));
}

static int read_flags(struct arena *arena, const struct options *options, struct which *which,
                      struct err *err)
{
    if (options->operands.len + !!options->since + !!options->session > 1)
        return err_set(err, EINVAL,
                       "name one run's ID, or --since, or --session; paths come after --");
    if (options->session && !*options->session)
        return err_set(err, EINVAL, "--session needs a value");
    which->id = options->operands.len ? options->operands.items[0] : NULL;
    which->session = options->session;
    AUTO_MEM char *cwd = getcwd(NULL, 0);
    vec_each (path, &options->paths) {
        if (!**path || (!cwd && **path != '/'))
            return err_set(err, EINVAL, "\"%s\" leads nowhere", *path);
        vec_push(arena, &which->paths, canonical(arena, cwd ? cwd : "/", *path));
    }
    if (period_since(options, &which->since, err) < 0)
        return err_result(err);
    if (options->since && which->since < 1)
        which->since = 1;
    return 0;
}

/* Two at once would each find the other's changes. It is held until the process ends. */
static int lock_out_others(int store, struct err *err)
{
    int lock = openat(store, "undo.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return errno == EWOULDBLOCK ? err_set(err, EBUSY, "another cordon undo is at work")
                                : err_sys(err, "lock the store");
}

int which_select(struct arena *arena, const struct options *options, bool to_undo,
                 struct places *places, struct selection *out, struct err *err)
{
    struct which which = { .places = places, .to_undo = to_undo };
    *out = (struct selection){ .store = -1 };
    if (read_flags(arena, options, &which, err) < 0 ||
        settings_locate_at(arena, options->project, places, err) < 0)
        return err_result(err);
    AUTO_FD int store = store_open(places);
    if (store < 0 && store != -ENOENT)
        return err_set(err, -store, "open %s: %s%s", store_path(arena, places), strerror(-store),
                       getenv("SANDBOX_RUNTIME") ? "; this works only outside the sandbox" : "");
    if (store >= 0 && to_undo && !options->dry_run && lock_out_others(store, err) < 0)
        return err_result(err);
    return selection_make(arena, fd_move(&store), &which, out, err);
}

static const char *why_unrecorded(const struct run *run)
{
    switch (run->kind) {
    case RUN_ON_HOST:
        return "it ran on the host, as an excluded command or a retry";
    case RUN_WITHOUT_BROKER:
        return "the no-broker tier cannot record changes; see cordon doctor";
    case RUN_SWITCHED_OFF:
        return "cordon.undo.enabled was false";
    default:
        return "its journal could not be written";
    }
}

static const char *short_line(struct arena *arena, const struct run *run)
{
    size_t len = strcspn(run->line, "\n");
    if (!*run->line)
        return run->is_killed ? "(it was killed)" : "";
    if (len > LINE_SHOWN_MAX)
        len = LINE_SHOWN_MAX;
    while (len > 0 && (run->line[len] & 0xc0) == 0x80)
        len--;
    return arena_printf(arena, "%.*s%s", (int)len, run->line, run->line[len] ? "..." : "");
}

void which_warn(const struct selection *selection)
{
    const struct runs *unrecorded = &selection->unrecorded;
    for (size_t i = 0; i < unrecorded->len && i < WARNINGS_MAX; i++) {
        const struct run *run = unrecorded->items[i];
        text_warn("run %s (%s) was not recorded: %s", name_of_run(run->id).text,
                  short_line(selection->arena, run), why_unrecorded(run));
    }
    if (unrecorded->len > WARNINGS_MAX)
        text_warn("nor were %zu more; --json lists them", unrecorded->len - WARNINGS_MAX);
    vec_each (run, &selection->chosen)
        if ((*run)->has_gaps)
            text_warn("run %s is recorded only in part: %s", name_of_run((*run)->id).text,
                      why_unrecorded(*run));
    vec_each (run, &selection->live)
        text_warn("run %s is still at work, and is left out", name_of_run((*run)->id).text);
    if (selection->unread)
        text_warn("skipped %zu run%s: damaged, or written by a later cordon", selection->unread,
                  selection->unread == 1 ? "" : "s");
}

void which_tell_none(const struct selection *selection, const struct options *options,
                     const struct places *places, const char *verb)
{
    const char *where = "in that run";
    if (options->session)
        where = "in that session";
    else if (options->operands.len == 0)
        where = arena_printf(selection->arena, "in the project %s",
                             path_show(selection->arena, places->project, NULL, places->home));
    if (!options->quiet)
        text_warn("no recorded change to %s %s%s", verb,
                  options->paths.len ? "at those paths " : "", where);
}

static json_t *ids_json(const struct runs *runs)
{
    json_t *ids = json_array();
    vec_each (run, runs)
        json_array_append_new(ids, json_string(name_of_run((*run)->id).text));
    return ids;
}

json_t *which_json(const struct selection *selection)
{
    json_t *changes = json_array(), *unrecorded = json_array();
    vec_each (change, &selection->changes)
        json_array_append_new(
            changes, json_pack("{so ss so sb sb}", "path", json_text(change->path), "change",
                               net_kind_name(change->kind), "from", json_text(change->from), "kept",
                               change->is_kept, "conflict", change->conflict != NULL));
    vec_each (run, &selection->unrecorded)
        json_array_append_new(unrecorded,
                              json_pack("{ss so ss}", "id", name_of_run((*run)->id).text, "line",
                                        json_text((*run)->line), "reason", why_unrecorded(*run)));
    return json_pack("{so so so so}", "runs", ids_json(&selection->chosen), "changes", changes,
                     "unrecorded", unrecorded, "running", ids_json(&selection->live));
}

void page_begin(struct page *page, const struct places *places)
{
    *page = (struct page){ .places = places, .has_colour = screen_has_colour() };
}

void page_put(struct page *page, const char *colour, const char *fmt, ...)
{
    AUTO_MEM char *raw = mem_format(fmt);
    if (colour && page->has_colour)
        buf_printf(&page->text, "\033[%sm", colour);
    text_escape(&page->text, raw);
    if (colour && page->has_colour)
        buf_puts(&page->text, "\033[m");
}

static void end_line(struct page *page)
{
    buf_putc(&page->text, '\n');
}

void which_show_runs(struct page *page, const struct selection *selection, const char *prefix)
{
    const struct runs *chosen = &selection->chosen;
    size_t skipped = chosen->len > RUNS_SHOWN_MAX ? chosen->len - RUNS_SHOWN_MAX : 0;
    if (skipped) {
        page_put(page, NULL, "%s%zu earlier runs, and:", prefix, skipped);
        end_line(page);
    }
    for (size_t i = skipped; i < chosen->len; i++) {
        const struct run *run = chosen->items[i];
        page_put(page, COLOUR_YELLOW, "%srun %s", prefix, name_of_run(run->id).text);
        page_put(page, NULL, "  %s  %s%s",
                 period_show(selection->arena, run->end / NANOSECONDS, true),
                 short_line(selection->arena, run), run->undone_by ? "  (undone)" : "");
        end_line(page);
    }
}

size_t which_fold(const struct options *options, const struct places *places, const char *path,
                  const char *name)
{
    vec_each (asked, &options->paths)
        if (strstr(*asked, name))
            return 0;
    const char *inside = path_below(path, places->project);
    size_t len = strlen(name);
    for (const char *at = inside ? inside : path; (at = strstr(at, name)); at += len)
        if (at > path && at[-1] == '/' && (at[len] == '/' || !at[len]))
            return (size_t)(at - path) + len;
    return 0;
}

static size_t fold_of(const struct options *options, const struct places *places, const char *path)
{
    size_t git = which_fold(options, places, path, ".git");
    size_t modules = which_fold(options, places, path, "node_modules");
    return git && (!modules || git < modules) ? git : modules;
}

struct totals {
    size_t kinds[NET_MODE + 1], unkept, conflicts;
};

static void count(struct totals *totals, const struct net_change *change)
{
    totals->kinds[change->kind]++;
    totals->unkept += !change->is_kept;
    totals->conflicts += change->conflict != NULL;
}

static void put_totals(struct page *page, const struct totals *totals)
{
    const char *comma = "";
    for (enum net_kind kind = 0; kind <= NET_MODE; kind++)
        if (totals->kinds[kind]) {
            page_put(page, NULL, "%s%zu %s", comma, totals->kinds[kind],
                     kind == NET_MODE ? "with a new mode" : net_kind_name(kind));
            comma = ", ";
        }
    if (totals->unkept)
        page_put(page, COLOUR_RED, "; %zu not kept", totals->unkept);
    if (totals->conflicts)
        page_put(page, COLOUR_RED, "; %zu changed since", totals->conflicts);
}

static void put_path(struct page *page, const char *path, bool is_dir)
{
    AUTO_BUF struct buf shown = { 0 };
    path_abbreviate(&shown, path, page->places->project, page->places->home);
    page_put(page, NULL, "%s%s", buf_str(&shown), is_dir ? "/" : "");
}

static void put_change(struct page *page, const struct net_change *change,
                       const struct patch_size *size)
{
    static const char *const colours[NET_MODE + 1] = {
        [NET_CREATED] = COLOUR_GREEN, [NET_REMOVED] = COLOUR_RED
    };
    bool is_dir = (change->now ? change->now : change->old)->file->type == S_IFDIR;
    page_put(page, colours[change->kind], "  %-9s ", net_kind_name(change->kind));
    if (change->from) {
        put_path(page, change->from, is_dir);
        page_put(page, NULL, " -> ");
    }
    put_path(page, change->path, is_dir);
    if (size->added || size->removed || size->is_binary)
        page_put(page, NULL, size->is_binary ? "  binary" : " ");
    if (size->added)
        page_put(page, COLOUR_GREEN, " +%zu", size->added);
    if (size->removed)
        page_put(page, COLOUR_RED, " -%zu", size->removed);
    if (!change->is_kept)
        page_put(page, COLOUR_RED, "  (not kept)");
    if (change->conflict)
        page_put(page, COLOUR_RED, "  (changed since)");
    end_line(page);
}

int which_show_changes(struct page *page, struct selection *selection,
                       const struct options *options, size_t most, bool measures, struct err *err)
{
    __attribute__((cleanup(patcher_drop))) struct patcher patcher = { .selection = selection };
    const struct net_changes *changes = &selection->changes;
    struct totals totals = { 0 };
    size_t i = 0;
    for (; i < changes->len && most > 0; most--) {
        const struct net_change *change = &changes->items[i];
        size_t fold = fold_of(options, page->places, change->path);
        if (!fold) {
            struct patch_size size = { 0 };
            if (measures && patch_measure(&patcher, change, &size, err) < 0)
                return err_result(err);
            put_change(page, change, &size);
            i++;
            continue;
        }
        const char *dir = arena_strndup(selection->arena, change->path, fold);
        struct totals inside = { 0 };
        for (; i < changes->len && path_below(changes->items[i].path, dir); i++)
            count(&inside, &changes->items[i]);
        page_put(page, NULL, "  %-9s ", "in");
        put_path(page, dir, true);
        page_put(page, NULL, "  ");
        put_totals(page, &inside);
        end_line(page);
    }
    if (i < changes->len) {
        page_put(page, NULL, "  and %zu more; cordon diff --stat lists them", changes->len - i);
        end_line(page);
    }
    vec_each (change, changes)
        count(&totals, change);
    put_totals(page, &totals);
    end_line(page);
    return 0;
}
