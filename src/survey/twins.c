#include "survey/twins.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "policy/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    /* Bytes of databases in a tool's top directory. SQLite follows a link by itself, and would
     * find the host's. */
    COPIED_AT_ONCE = 16 << 20
};

struct filling {
    struct arena *arena;
    const struct policy *policy;
    off_t budget; /* of bytes that are copied rather than linked */
};

static int make_dir(int dir, const char *name)
{
    mkdirat(dir, name, S_IRWXU);
    return dir_pin(dir, name);
}

static bool is_readable(const struct policy *policy, const char *path)
{
    return policy_decide_read(policy, path).verdict == VERDICT_ALLOW;
}

/* A file with a second name may be hidden by that one. */
static bool copy(const struct policy *policy, const char *host, int dir, const char *name)
{
    AUTO_FD int from = fd_open_resolve(AT_FDCWD, host, O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
    struct stat st;
    if (from < 0 || !is_readable(policy, host) || fstat(from, &st) < 0 || !S_ISREG(st.st_mode) ||
        st.st_nlink > 1)
        return false;
    AUTO_FD int to =
        openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, st.st_mode & S_IRWXU);
    if (to < 0)
        return false;
    off_t done = 0;
    while (done < st.st_size && sendfile(to, from, &done, (size_t)(st.st_size - done)) > 0)
        continue;
    if (done == st.st_size && futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim }) == 0)
        return true;
    unlinkat(dir, name, 0);
    return false;
}

static void add_entry(struct filling *filling, const char *host, int own)
{
    const char *name = path_leaf(host);
    struct stat st;
    if (!is_readable(filling->policy, host) && !policy_find_stand_in(filling->policy, host))
        return;
    if (filling->budget > 0 && text_ends_with_any(name, strlen(name), ".db .sqlite .sqlite3") &&
        lstat(host, &st) == 0 && st.st_size <= filling->budget &&
        copy(filling->policy, host, own, name))
        filling->budget -= st.st_size + 1;
    else if (symlinkat(host, own, name) < 0)
        return; /* the cache has its own, or does without */
}

static void fill(struct filling filling, const char *host, int own)
{
    AUTO_DIR DIR *listing = own < 0 ? NULL : dir_open(AT_FDCWD, host);
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (entry->d_type != DT_SOCK && entry->d_type != DT_FIFO)
            add_entry(&filling, path_join(filling.arena, host, entry->d_name), own);
}

/* Starting a run. */

struct warming {
    struct filling filling;
    struct timespec since; /* zero if the cache is new */
    int cache;             /* -1 until something is to be done */
};

static bool is_newer(const struct warming *warming, const struct stat *st)
{
    return st->st_ctim.tv_sec > warming->since.tv_sec ||
           (st->st_ctim.tv_sec == warming->since.tv_sec &&
            st->st_ctim.tv_nsec > warming->since.tv_nsec);
}

/* Makes the directory `own`, which is the cache or lies in it. */
static int reach(struct warming *warming, const char *own)
{
    const char *cache = warming->filling.policy->places.cache;
    if (warming->cache < 0 && dir_create(cache, S_IRWXU, &(struct err){ 0 }) == 0)
        warming->cache = dir_pin(AT_FDCWD, cache);
    AUTO_FD int dir = warming->cache < 0 ? -1 : dir_pin(warming->cache, ".");
    char *rest = arena_strdup(warming->filling.arena, path_below(own, cache));
    for (const char *name; dir >= 0 && (name = strsep(&rest, "/")) && *name;) {
        AUTO_FD int above = dir;
        dir = make_dir(above, name);
    }
    return fd_move(&dir);
}

static void warm_tool(struct warming *warming, const char *host, const char *own)
{
    AUTO_FD int dir = is_readable(warming->filling.policy, host) ? reach(warming, own) : -1;
    fill(warming->filling, host, dir);
}

/* Each tool's directory is a real one from the start, since many resolve its path. */
static void warm_shelf(struct warming *warming, const struct twin *twin)
{
    struct arena *arena = warming->filling.arena;
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, twin->host);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        struct stat st;
        if (text_among(entry->d_name, twin->left_out) ||
            fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
            !is_newer(warming, &st))
            continue;
        const char *host = path_join(arena, twin->host, entry->d_name);
        if (S_ISDIR(st.st_mode)) {
            warm_tool(warming, host, path_join(arena, twin->own, entry->d_name));
            continue;
        }
        AUTO_FD int own = reach(warming, twin->own);
        add_entry(&(struct filling){ arena, warming->filling.policy, 0 }, host, own);
    }
}

void twins_warm(struct arena *arena, struct policy *policy, const struct twins *wanted)
{
    struct warming warming = { .filling = { arena, policy, COPIED_AT_ONCE }, .cache = -1 };
    struct stat st;
    if (lstat(path_join(arena, policy->places.cache, TWINS_MARK), &st) == 0)
        warming.since = st.st_mtim;
    vec_each (each, wanted) {
        if (stat(each->host, &st) < 0 || !S_ISDIR(st.st_mode))
            continue;
        struct twin twin = *each;
        twin.host = path_resolve(arena, "/", twin.host, NULL);
        vec_push(arena, &policy->files.twins, twin);
        if (twin.left_out)
            warm_shelf(&warming, &twin);
        else if (is_newer(&warming, &st))
            warm_tool(&warming, twin.host, twin.own);
    }
    AUTO_FD int cache = warming.cache;
    if (cache < 0)
        return;
    mknodat(cache, TWINS_MARK, S_IFREG | S_IRUSR | S_IWUSR, 0);
    utimensat(cache, TWINS_MARK, NULL, AT_SYMLINK_NOFOLLOW);
}

/* Taking over. */

static bool links_to(int dir, const char *name, const char *host)
{
    char target[PATH_MAX] = "";
    return readlinkat(dir, name, target, sizeof target - 1) > 0 && text_is(target, host);
}

/* In one step, since other commands may be reading. */
static bool replace_link(struct filling filling, int dir, const char *host)
{
    const char *name = path_leaf(host);
    struct stat st;
    struct draft_name drawn;
    if (lstat(host, &st) < 0)
        return (errno == ENOENT || errno == ENOTDIR) && unlinkat(dir, name, 0) == 0;
    if (file_draft_name(&drawn) < 0)
        return false;
    const char *draft = drawn.text;
    AUTO_FD int made = S_ISDIR(st.st_mode) ? make_dir(dir, draft) : -1;
    if (made < 0 && !copy(filling.policy, host, dir, draft))
        return false;
    fill(filling, host, made);
    bool swapped = renameat2(dir, draft, dir, name, RENAME_EXCHANGE) == 0;
    /* Another run came first. */
    if (swapped && !links_to(dir, draft, host))
        renameat2(dir, draft, dir, name, RENAME_EXCHANGE);
    tree_remove(dir, draft);
    return swapped;
}

static bool take_over(struct filling filling, const struct twin *twin, const char *below,
                      bool whole)
{
    AUTO_FD int dir = dir_pin(AT_FDCWD, twin->own);
    const char *host = twin->host;
    bool changed = false;
    char *rest = arena_strdup(filling.arena, below);
    for (const char *name; dir >= 0 && (name = strsep(&rest, "/")) && *name;) {
        host = path_join(filling.arena, host, name);
        if ((rest || whole) && links_to(dir, name, host))
            changed |= replace_link(filling, dir, host);
        AUTO_FD int above = dir;
        dir = dir_pin(above, name);
    }
    return changed;
}

bool twins_take_over(struct arena *arena, const struct policy *policy, const char *path, bool whole)
{
    vec_each (twin, &policy->files.twins) {
        const char *below = path_below(path, twin->host);
        if (below && !path_below(path, policy->places.cache) &&
            take_over((struct filling){ arena, policy, 0 }, twin, below, whole))
            return true;
    }
    return false;
}

const char *twins_host_path(struct arena *arena, const struct policy *policy, const char *path)
{
    vec_each (twin, &policy->files.twins) {
        const char *below = path_below(path, twin->own);
        if (below)
            return path_join(arena, twin->host, below);
    }
    return NULL;
}
