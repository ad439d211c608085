#include "edit/edit.h"

#include "base/attributes.h"
#include "base/buf.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "edit/cut.h"
#include "edit/splice.h"
#include "record/json.h"
#include "settings/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Put new bytes in a file, and keep everything else about it. */

static bool make_alike(int old, int draft)
{
    struct stat st;
    fremovexattr(draft, ACCESS_LIST); /* the directory's default, which the old file may not have */
    return fstat(old, &st) == 0 && st.st_nlink == 1 && fchown(draft, st.st_uid, st.st_gid) == 0 &&
           attributes_copy(old, draft, "") && fchmod(draft, st.st_mode & ACCESSPERMS) == 0;
}

static int write_through(int fd, const struct buf *bytes)
{
    int result = fd_write_all(fd, bytes->data, bytes->len);
    if (result < 0)
        return result;
    return ftruncate(fd, (off_t)bytes->len) < 0 || fsync(fd) < 0 ? -errno : 0;
}

/* `old` is -1 if there is no file yet. Returns -EBUSY if only the old file itself will do. */
static int replace(int dir, const char *name, int old, const struct buf *bytes)
{
    struct draft_name draft;
    if (file_draft_name(&draft) < 0)
        return -errno;
    AUTO_FD int fd =
        openat(dir, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old < 0 ? 0644 : 0600);
    if (fd < 0)
        return old >= 0 && (errno == EACCES || errno == EROFS) ? -EBUSY : -errno;
    int result = old < 0 || make_alike(old, fd) ? write_through(fd, bytes) : -EBUSY;
    if (result == 0 && renameat(dir, draft.text, dir, name) < 0)
        result = -errno;
    if (result < 0)
        unlinkat(dir, draft.text, 0);
    else
        fsync(dir);
    return result;
}

/* Replaces `name` in `dir` in one step, with its owner, group, mode and attributes. Where a new
 * file could not stand for the old one (a hard link, a mount, an owner that this user cannot give)
 * it writes in place. The bytes are on the disk when it returns 0, or else a negative errno. */
static int store_bytes(int dir, const char *name, const struct buf *bytes)
{
    AUTO_FD int old = openat(dir, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (old < 0 && errno != ENOENT)
        return -errno;
    int result = replace(dir, name, old, bytes);
    if (result != -EBUSY || old < 0)
        return result;
    /* Space comes first, so that a full disk leaves the old text. */
    if (bytes->len && fallocate(old, FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes->len) < 0 &&
        errno != EOPNOTSUPP)
        return -errno;
    return write_through(old, bytes);
}

/* Choosing the file, and changing it. */

#define LOCAL_PATTERN "**/.claude/settings.local.json"

enum {
    LOCK_TRIES = 2000,
    LOCK_PAUSE_US = 5000,
};

static bool is_written_by(const struct entry *entry, const struct edit *edit)
{
    return entry->key == edit->key &&
           (edit->item ? text_is(entry->origin.text, edit->item) : entry->number == edit->on);
}

/* The entry that is void, of those that the item at `first` stands for; NULL if all hold. */
static const struct entry *find_void(const struct settings *s, const struct entry *first)
{
    const struct entry *second = first + 1;
    if (first->drop)
        return first;
    return second < s->entries.items + s->entries.len && second->second && second->drop ? second
                                                                                        : NULL;
}

static const struct entry *find_in_force(const struct settings *s, const struct edit *edit,
                                         unsigned scopes)
{
    return vec_find(entry, &s->entries,
                    !entry->second && entry_in(entry, scopes) && is_written_by(entry, edit) &&
                        !find_void(s, entry));
}

/* What loading said about the draft, and not about the settings as they are. */
static const struct note *find_new_note(const struct settings *before, const struct settings *after)
{
    vec_each (note, &after->notes) {
        bool is_old = vec_find(old, &before->notes, text_is(old->message, note->message));
        if (!is_old)
            return note;
    }
    return NULL;
}

static int explain_void(const struct settings *before, const struct settings *s,
                        const struct edit *edit, const char *file, struct err *err)
{
    const struct note *note = find_new_note(before, s);
    const struct entry *dropped = NULL;
    vec_each (entry, &s->entries)
        if (!entry->second && text_is(entry->origin.file, file) && is_written_by(entry, edit) &&
            find_void(s, entry))
            dropped = find_void(s, entry);
    const char *reason = dropped ? settings_show_drop(s, dropped)
                         : note  ? note->message
                                 : "cordon makes no use of it";
    if (!dropped && strstr(reason, "expected "))
        reason = strstr(reason, "expected ");
    if (dropped && dropped->drop == DROP_UNTRUSTED)
        reason = arena_printf(s->arena, "%s. To accept it: cordon trust", reason);
    if (dropped && dropped->dropped_by && dropped->dropped_by->scope == SCOPE_MANAGED &&
        s->policy.contact)
        reason = arena_printf(s->arena, "%s. Your administrator: %s", reason, s->policy.contact);
    return err_set(err, EPERM, "nothing changed: in %s this would have no effect: %s",
                   settings_show_path(s, file), reason);
}

/* The file's bytes with the change made. */
static int draft(const struct source *source, const struct edit *edit, struct buf *out,
                 struct err *err)
{
    AUTO_BUF struct buf bytes = { 0 }, text = { 0 };
    AUTO_DOCUMENT struct document document = { 0 };
    int result = document_read(source->file, false, &bytes, err);
    if ((result < 0 && result != -ENOENT) ||
        document_parse(source->file, &bytes, claude_dialect.is_top_level, &document, err) < 0)
        return err_result(err);

    json_t *json = edit->item ? json_string(edit->item) : json_boolean(edit->on);
    AUTO_MEM char *value = json_dumps(json, JSON_ENCODE_ANY);
    json_decref(json);
    const char *name = key_name(edit->key, source->dialect);
    if (!name)
        return err_set(err, EINVAL, "%s cannot hold this: %s has no such key", source->file,
                       source->dialect->program);
    if (!value)
        return err_set(err, EINVAL, "%s cannot hold this: it is not UTF-8", source->file);
    if (!splice_value(&document, name, edit->json ? edit->json : value, edit->item != NULL, &text))
        return err_set(err, EINVAL, "%s: %s is not a list; correct it first", source->file, name);
    document_encode(document.encoding, &text, out);
    return 0;
}

/* Returns -EPERM if the change would be void in this file. */
static int try_draft(const struct settings *s, struct settings_request request,
                     const struct source *source, const struct edit *edit, struct err *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    const struct settings *after;
    request.draft_path = source->file;
    request.draft = &bytes;
    request.trust_project = trust_covers_additions(s, source); /* the user has seen it */
    if (draft(source, edit, &bytes, err) < 0 || settings_load(s->arena, &request, &after, err) < 0)
        return err_result(err);
    if (find_in_force(after, edit, SCOPE_BIT(source->scope)))
        return edit->check ? edit->check(after, err) : 0;
    return explain_void(s, after, edit, source->file, err);
}

/* Where to write. The user's own file may be a link into their dotfiles, but a link that came
 * with a repository could name any file of theirs. */
static int find_target(const struct settings *s, const struct source *source, const char **target,
                       struct err *err)
{
    *target = path_resolve(s->arena, "/", source->file, NULL);
    if (SCOPE_BIT(source->scope) & SCOPES_REPO && !text_is(*target, source->file))
        return err_set(err, EPERM, "nothing changed: %s leads through a symlink",
                       settings_show_path(s, source->file));
    return 0;
}

/* Opens the file's directory and holds off other edits. A sandboxed command can take the same
 * lock, so the wait is bounded. */
static int lock_directory(const struct settings *s, const char *target, int *dir, struct err *err)
{
    const char *parent = path_parent(s->arena, target);
    if (dir_create(parent, 0777, err) < 0)
        return err_result(err);
    *dir = fd_open_resolve(AT_FDCWD, parent, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (*dir < 0)
        return err_set(err, -*dir, "open %s: %s", parent, strerror(-*dir));
    for (int tries = 0; flock(*dir, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; tries++) {
        if (tries == LOCK_TRIES)
            return err_set(err, EBUSY, "another program keeps %s locked", parent);
        usleep(LOCK_PAUSE_US);
    }
    return 0;
}

/* Once git tracks the local file it needs trust, so `git add -A` would undo the change. This is
 * a courtesy: if it fails, runs still say what they leave out. */
static void keep_out_of_git(const struct settings *s)
{
    const char *common = s->policy.places.git_common;
    AUTO_FD int fd = common ? fd_open_resolve(AT_FDCWD, path_join(s->arena, common, "info/exclude"),
                                              O_RDWR | O_APPEND | O_NONBLOCK, RESOLVE_NO_SYMLINKS)
                            : -1;
    AUTO_BUF struct buf old = { 0 };
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || st.st_nlink != 1 ||
        fd_read_all(fd, DOCUMENT_BYTES_MAX, &old) < 0 || strstr(buf_str(&old), LOCAL_PATTERN))
        return;
    const char *line =
        old.len && !text_ends(old.data, "\n") ? "\n" LOCAL_PATTERN "\n" : LOCAL_PATTERN "\n";
    fd_write_all(fd, line, strlen(line));
}

static int store(const struct settings *s, const struct source *source, int dir, const char *name,
                 const struct buf *bytes, struct err *err)
{
    struct stat st;
    bool is_new = fstatat(dir, name, &st, 0) < 0;
    int result = store_bytes(dir, name, bytes);
    if (result < 0)
        return err_set(err, -result, "write %s: %s", source->file, strerror(-result));
    if (is_new && source->scope == SCOPE_LOCAL)
        keep_out_of_git(s);
    return 0;
}

int settings_rewrite(const struct settings *settings, const struct source *source,
                     int (*change)(void *context, struct buf *bytes, struct err *err),
                     void *context, struct err *err)
{
    const char *target;
    AUTO_FD int dir = -1;
    AUTO_BUF struct buf old = { 0 }, bytes = { 0 };
    if (find_target(settings, source, &target, err) < 0 ||
        lock_directory(settings, target, &dir, err) < 0)
        return err_result(err);
    int result = document_read(source->file, false, &old, err);
    buf_add(&bytes, buf_str(&old), old.len);
    if ((result < 0 && result != -ENOENT) || change(context, &bytes, err) < 0)
        return err_result(err);
    if (bytes.len == old.len && memcmp(buf_str(&bytes), buf_str(&old), old.len) == 0)
        return 0;
    return store(settings, source, dir, path_leaf(target), &bytes, err);
}

/* The file is read again under the lock, so that edits made at once all survive. */
static int commit(const struct settings *s, const struct source *source, const char *target,
                  const struct edit *edit, struct err *err)
{
    AUTO_FD int dir = -1;
    AUTO_BUF struct buf bytes = { 0 };
    const char *flag = edit->on ? "true" : "false";
    struct trusted_entry added = { key_info(edit->key)->name, edit->item ? edit->item : flag };
    if (lock_directory(s, target, &dir, err) < 0 || draft(source, edit, &bytes, err) < 0 ||
        trust_add(s, source, added, err) < 0)
        return err_result(err);
    return store(s, source, dir, path_leaf(target), &bytes, err);
}

int settings_edit(struct arena *arena, const struct settings_request *request,
                  const struct edit *edit, struct edit_result *out, struct err *err)
{
    /* Trust that lasts for one call would hide that the next one ignores the change. */
    struct settings_request lasting = *request;
    lasting.trust_project = false;
    const struct settings *s;
    if (settings_load(arena, &lasting, &s, err) < 0)
        return err_result(err);

    const struct entry *present = find_in_force(s, edit, edit->scopes ? edit->scopes : SCOPES_ALL);
    if (present) {
        *out = (struct edit_result){ present->origin.file, present->origin.scope, false };
        return 0;
    }
    unsigned scopes = edit->scopes
                          ? edit->scopes
                          : SCOPE_BIT(SCOPE_LOCAL) | SCOPE_BIT(SCOPE_USER) | SCOPE_BIT(SCOPE_BARE);
    int result = err_set(err, EPERM, "nothing changed: these flags leave no file to write to");
    vec_each (item, &s->sources) {
        const struct source *source = *item;
        const char *target;
        if (result != -EPERM || !(SCOPE_BIT(source->scope) & scopes) || source->file[0] != '/')
            continue;
        result = find_target(s, source, &target, err);
        if (result == 0)
            result = try_draft(s, lasting, source, edit, err);
        if (result == 0) {
            *out = (struct edit_result){ source->file, source->scope, true };
            return edit->only_tried ? 0 : commit(s, source, target, edit, err);
        }
    }
    return result;
}

/* An object stands for an entry as a whole, or by the path or the name in it. */
static bool is_item(const json_t *value, const char *text)
{
    AUTO_JSON json_t *whole = json_is_object(value) ? json_loads(text, 0, NULL) : NULL;
    if (whole)
        return json_equal(value, whole);
    if (json_is_object(value))
        value = json_object_get(value, json_object_get(value, "path") ? "path" : "name");
    return json_is_string(value) && text_is(json_string_value(value), text);
}

/* The dotted path of the first item that gave the entry, or NULL. */
static const char *find_item(struct arena *arena, const json_t *list, const struct entry *entry)
{
    const char *name = key_name(entry->key, entry->source->dialect);
    for (char *rest = arena_strdup(arena, name); rest;)
        list = json_object_get(list, strsep(&rest, "."));
    const char *text = entry->json ? entry->json : entry->origin.text;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *paths = json_object_get(json_array_get(list, i), "path");
        if (is_item(json_array_get(list, i), text))
            return arena_printf(arena, "%s.%zu", name, i);
        for (size_t k = 0; k < json_array_size(paths); k++)
            if (is_item(json_array_get(paths, k), text))
                return arena_printf(
                    arena, json_array_size(paths) > 1 ? "%s.%zu.path.%zu" : "%s.%zu", name, i, k);
    }
    return NULL;
}

static int cut_entry(void *context, struct buf *bytes, struct err *err)
{
    const struct entry *entry = context;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_DOCUMENT struct document document = { 0 };
    AUTO_BUF struct buf text = { 0 };
    if (document_parse(entry->origin.file, bytes, claude_dialect.is_top_level, &document, err) < 0)
        return err_result(err);
    const char *path = find_item(&arena, document.root, entry);
    bool keeps_list = entry->source->dialect->is_strict;
    if (!path || !(keeps_list ? cut_item : cut_value)(&document, path, &text))
        return err_set(err, ENOENT, "%s: cannot find \"%.300s\" in %s; remove it by hand",
                       entry->origin.file, entry->origin.text, entry->origin.key);
    buf_truncate(bytes, 0);
    document_encode(document.encoding, &text, bytes);
    return 0;
}

int settings_remove(const struct settings *settings, const struct entry *entry, struct err *err)
{
    return settings_rewrite(settings, entry->source, cut_entry, (void *)entry, err);
}
