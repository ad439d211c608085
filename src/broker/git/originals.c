#include "broker/git/originals.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/git/git_guard.h"
#include "journal/journal.h"
#include "policy/git_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 512 /* for the broker's other work */
};

struct original {
    perform_fn *perform;
    const char *path;
    struct stat st; /* a mode of 0: nothing was there */
    int content;    /* of a file or symlink; else -1 */
    bool is_copy;
    bool is_vetted; /* git's guard takes it only by way of a lock file */
    /* Set for a directory that has moved. The entries before and after it mean other things by
     * the same paths, so each stretch is restored by itself. */
    const char *moved_to;
};

static int compare(const void *left, const void *right)
{
    const struct original *first = left, *second = right;
    return path_compare(first->path, second->path);
}

/* The command has started by now, and keeps its own limit. */
static bool has_room_after(int fd)
{
    struct rlimit limit;
    if (fd % SPARE_DESCRIPTORS < SPARE_DESCRIPTORS / 2 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return true;
    if (limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    return (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_max;
}

static bool turn_into_copy(struct original *original)
{
    AUTO_FD int held = fd_move(&original->content);
    AUTO_FD int from = open(fd_name(held).text, O_RDONLY | O_CLOEXEC);
    AUTO_FD int copy = memfd_create("original", MFD_CLOEXEC);
    original->is_copy = true;
    if (from < 0 || copy < 0 || journal_copy_bytes(from, copy) < 0)
        return false;
    original->content = fd_move(&copy);
    return true;
}

/* NFS gives a removed file another name for as long as it is held. */
static bool can_be_held(int fd)
{
    struct statfs fs;
    return fstatfs(fd, &fs) == 0 && fs.f_type != NFS_SUPER_MAGIC;
}

static bool hold(struct original *original, const struct place *place)
{
    AUTO_FD int fd =
        openat(place->dir < 0 ? AT_FDCWD : place->dir,
               place->dir < 0 ? original->path : place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &original->st) < 0)
        return false;
    if (S_ISDIR(original->st.st_mode))
        return true;
    if (!has_room_after(fd))
        return false;
    original->content = fd_move(&fd);
    return !S_ISREG(original->st.st_mode) || can_be_held(original->content) ||
           turn_into_copy(original);
}

/* Objects are named by their content, so more of them change nothing. */
static bool is_object(const struct call *call, const char *path)
{
    const char *objects = strstr(path, "/objects/");
    const char *git_dir = objects ? arena_strndup(call->arena, path, (size_t)(objects - path)) : "";
    const char *common = call_policy(call)->places.git_common;
    return text_ends(git_dir, "/.git") || (common && text_is(git_dir, common)) ||
           (strstr(git_dir, "/.git/modules/") && !strstr(git_dir, "/refs"));
}

static struct original *keep(const struct call *call, struct originals *originals,
                             const struct place *place)
{
    const char *path = place->path.data;
    if (place->unlinked || place->dots || is_object(call, path))
        return NULL;
    struct original **known =
        tfind(&(struct original){ .path = path }, &originals->by_path, compare);
    if (known)
        return *known;
    struct original *original = arena_new(&originals->arena, struct original);
    *original = (struct original){ .perform = originals->perform,
                                   .path = arena_strdup(&originals->arena, path),
                                   .content = -1 };
    tsearch(original, &originals->by_path, compare);
    if (place->exists && !hold(original, place))
        originals->has_gaps = true;
    else
        vec_push(&originals->arena, &originals->all, original);
    return original;
}

static void leave_to_arena(void *original)
{
    (void)original;
}

static void keep_move(const struct call *call, struct originals *originals,
                      const struct file_change *change)
{
    keep(call, originals, change->at);
    struct original *move = arena_new(&originals->arena, struct original);
    *move = (struct original){ .perform = originals->perform,
                               .path = arena_strdup(&originals->arena, change->from->path.data),
                               .st = change->from->st,
                               .content = -1,
                               .moved_to = arena_strdup(&originals->arena, change->at->path.data) };
    vec_push(&originals->arena, &originals->all, move);
    tdestroy(originals->by_path, leave_to_arena);
    originals->by_path = NULL;
}

static bool overwrites(const struct file_change *change)
{
    return change->kind == SET_LENGTH ||
           (change->kind == OPEN_TO_WRITE && (change->flags & (O_APPEND | O_TRUNC)) != O_APPEND);
}

void originals_keep(const struct call *call, struct originals *originals,
                    const struct file_change *change)
{
    if (change->kind == MAKE_NAMELESS || (overwrites(change) && !S_ISREG(change->at->st.st_mode)))
        return;
    if (change->kind == MOVE_NAME || change->kind == SWAP_NAMES) {
        if (S_ISDIR(change->from->st.st_mode)) {
            originals->has_gaps |= change->kind == SWAP_NAMES;
            keep_move(call, originals, change);
            return;
        }
        keep(call, originals, change->from);
    }
    struct original *original = keep(call, originals, change->at);
    if (!original)
        return;
    original->is_vetted |=
        change->kind == REPLACE_FILE ||
        (change->kind == REMOVE_NAME && git_guard_role(call, original->path) == GIT_CONFIG);
    if (overwrites(change) && S_ISREG(original->st.st_mode) && !original->is_copy)
        originals->has_gaps |= !turn_into_copy(original);
}

static int find(const struct call *call, const char *path, struct place *place)
{
    int result = resolve_from(call, call->broker->root, path, RESOLVE_ENTRY, place);
    return result == 0 && !text_is(place->path.data, path) ? -ENOENT : result;
}

static bool is_unchanged(const struct original *original, const struct place *now)
{
    const struct stat *was = &original->st, *is = &now->st;
    if (!now->exists || S_ISDIR(was->st_mode))
        return now->exists && S_ISDIR(is->st_mode);
    return !original->is_copy && was->st_ino == is->st_ino && was->st_mode == is->st_mode &&
           was->st_size == is->st_size;
}

static bool clear(const struct call *call, const struct original *original)
{
    AUTO_PLACE(place);
    int result = find(call, original->path, &place);
    if (result < 0)
        return result == -ENOENT || result == -ENOTDIR;
    if (!place.exists || is_unchanged(original, &place) ||
        (original->is_vetted && original->st.st_mode))
        return true;
    if (S_ISREG(original->st.st_mode) && access(fd_name(original->content).text, R_OK) < 0)
        return false;
    struct file_change removal = { .kind = REMOVE_NAME,
                                   .at = &place,
                                   .flags = S_ISDIR(place.st.st_mode) ? AT_REMOVEDIR : 0 };
    return original->perform(call, &removal) == 0;
}

static bool make_file(const struct call *call, const struct original *original,
                      const struct place *place)
{
    const struct stat *st = &original->st;
    AUTO_FD int from = open(fd_name(original->content).text, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return false;
    struct file_change change = {
        .kind = MAKE_FILE, .at = place, .flags = O_WRONLY | O_CREAT, .mode = S_IRUSR | S_IWUSR
    };
    AUTO_FD int to = original->perform(call, &change);
    /* What was appended is cut off again. */
    return to >= 0 && journal_copy_bytes(from, to) == 0 && ftruncate(to, st->st_size) == 0 &&
           fchmod(to, st->st_mode & ACCESSPERMS) == 0 &&
           futimens(to, (struct timespec[]){ st->st_atim, st->st_mtim }) == 0;
}

static bool make_by_lock(const struct call *call, const struct original *original,
                         const struct place *place)
{
    const char *path = arena_printf(call->arena, "%s.lock", original->path);
    AUTO_PLACE(absent);
    AUTO_PLACE(lock);
    return find(call, path, &absent) == 0 && make_file(call, original, &absent) &&
           find(call, path, &lock) == 0 &&
           original->perform(
               call, &(struct file_change){ .kind = MOVE_NAME, .at = place, .from = &lock }) == 0;
}

static bool put_back(const struct call *call, const struct original *original)
{
    mode_t mode = original->st.st_mode;
    AUTO_PLACE(place);
    if (!mode)
        return true;
    if (find(call, original->path, &place) < 0)
        return false;
    if (is_unchanged(original, &place))
        return true;
    if (S_ISREG(mode))
        return (original->is_vetted ? make_by_lock : make_file)(call, original, &place);
    char target[PATH_MAX] = "";
    struct file_change change = { .kind = S_ISDIR(mode) ? MAKE_DIR : MAKE_SYMLINK,
                                  .at = &place,
                                  .mode = mode & ACCESSPERMS,
                                  .target = target };
    if (!S_ISDIR(mode) && readlinkat(original->content, "", target, sizeof target - 1) < 0)
        return false;
    return original->perform(call, &change) == 0;
}

static int compare_items(const void *left, const void *right)
{
    return compare(*(struct original *const *)left, *(struct original *const *)right);
}

static bool restore_stretch(const struct call *call, struct original **all, size_t count)
{
    bool is_whole = true;
    qsort(all, count, sizeof(struct original *), compare_items);
    for (size_t i = count; i > 0; i--)
        is_whole &= clear(call, all[i - 1]);
    for (size_t i = 0; i < count; i++)
        is_whole &= put_back(call, all[i]);
    return is_whole;
}

static bool move_back(const struct call *call, const struct original *move)
{
    AUTO_PLACE(was);
    AUTO_PLACE(is);
    if (find(call, move->path, &was) < 0)
        return false;
    if (was.exists) /* the move failed */
        return was.st.st_ino == move->st.st_ino;
    struct file_change back = { .kind = MOVE_NAME, .at = &was, .from = &is };
    return find(call, move->moved_to, &is) == 0 && is.exists && move->perform(call, &back) == 0;
}

bool originals_restore(const struct call *call, struct originals *originals)
{
    struct original **all = originals->all.items;
    bool is_whole = !originals->has_gaps;
    for (size_t end = originals->all.len, start = end; end > 0; end = start) {
        while (start > 0 && !all[start - 1]->moved_to)
            start--;
        is_whole &= restore_stretch(call, all + start, end - start);
        if (start > 0 && !move_back(call, all[--start]))
            return false;
    }
    return is_whole;
}

void originals_free(struct originals *originals)
{
    vec_each (original, &originals->all)
        fd_drop(&(*original)->content);
    tdestroy(originals->by_path, leave_to_arena);
    arena_free(&originals->arena);
    *originals = (struct originals){ 0 };
}
