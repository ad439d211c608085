#include "broker/git/git_checks.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/git/own_logins.h"
#include "broker/git/repositories.h"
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
    return repositories_role(call, path, false) == role &&
           repositories_role(call, path, true) == role;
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

static struct flaw check_worktree(const struct call *call, const char *git_dir, const char *value)
{
    const char *checkout = path_resolve(call->arena, git_dir, value, NULL);
    const char *super = path_below(git_dir, own_common(call))
                            ? git_redirects_root(call_policy(call))
                            : checkout_around(call->arena, git_dir);
    if (is_inner_git_dir(call, git_dir) && !git_paths_is_own(call_policy(call), git_dir) &&
        is_strictly_below(checkout, super) && has_role(call, checkout, ".", GIT_UNRELATED))
        return FLAWLESS;
    return (struct flaw){ FLAW_WORKTREE_ASTRAY, .name = checkout };
}

static struct flaw check_remote_hooks(struct arena *arena, const char *hooks)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, hooks);
    if (!listing && errno == ENOENT)
        return FLAWLESS;
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (!text_ends(entry->d_name, ".sample"))
            return (struct flaw){ FLAW_HOOK, .name = arena_strdup(arena, entry->d_name) };
    return errno ? (struct flaw){ FLAW_HOOKS_UNSEEN, .number = (uint32_t)errno } : FLAWLESS;
}

static struct flaw check_remote_config(const struct call *call, const char *path,
                                       const struct stat *st, struct file_changes *copies)
{
    AUTO_BUF struct buf text = { 0 };
    struct git_change change = { .before = &(struct buf){ 0 }, .after = &text };
    if (!S_ISREG(st->st_mode) || st->st_nlink > 1 ||
        file_read(AT_FDCWD, path, GIT_VET_MAX, &text) < 0)
        return (struct flaw){ FLAW_ODD_CONFIG, .name = path_leaf(path) };
    struct flaw flaw = git_vet_config(call->arena, &change);
    if (flaw.kind)
        return flaw;
    if (change.worktrees.len > 0)
        return (struct flaw){ .kind = FLAW_SETS_WORKTREE };
    struct arena *arena = call->arena;
    vec_push(arena, copies, git_replacement(arena, place_by_path(arena, path), &text, st->st_mode));
    return FLAWLESS;
}

static struct flaw check_remote_entry(const struct call *call, const char *path,
                                      struct file_changes *copies)
{
    const char *name = path_leaf(path);
    /* A bare repository that is guarded now may be what an earlier command filled. */
    struct write_query query = { .path = path,
                                 .change = CHANGE_FILE,
                                 .git_vetted = git_paths_role(call_policy(call), path, true) ==
                                               GIT_UNRELATED };
    struct stat st;
    if (judge_decide(call, query).verdict != VERDICT_ALLOW)
        return FLAWLESS;
    if (lstat(path, &st) < 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? FLAWLESS
                   : (struct flaw){ FLAW_ENTRY_UNSEEN, .number = (uint32_t)errno, .name = name };
    if (text_is(name, "commondir"))
        return (struct flaw){ .kind = FLAW_HAS_COMMONDIR };
    if (text_is(name, "hooks"))
        return check_remote_hooks(call->arena, path);
    return check_remote_config(call, path, &st, copies);
}

/* From now on git/redirects.c guards it, so it only has to be clean at this moment. */
static struct flaw check_remote(const struct call *call, const char *dir,
                                struct file_changes *copies)
{
    static const char *const names[] = { GIT_CONTROL_NAMES };
    struct stat st;
    if (lstat(dir, &st) == 0 && !S_ISDIR(st.st_mode))
        return is_writable(call, dir, false) ? (struct flaw){ .kind = FLAW_NO_DIRECTORY }
                                             : FLAWLESS;
    struct flaw flaw = FLAWLESS;
    for (size_t i = 0; !flaw.kind && i < COUNT(names); i++)
        flaw = check_remote_entry(call, path_join(call->arena, dir, names[i]), copies);
    return flaw;
}

static struct flaw check_config(const struct call *call, struct git_content *content)
{
    const struct policy *policy = call_policy(call);
    struct git_change change = { .before = &content->before,
                                 .after = &content->after,
                                 .is_gitmodules = content->role != GIT_CONFIG };
    struct flaw flaw = git_vet_config(call->arena, &change);
    const char *git_dir = path_parent(call->arena, content->path);
    for (size_t i = 0; !flaw.kind && i < change.worktrees.len; i++)
        flaw = check_worktree(call, git_dir, change.worktrees.items[i]);
    if (flaw.kind)
        return flaw;
    /* A new repository at the top of the project is its own from the next run on. */
    const char *project = policy->places.project;
    bool is_new = text_is(git_dir, path_join(call->arena, project, ".git"));
    if (!is_new && !git_paths_is_own(policy, git_dir))
        return FLAWLESS;
    const char *root = is_new ? project : git_redirects_root(policy);
    vec_each (path, &change.push_dirs) {
        const char *dir = git_redirects_remote(call->arena, policy, root, *path);
        if (!dir)
            continue;
        flaw = check_remote(call, dir, &content->copies);
        flaw.remote = dir;
        if (flaw.kind)
            return flaw;
    }
    return FLAWLESS;
}

/* A checkout's hooks can lie in its own tree, where they were ordinary files until now. */
static struct flaw check_nothing_planted(const struct call *call, const char *root,
                                         const char *git_dir)
{
    AUTO_REDIRECTS struct git_redirects redirects = { .policy = call_policy(call),
                                                      .earlier = call->broker->config.git };
    vec_each (rule, git_redirects_of(&redirects, root, git_dir)) {
        struct stat st;
        bool absent = lstat(rule->base, &st) < 0 && (errno == ENOENT || errno == ENOTDIR);
        if (!absent && is_writable(call, rule->base, true))
            return (struct flaw){ FLAW_PLANTED, .name = arena_strdup(call->arena, rule->base) };
    }
    return FLAWLESS;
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

static struct flaw check_pointer(const struct call *call, struct git_content *content)
{
    struct arena *arena = call->arena;
    /* Some tools leave such a file to keep git out of a directory. */
    if (strncasecmp(buf_str(&content->after), "gitdir", strlen("gitdir")) != 0)
        return FLAWLESS;
    const char *written = git_vet_pointer(arena, &content->after);
    if (!written)
        return (struct flaw){ .kind = FLAW_ODD_POINTER };
    const char *root = path_parent(arena, content->path);
    const char *git_dir = path_resolve(arena, root, written, NULL);
    if (path_below(call_policy(call)->places.project, root))
        return (struct flaw){ .kind = FLAW_OTHER_REPOSITORY };
    if (!is_inner_git_dir(call, git_dir))
        return (struct flaw){ FLAW_NO_INNER_DIRECTORY, .name = git_dir };
    if (!write_way(call, root, git_dir, written[0] == '/', &content->after) ||
        !git_vet_pointer(arena, &content->after))
        return (struct flaw){ FLAW_LOOSE_WAY, .name = git_dir };
    if (!content->arrival)
        return check_nothing_planted(call, root, git_dir);
    if (!path_below(git_dir, content->arrival))
        return (struct flaw){ .kind = FLAW_POINTS_OUT };
    return FLAWLESS;
}

static struct flaw check_commondir(const struct call *call, struct git_content *content)
{
    const char *git_dir = path_parent(call->arena, content->path);
    const char *common = path_join(call->arena, git_dir, "../..");
    const char *text = buf_str(&content->after);
    const char *line = arena_strndup(call->arena, text, strcspn(text, "\n"));
    if (!text_is(path_leaf(path_parent(call->arena, git_dir)), "worktrees") ||
        !has_role(call, common, "config", GIT_CONFIG) ||
        !text_is(path_join(call->arena, git_dir, line), common))
        return (struct flaw){ .kind = FLAW_COMMONDIR_ASTRAY };
    buf_truncate(&content->after, 0);
    buf_puts(&content->after, GIT_COMMONDIR_TEXT);
    return FLAWLESS;
}

struct flaw git_check(const struct call *call, struct git_content *content)
{
    if (content->role == GIT_DOT)
        return check_pointer(call, content);
    if (content->role == GIT_COMMONDIR)
        return check_commondir(call, content);
    struct flaw flaw = check_config(call, content);
    if (!flaw.kind)
        own_logins_note(call->broker, content->path, &content->after);
    return flaw;
}
