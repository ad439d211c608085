/* Records are scanned in place: building a tree for each takes several times as long. */
#include "record/history.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "record/running.h"
#include "record/span.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* What was shown of a run that is not in the log yet. */
struct sighting {
    char id[16];
    size_t denials;
    bool is_alive, is_logged;
};

struct sightings {
    struct arena arena;
    struct VEC(struct sighting) list;
    struct VEC(struct past_run) begun; /* still to be visited, the latest first */
};

struct reading {
    const struct places *places;
    const struct history_filter *filter;
    history_visit_fn *visit;
    void *context;
    int skipped;
    bool (*on_idle)(void); /* if the log is followed */
    struct sightings now, before;
};

bool history_is_command(const struct past_run *run)
{
    return !run->is_background && run->calls == 0 && !text_is(run->line, REPORT_BETWEEN_CALLS);
}

enum outcome history_outcome(const struct past_run *run)
{
    if (run->is_unfinished)
        return run->is_alive ? OUTCOME_RUNNING : OUTCOME_KILLED;
    if (run->approval == APPROVAL_PENDING)
        return OUTCOME_ASKED;
    if (run->approval == APPROVAL_DECLINED || run->approval == APPROVAL_FORBIDDEN)
        return OUTCOME_REFUSED;
    return run->denials.len > 0 ? OUTCOME_BLOCKED : run->status ? OUTCOME_FAILED : OUTCOME_OK;
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {
        [OUTCOME_OK] = "ok",
        [OUTCOME_FAILED] = "failed",
        [OUTCOME_BLOCKED] = "blocked",
        [OUTCOME_REFUSED] = "refused",
        [OUTCOME_ASKED] = "asked",
        [OUTCOME_RUNNING] = "running",
        [OUTCOME_KILLED] = "unfinished",
    };
    return names[outcome];
}

/* Our own keys have no escapes. */
static bool is_key(const char *text, const struct span *member, const char *name)
{
    const char *rest = text_after(text + member->start + 1, name);
    return rest && *rest == '"';
}

static const char *string_at(struct arena *arena, const char *text, const struct span *member)
{
    const char *quoted = text + member->value;
    size_t len = member->end - member->value;
    if (*quoted != '"' || len < 2)
        return "";
    if (!memchr(quoted, '\\', len))
        return arena_strndup(arena, quoted + 1, len - 2);
    AUTO_JSON json_t *value = json_loadb(quoted, len, JSON_DECODE_ANY, NULL);
    return value ? arena_strdup(arena, json_string_value(value)) : "";
}

static long long number_at(const char *text, const struct span *member)
{
    return strtoll(text + member->value, NULL, 10);
}

static struct denial parse_denial(struct arena *arena, const char *text, const struct span *object)
{
    struct denial denial = { "", "", "", "", "", .count = 1 };
    for (struct span member = { 0 }; span_next(text, object, &member);)
        if (is_key(text, &member, "operation"))
            denial.operation = string_at(arena, text, &member);
        else if (is_key(text, &member, "target"))
            denial.target = string_at(arena, text, &member);
        else if (is_key(text, &member, "count"))
            denial.count = (uint64_t)number_at(text, &member);
        else if (is_key(text, &member, "rule"))
            denial.rule = string_at(arena, text, &member);
        else if (is_key(text, &member, "fix"))
            denial.fix = string_at(arena, text, &member);
    denial_recognise(&denial);
    return denial;
}

static enum approval parse_approval(const char *name)
{
    enum approval approval = APPROVAL_PENDING;
    while (approval != APPROVAL_UNNEEDED && !text_is(name, approval_name(approval)))
        approval--;
    return approval;
}

static void take_placement(const char *quoted, struct past_run *run)
{
    run->is_on_host_alone = text_after(quoted, "\"host\"");
    run->on_host = run->is_on_host_alone || text_after(quoted, "\"split\"");
    run->is_undo = text_after(quoted, "\"undo\"");
}

static void take_changes(const struct span *counts, struct past_run *run)
{
    for (struct span count = { 0 }; span_next(run->json, counts, &count);) {
        uint64_t number = (uint64_t)number_at(run->json, &count);
        run->changes += number;
        run->created += is_key(run->json, &count, "created") ? number : 0;
        run->removed += is_key(run->json, &count, "removed") ? number : 0;
    }
}

static struct strings strings_at(struct arena *arena, const char *text, const struct span *list)
{
    struct strings strings = { 0 };
    for (struct span item = { 0 }; text[list->value] == '[' && span_next(text, list, &item);)
        vec_push(arena, &strings, string_at(arena, text, &item));
    return strings;
}

static const char *bytes_of(struct arena *arena, const char *latin)
{
    AUTO_BUF struct buf bytes = { 0 };
    uint32_t point;
    for (size_t size; (size = text_decode(latin, strnlen(latin, 2), &point)) > 0; latin += size)
        buf_putc(&bytes, (char)point);
    return arena_strdup(arena, buf_str(&bytes));
}

static void parse_rare_member(struct arena *arena, const struct span *member, struct past_run *run)
{
    const char *text = run->json;
    if (is_key(text, member, "parent")) {
        run->parent = string_at(arena, text, member);
    } else if (is_key(text, member, "project_bytes")) {
        run->project = bytes_of(arena, string_at(arena, text, member));
    } else if (is_key(text, member, "isolation")) {
        run->isolation = string_at(arena, text, member);
    } else if (is_key(text, member, "calls")) {
        run->calls = (uint64_t)number_at(text, member);
    } else if (is_key(text, member, "background")) {
        run->is_background = text[member->value] == 't';
    } else if (is_key(text, member, "learned")) {
        run->is_learning = true;
        run->learned = strings_at(arena, text, member);
    }
}

static void take_status(const struct span *member, struct past_run *run)
{
    run->status = (int)number_at(run->json, member);
    run->lacks_status = run->json[member->value] == 'n';
}

static void parse_member(struct arena *arena, const struct span *member, struct past_run *run)
{
    const char *text = run->json;
    if (is_key(text, member, "time"))
        run->time = (time_t)number_at(text, member);
    else if (is_key(text, member, "project"))
        run->project = string_at(arena, text, member);
    else if (is_key(text, member, "line"))
        run->line = string_at(arena, text, member);
    else if (is_key(text, member, "placement"))
        take_placement(text + member->value, run);
    else if (is_key(text, member, "retry"))
        run->is_retry = text[member->value] == 't';
    else if (is_key(text, member, "approval"))
        run->approval = parse_approval(string_at(arena, text, member));
    else if (is_key(text, member, "status"))
        take_status(member, run);
    else if (is_key(text, member, "finished"))
        run->is_unfinished = text[member->value] == 'f';
    else if (is_key(text, member, "session"))
        run->session = string_at(arena, text, member);
    else if (is_key(text, member, "id"))
        run->id = string_at(arena, text, member);
    else if (is_key(text, member, "changed") && text[member->value] == '{')
        take_changes(member, run);
    else if (is_key(text, member, "denials"))
        for (struct span item = { 0 }; span_next(text, member, &item);)
            vec_push(arena, &run->denials, parse_denial(arena, text, &item));
    else if (is_key(text, member, "limit"))
        run->limit = string_at(arena, text, member);
    else if (is_key(text, member, "cpu_ms"))
        run->cpu_ms = (uint64_t)number_at(text, member);
    else if (is_key(text, member, "peak_memory"))
        run->peak_memory = (uint64_t)number_at(text, member);
    else if (is_key(text, member, "started"))
        run->started = (time_t)number_at(text, member);
    else if (is_key(text, member, "hosts"))
        run->hosts = strings_at(arena, text, member);
    else
        parse_rare_member(arena, member, run);
}

bool history_parse(struct arena *arena, const char *text, struct past_run *run)
{
    *run = (struct past_run){ .json = text, .id = "", .project = "", .line = "" };
    run->limit = run->session = run->parent = run->isolation = "";
    struct span root = span_root(text), member = { 0 };
    if (!span_next(text, &root, &member) || !is_key(text, &member, "version") ||
        number_at(text, &member) != AUDIT_VERSION)
        return false;
    while (span_next(text, &root, &member))
        parse_member(arena, &member, run);
    run->started = run->started ? run->started : run->time;
    if (run->calls > 0)
        run->denials.len = run->changes = run->created = run->removed = 0;
    return run->time > 0 && text[member.end] == '}' && member.end + 1 == root.end;
}

static bool passes(const struct history_filter *filter, const struct past_run *run)
{
    if (run->time < filter->since || (filter->until && run->time >= filter->until) ||
        (filter->session && !text_is(run->session, filter->session)) ||
        (filter->project && !path_below(run->project, filter->project)))
        return false;
    enum outcome outcome = history_outcome(run);
    return !filter->outcome || text_is(filter->outcome, outcome_name(outcome)) ||
           (text_is(filter->outcome, "retry") && run->is_retry) ||
           (text_is(filter->outcome, "host") && run->on_host && outcome < OUTCOME_REFUSED);
}

/* Those that are not in the log yet go among the others, by their times. */
static void visit_begun(struct reading *reading, time_t before)
{
    for (; reading->now.begun.len > 0; reading->now.begun.len--) {
        const struct past_run *run = &reading->now.begun.items[reading->now.begun.len - 1];
        if (before && run->time >= before)
            return;
        if (*run->id && passes(reading->filter, run))
            reading->visit(reading->context, run);
    }
}

static struct sighting *find_sighting(const struct sightings *sightings, const char *id)
{
    return vec_find(sighting, &sightings->list, text_is(sighting->id, id));
}

static void visit_logged(struct reading *reading, const struct past_run *run)
{
    const struct sighting *earlier = find_sighting(&reading->before, run->id);
    struct sighting *latest = find_sighting(&reading->now, run->id);
    if (latest)
        latest->is_logged = true;
    if (earlier && !earlier->is_alive && run->is_unfinished)
        return; /* it was shown as killed, and has only been moved */
    vec_each (begun, &reading->now.begun)
        if (text_is(begun->id, run->id))
            begun->id = ""; /* it has reached the log meanwhile */
    visit_begun(reading, run->time);
    if (passes(reading->filter, run))
        reading->visit(reading->context, run);
}

static void read_line(struct reading *reading, const char *line, size_t len)
{
    /* A record that was appended to a torn one is still whole. */
    const char *start = line, *end = line + len;
    for (const char *next; (next = memmem(start + 1, (size_t)(end - start - 1), AUDIT_RECORD_START,
                                          strlen(AUDIT_RECORD_START)));
         start = next)
        reading->skipped++;

    AUTO_ARENA struct arena arena = { 0 };
    struct past_run run;
    if (history_parse(&arena, start, &run))
        visit_logged(reading, &run);
    else
        reading->skipped++;
}

/* If the file may still grow, half a line is left for the next time. */
static void read_lines(struct reading *reading, FILE *file, bool may_grow)
{
    AUTO_MEM char *line = NULL;
    size_t size = 0;
    for (ssize_t len; (len = getline(&line, &size, file)) > 0;) {
        if (may_grow && line[len - 1] != '\n') {
            fseeko(file, -len, SEEK_CUR);
            return;
        }
        if (*line != '\n')
            read_line(reading, line, (size_t)len);
    }
}

static bool is_set_aside(FILE *file, const char *path)
{
    struct stat opened, named;
    return fstat(fileno(file), &opened) < 0 || stat(path, &named) < 0 ||
           opened.st_ino != named.st_ino;
}

static int latest_first(const void *a, const void *b)
{
    time_t first = ((const struct past_run *)a)->time, second = ((const struct past_run *)b)->time;
    return (first < second) - (first > second);
}

/* Queues the runs that have begun and of which there is something new to show. */
static void read_begun(struct reading *reading)
{
    struct sightings *now = &reading->now;
    arena_free(&reading->before.arena);
    reading->before = *now;
    *now = (struct sightings){ 0 };
    struct begun_runs runs = running_list(&now->arena, reading->places);
    vec_each (begun, &runs) {
        struct past_run run;
        if (!history_parse(&now->arena, begun->json, &run))
            continue;
        const struct sighting *known = find_sighting(&reading->before, run.id);
        struct sighting sighting = { .denials = run.denials.len,
                                     .is_alive = begun->is_alive,
                                     .is_logged = known && known->is_logged };
        snprintf(sighting.id, sizeof sighting.id, "%s", run.id);
        vec_push(&now->arena, &now->list, sighting);
        run.is_alive = begun->is_alive;
        run.denials_seen = known ? known->denials : 0;
        if (!known || (!known->is_logged &&
                       (known->denials < run.denials.len || known->is_alive != run.is_alive)))
            vec_push(&now->arena, &now->begun, run);
    }
    vec_sort(&now->begun, latest_first);
}

/* Returns whether to go on. */
static bool await_more(struct reading *reading)
{
    visit_begun(reading, 0);
    if (!reading->on_idle || !reading->on_idle())
        return false;
    read_begun(reading);
    return true;
}

static void reading_free(struct reading *reading)
{
    arena_free(&reading->now.arena);
    arena_free(&reading->before.arena);
}

static int read_file(struct reading *reading, const char *path, bool follows, struct err *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : err_sys(err, "open %s", path);
    while (follows && !is_set_aside(file, path) && !ferror(file)) {
        clearerr(file);
        read_lines(reading, file, true);
        follows = await_more(reading);
    }
    if (!ferror(file))
        clearerr(file);
    read_lines(reading, file, false);
    int result = ferror(file) ? err_sys(err, "read %s", path) : 0;
    fclose(file);
    return result;
}

int history_follow(const struct places *places, const struct history_filter *filter,
                   history_visit_fn *visit, bool (*on_idle)(void), void *context, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    __attribute__((cleanup(reading_free))) struct reading reading = { places, filter, visit,
                                                                      context, .on_idle = on_idle };
    read_begun(&reading);
    struct strings files = audit_files(&arena, places);
    const char *current = files.items[--files.len];
    vec_each (file, &files)
        if (read_file(&reading, *file, false, err) < 0)
            return err_result(err);
    do {
        if (read_file(&reading, current, on_idle != NULL, err) < 0)
            return err_result(err);
    } while (await_more(&reading));
    return reading.skipped;
}

int history_read(const struct places *places, const struct history_filter *filter,
                 history_visit_fn *visit, void *context, struct err *err)
{
    return history_follow(places, filter, visit, NULL, context, err);
}
