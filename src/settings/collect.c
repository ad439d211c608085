/* collect: one file's JSON becomes entries. Faults are repaired towards the stricter reading and
 * noted; in a strict dialect they are fatal. */
#include "base/mem.h"
#include "base/text.h"
#include "policy/hosts.h"
#include "record/json.h"
#include "settings/readings.h"
#include "settings/stages.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

static void add(struct settings *s, struct entry entry)
{
    vec_push(s->arena, &s->entries, entry);
}

static const char *dump(struct arena *arena, const json_t *value)
{
    AUTO_MEM char *text =
        json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!text)
        mem_exhausted();
    /* Every number is read as a real, so that a huge one in a foreign key is no error. */
    if (json_is_real(value) && text_ends(text, ".0"))
        text[strlen(text) - 2] = '\0';
    return arena_strdup(arena, text);
}

static const char *written(struct arena *arena, const json_t *value)
{
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_is_string(value) ? arena_strdup(arena, json_string_value(value))
                                 : dump(arena, value);
}

static const char *read_bool(struct settings *s, struct entry entry, const json_t *value)
{
    bool understood = text_is(entry.value, "true") || text_is(entry.value, "false");
    entry.number =
        understood ? entry.value[0] == 't' : !!(key_info(entry.key)->flags & KEY_RESTRICTS);
    if (entry.key == KEY_NESTED_NAMESPACES)
        entry.feeds = KEY_USER_NAMESPACES;
    if (understood || entry.key != KEY_FAIL_IF_UNAVAILABLE)
        add(s, entry);
    return json_is_boolean(value) ? NULL : "expected true or false, without quotes";
}

static const char *read_number(struct settings *s, struct entry entry, const json_t *value)
{
    static const struct {
        unsigned max;
        const char *fault;
    } ranges[] = {
        [TYPE_PORT] = { UINT16_MAX, "expected a port from 1 to 65535" },
        [TYPE_DEPTH] = { 10, "expected a number from 1 to 10" },
        [TYPE_SECONDS] = { 3600, "expected a number of seconds from 1 to 3600" },
    };
    enum key_type type = key_info(entry.key)->type;
    double number = json_number_value(value);
    if (number < 1 || number > ranges[type].max || number != (unsigned)number)
        return ranges[type].fault;
    entry.number = (unsigned)number;
    add(s, entry);
    return NULL;
}

static const char *string_fault(const json_t *value)
{
    return json_string_length(value) > 0 ? NULL : "expected a string that is not empty";
}

static const char *read_string(struct settings *s, struct entry entry, const json_t *value)
{
    /* `hook install` writes this for Claude Code's own sandbox. To cordon it says nothing. */
    if (entry.key == KEY_EXCLUDED_COMMANDS && !string_fault(value) &&
        text_ends(json_string_value(value), " --caller claude --voucher *"))
        return NULL;
    bool disables = entry.key == KEY_DISABLE_BYPASS || entry.key == KEY_DISABLE_AUTO;
    if (disables || !string_fault(value))
        add(s, entry);
    if (disables && !text_is(entry.value, "disable"))
        return "expected \"disable\"";
    return string_fault(value);
}

static const char *read_mode(struct settings *s, struct entry entry, const json_t *value)
{
    enum mode mode;
    if (!json_is_string(value) || !mode_parse(entry.value, &mode))
        return "expected default, acceptEdits, plan, auto, dontAsk or bypassPermissions";
    entry.number = mode;
    add(s, entry);
    return NULL;
}

static const char *read_preset(struct settings *s, struct entry entry, const json_t *value)
{
    entry.number = !text_is(entry.value, "none");
    add(s, entry);
    return json_is_string(value) && text_among(entry.value, "standard none")
               ? NULL
               : "expected \"standard\" or \"none\"";
}

static const char *read_any(struct settings *s, struct entry entry, const json_t *value UNUSED)
{
    add(s, entry);
    return NULL;
}

static const char *const known_members[KEY_COUNT] = {
    [KEY_TLS_TERMINATE] = ("caCertPath caKeyPath excludeDomains extraCaCertPaths onlyWhereNeeded "
                           "maxTunnels handshakeTimeoutMs"),
    [KEY_SIGV4] = "streaming presigned sigv4a",
};

/* In managed settings these stop the run as any unknown key does, or are passed over. */
static const char *without_unknown_members(struct settings *s, const struct entry *entry,
                                           const json_t *value)
{
    AUTO_JSON json_t *kept = json_object();
    const char *name;
    json_t *member;
    json_object_foreach ((json_t *)value, name, member) {
        struct origin origin = entry->origin;
        origin.key = arena_printf(s->arena, "%s.%s", origin.key, name);
        if (text_among(name, known_members[entry->key]))
            json_object_set(kept, name, member);
        else if (!json_is_null(member))
            unknown_key(s, entry->source->dialect, &origin, name, member);
    }
    return dump(s->arena, kept);
}

static const char *read_object(struct settings *s, struct entry entry, const json_t *value)
{
    if (!json_is_object(value))
        return "expected an object";
    bool is_checked = known_members[entry.key] && entry.origin.scope == SCOPE_MANAGED;
    entry.json = is_checked ? without_unknown_members(s, &entry, value) : entry.value;
    add(s, entry);
    return NULL;
}

void collect_directory(struct settings *s, struct entry entry)
{
    entry.literal = true;
    entry.feeds = KEY_ADDITIONAL_DIRECTORIES;
    add(s, entry);
    entry.second = true;
    entry.feeds = KEY_ALLOW_WRITE;
    add(s, entry);
}

static const char *path_fault(const json_t *value)
{
    return json_string_length(value) < PATH_MAX ? string_fault(value)
                                                : "longer than the limit of 4095 bytes";
}

static const char *read_path(struct settings *s, struct entry entry, const json_t *value)
{
    if (path_fault(value))
        return path_fault(value);
    if (entry.key == KEY_ADDITIONAL_DIRECTORIES)
        collect_directory(s, entry);
    else
        add(s, entry);
    return NULL;
}

/* A misspelt field could have narrowed the entry. */
static const char *file_rule_fault(enum key key, json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (text_is(name, "path") || (key == KEY_FILES_ASK && text_among(name, "reason yesLasts")))
            continue;
        if (key == KEY_FILES_ALLOW)
            return "expected a path, or an object with only \"path\"";
        if (!text_is(name, "access") || !json_is_string(value) ||
            !text_is(json_string_value(value), "write"))
            return "beside \"path\", expected only \"access\": \"write\"";
    }
    return NULL;
}

static void add_file_rule(struct settings *s, struct entry entry, const json_t *path, bool hides)
{
    entry.value = entry.origin.text = written(s->arena, path);
    entry.feeds = entry.key == KEY_FILES_ALLOW ? KEY_ALLOW_WRITE : KEY_DENY_WRITE;
    add(s, entry);
    entry.second = true;
    entry.feeds = KEY_DENY_READ;
    if (hides)
        add(s, entry);
}

static const char *read_file_rule(struct settings *s, struct entry entry, const json_t *value)
{
    const json_t *paths = json_is_object(value) ? json_object_get(value, "path") : value;
    const char *fault = file_rule_fault(entry.key, (json_t *)value);
    bool allows = entry.key == KEY_FILES_ALLOW;
    bool hides = !allows && (fault || !json_object_get(value, "access"));
    if (fault && allows)
        return fault;
    const char *lasts = json_string_value(json_object_get(value, "yesLasts"));
    entry.asks_again = json_object_get(value, "yesLasts") && !(lasts && text_is(lasts, "session"));
    if (entry.asks_again && !fault && !(lasts && text_is(lasts, "request")))
        fault = "expected \"request\" or \"session\" for \"yesLasts\"";
    size_t count = json_array_size(paths) > 0 ? json_array_size(paths) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *path = json_is_array(paths) ? json_array_get(paths, i) : paths;
        if (path_fault(path))
            fault = path_fault(path);
        else
            add_file_rule(s, entry, path, hides);
    }
    return fault;
}

static const char *read_host(struct settings *s, struct entry entry, const json_t *value)
{
    struct host_entry parsed;
    if (string_fault(value))
        return string_fault(value);
    bool denies = entry.feeds == KEY_DENIED_DOMAINS;
    const char *fault =
        host_entry_parse(entry.value, denies ? VERDICT_DENY : VERDICT_ALLOW, &parsed);
    if (!fault)
        add(s, entry);
    if (!fault || !denies)
        return fault;
    /* Its scope's allows are withheld, but another scope may allow the host that was meant. */
    s->unreadable[entry.key] |= SCOPE_BIT(entry.origin.scope);
    struct strings meant = readings_of_host(s->arena, entry.value);
    vec_each (host, &meant) {
        entry.value = *host;
        add(s, entry);
        entry.second = true;
    }
    return fault;
}

static const char *read_addresses(struct settings *s, struct entry entry, const json_t *value)
{
    struct address_range range;
    if (!json_is_string(value) || !address_range_parse(entry.value, &range))
        return "expected an IP address or a range such as 10.0.0.0/8";
    add(s, entry);
    return NULL;
}

static const char *read_rule(struct settings *s, struct entry entry, const json_t *value)
{
    return string_fault(value) ? string_fault(value) : rules_add(s, entry);
}

static const char *variable_fault(const char *name)
{
    bool valid = name && *name && !isdigit((unsigned char)*name);
    for (; valid && *name; name++)
        valid = isalnum((unsigned char)*name) || strchr("_*?[]-!", *name);
    return valid ? NULL : "expected a variable's name, or a pattern such as *_TOKEN";
}

/* "$A, ${B} " can only mean to keep A and B from commands. */
static void deny_each_name(struct settings *s, struct entry entry, const char *text)
{
    entry.feeds = KEY_CREDENTIAL_VARIABLES;
    for (char *rest = readings_visible(s->arena, text), *name;
         (name = strsep(&rest, " \t\n,;${}%'\""));) {
        entry.value = entry.origin.text = name;
        if (!variable_fault(name))
            add(s, entry);
    }
}

/* {"GH_TOKEN": "deny"} */
static void deny_members(struct settings *s, struct entry entry, json_t *object)
{
    const char *name;
    json_t *mode;
    entry.feeds = KEY_DENY_READ;
    json_object_foreach (object, name, mode) {
        if (!*name || text_is(name, "mode") ||
            !text_among(written(s->arena, mode), "deny mask true"))
            continue;
        entry.value = entry.origin.text = arena_strdup(s->arena, name);
        if (entry.key == KEY_CREDENTIAL_VARIABLES)
            deny_each_name(s, entry, name);
        else if (strlen(name) < PATH_MAX)
            add(s, entry);
    }
}

static const char *read_credential(struct settings *s, struct entry entry, const json_t *value)
{
    bool file = entry.key == KEY_CREDENTIAL_FILES, bare = json_is_string(value);
    const json_t *name = bare ? value : json_object_get(value, file ? "path" : "name");
    if (!name) {
        deny_members(s, entry, (json_t *)value);
        return file ? "expected a path, or an object with \"path\" and \"mode\""
                    : "expected a name, or an object with \"name\" and \"mode\"";
    }
    const char *fault = file ? path_fault(name) : variable_fault(json_string_value(name));
    if (fault && !file && json_is_string(name))
        deny_each_name(s, entry, json_string_value(name));
    if (fault)
        return fault;

    const char *mode = bare ? "deny" : json_string_value(json_object_get(value, "mode"));
    entry.json = bare ? NULL : entry.value;
    entry.value = entry.origin.text = written(s->arena, name);
    entry.mask = mode && text_is(mode, "mask");
    entry.feeds = file ? KEY_DENY_READ : KEY_CREDENTIAL_VARIABLES;
    if (entry.mask && !file && glob_has_wildcard(entry.value)) {
        entry.mask = false;
        add(s, entry);
        return "a pattern can be denied; to mask a variable, name it";
    }
    add(s, entry);
    return entry.mask || (mode && text_is(mode, "deny")) ? NULL
                                                         : "expected the mode \"deny\" or \"mask\"";
}

static reader_fn *const readers[] = {
    [TYPE_BOOL] = read_bool,
    [TYPE_PORT] = read_number,
    [TYPE_DEPTH] = read_number,
    [TYPE_SECONDS] = read_number,
    [TYPE_STRING] = read_string,
    [TYPE_MODE] = read_mode,
    [TYPE_BOUNDARY] = boundary_read,
    [TYPE_PRESET] = read_preset,
    [TYPE_ANY] = read_any,
    [TYPE_FILE_RULES] = read_file_rule,
    [TYPE_REQUEST_RULES] = request_rules_add,
    [TYPE_OBJECT] = read_object,
    [TYPE_STRINGS] = read_string,
    [TYPE_PATHS] = read_path,
    [TYPE_HOSTS] = read_host,
    [TYPE_ADDRESSES] = read_addresses,
    [TYPE_RULES] = read_rule,
    [TYPE_CREDENTIALS] = read_credential,
    [TYPE_OBJECTS] = read_object,
    [TYPE_STRING_MAP] = read_string,
};

/* `used`: something was made of the value. Otherwise it stays on record as a dropped entry. */
static int fault(struct settings *s, struct entry entry, const char *cause, bool used,
                 struct err *err)
{
    if (entry.source->dialect->is_strict)
        return err_set(err, EINVAL, "%s: %s: %.200s: %s", entry.origin.file, entry.origin.key,
                       entry.origin.text, cause);
    if (entry.source->credentials_only && key_info(entry.key)->type != TYPE_CREDENTIALS)
        return 0;
    bool quoted_bool =
        key_info(entry.key)->type == TYPE_BOOL && text_among(entry.value, "true false");
    const char *outcome = used ? "read in the strictest way" : "ignored";
    const char *message = arena_printf(s->arena, "\"%.200s\" is %s: %s", entry.origin.text,
                                       quoted_bool ? "read as a boolean" : outcome, cause);
    note_add(s, (struct note){ "invalid-value", !quoted_bool, !quoted_bool, entry.origin, message,
                               "correct the value, or remove it" });
    if (!used) {
        entry_drop(&entry, DROP_FAULT, cause, NULL);
        add(s, entry);
    }
    return 0;
}

/* A deny in a list or an object too many, as [["a"]] or {"paths": ["a"]}, still denies. */
static void read_wrapped(struct settings *s, struct entry entry, json_t *wrapper)
{
    const char *name;
    json_t *member;
    for (size_t i = 0; i < json_array_size(wrapper); i++)
        read_wrapped(s, entry, json_array_get(wrapper, i));
    json_object_foreach (wrapper, name, member)
        if (text_among(name, "path paths name names domain domains host hosts"))
            read_wrapped(s, entry, member);
    if (!json_is_string(wrapper))
        return;
    s->unreadable[entry.key] |= SCOPE_BIT(entry.origin.scope);
    entry.value = entry.origin.text = written(s->arena, wrapper);
    readers[key_info(entry.key)->type](s, entry, wrapper);
}

static bool is_lenient_deny_list(const struct entry *entry)
{
    return key_is_list(entry->key) && key_info(entry->key)->flags & KEY_RESTRICTS &&
           !entry->source->dialect->is_strict;
}

/* `misfit` is a fault in the value's place, or NULL. */
static int collect_value(struct settings *s, struct entry entry, const json_t *value,
                         const char *misfit, struct err *err)
{
    size_t before = s->entries.len;
    entry.value = entry.origin.text = written(s->arena, value);
    const struct dialect *dialect = entry.source->dialect;
    reader_fn *reader = readers[key_info(entry.key)->type];
    const char *cause =
        dialect->read ? dialect->read(s, entry, value, reader) : reader(s, entry, value);
    /* passEnv restricts as a whole, but each item lets a variable through. */
    if (s->entries.len == before && !json_is_string(value) && is_lenient_deny_list(&entry) &&
        entry.key != KEY_PASS_ENV)
        read_wrapped(s, entry, (json_t *)value);
    cause = misfit ? misfit : cause;
    if (before >= SETTINGS_ENTRIES_MAX || s->entries.len > SETTINGS_ENTRIES_MAX + 1)
        return err_set(err, E2BIG, "%s: %s: the settings pass the limit of %d entries",
                       entry.origin.file, entry.origin.key, SETTINGS_ENTRIES_MAX);
    return cause ? fault(s, entry, cause, s->entries.len > before, err) : 0;
}

static int wrong_shape(struct settings *s, struct entry entry, const json_t *value,
                       const char *expected, struct err *err)
{
    entry.value = entry.origin.text = written(s->arena, value);
    return fault(s, entry, expected, false, err);
}

static int collect_list(struct settings *s, struct entry entry, const json_t *list, struct err *err)
{
    if (json_is_array(list)) {
        for (size_t i = 0; i < json_array_size(list); i++)
            if (collect_value(s, entry, json_array_get(list, i), NULL, err) < 0)
                return err_result(err);
        return 0;
    }
    s->unreadable[entry.key] |= SCOPE_BIT(entry.origin.scope);
    /* A lone deny without its brackets still denies. */
    if (is_lenient_deny_list(&entry))
        return collect_value(s, entry, list, "expected a list, in [ ]", err);
    return wrong_shape(s, entry, list, "expected a list, in [ ]", err);
}

static int collect_key(struct settings *s, struct entry entry, json_t *value, struct err *err)
{
    /* It holds even if it has no item. */
    if (entry.key == KEY_PASS_ENV && !entry.source->credentials_only)
        vec_push(
            s->arena, &s->policy.credentials.pass_env,
            { .origin = { entry.origin.scope, entry.origin.file, entry.origin.key, "passEnv" } });
    if (!key_is_list(entry.key))
        return collect_value(s, entry, value, NULL, err);
    if (key_info(entry.key)->type == TYPE_LIMITS)
        return limits_collect(s, entry, value, err);
    if (key_info(entry.key)->type != TYPE_STRING_MAP)
        return collect_list(s, entry, value, err);
    if (!json_is_object(value))
        return wrong_shape(s, entry, value, "expected an object of lists", err);
    const char *group;
    json_t *list;
    json_object_foreach (value, group, list) {
        entry.group = arena_strdup(s->arena, group);
        if (collect_list(s, entry, list, err) < 0)
            return err_result(err);
    }
    return 0;
}

/* What counts in a file that lends its denies: whatever restricts, and the openings that it made
 * in its denies. */
static bool lends(const struct source *source, enum key key, const char *name, const json_t *value)
{
    if (key == KEY_COUNT)
        return key_is_section(name, source->dialect);
    if (key == KEY_ALLOW_UNSANDBOXED || key == KEY_AUTO_ALLOW)
        return json_is_false(value);
    return (key == KEY_ALLOW_READ && source->anchor) ||
           (key_info(key)->flags & KEY_RESTRICTS && !json_is_false(value) && key != KEY_ENABLED);
}

static int collect_section(struct settings *s, const struct source *source, const char *section,
                           json_t *object, struct err *err)
{
    const struct dialect *dialect = source->dialect;
    const char *word;
    json_t *value;
    json_object_foreach (object, word, value) {
        const char *name = arena_printf(s->arena, "%s%s%s", section, *section ? "." : "", word);
        struct origin origin = { source->scope, source->file, name, "" };
        bool plain = !strchr(word, '.'), is_section = plain && key_is_section(name, dialect);
        enum key key = plain ? key_find(name, dialect) : KEY_COUNT;
        int result = 0;
        if (json_is_null(value) || (source->denies_only && !lends(source, key, name, value)))
            continue;
        if (key != KEY_COUNT)
            result = collect_key(
                s, (struct entry){ .key = key, .feeds = key, .source = source, .origin = origin },
                value, err);
        else if (is_section && json_is_object(value))
            result = collect_section(s, source, name, value, err);
        else if (is_section)
            result = err_set(err, EINVAL, "%s: %s: expected an object, in { }", source->file, name);
        else if (dialect->unknown_key)
            result = dialect->unknown_key(s, &origin, word, value, err);
        else if (!source->credentials_only)
            unknown_key(s, dialect, &origin, word, value);
        if (result < 0)
            return result;
    }
    return 0;
}

int collect_entries(struct settings *s, const struct source *source, json_t *root, struct err *err)
{
    if (collect_section(s, source, "", root, err) < 0)
        return err_result(err);
    return source->dialect->check_file ? source->dialect->check_file(s, source, root, err) : 0;
}
