#include "broker/git/git_checks.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/git/own_logins.h"
#include "broker/judge.h"
#include "git/pointer.h"
#include "git/redirects.h"
#include "git/vet.h"

#include <errno.h>
#include <fcntl.h>

void git_content_drop(struct git_content *content)
{
    buf_free(&content->before);
    buf_free(&content->after);
}

struct file_change git_replacement(struct arena *arena, const struct place *place,
                                   const struct buf *bytes, mode_t mode)
{
    void *copy = memcpy(arena_alloc(arena, bytes->len + 1), buf_str(bytes), bytes->len);
    return (struct file_change){ .kind = REPLACE_FILE,
                                 .at = place,
                                 .mode = (mode & DEFFILEMODE) | S_IRUSR,
                                 .bytes = { .data = copy, .len = bytes->len } };
}

/* Also for a project that has no repository yet. */
static const char *own_common(const struct call *call)
{
    const struct places *places = &call_policy(call)->places;
    return places->git_common
               ? places->git_common
               : path_join(call->arena, git_redirects_root(call_policy(call)), ".git");
}

/* Whether or not the filesystem folds case. */
static bool has_role(const struct call *call, const char *dir, const char *name, enum git_role role)
{
    const char *path = path_join(call->arena, dir, name);
    return git_paths_role(call_policy(call), path, false) == role &&
           git_paths_role(call_policy(call), path, true) == role;
}

/* Whether `dir` is a submodule's or a worktree's git directory, with its names guarded. */
static bool is_inner_git_dir(const struct call *call, const char *dir)
{
    return has_role(call, dir, ".", GIT_NESTED) && has_role(call, dir, "config", GIT_CONFIG);
}

/* The checkout whose `.git` holds `path`, or NULL. */
static const char *checkout_around(struct arena *arena, const char *path)
{
    const char *dot = strstr(path, "/.git/");
    return dot ? arena_strndup(arena, path, dot == path ? 1 : (size_t)(dot - path)) : NULL;
}

static bool is_strictly_below(const char *path, const char *dir)
{
    const char *rest = dir ? path_below(path, dir) : NULL;
    return rest && *rest;
}

static bool is_writable(const struct call *call, const char *path, bool is_dir)
{
    struct write_query query = { .path = path, .change = CHANGE_FILE, .is_dir = is_dir };
    return judge_decide(call, query).verdict == VERDICT_ALLOW;
}

static int check_worktree(const struct call *call, const char *git_dir, const char *value,
                          struct err *err)
{
    const char *checkout = path_resolve(call->arena, git_dir, value, NULL);
    const char *super = path_below(git_dir, own_common(call))
                            ? git_redirects_root(call_policy(call))
                            : checkout_around(call->arena, git_dir);
    if (is_inner_git_dir(call, git_dir) && !git_paths_is_own(call_policy(call), git_dir) &&
        is_strictly_below(checkout, super) && has_role(call, checkout, ".", GIT_UNRELATED))
        return 0;
    return err_set(err, EPERM, "core.worktree would send git's checkouts to %.200s", checkout);
}

static int check_remote_hooks(const char *hooks, struct err *err)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, hooks);
    if (!listing)
        return errno == ENOENT ? 0 : err_sys(err, "its hooks cannot be listed");
    for (struct dirent *entry; (entry = dir_next(listing));)
        if (!text_ends(entry->d_name, ".sample"))
            return err_set(err, EPERM, "it has the hook %.100s", entry->d_name);
    return errno ? err_sys(err, "its hooks cannot be listed") : 0;
}

static int check_remote_config(const struct call *call, const char *path, const struct stat *st,
                               struct file_changes *copies, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    struct git_change change = { .before = &(struct buf){ 0 }, .after = &text };
    if (!S_ISREG(st->st_mode) || st->st_nlink > 1 ||
        file_read(AT_FDCWD, path, GIT_VET_MAX, &text) < 0)
        return err_set(err, EPERM, "its %s is not a plain file", path_leaf(path));
    if (git_vet_config(call->arena, &change, err) < 0)
        return err_result(err);
    if (change.worktrees.len > 0)
        return err_set(err, EPERM, "it sets core.worktree");
    struct arena *arena = call->arena;
    vec_push(arena, copies, git_replacement(arena, place_by_path(arena, path), &text, st->st_mode));
    return 0;
}

static int check_remote_entry(const struct call *call, const char *path,
                              struct file_changes *copies, struct err *err)
{
    const char *name = path_leaf(path);
    struct stat st;
    if (!is_writable(call, path, false))
        return 0;
    if (lstat(path, &st) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : err_sys(err, "look for its %s", name);
    if (text_is(name, "commondir"))
        return err_set(err, EPERM, "it has a commondir");
    if (text_is(name, "hooks"))
        return check_remote_hooks(path, err);
    return check_remote_config(call, path, &st, copies, err);
}

/* From now on git/redirects.c guards it, so it only has to be clean at this moment. */
static int check_remote(const struct call *call, const char *dir, struct file_changes *copies,
                        struct err *err)
{
    static const char *const names[] = { GIT_CONTROL_NAMES };
    struct stat st;
    if (lstat(dir, &st) == 0 && !S_ISDIR(st.st_mode))
        return is_writable(call, dir, false) ? err_set(err, EPERM, "it is not a directory") : 0;
    for (size_t i = 0; i < COUNT(names); i++)
        if (check_remote_entry(call, path_join(call->arena, dir, names[i]), copies, err) < 0)
            return err_result(err);
    return 0;
}

static int check_config(const struct call *call, struct git_content *content, struct err *err)
{
    const struct policy *policy = call_policy(call);
    struct git_change change = { .before = &content->before,
                                 .after = &content->after,
                                 .is_gitmodules = content->role != GIT_CONFIG };
    if (git_vet_config(call->arena, &change, err) < 0)
        return err_result(err);
    const char *git_dir = path_parent(call->arena, content->path);
    vec_each (value, &change.worktrees)
        if (check_worktree(call, git_dir, *value, err) < 0)
            return err_result(err);
    /* A new repository at the top of the project is its own from the next run on. */
    const char *project = policy->places.project;
    bool is_new = text_is(git_dir, path_join(call->arena, project, ".git"));
    if (!is_new && !git_paths_is_own(policy, git_dir))
        return 0;
    const char *root = is_new ? project : git_redirects_root(policy);
    vec_each (path, &change.push_dirs) {
        const char *dir = git_redirects_remote(call->arena, policy, root, *path);
        if (dir && check_remote(call, dir, &content->copies, err) < 0)
            return err_wrap(err, "a push would obey the remote %.200s", dir);
    }
    return 0;
}

/* A checkout's hooks can lie in its own tree, where they were ordinary files until now. */
static int check_nothing_planted(const struct call *call, const char *root, const char *git_dir,
                                 struct err *err)
{
    AUTO_REDIRECTS struct git_redirects redirects = { .policy = call_policy(call),
                                                      .earlier = call->broker->config.git };
    vec_each (rule, git_redirects_of(&redirects, root, git_dir)) {
        struct stat st;
        bool absent = lstat(rule->base, &st) < 0 && (errno == ENOENT || errno == ENOTDIR);
        if (!absent && is_writable(call, rule->base, true))
            return err_set(err, EPERM, "git would obey %.200s, which is there already", rule->base);
    }
    return 0;
}

/* The way to the git directory must not pass a name that a symlink could later take. None can
 * take the place of `.git` or of the project's own directories, and `..` is no name. */
static bool write_way(const struct call *call, const char *root, const char *git_dir, bool absolute,
                      struct buf *out)
{
    const char *super = checkout_around(call->arena, git_dir);
    bool is_own = path_below(git_dir, own_common(call)),
         is_around = super && path_below(root, super);
    buf_truncate(out, 0);
    buf_puts(out, "gitdir: ");
    if (is_around && !(is_own && absolute)) {
        for (size_t depth = path_depth(root); depth > path_depth(super); depth--)
            buf_puts(out, "../");
        git_dir = path_below(git_dir, super);
    }
    buf_printf(out, "%s\n", git_dir);
    return is_own || is_around;
}

static int check_pointer(const struct call *call, struct git_content *content, struct err *err)
{
    struct arena *arena = call->arena;
    /* Some tools leave such a file to keep git out of a directory. */
    if (strncasecmp(buf_str(&content->after), "gitdir", strlen("gitdir")) != 0)
        return 0;
    const char *written = git_vet_pointer(arena, &content->after);
    if (!written)
        return err_set(err, EPERM, "it is not one plain path");
    const char *root = path_parent(arena, content->path);
    const char *git_dir = path_resolve(arena, root, written, NULL);
    if (path_below(call_policy(call)->places.project, root))
        return err_set(err, EPERM, "it would give the project another repository");
    if (!is_inner_git_dir(call, git_dir))
        return err_set(err, EPERM, "%.200s is no submodule's or worktree's directory", git_dir);
    if (!write_way(call, root, git_dir, written[0] == '/', &content->after) ||
        !git_vet_pointer(arena, &content->after))
        return err_set(err, EPERM, "the way to %.200s could be changed later", git_dir);
    if (!content->arrival)
        return check_nothing_planted(call, root, git_dir, err);
    if (!path_below(git_dir, content->arrival))
        return err_set(err, EPERM, "it points out of the directory that moves");
    return 0;
}

static int check_commondir(const struct call *call, struct git_content *content, struct err *err)
{
    const char *git_dir = path_parent(call->arena, content->path);
    const char *common = path_join(call->arena, git_dir, "../..");
    const char *text = buf_str(&content->after);
    const char *line = arena_strndup(call->arena, text, strcspn(text, "\n"));
    if (!text_is(path_leaf(path_parent(call->arena, git_dir)), "worktrees") ||
        !has_role(call, common, "config", GIT_CONFIG) ||
        !text_is(path_join(call->arena, git_dir, line), common))
        return err_set(err, EPERM, "it does not lead from a worktree to its repository");
    buf_truncate(&content->after, 0);
    buf_puts(&content->after, GIT_COMMONDIR_TEXT);
    return 0;
}

int git_check(const struct call *call, struct git_content *content, struct err *err)
{
    if (content->role == GIT_DOT)
        return check_pointer(call, content, err);
    if (content->role == GIT_COMMONDIR)
        return check_commondir(call, content, err);
    int result = check_config(call, content, err);
    if (result == 0)
        own_logins_note(call->broker, content->path, &content->after);
    return result;
}
