#include "cli/rules/status_rows.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/rules/access.h"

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

struct status_rows status_rows_list(const struct settings *settings)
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
