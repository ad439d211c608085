/* sources: which files make up each scope, and reading them in order of rank. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo.h"
#include "record/planted.h"
#include "record/span.h"
#include "settings/document.h"
#include "settings/stages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROJECT_FILE ".claude/settings.json"

/* A file that is being rewritten is empty, cut short or gone for a moment. */
enum {
    GONE_MS = 20,   /* how soon after its directory changed it may be about to return */
    EMPTY_MS = 500, /* the same for a file that is empty, though nobody has it open */
    WRITER_MS = 3000,
    PAUSE_US = 2000,
};

static const struct dialect *dialect_of(const struct settings *s, enum scope scope)
{
    return scope == SCOPE_BARE ? s->dialect : &claude_dialect;
}

static struct source *add_source(struct settings *s, enum scope scope, const char *file)
{
    struct source *source = arena_new(s->arena, struct source);
    *source = (struct source){ .scope = scope, .dialect = dialect_of(s, scope), .file = file };
    vec_push(s->arena, &s->sources, source);
    return source;
}

static int parse(const struct source *source, const struct buf *bytes, struct document *out,
                 struct err *err)
{
    return document_parse(source->file, bytes, source->dialect->is_top_level, out, err);
}

static int load_document(struct settings *s, struct source *source, const struct document *document,
                         struct err *err)
{
    source->exists = true;
    source->forgiven = document->forgiven;
    source->sets_variables = json_object_get(document->root, "env");
    if (document->root)
        return collect_entries(s, source, document->root, err);
    if (source->scope == SCOPE_USER || SCOPE_BIT(source->scope) & SCOPES_REPO)
        return 0;
    return err_set(err, EINVAL, "%s: the file is empty; for no settings, write %s", source->file,
                   source->dialect->empty);
}

static int load_bytes(struct settings *s, struct source *source, const struct buf *bytes,
                      struct err *err)
{
    AUTO_DOCUMENT struct document document = { 0 };
    return parse(source, bytes, &document, err) < 0 ? err_result(err)
                                                    : load_document(s, source, &document, err);
}

static bool changed_within(const struct stat *st, int64_t ms)
{
    int64_t age =
        clock_real_ns() / 1000000 - st->st_ctim.tv_sec * 1000 - st->st_ctim.tv_nsec / 1000000;
    return age >= 0 && age < ms;
}

/* `result` and `bytes` are from a reading that found no settings, `waited` ms after the first. */
static bool is_unsettled(struct settings *s, const char *path, int result, const struct buf *bytes,
                         int64_t waited)
{
    struct stat st;
    if (result == -ENOENT)
        return waited < GONE_MS && stat(path_parent(s->arena, path), &st) == 0 &&
               changed_within(&st, GONE_MS);
    if (stat(path, &st) < 0 || !S_ISREG(st.st_mode) || (result < 0 && !bytes->len) ||
        result == -EFBIG)
        return false;
    /* In this order, a writer that has just finished shows in the size. */
    return document_has_writer(path) ||
           (stat(path, &st) == 0 && (size_t)st.st_size != bytes->len) ||
           (result == 0 && changed_within(&st, EMPTY_MS));
}

static int read_settled(struct settings *s, const struct source *source, bool pipes,
                        struct document *out, struct err *err)
{
    for (int64_t start = clock_ms();; usleep(PAUSE_US)) {
        AUTO_BUF struct buf bytes = { 0 };
        document_free(out);
        int result = document_read(source->file, pipes, &bytes, err);
        if (result == 0)
            result = parse(source, &bytes, out, err);
        int64_t waited = clock_ms() - start;
        if ((result == 0 && out->root) || !is_unsettled(s, source->file, result, &bytes, waited))
            return result;
        if (waited > WRITER_MS && result < 0)
            return result;
        if (waited > WRITER_MS)
            return err_set(err, EBUSY, "%s: the file is empty, and a program is still writing it",
                           source->file);
    }
}

static int check_absent(struct settings *s, const struct source *source, struct err *err)
{
    static const char fix[] = "restore its target, or remove the link";
    struct stat st;
    if (lstat(source->file, &st) < 0)
        return 0;
    if (source->scope == SCOPE_MANAGED)
        return err_set(err, EINVAL, "%s: a symlink that leads nowhere; %s", source->file, fix);
    note_add(s, (struct note){ "dangling-file",
                               true,
                               true,
                               { source->scope, source->file, NULL, "" },
                               "a symlink that leads nowhere, so none of its rules apply",
                               fix });
    return 0;
}

/* A file that was `named` on the command line has to exist. */
static int load_file(struct settings *s, const struct settings_request *request,
                     struct source *source, bool named, struct err *err)
{
    AUTO_DOCUMENT struct document document = { 0 };
    bool drafted = request->draft_path && text_is(request->draft_path, source->file);
    int result = drafted ? parse(source, request->draft, &document, err)
                         : read_settled(s, source, named, &document, err);
    if (result == -ENOENT && !named)
        return check_absent(s, source, err);
    if (result < 0)
        return result;
    source->dir = settings_resolve(s, "/", path_parent(s->arena, source->file), NULL);
    return load_document(s, source, &document, err);
}

/* Paths on the command line start where the caller stands, which need not be the project. */
static const char *from_caller(struct settings *s, const char *path)
{
    AUTO_MEM char *cwd = path[0] == '/' ? NULL : getcwd(NULL, 0);
    const char *dir = cwd ? cwd : s->policy.places.project;
    /* Only the disk knows where ".." leads after a symlink. */
    return strstr(path, "..") ? settings_resolve(s, dir, path, NULL)
                              : path_join(s->arena, dir, path);
}

static int load_flag(struct settings *s, const struct settings_request *request, enum scope scope,
                     const char *value, struct err *err)
{
    const char *flag = dialect_of(s, scope)->flag;
    if (!*value)
        return err_set(err, EINVAL, "%s is empty; it takes a file or a JSON object", flag);
    if (value[span_skip_space(value, 0)] != '{')
        return load_file(s, request, add_source(s, scope, from_caller(s, value)), true, err);
    AUTO_BUF struct buf bytes = { 0 };
    buf_puts(&bytes, value);
    return load_bytes(s, add_source(s, scope, flag), &bytes, err);
}

static int last_name_first(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static bool is_ignored(const struct settings *s, const char *key)
{
    return vec_find(
        entry, &s->entries,
        entry->key == KEY_IGNORE_KEYS && !entry->drop &&
            (text_is(entry->value, key) || text_is(entry->value, text_after(key, "sandbox."))));
}

/* Published examples put macOS's switches in the wrong section. */
static bool is_misplaced_switch(const char *name)
{
    enum key key = key_nearest(name, &claude_dialect, 0);
    return key != KEY_COUNT && key_info(key)->type == TYPE_BOOL &&
           key_info(key)->flags & KEY_NO_EFFECT;
}

/* A key from a later Claude Code may be a rule that the administrator relies on. Any of the managed
 * files can list it, so this comes after them all, and before any other. */
static int refuse_unknown_keys(struct settings *s, struct err *err)
{
    size_t kept = 0;
    vec_each (note, &s->notes) {
        const char *key = note->origin.key;
        if (!text_is(note->code, "unknown-key") || !text_after(key, "sandbox.") ||
            is_misplaced_switch(key))
            s->notes.items[kept++] = *note;
        else if (!is_ignored(s, key))
            return err_set(err, EINVAL,
                           "%s: %.100s: %s%s Nothing runs until the administrator corrects it, or "
                           "lists it in cordon.ignoreKeys",
                           note->origin.file, key, note->message,
                           text_ends(note->message, "?") ? "" : ".");
    }
    s->notes.len = kept;
    return 0;
}

static int load_managed(struct settings *s, const struct settings_request *request, struct err *err)
{
    const char *dir = request->managed_dir ? request->managed_dir : SETTINGS_MANAGED_DIR;
    const char *drop_ins = path_join(s->arena, dir, "managed-settings.d");
    struct strings files = { 0 };
    AUTO_DIR DIR *listing = opendir(drop_ins);
    if (!listing && errno != ENOENT && errno != ENOTDIR)
        return err_sys(err, "%s", drop_ins);
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (entry->d_name[0] != '.' && text_ends(entry->d_name, ".json"))
            vec_push(s->arena, &files, path_join(s->arena, drop_ins, entry->d_name));
    if (listing && errno)
        return err_sys(err, "%s", drop_ins);
    vec_sort(&files, last_name_first);
    vec_push(s->arena, &files, path_join(s->arena, dir, "managed-settings.json"));

    vec_each (file, &files)
        if (load_file(s, request, add_source(s, SCOPE_MANAGED, *file), false, err) < 0)
            return err_result(err);
    return refuse_unknown_keys(s, err);
}

static int load_added_dirs(struct settings *s, const struct strings *dirs, struct err *err)
{
    if (dirs->len == 0)
        return 0;
    struct source *source = add_source(s, SCOPE_CLI, "--add-dir");
    vec_each (dir, dirs) {
        if (!**dir)
            return err_set(err, EINVAL, "--add-dir is empty; it takes a directory");
        struct entry entry = {
            .key = KEY_ADDITIONAL_DIRECTORIES,
            .source = source,
            .origin = { SCOPE_CLI, source->file, "command line", *dir },
            .value = text_after(*dir, "~/") ? *dir : from_caller(s, *dir),
        };
        collect_directory(s, entry);
    }
    return 0;
}

static bool is_own(struct settings *s, const char *dir, const char *name)
{
    struct stat st;
    if (lstat(path_join(s->arena, dir, name), &st) < 0)
        return errno == ENOENT;
    return st.st_uid == getuid();
}

static int load_local(struct settings *s, const struct settings_request *request, struct err *err)
{
    const char *root = s->main_checkout, *project = s->policy.places.project;
    bool at_root = root && !text_is(root, project) && !text_is(root, s->policy.places.home) &&
                   is_own(s, root, ".") && is_own(s, root, ".git") && is_own(s, root, ".claude");
    const char *checkouts[] = { root, project };
    for (size_t i = at_root ? 0 : 1; i < COUNT(checkouts); i++) {
        struct source *source =
            add_source(s, SCOPE_LOCAL, path_join(s->arena, checkouts[i], LOCAL_FILE));
        source->checkout = checkouts[i];
        if (checkouts[i] != project && !text_is(s->policy.places.git_root, project))
            source->anchor = s->policy.places.git_root;
        if (load_file(s, request, source, false, err) < 0)
            return err_result(err);
    }
    return 0;
}

static int load_lender(struct settings *s, const struct settings_request *request, const char *file,
                       const char *anchor, struct err *err)
{
    struct source *source = arena_new(s->arena, struct source);
    *source = (struct source){ .scope = SCOPE_PROJECT,
                               .dialect = &claude_dialect,
                               .file = file,
                               .anchor = anchor,
                               .denies_only = true };
    return load_file(s, request, source, false, err);
}

/* Claude Code reads none of these, so starting in a subdirectory or a submodule would drop the
 * repository's denies. */
static int load_above(struct settings *s, const struct settings_request *request, struct err *err)
{
    const struct places *places = &s->policy.places;
    const char *top = git_repo_top(
        s->arena, (struct git_repo){ places->git_root, places->git_dir, places->git_common });
    for (const char *dir = places->project; top && !text_is(dir, top);) {
        dir = path_parent(s->arena, dir);
        if (path_below(places->home, dir))
            break;
        if (load_lender(s, request, path_join(s->arena, dir, PROJECT_FILE), dir, err) < 0 ||
            (!path_below(dir, places->git_root) &&
             load_lender(s, request, path_join(s->arena, dir, LOCAL_FILE), dir, err) < 0))
            return err_result(err);
    }
    return 0;
}

/* The sweep cannot tell the user's new file from a background process's: see supervisor/sweep.h. */
static int load_unclaimed(struct settings *s, const struct settings_request *request,
                          struct err *err)
{
    const char *shelves = s->policy.places.unclaimed;
    AUTO_DIR DIR *outer = dir_open(AT_FDCWD, shelves);
    for (struct dirent *shelf; outer && (shelf = dir_next(outer));) {
        const char *dir = path_join(s->arena, shelves, shelf->d_name);
        AUTO_DIR DIR *inner = dir_open(AT_FDCWD, dir);
        for (struct dirent *entry; inner && (entry = dir_next(inner));) {
            const char *file = path_join(s->arena, dir, entry->d_name);
            note_add(s, (struct note){ .code = "moved-aside",
                                       .is_error = true,
                                       .on_every_run = true,
                                       .origin = { SCOPE_PROJECT, file, NULL, "" },
                                       .message =
                                           "this was moved aside from a protected name, since a "
                                           "background process could have made it. Move it back if "
                                           "it is yours, or else delete it",
                                       .fix = "move it back, or delete it" });
            if (entry->d_type == DT_REG && strstr(entry->d_name, "-settings.") &&
                load_lender(s, request, file, NULL, err) < 0)
                return err_result(err);
        }
    }
    return 0;
}

static int parse_scopes(struct settings *s, const char *list, unsigned *scopes, struct err *err)
{
    *scopes = list ? 0 : SCOPES_ALL;
    char *rest = arena_strdup(s->arena, list ? list : "");
    for (char *name; (name = strsep(&rest, ", "));) {
        enum scope scope = SCOPE_LOCAL;
        while (scope <= SCOPE_USER && !text_is(name, scope_name(scope)))
            scope++;
        if (scope <= SCOPE_USER)
            *scopes |= SCOPE_BIT(scope);
        else if (*name)
            return err_set(err, EINVAL, "--setting-sources: \"%s\" is not user, project or local",
                           name);
    }
    return 0;
}

static int load_found(struct settings *s, const struct settings_request *request, struct err *err)
{
    unsigned scopes;
    if (parse_scopes(s, request->setting_sources, &scopes, err) < 0)
        return err_result(err);
    if (scopes & SCOPE_BIT(SCOPE_LOCAL) && load_local(s, request, err) < 0)
        return err_result(err);

    const char *file = path_join(s->arena, s->policy.places.project, PROJECT_FILE);
    if (scopes & SCOPE_BIT(SCOPE_PROJECT) &&
        (load_file(s, request, add_source(s, SCOPE_PROJECT, file), false, err) < 0 ||
         load_above(s, request, err) < 0))
        return err_result(err);
    if (load_unclaimed(s, request, err) < 0)
        return err_result(err);

    struct source *user =
        add_source(s, SCOPE_USER, path_join(s->arena, s->config_dir, "settings.json"));
    user->credentials_only = !(scopes & SCOPE_BIT(SCOPE_USER));
    return load_file(s, request, user, false, err);
}

int sources_load(struct settings *s, const struct settings_request *request, struct err *err)
{
    if (request->reads_nothing)
        return 0;
    if (s->is_bare && (request->settings.len > 0 || request->setting_sources))
        return err_set(err, EINVAL, "%s replaces --settings and --setting-sources",
                       s->dialect->flag);
    if (load_managed(s, request, err) < 0 || boundary_add_flags(s, request, err) < 0 ||
        load_added_dirs(s, &request->add_dirs, err) < 0)
        return err_result(err);
    if (request->limits.len > 0 &&
        limits_collect_flags(s, add_source(s, SCOPE_CLI, "--limit"), &request->limits, err) < 0)
        return err_result(err);
    if (s->is_bare)
        return load_flag(s, request, SCOPE_BARE, request->bare_policy, err);
    for (size_t i = request->settings.len; i-- > 0;)
        if (load_flag(s, request, SCOPE_CLI, request->settings.items[i], err) < 0)
            return err_result(err);
    return load_found(s, request, err);
}
