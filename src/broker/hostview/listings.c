/* listings: the few opens that the broker makes where Landlock grants reads (survey/readable.h).
 *
 * The right to list a directory would reach the hidden ones below it, so the broker opens those
 * that lead to one, and the files that have a stand-in. Any other open is left to Landlock, whose
 * answer is safe whatever the path becomes. */
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/handlers.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

struct listings VEC(struct inode);

static const struct listings *ways(struct broker *broker)
{
    if (broker->listings)
        return broker->listings;
    broker->listings = arena_new(&broker->arena, struct listings);
    struct stat st;
    vec_each (way, broker->config.ways)
        if (stat(*way, &st) == 0)
            vec_push(&broker->arena, broker->listings, { st.st_dev, st.st_ino });
    return broker->listings;
}

/* The caller's path, as the broker can look it up from /proc. */
struct wanted {
    char path[PATH_MAX], through_proc[PATH_MAX + 48];
    const char *whole;
};

static bool read_wanted(const struct call *call, struct wanted *out)
{
    int dirfd = call->args.fd;
    if (call_read_string(call, call->args.path, out->path, sizeof out->path) < 0)
        return false;
    out->whole = out->path[0] == '/' ? out->path : out->through_proc;
    if (out->whole == out->path)
        return true;
    if (dirfd == AT_FDCWD)
        snprintf(out->through_proc, sizeof out->through_proc, "%d/cwd/%s", call->tid, out->path);
    else
        snprintf(out->through_proc, sizeof out->through_proc, "%d/fd/%d/%s", call->tid, dirfd,
                 out->path);
    return true;
}

/* Saves the lookup for most directories of a tree walk. */
static bool may_name_a_way(const struct call *call, const char *path)
{
    const char *leaf = path_leaf(path);
    if (!(call->args.flags & O_NOFOLLOW) || !*leaf || text_among(leaf, ". .."))
        return true;
    return vec_find(way, call->broker->config.ways, strcasecmp(path_leaf(*way), leaf) == 0);
}

static bool is_a_way(const struct call *call, const struct wanted *wanted)
{
    struct stat st;
    if (!may_name_a_way(call, wanted->path) ||
        fstatat(call->broker->config.proc, wanted->whole, &st, 0) < 0)
        return false;
    return vec_find(way, ways(call->broker), inode_is(*way, &st));
}

int on_open_directory(const struct call *call)
{
    struct wanted wanted;
    return read_wanted(call, &wanted) && is_a_way(call, &wanted) ? on_open(call) : CALL_CONTINUE;
}

static bool may_have_stand_in(const struct call *call, const char *path)
{
    const struct credential_policy *credentials = &call_policy(call)->credentials;
    const char *leaf = path_leaf(path);
    vec_each (file, &credentials->stand_ins)
        if (text_is(path_leaf(file->path), leaf))
            return true;
    return vec_find(file, &credentials->mixed, text_is(path_leaf(*file), leaf));
}

/* The host may replace such a file, so it is known by its name and not by its inode. */
int on_open_near_stand_ins(const struct call *call)
{
    int proc = call->broker->config.proc;
    struct wanted wanted;
    if (!read_wanted(call, &wanted))
        return CALL_CONTINUE;
    if (may_have_stand_in(call, wanted.path) ||
        (call->args.flags & O_NOCTTY && is_a_way(call, &wanted)))
        return on_open(call);

    char target[PATH_MAX];
    if (readlinkat(proc, wanted.whole, target, 1) < 0)
        return CALL_CONTINUE;
    AUTO_FD int file = openat(proc, wanted.whole, O_PATH | O_CLOEXEC);
    ssize_t len = readlink(fd_full_name(file).text, target, sizeof target - 1);
    if (len < 0)
        return CALL_CONTINUE;
    target[len] = '\0';
    return may_have_stand_in(call, target) ? on_open(call) : CALL_CONTINUE;
}
