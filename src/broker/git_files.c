#include "broker/git_files.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/judge.h"
#include "broker/processes.h"
#include "git/redirects.h"
#include "git/vet.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    SEARCH_DEPTH_MAX = 200
};

struct git_files {
    struct git_redirects redirects;
};

static struct git_redirects *redirects(const struct call *call)
{
    struct broker *broker = call->broker;
    if (!broker->git_files) {
        broker->git_files = arena_new(&broker->arena, struct git_files);
        broker->git_files->redirects.policy = broker->config.policy;
        broker->git_files->redirects.earlier = broker->config.git;
    }
    return &broker->git_files->redirects;
}

const struct path_rules *git_files_also_denied(const struct call *call, const char *path)
{
    return git_redirects_for(redirects(call), path);
}

enum git_role git_files_role(const struct call *call, const char *path)
{
    const struct policy *policy = call_policy(call);
    enum git_role role = git_paths_role(policy, path, false);
    bool checked = role == GIT_CONFIG      ? !policy->files.open_git_config
                   : role == GIT_COMMONDIR ? !git_paths_is_own(policy, path)
                                           : role == GIT_DOT && !git_paths_is_own(policy, path);
    return checked ? role : GIT_UNRELATED;
}

bool git_files_caller_is_git(const struct call *call)
{
    struct process_status status;
    return process_status(call->broker->config.proc, call->tid, &status) == 0 &&
           text_is(status.name, "git");
}

static int refuse(const struct call *call, const char *path, const char *reason)
{
    const char *rule = arena_printf(call->arena, "protected path: %s", reason);
    call_report(
        call, &(struct denial){ "write", path, rule, "built-in",
                                "no setting lifts this; make the change outside the sandbox", 1 });
    return -EROFS;
}

/* Reads a regular file that the command may read. */
static int load(const struct call *call, int dir, const char *name, const char *path,
                struct buf *out, mode_t *mode)
{
    AUTO_PLACE(place);
    buf_puts(&place.path, path);
    place.object = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place.object < 0 || fstat(place.object, &place.st) < 0)
        return -errno;
    *mode = place.st.st_mode;
    int result = S_ISREG(*mode) ? judge_read(call, &place) : -EINVAL;
    if (result == 0)
        result = file_read(AT_FDCWD, fd_name(place.object).text, GIT_VET_MAX, out);
    return result;
}

static int refuse_unread(const struct call *call, const char *path, int error)
{
    return refuse(call, path,
                  arena_printf(call->arena, "git obeys it, and it cannot be checked: %s",
                               error == -EINVAL ? "not a regular file" : strerror(-error)));
}

const char *git_files_advice(const struct call *call, const char *path)
{
    if (!git_files_caller_is_git(call) ||
        git_paths_role(call_policy(call), path, false) != GIT_UNRELATED)
        return NULL;
    AUTO_BUF struct buf word = { 0 };
    const char *inside = path_below(path, call_policy(call)->places.project);
    text_shell_quote(&word, inside && *inside ? inside : path);
    return arena_printf(call->arena,
                        "git left it as it was. Outside the sandbox, repeat the git command or "
                        "finish it with: git restore -- %s",
                        word.data);
}

int git_files_install(const struct call *call, struct git_content *content, int dir,
                      const char *name, mode_t mode)
{
    struct err err;
    if (git_files_out_of_sight(content->path))
        return refuse(call, content->path, "git obeys it, and a directory above it is shut");
    if (git_check(call, content, &err) < 0)
        return refuse(call, content->path, err.text);
    git_redirects_forget(redirects(call));
    return file_replace(dir, name, (mode & DEFFILEMODE) | S_IRUSR, content->after.data,
                        content->after.len);
}

static bool is_guarded_gitmodules(const struct call *call, const struct place *place)
{
    struct write_query query = { .path = place->path.data, .change = CHANGE_FILE };
    return text_is(place->name, ".gitmodules") &&
           judge_decide(call, query).verdict != VERDICT_ALLOW;
}

static int commit_lock(const struct call *call, const struct place *lock, const struct place *to,
                       enum git_role role)
{
    AUTO_GIT_CONTENT struct git_content content = { .path = to->path.data, .role = role };
    int result = judge_entry(call, lock, CHANGE_REMOVE, false);
    if (result == 0)
        result = judge_query(call, (struct write_query){ content.path, CHANGE_FILE,
                                                         .git_vetted = role == GIT_CONFIG,
                                                         .gitmodules_vetted = role != GIT_CONFIG });
    if (result < 0)
        return result;
    mode_t mode = 0;
    if (to->exists)
        result = load(call, to->dir, to->name, content.path, &content.before, &mode);
    if (result == 0)
        result = load(call, lock->dir, lock->name, lock->path.data, &content.after, &mode);
    if (result != 0)
        return refuse_unread(call, content.path, result);
    result = git_files_install(call, &content, to->dir, to->name, mode);
    if (result == 0)
        unlinkat(lock->dir, lock->name, 0);
    return result;
}

bool git_files_rename(const struct call *call, const struct place *from, const struct place *to,
                      int *result)
{
    const char *ending = text_after(from->path.data, to->path.data);
    if (!S_ISREG(from->st.st_mode) || !ending || !text_is(ending, ".lock"))
        return false;
    enum git_role role = git_files_role(call, to->path.data);
    if (role != GIT_CONFIG && !is_guarded_gitmodules(call, to))
        return false;
    *result = commit_lock(call, from, to, role);
    return true;
}

void git_files_moved(const struct call *call)
{
    git_redirects_forget(redirects(call));
}

int git_files_arrive(const struct call *call, int dir, const char *name, const char *from,
                     const char *to, const char *top)
{
    AUTO_GIT_CONTENT struct git_content content = { to, git_files_role(call, to), .arrival = top };
    if (content.role == GIT_UNRELATED || git_paths_is_own(call_policy(call), to))
        return 0;
    mode_t mode = 0;
    int result = load(call, dir, name, from, &content.after, &mode);
    result = result != 0 ? refuse_unread(call, to, result)
                         : git_files_install(call, &content, dir, name, mode);
    return result < 0 ? result : 1;
}

/* The user's own keys in a nested repository are not the command's to drop. */
bool git_files_may_remove(const struct call *call, int dir, const char *name, const char *path)
{
    if (git_files_role(call, path) != GIT_CONFIG || git_paths_is_own(call_policy(call), path))
        return false;
    AUTO_GIT_CONTENT struct git_content content = { .path = path, .role = GIT_CONFIG };
    struct err err;
    mode_t mode = 0;
    return load(call, dir, name, path, &content.before, &mode) == 0 &&
           git_check(call, &content, &err) == 0;
}

bool git_files_may_touch(const struct call *call, const struct place *place, mode_t mode)
{
    const char *path = place->path.data;
    if (!S_ISREG(place->st.st_mode) || git_files_role(call, path) == GIT_UNRELATED)
        return false;
    /* `git init` flips this bit to learn whether the filesystem keeps modes. */
    mode_t had = place->st.st_mode & ALLPERMS;
    if ((mode ^ had) == S_IXUSR)
        return true;
    return !git_paths_is_own(call_policy(call), path) && mode & S_IRUSR && !(mode & ~had & S_IWOTH);
}

/* When in doubt, yes. A directory that is shut already holds none. */
static bool holds_repository(int dir, const char *name, int depth)
{
    if (faccessat(dir, name, X_OK, 0) < 0)
        return errno != EACCES;
    AUTO_DIR DIR *listing = depth < SEARCH_DEPTH_MAX ? dir_open(dir, name) : NULL;
    if (!listing)
        return depth == SEARCH_DEPTH_MAX || (errno != ENOTDIR && errno != ELOOP);
    for (struct dirent *entry; (entry = dir_next(listing));)
        if (strcasecmp(entry->d_name, ".git") == 0 ||
            ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
             holds_repository(dirfd(listing), entry->d_name, depth + 1)))
            return true;
    return errno != 0;
}

int git_files_judge_mode(const struct call *call, const struct place *place, mode_t mode)
{
    const struct policy *policy = call_policy(call);
    const char *path = place->path.data;
    if (!S_ISDIR(place->st.st_mode) || !(place->st.st_mode & ~mode & (S_IRUSR | S_IXUSR)))
        return 0;
    enum git_role role = git_paths_role(policy, path, true);
    bool hides = role != GIT_UNRELATED && role != GIT_DATA;
    vec_each (rule, git_files_also_denied(call, path))
        hides = hides || (path_below(rule->base, path) && access(rule->base, F_OK) == 0);
    if (hides)
        return refuse(call, path, "it holds git's configuration or hooks, and must stay open");
    if (!(mode & S_IXUSR) && git_paths_guarded(policy, path) &&
        holds_repository(place->object, ".", 0))
        return refuse(call, path,
                      "it holds a repository, or a directory that cannot be searched for one, and "
                      "must stay open");
    return 0;
}

bool git_files_out_of_sight(const char *path)
{
    struct stat st;
    return lstat(path, &st) < 0 && errno == EACCES;
}
