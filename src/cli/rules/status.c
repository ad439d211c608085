/* cordon status: the policy in force, each entry with its scope, and what was dropped. */
#include "base/mem.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/rules/access.h"
#include "cli/screen.h"
#include "policy/hosts.h"
#include "record/json.h"
#include "settings/settings.h"

#include <errno.h>

enum {
    HELD_COLUMN = 15,
    SCOPE_COLUMN = 22,
    VALUE_COLUMN = 31,
};

struct status_row {
    const char *label; /* "deny read" */
    const char *value;
    /* "kernel": it holds for any program. "text": it is matched against the shell line.
     * "-": it guards nothing. NULL: it is not in force. */
    const char *held;
    const char *reason; /* why it is not in force */
    bool is_override;   /* it lets a line out of the sandbox */
    struct origin origin;
};

struct status_rows VEC(struct status_row);

/* In the order shown. `list` is the permission list, or KEY_COUNT for any key. */
static const struct kind {
    enum key feeds, list;
    const char *label, *held;
} kinds[] = {
    { KEY_EXCLUDED_COMMANDS, KEY_COUNT, "on the host", "text" },
    { KEY_ALLOW_WRITE, KEY_COUNT, "allow write", "kernel" },
    { KEY_DENY_WRITE, KEY_COUNT, "deny write", "kernel" },
    { KEY_DENY_READ, KEY_COUNT, "deny read", "kernel" },
    { KEY_ALLOW_READ, KEY_COUNT, "allow read", "kernel" },
    { KEY_CREDENTIAL_VARIABLES, KEY_COUNT, "deny env", "kernel" },
    { KEY_ALLOWED_DOMAINS, KEY_COUNT, "allow host", "kernel" },
    { KEY_ASKED_DOMAINS, KEY_COUNT, "ask host", "kernel" },
    { KEY_DENIED_DOMAINS, KEY_COUNT, "deny host", "kernel" },
    { KEY_NETWORK_ALLOW, KEY_COUNT, "allow host", "kernel" },
    { KEY_NETWORK_ASK, KEY_COUNT, "ask host", "kernel" },
    { KEY_NETWORK_DENY, KEY_COUNT, "deny host", "kernel" },
    { KEY_DENIED_RESOLVED, KEY_COUNT, "deny address", "kernel" },
    { KEY_UNIX_SOCKETS, KEY_COUNT, "allow socket", "kernel" },
    { KEY_COUNT, KEY_DENY, "deny line", "text" },
    { KEY_COUNT, KEY_ASK, "ask line", "text" },
    { KEY_COUNT, KEY_ALLOW, "allow line", "text" },
    { KEY_LIMITS, KEY_COUNT, "limit", "kernel" },
    { KEY_IGNORE_VIOLATIONS, KEY_COUNT, "not reported", "-" },
    { KEY_COUNT, KEY_COUNT, "other", "kernel" },
};

static const struct kind *kind_of(const struct entry *entry)
{
    const struct kind *kind = kinds;
    while ((kind->feeds != KEY_COUNT && kind->feeds != entry->feeds) ||
           (kind->list != KEY_COUNT && kind->list != entry->key))
        kind++;
    return kind;
}

/* Of an item's two effects, the sandbox's is the one to show, unless their fates differ. */
static bool is_shown(const struct settings *s, const struct entry *entry)
{
    const struct entry *next = entry + 1;
    if (next < s->entries.items + s->entries.len && entry_repeats(next) &&
        key_info(entry->key)->type != TYPE_FILE_RULES)
        return false;
    if (entry->key == KEY_ADDITIONAL_DIRECTORIES)
        return entry->second;
    return entry->drop || (entry->key != KEY_AUTO_ALLOW && entry->key != KEY_ALLOW_UNSANDBOXED &&
                           entry->key != KEY_DEFAULT_MODE && entry->key != KEY_ENABLED);
}

static bool grants_only_protected(const struct settings *s, const struct entry *entry)
{
    vec_each (rule, &entry->rules) {
        const struct decision decision =
            access_path(s->arena, &s->policy, "write", rule->base).decision;
        if (decision.cause != CAUSE_PROTECTED)
            return false;
    }
    return entry->rules.len > 0;
}

static struct status_row row_of(const struct settings *s, const struct entry *entry,
                                const struct kind *kind)
{
    const struct key_info *info = key_info(entry->feeds);
    struct status_row row = { kind->label, entry->origin.text, kind->held,
                              .is_override = entry->key == KEY_EXCLUDED_COMMANDS,
                              .origin = entry->origin };
    if (kind->feeds == KEY_COUNT && kind->list == KEY_COUNT) {
        row.value = arena_printf(s->arena, "%s=%s", key_last_word(entry->origin.key), row.value);
        if (!(info->flags & (KEY_LOOSENS | KEY_RESTRICTS)) || info->flags & KEY_MANAGED ||
            !entry->number)
            row.held = "-";
    } else if (entry->mask) {
        row.value = arena_printf(s->arena, "%s (mask)", row.value);
    }

    bool is_file_rule = info->type == TYPE_PATHS && text_is(row.held, "kernel") &&
                        entry->feeds != KEY_UNIX_SOCKETS && !entry->mask;
    if (entry->drop)
        row.reason = settings_show_drop(s, entry);
    else if (info->flags & KEY_NO_EFFECT)
        row.reason = "it means nothing to cordon";
    else if (is_file_rule && s->policy.files.disabled)
        row.reason = "filesystem.disabled is set";
    else if (kind->feeds == KEY_ALLOW_WRITE && grants_only_protected(s, entry))
        row.reason = "the path is protected";
    row.held = row.reason ? NULL : row.held;
    return row;
}

static void add_built_in(const struct settings *s, const struct kind *kind,
                         struct status_rows *rows)
{
    const struct file_policy *files = &s->policy.files;
    vec_each (rule, &files->allow_write)
        if (kind->feeds == KEY_ALLOW_WRITE && !rule->origin.file && !files->disabled)
            vec_push(s->arena, rows,
                     { kind->label, settings_show_path(s, rule->base), "kernel",
                       .origin = rule->origin });
    bool has_secrets = false;
    vec_each (rule, &files->deny_read)
        has_secrets |= (rule->flags & RULE_SECRET) != 0;
    if (kind->feeds == KEY_DENY_READ && has_secrets && !files->disabled)
        vec_push(s->arena, rows,
                 { kind->label, "~/.ssh and the other known credential stores", "kernel",
                   .origin.scope = SCOPE_BUILT_IN });
    if (kind->feeds == KEY_DENY_WRITE && !files->disabled)
        vec_push(s->arena, rows,
                 { kind->label, "settings, git hooks and the other protected paths", "kernel",
                   .origin.scope = SCOPE_BUILT_IN });
}

/* Rows with one label are together, highest scope first. The mode's own keys are left out. */
static struct status_rows list_rows(const struct settings *settings)
{
    struct status_rows rows = { 0 };
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        vec_each (entry, &settings->entries)
            if (kind_of(entry) == kind && is_shown(settings, entry))
                vec_push(settings->arena, &rows, row_of(settings, entry, kind));
        add_built_in(settings, kind, &rows);
    }
    /* These never became entries. */
    vec_each (note, &settings->notes)
        if (text_among(note->code, "unknown-key unsupported-key write-rule fetch-rule"))
            vec_push(settings->arena, &rows,
                     { "other", *note->origin.text ? note->origin.text : note->origin.key,
                       .reason = *note->origin.text ? "it does nothing to shell commands"
                                                    : "cordon has no such key",
                       .origin = note->origin });
    return rows;
}

static void start_line(struct screen *screen, const char *label, const char *held,
                       const char *scope)
{
    screen_put(screen, PLAIN, "  %s", label);
    screen_tab(screen, HELD_COLUMN);
    screen_put(screen,
               text_is(held, "kernel") ? GREEN
               : text_is(held, "text") ? YELLOW
                                       : DIM,
               "%s", held);
    screen_tab(screen, SCOPE_COLUMN);
    screen_put(screen, DIM, "%s", scope);
    screen_tab(screen, VALUE_COLUMN);
}

static const char *scope_of(const struct settings *settings, enum key key)
{
    const struct entry *entry = settings_find(settings, key, SCOPES_ALL);
    return entry ? scope_name(entry->origin.scope) : "default";
}

static void print_line(struct screen *screen, const char *label, const char *held,
                       const char *scope, const char *text)
{
    start_line(screen, label, held, scope);
    screen_wrap(screen, PLAIN, "%s", text);
    screen_end(screen);
}

/* What becomes of a name that no list has. */
static enum verdict unlisted_hosts(const struct policy *policy)
{
    return policy_decide_host(policy, &(struct host){ .text = "unlisted.invalid" }, 443).verdict;
}

static void print_mode(struct screen *screen, const struct settings *settings, bool mode_flag)
{
    const struct policy *policy = &settings->policy;
    screen_heading(screen, "Mode");
    print_line(screen, "lines", "", scope_of(settings, KEY_AUTO_ALLOW),
               policy->commands.auto_allow ? "auto-allow: no question in the sandbox"
                                           : "regular: the permission rules decide");
    print_line(screen, "permissions", "", mode_flag ? "cli" : scope_of(settings, KEY_DEFAULT_MODE),
               mode_name(policy->mode));
    print_line(screen, "other hosts", "",
               policy->net.strict ? scope_name(policy->net.strict->scope) : "",
               verdict_name(unlisted_hosts(policy)));
    screen_heading(screen, "Overrides");
    print_line(screen, "retry", "", scope_of(settings, KEY_ALLOW_UNSANDBOXED),
               policy->commands.strict ? "strict on: no retry outside the sandbox"
                                       : "strict off: a line may be retried outside");
}

static bool share_a_line(const struct status_row *a, const struct status_row *b)
{
    return a->origin.scope == b->origin.scope && text_is(a->label, b->label) &&
           text_is(a->held ? a->held : a->reason, b->held ? b->held : b->reason);
}

static void print_rows(struct screen *screen, const struct status_rows *rows)
{
    const struct status_row *end = rows->items + rows->len;
    vec_each (row, rows) {
        bool continues = row > rows->items && text_is(row[-1].label, row->label);
        if (screen->column == 0)
            start_line(screen, continues ? "" : row->label, row->held ? row->held : "off",
                       scope_name(row->origin.scope));
        bool more = row + 1 < end && share_a_line(row, row + 1);
        screen_item(screen, VALUE_COLUMN, row->value, more);
        if (!more && row->reason) {
            screen_tab(screen, VALUE_COLUMN);
            screen_wrap(screen, RED, "%s", row->reason);
            screen_end(screen);
        }
    }
}

static void print_files(struct screen *screen, const struct settings *settings)
{
    bool any = false;
    screen_heading(screen, "Files");
    vec_each (source, &settings->sources)
        if ((*source)->exists) {
            screen_field(screen, scope_name((*source)->scope), HELD_COLUMN,
                         settings_show_path(settings, (*source)->file));
            any = true;
        }
    if (!any)
        screen_field(screen, "none", HELD_COLUMN, "cordon init proposes settings for this project");
}

static void print_text(const struct settings *settings, const struct options *options,
                       const struct status_rows *rows)
{
    struct status_rows overrides = { 0 }, config = { 0 }, dropped = { 0 };
    vec_each (row, rows)
        vec_push(settings->arena,
                 !row->held         ? &dropped
                 : row->is_override ? &overrides
                                    : &config,
                 *row);

    struct screen screen = { 0 };
    print_mode(&screen, settings, options->permission_mode != NULL);
    print_rows(&screen, &overrides);
    screen_heading(&screen, "Config");
    print_rows(&screen, &config);
    if (dropped.len > 0)
        screen_heading(&screen, "Not in force");
    print_rows(&screen, &dropped);
    print_files(&screen, settings);
    screen_end(&screen);
    screen_wrap(&screen, DIM,
                "kernel: holds for any program. text: only matched against the shell line.");
    screen_end(&screen);
}

static void print_json(const struct settings *settings, const struct status_rows *rows)
{
    const struct policy *policy = &settings->policy;
    json_t *entries = json_array(), *dropped = json_array(), *files = json_array();
    vec_each (row, rows)
        json_array_append_new(row->held ? entries : dropped,
                              json_pack("{ss so ss so so}", "kind", row->label, "value",
                                        json_text(row->value), "scope",
                                        scope_name(row->origin.scope), "source",
                                        json_text(settings_show_origin(settings, &row->origin)),
                                        row->held ? "held" : "reason",
                                        json_text(row->held ? row->held : row->reason)));
    vec_each (source, &settings->sources)
        if ((*source)->exists)
            json_array_append_new(files, json_pack("{ss so}", "scope", scope_name((*source)->scope),
                                                   "file", json_text((*source)->file)));
    screen_json(
        json_pack("{so ss sb ss ss sb so so so}", "project", json_text(policy->places.project),
                  "mode", policy->commands.auto_allow ? "auto-allow" : "regular", "strict",
                  policy->commands.strict, "permission_mode", mode_name(policy->mode),
                  "other_hosts", verdict_name(unlisted_hosts(policy)), "admin_required",
                  policy->admin_required, "entries", entries, "dropped", dropped, "files", files));
}

int command_status(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "status takes no arguments");
    const struct settings *settings;
    if (cli_load(arena, options, &settings, err) < 0)
        return err_result(err);
    struct status_rows rows = list_rows(settings);
    if (options->json)
        print_json(settings, &rows);
    else
        print_text(settings, options, &rows);
    return 0;
}
