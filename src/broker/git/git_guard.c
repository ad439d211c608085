#include "broker/git/git_guard.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "broker/git/git_checks.h"
#include "broker/git/repositories.h"
#include "broker/judge.h"
#include "git/vet.h"
#include "policy/mixed.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const struct git_answer silent = { .stance = GIT_SILENT }, passes = { .stance = GIT_PASSES };

static struct git_answer refuse_as(struct refusal refusal)
{
    return (struct git_answer){ .stance = GIT_REFUSES, .refusal = refusal };
}

static struct git_answer refuse(const struct call *call, enum denial_cause cause, const char *path,
                                struct flaw flaw)
{
    struct blocked blocked = { .cause = cause, .target = path, .flaw = flaw };
    return refuse_as(
        (struct refusal){ .error = -EROFS, .blocked = blocked_copy(call->arena, &blocked) });
}

static struct git_answer refuse_unread(const struct call *call, const char *path, int error)
{
    struct flaw flaw = { error == -EINVAL ? FLAW_IRREGULAR : FLAW_UNREADABLE,
                         .number = (uint32_t)-error };
    return refuse(call, CAUSE_GIT_UNREADABLE, path, flaw);
}

enum git_role git_guard_role(const struct call *call, const char *path)
{
    const struct policy *policy = call_policy(call);
    enum git_role role = repositories_role(call, path, false);
    if (role == GIT_CONFIG && !policy->files.open_git_config)
        return role;
    if ((role == GIT_COMMONDIR || role == GIT_DOT) && !git_paths_is_own(policy, path))
        return role;
    return GIT_UNRELATED;
}

/* The same, but only in a repository other than the project's. */
static enum git_role nested_role(const struct call *call, const char *path)
{
    enum git_role role = git_guard_role(call, path);
    if (role != GIT_UNRELATED && git_paths_is_own(call_policy(call), path))
        return GIT_UNRELATED;
    return role;
}

/* A descriptor still leads below a directory that is shut, but what git's configuration names
 * there could not be found. So none is shut over a repository, and none gets in below one. */
static bool is_out_of_sight(const char *path)
{
    struct stat st;
    return lstat(path, &st) < 0 && errno == EACCES;
}

/* Reads a regular file that the command may read. */
static int load(const struct call *call, const struct place *entry, struct buf *out, mode_t *mode)
{
    AUTO_FD int object = openat(entry->dir, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct place pinned = { .dir = -1, .object = object, .path = entry->path };
    if (object < 0 || fstat(object, &pinned.st) < 0)
        return -errno;
    *mode = pinned.st.st_mode;
    if (!S_ISREG(*mode))
        return -EINVAL;
    int error = judge_read(call, &pinned).error;
    return error ? error : file_read(AT_FDCWD, fd_name(object).text, GIT_VET_MAX, out);
}

/* If the content passes, a copy of it is to be put at `place`. */
static struct git_answer replace(const struct call *call, struct git_content *content,
                                 const struct place *place, mode_t mode)
{
    if (is_out_of_sight(content->path))
        return refuse(call, CAUSE_GIT_OUT_OF_SIGHT, content->path, FLAWLESS);
    struct flaw flaw = git_check(call, content);
    if (flaw.kind)
        return refuse(call, CAUSE_GIT_CONTENT, content->path, flaw);
    struct git_answer answer = { .stance = GIT_REPLACES, .changes = content->copies };
    vec_push(call->arena, &answer.changes,
             git_replacement(call->arena, place, &content->after, mode));
    return answer;
}

static struct git_answer on_content(const struct call *call, const struct git_question *question)
{
    const char *path = question->at->path.data;
    struct refusal refusal = judge_write(
        call, (struct write_query){ .path = path, .change = CHANGE_FILE, .git_vetted = true });
    if (refusal.error)
        return refuse_as(refusal);
    AUTO_GIT_CONTENT struct git_content content = { .path = path, .role = nested_role(call, path) };
    if (content.role == GIT_UNRELATED) /* its directory has moved since the command opened it */
        return refuse_as((struct refusal){ .error = -ESTALE });
    buf_add(&content.after, question->bytes.data, question->bytes.len);
    return replace(call, &content, question->at, question->mode);
}

static struct git_answer on_arrival(const struct call *call, const struct git_question *question)
{
    const char *to = question->at->path.data;
    AUTO_GIT_CONTENT struct git_content content = { .path = to,
                                                    .role = nested_role(call, to),
                                                    .arrival = question->top };
    if (content.role == GIT_UNRELATED)
        return silent;
    mode_t mode = 0;
    int result = load(call, question->from, &content.after, &mode);
    if (result < 0)
        return refuse_unread(call, to, result);
    return replace(call, &content, place_by_path(call->arena, question->from->path.data), mode);
}

static bool is_guarded_gitmodules(const struct call *call, const struct place *place)
{
    struct write_query query = { .path = place->path.data, .change = CHANGE_FILE };
    return text_is(place->name, ".gitmodules") &&
           judge_decide(call, query).verdict != VERDICT_ALLOW;
}

static struct refusal judge_commit(const struct call *call, const struct place *lock,
                                   const struct git_content *content)
{
    struct refusal refusal =
        judge_write(call, (struct write_query){ .path = lock->path.data, .change = CHANGE_REMOVE });
    if (refusal.error)
        return refusal;
    return judge_write(call,
                       (struct write_query){ .path = content->path,
                                             .change = CHANGE_FILE,
                                             .git_vetted = content->role == GIT_CONFIG,
                                             .gitmodules_vetted = content->role != GIT_CONFIG });
}

/* Git has edited the file as the command sees it, without its logins. They go back in. */
static int load_edit(const struct call *call, const struct place *lock, const struct place *to,
                     struct git_content *content, mode_t *mode)
{
    AUTO_BUF struct buf edited = { 0 };
    if (!to->exists || !policy_find_stand_in(call_policy(call), content->path)) {
        int result = to->exists ? load(call, to, &content->before, mode) : 0;
        return result < 0 ? result : load(call, lock, &content->after, mode);
    }
    int result = file_read(to->dir, to->name, GIT_VET_MAX, &content->before);
    if (result == 0)
        result = load(call, lock, &edited, mode);
    mixed_restore(buf_str(&content->before), buf_str(&edited), &content->after);
    return result;
}

static struct git_answer on_rename(const struct call *call, const struct git_question *question)
{
    const struct place *lock = question->from, *to = question->at;
    const char *ending = text_after(lock->path.data, to->path.data);
    if (!S_ISREG(lock->st.st_mode) || !ending || !text_is(ending, ".lock"))
        return silent;
    AUTO_GIT_CONTENT struct git_content content = { .path = to->path.data,
                                                    .role = git_guard_role(call, to->path.data) };
    if (content.role != GIT_CONFIG && !is_guarded_gitmodules(call, to))
        return silent;
    struct refusal refusal = judge_commit(call, lock, &content);
    if (refusal.error)
        return refuse_as(refusal);

    mode_t mode = 0;
    int result = load_edit(call, lock, to, &content, &mode);
    if (result < 0)
        return refuse_unread(call, content.path, result);
    struct git_answer answer = replace(call, &content, to, mode);
    if (answer.stance == GIT_REPLACES)
        vec_push(call->arena, &answer.changes, { .kind = REMOVE_NAME, .at = lock });
    return answer;
}

/* The user's own keys in a nested repository are not the command's to drop. */
static struct git_answer on_removal(const struct call *call, const struct place *place)
{
    if (nested_role(call, place->path.data) != GIT_CONFIG)
        return silent;
    AUTO_GIT_CONTENT struct git_content content = { .path = place->path.data, .role = GIT_CONFIG };
    mode_t mode = 0;
    if (load(call, place, &content.before, &mode) < 0 || git_check(call, &content).kind)
        return silent;
    return passes;
}

static struct git_answer on_file_mode(const struct call *call, const struct place *place,
                                      mode_t mode)
{
    const char *path = place->path.data;
    mode_t had = place->st.st_mode & ALLPERMS;
    /* For `chmod -R`. The command could as well remove such a sample and write it again. */
    if (repositories_role(call, path, false) == GIT_SAMPLE && place->st.st_nlink == 1 &&
        !git_paths_is_own(call_policy(call), path))
        return passes;
    if (git_guard_role(call, path) == GIT_UNRELATED)
        return silent;
    /* `git init` flips this bit to learn whether the filesystem keeps modes. */
    if ((mode ^ had) == S_IXUSR)
        return passes;
    if (git_paths_is_own(call_policy(call), path) || !(mode & S_IRUSR) || mode & ~had & S_IWOTH)
        return silent;
    return passes;
}

/* When in doubt, yes. A directory that is shut already holds none. */
static bool holds_repository(const struct call *call, const struct place *dir)
{
    AUTO_WALK struct walk walk = walk_at(dir->object, ".", dir->path.data);
    while (walk_next(&walk)) {
        if (strcasecmp(walk.name, ".git") == 0 ||
            (text_is(walk.name, "HEAD") &&
             repositories_is_bare(call->broker, walk_path(&walk),
                                  strlen(walk_path(&walk)) - strlen("/HEAD"))))
            return true;
        if (walk.type && !S_ISDIR(walk.type))
            continue;
        int result = sys_result(faccessat(walk.dir, walk.name, X_OK, 0));
        if (result == -EACCES)
            continue;
        if (result == 0)
            result = walk_enter(&walk);
        if (result < 0 && result != -ENOTDIR)
            return true;
    }
    return walk.error != 0;
}

static bool holds_control_files(const struct call *call, const char *path)
{
    enum git_role role = repositories_role(call, path, true);
    if (role != GIT_UNRELATED && role != GIT_DATA)
        return true;
    return vec_find(rule, judge_git_rules(call, path),
                    path_below(rule->base, path) && access(rule->base, F_OK) == 0);
}

static struct git_answer on_dir_mode(const struct call *call, const struct place *place,
                                     mode_t mode)
{
    const char *path = place->path.data;
    struct write_query query = { .path = path, .change = CHANGE_FILE, .is_dir = true };
    bool shuts = place->st.st_mode & ~mode & (S_IRUSR | S_IXUSR);
    /* What the policy refuses is not worth a search. */
    if (!shuts || judge_decide(call, query).verdict != VERDICT_ALLOW)
        return silent;
    if (holds_control_files(call, path))
        return refuse(call, CAUSE_GIT_SHUTS_CONTROL_FILES, path, FLAWLESS);
    if (git_paths_guarded(call_policy(call), path) && holds_repository(call, place))
        return refuse(call, CAUSE_GIT_SHUTS_REPOSITORY, path, FLAWLESS);
    return silent;
}

struct git_answer git_guard(const struct call *call, const struct git_question *question)
{
    const struct place *at = question->at;
    switch (question->topic) {
    case GIT_ON_REMOVAL:
        return on_removal(call, at);
    case GIT_ON_MODE:
        if (S_ISDIR(at->st.st_mode))
            return on_dir_mode(call, at, question->mode);
        return S_ISREG(at->st.st_mode) ? on_file_mode(call, at, question->mode) : silent;
    case GIT_ON_RENAME:
        return on_rename(call, question);
    case GIT_ON_ARRIVAL:
        return on_arrival(call, question);
    case GIT_ON_CONTENT:
        return on_content(call, question);
    }
    return silent;
}

bool git_guard_watches_move(const struct call *call, const struct place *from, const char *to)
{
    const struct policy *policy = call_policy(call);
    const char *old = from->path.data;
    const char *own = policy->places.git_dir, *common = policy->places.git_common;
    return repositories_role(call, old, true) != GIT_UNRELATED ||
           repositories_role(call, to, true) != GIT_UNRELATED ||
           (git_paths_guarded(policy, to) && !git_paths_guarded(policy, old)) ||
           (own && (path_below(own, old) || path_below(common, old))) ||
           (S_ISDIR(from->st.st_mode) &&
            (is_out_of_sight(to) || repositories_would_displace(call, old, to)));
}
