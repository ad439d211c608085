/* What loading found out, the credentials left in the open, and the gathering of findings. */
#include "base/path.h"
#include "base/text.h"
#include "lint/checks.h"
#include "lint/exposure.h"
#include "settings/preset.h"

/* Write(x) beside Edit(x) loses nothing. */
static bool has_working_twin(const struct lint *lint, const struct note *note)
{
    const char *meant = text_after(note->fix, "write ");
    return vec_find(entry, &lint->s->entries,
                    meant && text_is(entry->origin.text, meant) &&
                        text_is(entry->origin.key, note->origin.key));
}

static void lint_loading(struct lint *lint)
{
    vec_each (note, &lint->s->notes)
        if (!text_is(note->code, "write-rule") || !has_working_twin(lint, note))
            lint_add(
                lint,
                (struct finding){
                    note->code, note->is_error, note->origin, note->message, note->fix, { 0 } });
    vec_each (item, &lint->s->sources) {
        const struct source *source = *item;
        if (source->forgiven)
            lint_add(lint, (struct finding){
                               "not-strict-json",
                               false,
                               { source->scope, source->file, NULL, "" },
                               arena_printf(lint->arena,
                                            "the file has %s; cordon reads it, but %s may not",
                                            source->forgiven, source->dialect->program),
                               "save it as plain JSON, in UTF-8",
                               { 0 } });
    }
}

static void lint_dropped(struct lint *lint, const struct entry *entry)
{
    const struct key_info *info = key_info(entry->key);
    bool is_default = info->type == TYPE_BOOL && !entry->number && entry->drop == DROP_SCOPE;
    bool left_out =
        entry->source->credentials_only ||
        (lint->s->is_bare && entry->drop == DROP_SCOPE && entry->origin.scope == SCOPE_MANAGED);
    if (is_default || left_out || info->flags & KEY_NO_EFFECT || entry_repeats(entry))
        return;
    const char *what = arena_printf(
        lint->arena, "%s: %s", entry->second ? "opens nothing in the sandbox" : "has no effect",
        settings_show_drop(lint->s, entry));
    if (entry->drop == DROP_SCOPE)
        lint_entry(lint, entry, info->flags & KEY_RESTRICTS ? ERROR : WARNING, "wrong-scope", what,
                   info->flags & KEY_MANAGED ? "move it to " SETTINGS_MANAGED_DIR
                                               "/managed-settings.json"
                                             : "move it to the user's settings");
    else if (entry->drop == DROP_LOCK)
        lint_entry(lint, entry, WARNING, "locked", what,
                   "remove it, or have it added where the lock is set");
}

static void lint_trust(struct lint *lint, const struct settings *in_force)
{
    const struct entry *first = NULL;
    size_t count = 0;
    vec_each (entry, &in_force->entries)
        if (entry->drop == DROP_UNTRUSTED && !entry_repeats(entry) && count++ == 0)
            first = entry;
    if (first)
        lint_add(lint, (struct finding){ "untrusted",
                                         false,
                                         { first->origin.scope, first->origin.file, NULL, "" },
                                         arena_printf(lint->arena, "%s, so %zu %s left out",
                                                      first->drop_reason, count,
                                                      count == 1 ? "entry is" : "entries are"),
                                         "read them in cordon status, then run cordon trust",
                                         { 0 } });
}

static void lint_exposed(struct lint *lint, enum key key, const char *code, struct strings names)
{
    const struct source *home = lint->s->sources.items[lint->s->sources.len - 1];
    struct origin origin = { home->scope, home->file, key_name(key, lint->s->dialect), "" };
    AUTO_BUF struct buf list = { 0 };
    vec_each (name, &names)
        buf_printf(&list, "%s%s", list.len ? ", " : "", *name);
    if (names.len > 0)
        lint_add(lint,
                 (struct finding){
                     code,
                     false,
                     origin,
                     arena_printf(lint->arena, "sandboxed commands can read %s", list.data),
                     arena_printf(lint->arena,
                                  "add {\"%s\": \"%s\", \"mode\": \"deny\"}%s, or run cordon init",
                                  key == KEY_CREDENTIAL_FILES ? "path" : "name", names.items[0],
                                  names.len > 1 ? " and the like" : ""),
                     { 0 } });
}

struct findings lint_settings(const struct settings *settings, const struct settings *trusted)
{
    struct lint lint = { trusted, trusted->arena, { 0 } };
    lint_loading(&lint);
    vec_each (entry, &trusted->entries) {
        if (entry->drop) {
            lint_dropped(&lint, entry);
            continue;
        }
        lint_exclusion(&lint, entry);
        lint_rule(&lint, entry);
        lint_path(&lint, entry);
        lint_network(&lint, entry);
    }
    lint_exclusions(&lint);
    lint_exposed(&lint, KEY_CREDENTIAL_FILES, "exposed-file", preset_exposed(trusted));
    lint_exposed(&lint, KEY_CREDENTIAL_VARIABLES, "exposed-variable", exposed_variables(trusted));
    lint_trust(&lint, settings);

    struct findings sorted = { 0 };
    for (int errors = 1; errors >= 0; errors--)
        vec_each (finding, &lint.findings)
            if (finding->is_error == errors)
                vec_push(lint.arena, &sorted, *finding);
    return sorted;
}
