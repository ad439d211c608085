#include "survey/readable.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "survey/read_index.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct finder {
    struct arena *arena;
    struct read_index rules;
    const struct strings *withheld;
    struct VEC(struct readable_tree) candidates;
    struct VEC(struct stat) ungranted; /* the ways, and the files that are withheld */
    struct readable found;
};

/* The first denied path that is `path` or lies below it, or NULL. */
static const char *first_denied(const struct strings *denied, const char *path, bool strictly)
{
    size_t at = 0;
    for (size_t end = denied->len; at < end;) {
        size_t middle = at + (end - at) / 2;
        int order = path_compare(denied->items[middle], path);
        if (order < 0 || (strictly && order == 0))
            at = middle + 1;
        else
            end = middle;
    }
    return at < denied->len && path_below(denied->items[at], path) ? denied->items[at] : NULL;
}

static bool is_hidden(const struct finder *f, const char *path)
{
    return strings_have(f->withheld, path) || read_index_verdict(&f->rules, path) != VERDICT_ALLOW;
}

static void enter_way(struct finder *f, struct walk *walk, const char *path)
{
    struct stat way;
    vec_push(f->arena, &f->found.ways, path);
    if (lstat(path, &way) == 0)
        vec_push(f->arena, &f->ungranted, way);
    /* What the user cannot enter, no command can. */
    if (walk_enter(walk) < 0 && access(path, X_OK) == 0)
        f->found.is_whole = false;
}

static void add_way(struct finder *f, const char *top)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, top, top);
    walk_next(&walk);
    enter_way(f, &walk, top);
    while (walk_next(&walk)) {
        const char *path = arena_strdup(f->arena, walk_path(&walk));
        const char *denied = first_denied(&f->found.denied, path, false);
        if (!walk_type(&walk) || S_ISLNK(walk.type) || text_is(path, "/dev") ||
            (denied && text_is(denied, path) && is_hidden(f, path)))
            continue;
        if (S_ISDIR(walk.type) && first_denied(&f->found.denied, path, true))
            enter_way(f, &walk, path);
        else
            vec_push(f->arena, &f->candidates, { .path = path, .is_dir = S_ISDIR(walk.type) });
    }
    if (walk.error)
        f->found.is_whole = false;
}

/* `path` can be read. */
static void add(struct finder *f, const char *path, bool is_dir)
{
    if (is_dir && first_denied(&f->found.denied, path, true))
        add_way(f, path);
    else
        vec_push(f->arena, &f->candidates, { .path = path, .is_dir = is_dir });
}

/* A grant is for the file or directory itself, wherever it is mounted. */
static bool is_ungranted_elsewhere(const struct finder *f, const struct stat *st)
{
    return vec_find(other, &f->ungranted,
                    other->st_ino == st->st_ino && other->st_dev == st->st_dev);
}

bool readable_has_now(const struct readable *readable, const char *path)
{
    AUTO_ARENA struct arena arena = { 0 };
    for (bool is_dir = true; path[1]; path = path_parent(&arena, path)) {
        struct stat st;
        if (lstat(path, &st) < 0)
            return false;
        is_dir &= S_ISDIR(st.st_mode);
        vec_each (tree, &readable->trees)
            if (tree->inode == st.st_ino && tree->device == st.st_dev &&
                (is_dir || !tree->is_only_listed))
                return true;
    }
    return false;
}

bool readable_holds(const struct readable *readable, const char *path)
{
    vec_each (tree, &readable->trees)
        if (path_below(path, tree->path) && !tree->is_only_listed)
            return true;
    return path_below(path, "/dev/shm") != NULL;
}

bool readable_let_list(struct arena *arena, struct readable *readable,
                       const struct hidden_survey *survey, const char *way)
{
    struct stat st;
    if (readable_has_now(readable, way))
        return true;
    if (!way[1] || lstat(way, &st) < 0)
        return false;
    vec_push(arena, &readable->trees, { way, true, true, st.st_dev, st.st_ino });
    bool shows_names = vec_find(border, &survey->borders,
                                border->role == BORDER_DENIED && S_ISDIR(border->type) &&
                                    readable_has_now(readable, border->path));
    readable->trees.len -= shows_names;
    return !shows_names;
}

struct readable readable_find(struct arena *arena, const struct hidden_survey *survey,
                              const struct strings *withheld)
{
    struct finder f = { .withheld = withheld,
                        .arena = arena,
                        .rules = read_index_make(arena, &survey->policy),
                        .found.is_whole = true };
    vec_each (rule, &survey->policy.files.deny_read)
        if (!rule->glob)
            vec_push(arena, &f.found.denied, rule->base);
    vec_each (border, &survey->borders)
        if (border->by_pattern)
            vec_push(arena, &f.found.denied, border->path);
    vec_each (path, withheld) {
        struct stat st;
        vec_push(arena, &f.found.denied, *path);
        if (lstat(*path, &st) == 0)
            vec_push(arena, &f.ungranted, st);
    }
    paths_sort(&f.found.denied);

    if (!is_hidden(&f, "/"))
        add(&f, "/", true);
    vec_each (border, &survey->borders)
        if (border->role == BORDER_ALLOWED && !S_ISLNK(border->type) &&
            !path_below(border->path, "/dev") && !is_hidden(&f, border->path) &&
            is_hidden(&f, path_parent(arena, border->path)))
            add(&f, border->path, S_ISDIR(border->type));
    for (size_t i = 0; i < f.candidates.len; i++) {
        struct readable_tree tree = f.candidates.items[i];
        struct stat st = { 0 };
        bool is_known = lstat(tree.path, &st) == 0;
        tree.device = st.st_dev;
        tree.inode = st.st_ino;
        if (is_known && !is_ungranted_elsewhere(&f, &st))
            vec_push(arena, &f.found.trees, tree);
        else if (tree.is_dir)
            add_way(&f, tree.path);
    }
    return f.found;
}
