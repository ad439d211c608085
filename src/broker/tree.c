#include "broker/tree.h"

#include "base/fd.h"
#include "base/path.h"
#include "broker/git_files.h"
#include "broker/judge.h"
#include "policy/git_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    DEPTH_MAX = 200
};

struct move {
    const struct call *call;
    const char *top; /* the new path of the whole */
    struct buf from, to;
    /* False when whole repositories move from one guarded place to another, and so stay what
     * they were. */
    bool concerns_git;
};

static int judge_arrival(const struct call *call, int dir, const char *name, mode_t type,
                         struct write_query query)
{
    char target[PATH_MAX] = "";
    query.change = S_ISLNK(type) ? CHANGE_SYMLINK : CHANGE_FILE;
    query.is_dir = S_ISDIR(type);
    if (S_ISLNK(type) && readlinkat(dir, name, target, sizeof target - 1) > 0)
        query.link_target = target;
    return judge_query(call, query);
}

int tree_judge_arrival(const struct call *call, const struct place *from, const char *to)
{
    return judge_arrival(call, from->object, "", from->st.st_mode,
                         (struct write_query){ .path = to });
}

static bool has_rules_below(const struct call *call, const char *dir)
{
    return policy_denies_below(call_policy(call), git_files_also_denied(call, dir), dir, true);
}

static int judge_all(struct move *move, int dir, const char *name, mode_t type, int depth);

struct child {
    const char *name;
    mode_t type;
};

static int judge_contents(struct move *move, int dir, const char *name, int depth)
{
    AUTO_DIR DIR *listing = depth < DEPTH_MAX ? dir_open(dir, name) : NULL;
    if (!listing)
        return judge_refuse(move->call, "rename", move->from.data,
                            "it cannot be listed, and may hold a protected path", -EACCES);
    /* Listed first, since git's control files are replaced as they are judged. */
    AUTO_ARENA struct arena arena = { 0 };
    struct VEC(struct child) children = { 0 };
    for (struct dirent *entry; (entry = dir_next(listing));) {
        struct stat st = { .st_mode = (mode_t)DTTOIF(entry->d_type) };
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            return -errno;
        vec_push(&arena, &children, { arena_strdup(&arena, entry->d_name), st.st_mode });
    }
    if (errno)
        return -errno;
    size_t from_len = move->from.len, to_len = move->to.len;
    vec_each (child, &children) {
        path_push(&move->from, child->name);
        path_push(&move->to, child->name);
        int result = judge_all(move, dirfd(listing), child->name, child->type, depth + 1);
        if (result < 0)
            return result;
        buf_truncate(&move->from, from_len);
        buf_truncate(&move->to, to_len);
    }
    return 0;
}

static int judge_all(struct move *move, int dir, const char *name, mode_t type, int depth)
{
    const struct call *call = move->call;
    const char *from = move->from.data;
    struct write_query query = { from, CHANGE_REMOVE, .is_dir = S_ISDIR(type) };
    query.git_vetted = !move->concerns_git || git_files_may_remove(call, dir, name, from);
    int result = judge_query(call, query);
    query.path = move->to.data;
    if (result == 0 && move->concerns_git && S_ISREG(type))
        result = git_files_arrive(call, dir, name, from, query.path, move->top);
    query.git_vetted = !move->concerns_git || result > 0;
    if (result >= 0)
        result = judge_arrival(call, dir, name, type, query);
    if (result < 0 || !S_ISDIR(type))
        return result;
    if (move->concerns_git || has_rules_below(call, move->from.data) ||
        has_rules_below(call, move->to.data))
        return judge_contents(move, dir, name, depth);
    return 0;
}

static bool concerns_git(const struct policy *policy, const char *from, const char *to)
{
    const char *own = policy->places.git_dir, *common = policy->places.git_common;
    return git_paths_role(policy, from, true) != GIT_UNRELATED ||
           git_paths_role(policy, to, true) != GIT_UNRELATED ||
           (git_paths_guarded(policy, to) && !git_paths_guarded(policy, from)) ||
           (own && (path_below(own, from) || path_below(common, from)));
}

int tree_judge_move(const struct call *call, const struct place *from, const char *to)
{
    struct move move = { call, to,
                         .concerns_git =
                             concerns_git(call_policy(call), from->path.data, to) ||
                             (S_ISDIR(from->st.st_mode) && git_files_out_of_sight(to)) };
    buf_puts(&move.from, from->path.data);
    buf_puts(&move.to, to);
    int result = judge_all(&move, from->dir, from->name, from->st.st_mode, 0);
    buf_free(&move.from);
    buf_free(&move.to);
    return result;
}
