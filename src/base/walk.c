#include "base/walk.h"

#include "base/mem.h"
#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

/* A directory that is being listed. */
struct walk_level {
    struct walk_level *above;
    DIR *listing;
    int dir; /* and `name`: where it is */
    const char *name;
    size_t path_len;
    bool has_had_files;
    int error;
};

struct walk walk_at(int dir, const char *name, const char *path)
{
    struct walk walk = { .dir = dir, .name = name, .depth_max = WALK_DEPTH_MAX };
    buf_puts(&walk.path, path);
    return walk;
}

static void go_down(struct walk *walk)
{
    if (!walk->entered)
        return;
    walk->level = mem_move(&walk->entered);
    walk->depth++;
}

static void go_up(struct walk *walk)
{
    AUTO_MEM struct walk_level *level = walk->level;
    walk->level = level->above;
    walk->depth--;
    walk->dir = level->dir;
    walk->name = level->name;
    walk->type = S_IFDIR;
    walk->error = level->error;
    buf_truncate(&walk->path, level->path_len);
    dir_drop(&level->listing);
}

void walk_free(struct walk *walk)
{
    for (go_down(walk); walk->level;)
        go_up(walk);
    buf_free(&walk->path);
}

/* That an entry has gone is the least of errors, and hides no other. */
static void note_errno(struct walk_level *level)
{
    if (level && errno && (!level->error || level->error == -ENOENT))
        level->error = -errno;
}

static struct dirent *next_entry(struct walk_level *level, bool files_first)
{
    for (struct dirent *entry; (entry = dir_next(level->listing));)
        if (!files_first || (entry->d_type == DT_DIR) == level->has_had_files)
            return entry;
    note_errno(level);
    if (!files_first || level->has_had_files)
        return NULL;
    level->has_had_files = true;
    rewinddir(level->listing);
    return next_entry(level, files_first);
}

bool walk_step(struct walk *walk)
{
    if (!walk->has_begun) {
        walk->has_begun = true;
        return true;
    }
    go_down(walk);
    if (!walk->level)
        return false;
    const struct dirent *entry = next_entry(walk->level, walk->files_first);
    walk->is_back = !entry;
    if (!entry) {
        go_up(walk);
        return true;
    }
    walk->dir = dirfd(walk->level->listing);
    walk->name = entry->d_name;
    walk->type = (mode_t)DTTOIF(entry->d_type);
    return true;
}

bool walk_next(struct walk *walk)
{
    for (int first = walk->error; walk_step(walk); first = walk->error) {
        if (first)
            walk->error = first;
        if (!walk->is_back)
            return true;
    }
    return false;
}

int walk_enter(struct walk *walk)
{
    if (walk->type && !S_ISDIR(walk->type))
        return -ENOTDIR;
    if (walk->depth >= walk->depth_max)
        return -EMFILE;
    DIR *listing = dir_open(walk->dir, walk->name);
    if (!listing)
        return -errno;
    walk_path(walk);
    walk->entered = mem_alloc(sizeof *walk->entered);
    *walk->entered = (struct walk_level){ .above = walk->level,
                                          .listing = listing,
                                          .dir = walk->dir,
                                          .name = walk->name,
                                          .path_len = walk->path.len };
    return 0;
}

const char *walk_path(struct walk *walk)
{
    if (!walk->level)
        return buf_str(&walk->path);
    buf_truncate(&walk->path, walk->level->path_len);
    if (!text_is(buf_str(&walk->path), "/"))
        buf_putc(&walk->path, '/');
    buf_puts(&walk->path, walk->name);
    return walk->path.data;
}

const struct stat *walk_stat(struct walk *walk)
{
    if (fstatat(walk->dir, walk->name, &walk->st, AT_SYMLINK_NOFOLLOW) < 0) {
        note_errno(walk->level);
        return NULL;
    }
    walk->type = walk->st.st_mode & S_IFMT;
    return &walk->st;
}

mode_t walk_type(struct walk *walk)
{
    if (!walk->type)
        walk_stat(walk);
    return walk->type;
}

static int remove_or_enter(struct walk *walk)
{
    if (unlinkat(walk->dir, walk->name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR || !walk_stat(walk))
        return -errno;
    /* As Go leaves its modules. */
    if ((walk->st.st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(walk->dir, walk->name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    return walk_enter(walk) == 0 ? 0 : sys_result(unlinkat(walk->dir, walk->name, AT_REMOVEDIR));
}

int tree_remove(int dir, const char *name)
{
    AUTO_WALK struct walk walk = walk_at(dir, name, name);
    walk.depth_max = TREE_DEPTH_MAX;
    int result = 0; /* the top's, which comes last */
    while (walk_step(&walk))
        result = walk.is_back ? sys_result(unlinkat(walk.dir, walk.name, AT_REMOVEDIR))
                              : remove_or_enter(&walk);
    return result;
}

void tree_remove_older(int dir, const char *name, time_t before)
{
    AUTO_WALK struct walk walk = walk_at(dir, name, name);
    while (walk_next(&walk))
        if (walk.depth == 0)
            walk_enter(&walk);
        else if (walk_stat(&walk) && walk.st.st_mtime < before)
            tree_remove(walk.dir, walk.name);
}
