#include "cli/rules/learned.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/rules/access.h"
#include "policy/files.h"
#include "record/fix.h"
#include "record/history.h"
#include "record/secrets.h"

enum {
    SIBLINGS_MIN = 3, /* this many grants in one directory are seldom the last */
    NOTES_MAX = 10,
};

struct reading {
    const struct settings *settings;
    struct arena *arena;
    struct lessons *out;
    json_t *seen; /* as its keys */
};

static bool is_new(struct reading *reading, const char *text)
{
    return !json_object_get(reading->seen, text) &&
           json_object_set_new_nocheck(reading->seen, text, json_null()) == 0;
}

static void note(struct reading *reading, const char *text)
{
    struct strings *notes = &reading->out->notes;
    if (notes->len <= NOTES_MAX && is_new(reading, text))
        vec_push(reading->arena, notes,
                 notes->len < NOTES_MAX ? text : "There is more in: cordon log --project .");
}

static bool is_open(const struct settings *settings, const char *operation, const char *target)
{
    struct answer answer;
    return access_ask(settings->arena, &settings->policy, operation, target, &answer,
                      &(struct err){ 0 }) == 0 &&
           answer.decision.verdict == VERDICT_ALLOW;
}

static bool has_rule(const struct settings *settings, const char *rule)
{
    return vec_find(entry, &settings->entries,
                    entry->key == KEY_ALLOW && !entry->drop && text_is(entry->origin.text, rule));
}

/* The words in which a denial would advise against this grant, or NULL. */
static const char *objection_to(const struct settings *settings, const char *path)
{
    struct denial denial = denial_for_ungranted(settings->arena, &settings->policy.places, path);
    return denial_grants_write(&denial) ? NULL : denial.fix;
}

static void take_path(struct reading *reading, struct lesson lesson)
{
    const struct settings *settings = reading->settings;
    const char *path = lesson.value;
    if (*path != '/' || path_rules_find(&settings->policy.files.allow_write, path))
        return;
    /* A grant would open where the link leads, which nobody has seen. */
    const char *objection = text_is(path_resolve(reading->arena, "/", path, NULL), path)
                                ? objection_to(settings, path)
                                : "it leads through a symlink now";
    if (objection)
        note(reading, arena_printf(reading->arena, "%s was written to: %s",
                                   settings_show_path(settings, path), objection));
    else
        vec_push(reading->arena, &reading->out->list, lesson);
}

static void take_grant(struct reading *reading, const char *grant, const char *line)
{
    struct arena *arena = reading->arena;
    char *value = arena_strdup(arena, grant);
    const char *kind = strsep(&value, "=");
    if (!value)
        return;
    line = arena_strdup(arena, line);
    if (strstr(value, SECRET_MARK) || text_ends(value, "...") || strstr(value, "\\x"))
        note(reading, arena_printf(arena, "The log does not have the whole of: %s", grant));
    else if (text_is(kind, "write"))
        take_path(reading, (struct lesson){ KEY_ALLOW_WRITE, value, line });
    else if (text_is(kind, "domain") && !is_open(reading->settings, "connect", value))
        vec_push(arena, &reading->out->list, { KEY_ALLOWED_DOMAINS, value, line });
    else if (text_is(kind, "rule") && !has_rule(reading->settings, value))
        vec_push(arena, &reading->out->list, { KEY_ALLOW, value, line });
    else if (text_is(kind, "ask"))
        note(reading,
             arena_printf(
                 arena,
                 "\"%s\" was let through, and will be asked about again: a rule asks for that.",
                 value));
}

static void take_run(void *context, const struct past_run *run)
{
    struct reading *reading = context;
    const struct settings *settings = reading->settings;
    if (!run->is_learning || !text_is(run->project, settings->policy.places.project))
        return;
    vec_each (grant, &run->learned)
        if (is_new(reading, *grant))
            take_grant(reading, *grant, run->line);
    vec_each (denial, &run->denials)
        if (!is_open(settings, denial->operation, denial->target))
            note(reading,
                 arena_printf(reading->arena, "Blocked even while learning: %s %s%s%s",
                              denial->operation, settings_show_path(settings, denial->target),
                              *denial->fix ? ": " : "", denial->fix));
}

/* From the last label back, so that the hosts of a domain are together. */
static int compare_hosts(const char *a, const char *b)
{
    size_t i = strcspn(a, ":"), j = strcspn(b, ":");
    for (; i > 0 && j > 0; i--, j--)
        if (a[i - 1] != b[j - 1])
            return a[i - 1] - b[j - 1];
    return i == j ? strcmp(a, b) : (i > j) - (i < j);
}

static int in_order(const void *left, const void *right)
{
    const struct lesson *a = left, *b = right;
    if (a->key != b->key)
        return (a->key > b->key) - (a->key < b->key);
    if (a->key == KEY_ALLOW_WRITE)
        return path_compare(a->value, b->value);
    return a->key == KEY_ALLOWED_DOMAINS ? compare_hosts(a->value, b->value)
                                         : strcmp(a->value, b->value);
}

/* Sorts them, and drops each path that lies in another. */
static void tidy(struct lessons *lessons)
{
    size_t kept = 0;
    vec_sort(&lessons->list, in_order);
    vec_each (lesson, &lessons->list)
        if (kept == 0 || lesson->key != KEY_ALLOW_WRITE ||
            !path_below(lesson->value, lessons->list.items[kept - 1].value))
            lessons->list.items[kept++] = *lesson;
    lessons->list.len = kept;
}

static bool may_stand_for_all(const struct settings *settings, const char *dir)
{
    const struct places *places = &settings->policy.places;
    return path_depth(dir) >= 2 && !fix_is_shared(places, dir) &&
           !path_below(places->project, dir) && !objection_to(settings, dir);
}

static void join_siblings(const struct settings *settings, struct lessons *lessons)
{
    struct arena *arena = settings->arena;
    AUTO_JSON json_t *counts = json_object();
    for (size_t i = 0, len = lessons->list.len; i < len; i++) {
        struct lesson lesson = lessons->list.items[i];
        if (lesson.key != KEY_ALLOW_WRITE)
            continue;
        lesson.value = path_parent(arena, lesson.value);
        json_int_t count = json_integer_value(json_object_get(counts, lesson.value)) + 1;
        json_object_set_new_nocheck(counts, lesson.value, json_integer(count));
        if (count == SIBLINGS_MIN && may_stand_for_all(settings, lesson.value))
            vec_push(arena, &lessons->list, lesson);
    }
}

void learned_find(const struct settings *settings, time_t since, struct lessons *out)
{
    struct err err;
    const struct places *places = &settings->policy.places;
    AUTO_JSON json_t *seen = json_object();
    struct reading reading = { settings, settings->arena, out, seen };
    struct history_filter filter = { .since = since, .project = places->project };
    *out = (struct lessons){ 0 };
    if (history_read(places, &filter, take_run, &reading, &err) < 0)
        note(&reading,
             arena_printf(settings->arena, "What --learn has seen is left out: %s", err.text));
    tidy(out);
    join_siblings(settings, out);
    tidy(out);
}
