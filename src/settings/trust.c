/* A record:
 *
 *   {"version": 2, "path": SUBJECT, "by": "cordon" | "dialog" | "nobody",
 *    "files": {PATH: {"name": PATH_IN_ITS_CHECKOUT, "entries": [[KEY, VALUE], ...]}}}
 *
 * An entry that is accepted in one checkout counts for the file of that name in the others. */
#include "settings/trust.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/index.h"
#include "git/repo.h"
#include "record/json.h"
#include "record/planted.h"
#include "record/span.h"
#include "settings/stages.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RECORD_VERSION = 2,
    RECORD_BYTES_MAX = 64 << 20,
    CLAUDE_STATE_BYTES_MAX = 256 << 20,
};

struct record {
    enum {
        TRUST_NONE,
        TRUST_UNLISTED, /* whatever is there now */
        TRUST_LISTED,
    } state;
    bool by_dialog; /* and so it ends when Claude Code's own record does */
    json_t *files;
};

static void record_free(struct record *record)
{
    json_decref(record->files);
}

#define AUTO_RECORD __attribute__((cleanup(record_free)))

const char *trust_subject(const struct settings *settings)
{
    return settings->main_checkout ? settings->main_checkout : settings->policy.places.project;
}

static const char *record_path(const struct settings *s)
{
    const char *subject = trust_subject(s);
    return arena_printf(s->arena, "%s/trust/%016" PRIx64 ".json", s->policy.places.state,
                        text_hash(subject, strlen(subject)));
}

static bool accepted(const char *text, struct span projects, const char *dir)
{
    struct span found;
    return span_enter(text, projects, dir, &found) &&
           span_find(text, found, "hasTrustDialogAccepted", &found) &&
           found.end - found.value == 4 && text_after(text + found.value, "true");
}

/* This file grows to megabytes, and building its tree would cost more than a whole run. */
static bool dialog_was_accepted(const struct settings *settings)
{
    AUTO_BUF struct buf state = { 0 };
    if (file_read(AT_FDCWD, settings->claude_state, CLAUDE_STATE_BYTES_MAX, &state) < 0)
        return false;
    const char *text = buf_str(&state);
    const char *subject = trust_subject(settings), *root = settings->policy.places.git_root;
    struct span projects;
    return span_enter(text, span_root(text), "projects", &projects) &&
           (accepted(text, projects, subject) ||
            (root && !text_is(root, subject) && accepted(text, projects, root)));
}

static bool member_is(const json_t *object, const char *name, const char *text)
{
    AUTO_JSON json_t *expected = json_text(text);
    return json_equal(json_object_get(object, name), expected);
}

/* A record that is damaged, or from a later cordon, trusts nothing. One that cannot be opened is
 * hidden by a sandbox around this run, which bounds it too. */
static struct record record_read(const struct settings *s, bool asks_claude)
{
    AUTO_BUF struct buf text = { 0 };
    struct record record = { .files = json_object() };
    int result = file_read(AT_FDCWD, record_path(s), RECORD_BYTES_MAX, &text);
    if (result == -ENOENT || result == -ENOTDIR || result == -EACCES) {
        record.by_dialog = asks_claude && dialog_was_accepted(s);
        record.state = record.by_dialog ? TRUST_UNLISTED : TRUST_NONE;
        return record;
    }
    AUTO_JSON json_t *root = json_loadb(buf_str(&text), text.len, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    /* The file's name is only a hash. */
    if (!member_is(root, "path", trust_subject(s)))
        return record;
    if (version == 1)
        record.state = TRUST_UNLISTED;
    record.by_dialog = member_is(root, "by", "dialog");
    if (version == RECORD_VERSION &&
        (member_is(root, "by", "cordon") ||
         (record.by_dialog && (!asks_claude || dialog_was_accepted(s))))) {
        record.state = TRUST_LISTED;
        json_object_update(record.files, json_object_get(root, "files"));
    }
    return record;
}

static int record_write(const struct settings *s, const char *by, json_t *files, struct err *err)
{
    AUTO_JSON json_t *record = json_pack("{si so ss sO}", "version", RECORD_VERSION, "path",
                                         json_text(trust_subject(s)), "by", by, "files", files);
    AUTO_BUF struct buf content = { 0 };
    json_line(&content, record);
    return file_store(record_path(s), content.data, content.len, err);
}

/* It is there once a run has left out entries of a tracked local file, which a command could then
 * take out of the index. */
static const char *mark_path(const struct settings *s, const struct source *local)
{
    return arena_printf(s->arena, "%s/trust/%016" PRIx64 ".tracked", s->policy.places.state,
                        text_hash(local->file, strlen(local->file)));
}

static bool came_with_repository(const struct settings *settings, const struct source *local)
{
    struct arena *arena = settings->arena;
    const char *dir = path_join(arena, local->checkout, ".claude");
    if (!text_is(path_resolve(arena, local->checkout, ".claude", NULL), dir))
        return true;
    struct git_repo repo = git_repo_find(arena, local->checkout);
    if (!repo.root)
        return false;
    return !repo.dir ||
           git_index_tracks(repo.dir, path_below(local->file, repo.root)) != TRACKED_NO;
}

/* A command that ran in the checkout around it could have written the file. */
static bool is_nested(const struct settings *s, const struct source *local)
{
    const char *around = git_repo_find(s->arena, path_parent(s->arena, local->checkout)).root;
    return around && !path_below(s->policy.places.home, around);
}

bool trust_local_is_shared(const struct settings *settings, const struct source *local)
{
    return came_with_repository(settings, local) || is_nested(settings, local) ||
           access(mark_path(settings, local), F_OK) == 0 ||
           planted_doubt(&settings->policy.places, local->checkout);
}

static bool needs_trust(const struct settings *s, const struct entry *entry)
{
    if (entry->key == KEY_DEFAULT_MODE)
        return entry->number == MODE_ACCEPT_EDITS;
    if (entry->key == KEY_AUTO_ALLOW) {
        const struct entry *own = settings_find(s, KEY_AUTO_ALLOW, SCOPE_BIT(SCOPE_USER));
        return entry->number && own && !own->number;
    }
    return entry_loosens(entry) || entry_widens_sandbox(s, entry);
}

static bool source_needs_trust(const struct settings *s, const struct source *source)
{
    /* In the home directory, the project's file is the user's own. */
    vec_each (other, &s->sources)
        if ((*other)->scope == SCOPE_USER && text_is((*other)->file, source->file))
            return false;
    return source->scope != SCOPE_LOCAL || trust_local_is_shared(s, source);
}

struct entry_list VEC(struct entry *);

/* The entries of one file that count only with trust, whether they have it or not. */
static struct entry_list find_loosening(const struct settings *s, const struct source *source)
{
    struct entry_list found = { 0 };
    if (!(SCOPE_BIT(source->scope) & SCOPES_REPO))
        return found;
    vec_each (entry, &s->entries)
        if (entry->source == source && entry->drop != DROP_FAULT && entry->drop != DROP_SCOPE &&
            entry->drop != DROP_LOCK && needs_trust(s, entry))
            vec_push(s->arena, &found, entry);
    return found;
}

static struct trusted_entry as_trusted(const struct settings *s, const struct entry *entry)
{
    const char *key = entry->origin.key;
    return (struct trusted_entry){ entry->group ? arena_printf(s->arena, "%s.%s", key, entry->group)
                                                : key,
                                   entry->origin.text };
}

static const char *name_in_checkout(const struct settings *s, const struct source *source)
{
    const char *root = s->policy.places.git_root;
    const char *name = root ? path_below(source->file, root) : NULL;
    name = name ? name : path_below(source->file, trust_subject(s));
    return name ? name : source->file;
}

/* A set is a JSON object, whose values are [KEY, VALUE]. */
static const char *set_key(const struct settings *s, struct trusted_entry entry)
{
    return arena_printf(s->arena, "%zu %s%s", strlen(entry.key), entry.key, entry.value);
}

static void set_add(const struct settings *s, json_t *set, struct trusted_entry entry)
{
    json_object_set_new(set, set_key(s, entry), json_pack("[ss]", entry.key, entry.value));
}

static bool read_pair(json_t *pair, struct trusted_entry *out)
{
    return json_unpack(pair, "[ss]", &out->key, &out->value) == 0;
}

static json_t *accepted_set(const struct settings *s, const struct record *record,
                            const struct source *source)
{
    json_t *set = json_object(), *file;
    const char *path;
    json_object_foreach (record->files, path, file) {
        json_t *pairs = json_object_get(file, "entries");
        struct trusted_entry entry;
        if (!member_is(file, "name", name_in_checkout(s, source)))
            continue;
        for (size_t i = 0; i < json_array_size(pairs); i++)
            if (read_pair(json_array_get(pairs, i), &entry))
                set_add(s, set, entry);
    }
    return set;
}

static json_t *present_set(const struct settings *s, const struct source *source)
{
    json_t *set = json_object();
    struct entry_list entries = find_loosening(s, source);
    vec_each (entry, &entries)
        set_add(s, set, as_trusted(s, *entry));
    return set;
}

static void list_file(const struct settings *s, struct record *record, const struct source *source,
                      json_t *set)
{
    json_t *pairs = json_array(), *pair;
    const char *key;
    json_object_foreach (set, key, pair)
        json_array_append(pairs, pair);
    AUTO_JSON json_t *path = json_text(source->file);
    json_object_set_new(
        record->files, json_string_value(path),
        json_pack("{so so}", "name", json_text(name_in_checkout(s, source)), "entries", pairs));
}

static void hold_back(struct settings *s, const struct record *record, const struct source *source,
                      const struct entry_list *entries)
{
    AUTO_JSON json_t *set = accepted_set(s, record, source);
    const char *why = source->checkout ? planted_doubt(&s->policy.places, source->checkout) : NULL;
    if (!why)
        why = record->state == TRUST_NONE
                  ? "the project is not trusted"
                  : "the project's settings have changed since they were trusted";
    vec_each (entry, entries)
        if (!json_object_get(set, set_key(s, as_trusted(s, *entry))))
            entry_drop(*entry, DROP_UNTRUSTED, why, NULL);
}

/* The record is read only when something waits for it. */
void trust_apply(struct settings *s)
{
    AUTO_RECORD struct record record = { 0 };
    vec_each (source, &s->sources) {
        struct entry_list entries = find_loosening(s, *source);
        if (!entries.len || !source_needs_trust(s, *source))
            continue;
        if (!record.files)
            record = record_read(s, true);
        s->trust_is_settled = record.state != TRUST_UNLISTED;
        if (record.state != TRUST_UNLISTED)
            hold_back(s, &record, *source, &entries);
    }
}

static bool covers_additions(const struct settings *s, const struct record *record,
                             const struct source *source)
{
    return record->state != TRUST_NONE ||
           (source->scope == SCOPE_LOCAL && !came_with_repository(s, source) &&
            trust_local_is_shared(s, source));
}

bool trust_covers_additions(const struct settings *settings, const struct source *source)
{
    AUTO_RECORD struct record record = record_read(settings, true);
    return covers_additions(settings, &record, source);
}

static void add_missing(const struct settings *s, json_t *set, const json_t *other,
                        struct trusted_entries *out)
{
    const char *key;
    json_t *pair;
    struct trusted_entry entry;
    json_object_foreach (set, key, pair)
        if (!json_object_get(other, key) && read_pair(pair, &entry))
            vec_push(s->arena, out,
                     { arena_strdup(s->arena, entry.key), arena_strdup(s->arena, entry.value) });
}

/* Makes the record list what the files that were loaded hold now. */
static struct trust_change list_present(const struct settings *s, struct record *record)
{
    struct trust_change change = { 0 };
    vec_each (source, &s->sources) {
        bool can_grant = (*source)->scope == SCOPE_LOCAL ||
                         ((*source)->scope == SCOPE_PROJECT &&
                          path_below((*source)->file, s->policy.places.project));
        if (!can_grant || ((*source)->exists && !source_needs_trust(s, *source)))
            continue;
        AUTO_JSON json_t *before = accepted_set(s, record, *source);
        AUTO_JSON json_t *present = present_set(s, *source);
        list_file(s, record, *source, present);
        AUTO_JSON json_t *after = accepted_set(s, record, *source);
        add_missing(s, after, before, &change.added);
        add_missing(s, before, after, &change.removed);
    }
    return change;
}

int trust_accept(const struct settings *settings, struct trust_change *out, struct err *err)
{
    AUTO_RECORD struct record record = record_read(settings, true);
    *out = list_present(settings, &record);
    if (record_write(settings, "cordon", record.files, err) < 0)
        return err_result(err);
    vec_each (source, &settings->sources)
        if ((*source)->scope == SCOPE_LOCAL) {
            unlink(mark_path(settings, *source));
            planted_clear_path(&settings->policy.places, (*source)->checkout);
        }
    return 0;
}

int trust_add(const struct settings *settings, const struct source *source,
              struct trusted_entry entry, struct err *err)
{
    AUTO_RECORD struct record record = record_read(settings, true);
    if (!(SCOPE_BIT(source->scope) & SCOPES_REPO) || !covers_additions(settings, &record, source))
        return 0;
    if (record.state == TRUST_UNLISTED)
        list_present(settings, &record);
    AUTO_JSON json_t *set = accepted_set(settings, &record, source);
    set_add(settings, set, entry);
    list_file(settings, &record, source, set);
    return record_write(settings, record.by_dialog ? "dialog" : "cordon", record.files, err);
}

/* Without a record, Claude Code's would count again. */
int trust_revoke(const struct settings *settings, struct err *err)
{
    const char *path = record_path(settings);
    AUTO_JSON json_t *no_files = json_object();
    if (dialog_was_accepted(settings))
        return record_write(settings, "nobody", no_files, err);
    return unlink(path) < 0 && errno != ENOENT ? err_sys(err, "remove %s", path) : 0;
}

static void mark_tracked(const struct settings *s)
{
    const struct source *last = NULL;
    vec_each (entry, &s->entries) {
        if (entry->drop != DROP_UNTRUSTED || entry->source->scope != SCOPE_LOCAL ||
            entry->source == last)
            continue;
        last = entry->source;
        const char *mark = mark_path(s, last);
        if (came_with_repository(s, last) &&
            dir_create(path_parent(s->arena, mark), 0700, &(struct err){ 0 }) == 0)
            mknod(mark, S_IFREG | S_IRUSR | S_IWUSR, 0);
    }
}

/* A project with no settings is pinned too, or a pull could bring the first ones. Claude Code's
 * file is too large to read on every run, so then that is done only under Claude Code. */
bool trust_awaits_pin(const struct settings *settings)
{
    mark_tracked(settings);
    const struct source *project = NULL;
    bool asks_claude = getenv("CLAUDECODE") || getenv("CLAUDE_PROJECT_DIR");
    vec_each (source, &settings->sources) {
        project = (*source)->scope == SCOPE_PROJECT ? *source : project;
        asks_claude |= (*source)->exists && SCOPE_BIT((*source)->scope) & SCOPES_REPO;
    }
    if (!project || settings->trust_is_settled)
        return false;
    AUTO_RECORD struct record record =
        record_read(settings, asks_claude && access(record_path(settings), F_OK) < 0);
    return record.state == TRUST_UNLISTED;
}

void trust_pin(const struct settings *settings, const struct settings *top)
{
    AUTO_RECORD struct record record = record_read(settings, true);
    if (record.state != TRUST_UNLISTED)
        return;
    list_present(top, &record);
    list_present(settings, &record);
    /* Where the state cannot be written, the next run that can will do it. */
    record_write(settings, record.by_dialog ? "dialog" : "cordon", record.files,
                 &(struct err){ 0 });
}
