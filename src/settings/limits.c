/* limits: cordon.limits and --limit, and the size of undo's store. Each limit is one entry, and the
 * strictest of a name holds.
 *
 * A faulty value is fatal, because no reading of it is sure to be as strict as was meant. */
#include "base/size.h"
#include "base/text.h"
#include "record/json.h"
#include "settings/stages.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#define NAMES "memory, processes, seconds or diskReserve"

enum {
    PROCESSES_AT_LEAST = 4096,
    PROCESSES_PER_CORE = 256,
    COUNT_MAX = 999999999,
};

static const char *const expected[] = {
    [LIMIT_MEMORY] = "a size of 1M or more, such as 512M or 4G",
    [LIMIT_PROCESSES] = "a whole number of 1 or more, such as 500",
    [LIMIT_SECONDS] = "a whole number of 1 or more, such as 600",
    [LIMIT_DISK_RESERVE] = "a size such as 512M or 4G, or 0 for none",
};

/* A size of a few bytes is a unit that was left out. */
static bool parse_value(enum limit_kind kind, const char *text, uint64_t *out)
{
    if (kind == LIMIT_MEMORY)
        return size_parse(text, out) && *out >= SIZE_MIB(1);
    if (kind == LIMIT_DISK_RESERVE)
        return size_parse(text, out) && (*out == 0 || *out >= 4096);
    *out = strtoull(text, NULL, 10);
    return !text[strspn(text, "0123456789")] && *out >= 1 && *out <= COUNT_MAX;
}

/* `entry` has the name in `group`. `place` starts an error. */
static int add(struct settings *s, struct entry entry, const char *place, struct err *err)
{
    enum limit_kind kind = limit_named(entry.group);
    uint64_t value;
    if (kind == LIMIT_COUNT)
        return err_set(err, EINVAL, "%s: \"%.100s\" is not " NAMES, place, entry.group);
    if (!parse_value(kind, entry.value, &value))
        return err_set(err, EINVAL, "%s: %s is \"%.100s\"; expected %s", place, entry.group,
                       entry.value, expected[kind]);
    entry.origin.text = arena_printf(s->arena, "%s=%s", entry.group, entry.value);
    vec_push(s->arena, &s->entries, entry);
    return 0;
}

static const char *text_of(struct arena *arena, const json_t *value)
{
    if (json_is_string(value))
        return arena_strdup(arena, json_string_value(value));
    if (json_is_number(value))
        return arena_printf(arena, "%.15g", json_number_value(value));
    char *text = arena_alloc(arena, 101);
    json_dumpb(value, text, 100, JSON_COMPACT | JSON_ENCODE_ANY);
    return text;
}

int limits_collect(struct settings *s, struct entry entry, json_t *object, struct err *err)
{
    const char *place = arena_printf(s->arena, "%s: %s", entry.origin.file, entry.origin.key);
    if (entry.source->credentials_only)
        return 0;
    if (!json_is_object(object))
        return err_set(err, EINVAL, "%s: expected an object, such as {\"memory\": \"4G\"}", place);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (json_is_null(value) || unknown_is_comment(name))
            continue;
        entry.group = arena_strdup(s->arena, name);
        entry.value = text_of(s->arena, value);
        if (add(s, entry, place, err) < 0)
            return err_result(err);
    }
    return 0;
}

int limits_collect_flags(struct settings *s, const struct source *source,
                         const struct strings *flags, struct err *err)
{
    vec_each (flag, flags) {
        const char *sign = strchr(*flag, '=');
        if (!sign)
            return err_set(err, EINVAL,
                           "--limit %.100s: expected NAME=VALUE, such as memory=4G; NAME is " NAMES,
                           *flag);
        struct entry entry = {
            .key = KEY_LIMITS,
            .feeds = KEY_LIMITS,
            .source = source,
            .origin = { SCOPE_CLI, source->file, "command line", *flag },
            .group = arena_strndup(s->arena, *flag, (size_t)(sign - *flag)),
            .value = sign + 1,
        };
        if (add(s, entry, source->file, err) < 0)
            return err_result(err);
    }
    return 0;
}

static uint64_t default_processes(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    int scaled = count * PROCESSES_PER_CORE;
    return (uint64_t)(scaled > PROCESSES_AT_LEAST ? scaled : PROCESSES_AT_LEAST);
}

static uint64_t value_of(const struct entry *entry)
{
    uint64_t value = 0;
    parse_value(limit_named(entry->group), entry->value, &value);
    return value;
}

/* Drops the others. Of a reserve, the largest leaves a command the least. */
static struct entry *keep_strictest(struct settings *s, enum limit_kind kind)
{
    struct entry *strictest = NULL;
    vec_each (entry, &s->entries) {
        if (entry->key != KEY_LIMITS || entry->drop || limit_named(entry->group) != kind)
            continue;
        if (!strictest || (kind == LIMIT_DISK_RESERVE ? value_of(entry) > value_of(strictest)
                                                      : value_of(entry) < value_of(strictest)))
            strictest = entry;
    }
    vec_each (entry, &s->entries)
        if (strictest && entry != strictest && entry->key == KEY_LIMITS &&
            limit_named(entry->group) == kind)
            entry_drop(entry, DROP_OVERRIDDEN, "overridden", &strictest->origin);
    return strictest;
}

static bool is_users_choice(const struct settings *s, enum limit_kind kind)
{
    return vec_find(entry, &s->entries,
                    entry->key == KEY_LIMITS && limit_named(entry->group) == kind &&
                        entry_in(entry, SCOPES_TRUSTED));
}

void limits_build(struct settings *s)
{
    struct limits *limits = &s->policy.limits;
    limits->of[LIMIT_PROCESSES].value = default_processes();
    limits->keeps_default_reserve = !is_users_choice(s, LIMIT_DISK_RESERVE);
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        struct entry *entry = keep_strictest(s, kind);
        struct limit *limit = &limits->of[kind];
        if (entry && limit->value && value_of(entry) > limit->value && !is_users_choice(s, kind))
            entry_drop(entry, DROP_SCOPE, "a project's settings may not raise the default", NULL);
        else if (entry)
            *limit = (struct limit){ value_of(entry), entry->origin };
    }
}

/* The members of cordon.undo. A faulty one is noted, and keeps its default. */

enum {
    DAYS_MAX = 3650
};

#define SIZE_MOST 1e18

static const struct undo_policy defaults = {
    .enabled = true, .max_size = UINT64_C(4) << 30, .max_file_size = 512 << 20, .days = 7
};

static const char *read_size(const json_t *value, uint64_t *out)
{
    uint64_t size = 0;
    double number = json_number_value(value);
    if (json_is_string(value))
        size_parse(json_string_value(value), &size);
    else if (number > 0 && number <= SIZE_MOST)
        size = (uint64_t)number;
    if (size == 0)
        return "expected a size such as \"512M\" or \"4G\"";
    *out = size;
    return NULL;
}

static const char *read_member(struct undo_policy *undo, const char *name, const json_t *value)
{
    if (text_is(name, "maxSize"))
        return read_size(value, &undo->max_size);
    if (text_is(name, "maxFileSize"))
        return read_size(value, &undo->max_file_size);
    if (text_is(name, "enabled")) {
        undo->enabled = !json_is_false(value);
        return json_is_boolean(value) ? NULL : "expected true or false, without quotes";
    }
    if (!text_is(name, "days"))
        return "it is not enabled, maxSize, maxFileSize or days";
    double days = json_number_value(value);
    if (days < 1 || days > DAYS_MAX || days != (unsigned)days)
        return "expected a number of days from 1 to 3650";
    undo->days = (unsigned)days;
    return NULL;
}

void undo_build(struct settings *s)
{
    s->policy.undo = defaults;
    s->policy.undo.disk_limits = &s->policy.limits;
    const struct entry *entry = settings_find(s, KEY_UNDO, SCOPES_ALL);
    if (!entry)
        return;
    AUTO_JSON json_t *object = json_loads(entry->json, JSON_DECODE_INT_AS_REAL, NULL);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const char *fault = json_is_null(value) ? NULL : read_member(&s->policy.undo, name, value);
        if (fault)
            note_faulty_part(s, entry, arena_printf(s->arena, "%.100s: %s", name, fault));
    }
}
