/* request_rules: the items of network.allow, ask and deny, and a bare policy's like lists.
 *
 * An item that is wrong in any part closes its domains, because the part may have narrowed it. */
#include "base/mem.h"
#include "base/text.h"
#include "policy/condition.h"
#include "policy/hosts.h"
#include "policy/url_path.h"
#include "record/json.h"
#include "settings/readings.h"
#include "settings/stages.h"

static const struct list {
    enum key key;
    enum verdict verdict;
    enum request_access access;
    bool joins_host; /* it is written HOST/PATH */
} lists[] = {
    { KEY_NETWORK_ALLOW, VERDICT_ALLOW, ACCESS_ANY, false },
    { KEY_NETWORK_ASK, VERDICT_ASK, ACCESS_ANY, false },
    { KEY_NETWORK_DENY, VERDICT_DENY, ACCESS_ANY, false },
    { KEY_ALLOW_GETS, VERDICT_ALLOW, ACCESS_READS, true },
    { KEY_ALLOW_REQUESTS, VERDICT_ALLOW, ACCESS_ANY, true },
    { KEY_ASK_REQUESTS, VERDICT_ASK, ACCESS_ANY, true },
    { KEY_ASK_WRITES, VERDICT_ASK, ACCESS_WRITES, true },
    { KEY_DENY_REQUESTS, VERDICT_DENY, ACCESS_ANY, true },
    { KEY_DENY_WRITES, VERDICT_DENY, ACCESS_WRITES, true },
};

static const struct list *find_list(enum key key)
{
    for (size_t i = 0; i < COUNT(lists); i++)
        if (lists[i].key == key)
            return &lists[i];
    return NULL;
}

/* Reading goes on after a fault, to find every domain. The first fault is the one reported. */
struct reading {
    struct arena *arena;
    const struct list *list;
    struct request_rule rule;
    const char *fault;
    bool lost_host;
};

static void find_fault(struct reading *reading, const char *field, const char *fault)
{
    if (fault && !reading->fault)
        reading->fault = field ? arena_printf(reading->arena, "%.60s: %s", field, fault) : fault;
}

static const char *read_text(struct reading *reading, const char *field, const json_t *value)
{
    if (json_string_length(value) == 0)
        find_fault(reading, field, "expected a string that is not empty");
    return arena_strdup(reading->arena, json_is_string(value) ? json_string_value(value) : "");
}

/* One string, or a list of at least one. */
static struct strings read_texts(struct reading *reading, const char *field, const json_t *value)
{
    struct strings texts = { 0 };
    for (size_t i = 0; i == 0 || i < json_array_size(value); i++)
        vec_push(
            reading->arena, &texts,
            read_text(reading, field, json_is_array(value) ? json_array_get(value, i) : value));
    return texts;
}

static void add_host(struct reading *reading, const char *field, const char *text,
                     struct request_scope *scope)
{
    const char *fault = host_pattern_parse(text, reading->list->verdict, &(struct host_entry){ 0 });
    find_fault(reading, field, fault);
    if (!fault)
        vec_push(reading->arena, &scope->hosts, text);
    if (!fault || scope != &reading->rule.scope)
        return;
    reading->lost_host = true;
    if (reading->list->verdict == VERDICT_ALLOW)
        return;
    struct strings meant = readings_of_host(reading->arena, text);
    vec_each (host, &meant)
        vec_push(reading->arena, &scope->hosts, *host);
}

static void add_path(struct reading *reading, const char *field, const char *text,
                     struct strings *paths)
{
    find_fault(reading, field, url_pattern_fault(reading->arena, text));
    vec_push(reading->arena, paths, text);
}

static void read_joined(struct reading *reading, const json_t *value, struct request_scope *scope)
{
    const char *text = read_text(reading, NULL, value), *path = strchr(text, '/');
    add_host(reading, NULL, arena_strndup(reading->arena, text, strcspn(text, "/")), scope);
    if (path && path[1])
        add_path(reading, NULL, path, &scope->paths);
}

/* Returns whether it is one of the fields that a rule and an exception share. */
static bool read_scope_field(struct reading *reading, const char *field, const json_t *value,
                             struct request_scope *scope)
{
    if (text_is(field, "when")) {
        scope->when = read_text(reading, field, value);
        return true;
    }
    if (reading->list->joins_host) {
        if (text_is(field, "path"))
            read_joined(reading, value, scope);
        return text_is(field, "path");
    }
    if (!text_among(field, "domain path"))
        return false;
    struct strings texts = read_texts(reading, field, value);
    vec_each (text, &texts) {
        if (text_is(field, "domain"))
            add_host(reading, field, *text, scope);
        else
            add_path(reading, field, *text, &scope->paths);
    }
    return true;
}

static void read_mutations(struct reading *reading, const json_t *list,
                           struct request_exception *exception)
{
    exception->is_graphql = true;
    if (!json_is_array(list))
        find_fault(reading, "mutations", "expected a list, in [ ]");
    else if (json_array_size(list) > 0)
        exception->mutations = read_texts(reading, "mutations", list);
}

static void read_exception(struct reading *reading, json_t *item)
{
    struct request_exception exception = { 0 };
    const char *field;
    json_t *value;
    if (json_is_string(item))
        read_scope_field(reading, "path", item, &exception.scope);
    else if (json_object_size(item) == 0)
        find_fault(reading, "unless", "expected a path, or an object that is not empty");
    json_object_foreach (item, field, value) {
        if (text_is(field, "mutations"))
            read_mutations(reading, value, &exception);
        else if (!read_scope_field(reading, field, value, &exception.scope))
            find_fault(reading, field, "an item of unless has no such field");
    }
    vec_push(reading->arena, &reading->rule.unless, exception);
}

/* Returns whether it is one of the fields that only ask and deny have. */
static bool read_restricting_field(struct reading *reading, const char *field, const json_t *value)
{
    struct request_rule *rule = &reading->rule;
    if (text_is(field, "unless")) {
        if (!json_is_array(value))
            find_fault(reading, field, "expected a list, in [ ]");
        for (size_t i = 0; i < json_array_size(value); i++)
            read_exception(reading, json_array_get(value, i));
    } else if (text_is(field, "yesLasts")) {
        const char *span = read_text(reading, field, value);
        rule->yes_is_single = text_is(span, "request");
        if (!text_among(span, "request session"))
            find_fault(reading, field, "expected \"request\" or \"session\"");
    } else if (text_is(field, "yesCovers")) {
        struct strings texts = read_texts(reading, field, value);
        vec_each (text, &texts)
            add_path(reading, field, *text, &rule->yes_covers);
    } else {
        return false;
    }
    return true;
}

static void read_field(struct reading *reading, const char *field, const json_t *value)
{
    struct request_rule *rule = &reading->rule;
    bool allows = rule->verdict == VERDICT_ALLOW;
    if (text_is(field, "access") && !reading->list->joins_host) {
        rule->access = allows ? ACCESS_READS : ACCESS_WRITES;
        if (!text_is(read_text(reading, field, value), allows ? "read" : "write"))
            find_fault(reading, field, allows ? "expected \"read\"" : "expected \"write\"");
    } else if (!text_is(field, "reason") && /* shown as part of the entry's text */
               !read_scope_field(reading, field, value, &rule->scope) &&
               (allows || !read_restricting_field(reading, field, value))) {
        find_fault(reading, field, "an entry of this list has no such field");
    }
}

static struct reading read_item(struct arena *arena, const struct entry *entry, json_t *item)
{
    const struct list *list = find_list(entry->key);
    const char *host_field = list->joins_host ? "path" : "domain";
    struct reading reading = {
        .arena = arena,
        .list = list,
        .rule = { .verdict = list->verdict, .access = list->access, .origin = entry->origin },
    };
    const char *field;
    json_t *value;
    if (json_is_string(item) && list->joins_host)
        read_joined(&reading, item, &reading.rule.scope);
    else if (json_is_string(item))
        add_host(&reading, NULL, entry->value, &reading.rule.scope);
    json_object_foreach (item, field, value)
        if (!json_is_null(value))
            read_field(&reading, field, value);
    if (reading.rule.scope.hosts.len == 0)
        find_fault(&reading, NULL,
                   arena_printf(arena, "expected a host, or an object with \"%s\"", host_field));
    return reading;
}

const char *request_rules_add(struct settings *s, struct entry entry, const json_t *value)
{
    static const enum key feeds[] = {
        [VERDICT_DENY] = KEY_NETWORK_DENY,
        [VERDICT_ASK] = KEY_NETWORK_ASK,
        [VERDICT_ALLOW] = KEY_NETWORK_ALLOW,
    };
    struct reading reading = read_item(s->arena, &entry, (json_t *)value);
    if (reading.rule.scope.hosts.len == 0)
        return reading.fault;
    if (reading.lost_host)
        s->unreadable[entry.key] |= SCOPE_BIT(entry.origin.scope);
    entry.json = json_is_object(value) ? entry.value : NULL;
    entry.feeds = feeds[reading.list->verdict];
    vec_push(s->arena, &s->entries, entry);
    return reading.fault;
}

static void add_hosts(struct settings *s, const struct request_rule *rule, struct text_rules *to)
{
    vec_each (text, &rule->scope.hosts)
        vec_push(s->arena, to, { *text, rule->origin });
}

/* Only allowedDomains opens the host's loopback. */
static void open_hosts(struct settings *s, const struct request_rule *rule)
{
    vec_each (text, &rule->scope.hosts) {
        struct host_entry parsed;
        if (!host_entry_parse(*text, VERDICT_ALLOW, &parsed) && !host_is_loopback(&parsed.host))
            vec_push(s->arena, &s->policy.net.allow, { *text, rule->origin });
    }
}

static void check_condition(struct settings *s, const struct request_rule *rule, const char *when)
{
    const char *fault = when ? condition_fault(s->arena, when) : NULL;
    if (fault)
        note_add(s,
                 (struct note){
                     .code = "unsupported-condition",
                     .is_error = true,
                     .on_every_run = true,
                     .origin = rule->origin,
                     .message =
                         arena_printf(s->arena,
                                      "%.200s refuses every request that it has to judge, because "
                                      "its condition cannot be evaluated: %s",
                                      rule->origin.text, fault),
                     .fix = "keep to comparisons, in, startsWith, endsWith, contains and matches",
                 });
}

static void add_narrow_rule(struct settings *s, const struct request_rule *rule)
{
    vec_push(s->arena, &s->policy.net.requests, *rule);
    if (!s->policy.net.tls.terminate)
        note_add(
            s, (struct note){
                   .code = "needs-termination",
                   .is_error = true,
                   .origin = rule->origin,
                   .message = arena_printf(
                       s->arena, "%.200s closes its whole domain, because requests cannot be read",
                       rule->origin.text),
                   .fix = "set sandbox.network.tlsTerminate in the user's settings",
               });
    check_condition(s, rule, rule->scope.when);
    vec_each (exception, &rule->unless)
        check_condition(s, rule, exception->scope.when);
}

static void add_rule(struct settings *s, const struct entry *entry)
{
    struct net_policy *net = &s->policy.net;
    AUTO_JSON json_t *item =
        entry->json ? json_loads(entry->json, 0, NULL) : json_string(entry->value);
    struct reading reading = read_item(s->arena, entry, item);
    const struct request_rule *rule = &reading.rule;
    struct text_rules *whole[] = {
        [VERDICT_DENY] = &net->deny,
        [VERDICT_ASK] = &net->ask,
        [VERDICT_ALLOW] = &net->allow_whole,
    };
    if (reading.fault) {
        add_hosts(s, rule, &net->deny);
        return;
    }
    if (rule->verdict == VERDICT_ALLOW)
        open_hosts(s, rule);
    if (rule->access != ACCESS_ANY || rule->scope.paths.len || rule->scope.when || rule->unless.len)
        add_narrow_rule(s, rule);
    else
        add_hosts(s, rule, whole[rule->verdict]);
}

void request_rules_build(struct settings *s)
{
    vec_each (entry, &s->entries)
        if (!entry->drop && find_list(entry->key))
            add_rule(s, entry);
}
