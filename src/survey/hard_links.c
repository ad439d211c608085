#include "survey/hard_links.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/stores.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* How many entries are looked at under one path. Hidden paths are searched at every start. */
enum {
    STORE_ENTRIES_MAX = 32,
    SECRET_ENTRIES_MAX = 2000, /* where a store keeps its secrets */
    HIDDEN_ENTRIES_MAX = 256,
    SPARE_ENTRIES = 20000, /* a hidden path may also take half of what is left of these */
    READ_ONLY_ENTRIES_MAX = 2000,
};

/* Package managers and git link the files in these from a store that all projects share. */
#define SHARED_TREES "/node_modules /site-packages /objects /pnpm/store /.pnpm-store /uv/archive-v0"

struct dir {
    const char *path;
    bool has_secrets;
};

struct search {
    struct arena *arena;
    struct hidden_links *hidden; /* optional: only what is hidden counts */
    const struct origin *rule;
    struct linked_files found;
    bool saw_symlink;
    /* Under the path in hand: */
    struct VEC(struct dir) dirs;
    size_t entries, entries_max;
    bool is_cut_short;
};

static int compare_files(const void *left, const void *right)
{
    const struct linked_file *first = left, *second = right;
    if (first->inode != second->inode)
        return first->inode < second->inode ? -1 : 1;
    return (first->device > second->device) - (first->device < second->device);
}

/* Another mount can show the same name under a second path. */
static int compare_names(const void *left, const void *right)
{
    const struct linked_file *first = left, *second = right;
    int order = compare_files(first, second);
    if (!order)
        order = (first->dir > second->dir) - (first->dir < second->dir);
    return order ? order : strcmp(path_leaf(first->path), path_leaf(second->path));
}

/* Adds to `out` the files that have a name which is not among `files`. */
static void add_strays(struct arena *arena, struct linked_files *files, struct linked_files *out)
{
    vec_sort(files, compare_names);
    const struct linked_file *items = files->items;
    for (size_t first = 0, end; first < files->len; first = end) {
        nlink_t names = 1;
        for (end = first + 1; end < files->len && !compare_files(items + first, items + end); end++)
            names += compare_names(items + end - 1, items + end) != 0;
        for (size_t i = first; i < end && names < items[first].names; i++)
            vec_push(arena, out, items[i]);
    }
}

static bool has_other_names(const struct stat *st)
{
    return S_ISREG(st->st_mode) && st->st_nlink > 1;
}

static void add(struct search *search, const char *path, const struct stat *st)
{
    if (search->hidden && policy_decide_read(search->hidden->policy, path).verdict == VERDICT_ALLOW)
        return;
    struct stat dir = { 0 };
    lstat(path_parent(search->arena, path), &dir);
    vec_push(search->arena, &search->found,
             { path, st->st_dev, st->st_ino, dir.st_ino, st->st_nlink, search->rule });
}

/* On a remote mount each entry takes a round trip. */
static size_t entries_max_in(const struct search *search, struct dir dir)
{
    size_t most = dir.has_secrets ? SECRET_ENTRIES_MAX : search->entries_max;
    if (!search->hidden || most <= HIDDEN_ENTRIES_MAX || most == SIZE_MAX)
        return most;
    const struct mount_entry *mount = mount_table_holder(search->hidden->mounts, dir.path);
    return mount && mount_is_remote(mount) ? HIDDEN_ENTRIES_MAX : most;
}

static void list(struct search *search, struct dir dir)
{
    size_t most = entries_max_in(search, dir);
    AUTO_DIR DIR *listing = search->entries < most ? dir_open(AT_FDCWD, dir.path) : NULL;
    for (struct dirent *entry; listing && search->entries < most && (entry = dir_next(listing));) {
        search->saw_symlink |= entry->d_type == DT_LNK && search->entries < HIDDEN_ENTRIES_MAX;
        if (entry->d_type == DT_LNK)
            continue;
        search->entries++;
        struct stat st = { .st_mode = S_IFDIR };
        if ((entry->d_type != DT_DIR &&
             fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0) ||
            !(S_ISDIR(st.st_mode) || has_other_names(&st)))
            continue;
        const char *path = path_join(search->arena, dir.path, entry->d_name);
        if (!S_ISDIR(st.st_mode))
            add(search, path, &st);
        else if (!text_ends_with_any(path, strlen(path), SHARED_TREES))
            vec_push(search->arena, &search->dirs,
                     { path, dir.has_secrets && store_keeps_secrets_in(entry->d_name) });
    }
    search->is_cut_short |= search->entries >= most;
}

/* Breadth first, since a directory's secrets are seldom deep. */
static void search_under(struct search *search, struct dir top, const struct stat *st, size_t most)
{
    search->dirs.len = 0;
    search->entries = 1;
    search->entries_max = most;
    search->is_cut_short = false;
    if (S_ISDIR(st->st_mode))
        vec_push(search->arena, &search->dirs, top);
    else if (has_other_names(st))
        add(search, arena_strdup(search->arena, top.path), st);
    for (size_t i = 0; i < search->dirs.len; i++)
        list(search, search->dirs.items[i]);
}

static void search_far(struct search *search, const char *path, const struct stat *st)
{
    size_t *spent = &search->hidden->spent;
    search_under(search, (struct dir){ path, false }, st,
                 HIDDEN_ENTRIES_MAX + (SPARE_ENTRIES - *spent) / 2);
    if (search->entries > HIDDEN_ENTRIES_MAX)
        *spent += search->entries - HIDDEN_ENTRIES_MAX;
}

/* A store of keys holds little else. The others have logs and caches by the thousand, which are
 * worth a search once one link is found: a backup or `cp -al` links them all. */
static void search_store(struct search *search, const char *name, const char *path,
                         const struct stat *st)
{
    size_t known = search->found.len;
    bool is_keys = text_among(name, ".ssh .gnupg");
    search_under(search, (struct dir){ path, !is_keys }, st,
                 is_keys ? SIZE_MAX : STORE_ENTRIES_MAX);
    if (search->is_cut_short && search->found.len > known)
        search_far(search, path, st);
}

/* The preset has no rule for a store that the settings hide. */
static void search_stores_in(struct search *search, const char *top)
{
    const char *home = search->hidden->policy->places.home;
    for (size_t i = 0; store_at(i); i++)
        for (char *rest = arena_strdup(search->arena, store_at(i)->paths); rest;) {
            const char *name = strsep(&rest, " "), *path = path_join(search->arena, home, name);
            struct stat st;
            if (path_below(path, top) && lstat(path, &st) == 0)
                search_store(search, name, path, &st);
        }
}

bool hard_links_add_hidden(struct arena *arena, struct hidden_links *hidden,
                           const struct path_rule *rule, const char *path, const struct stat *st)
{
    const struct places *places = &hidden->policy->places;
    struct search search = { .arena = arena, .hidden = hidden, .rule = &rule->origin };
    /* The journal links what commands remove. */
    if (rule->flags & RULE_PROTECTED || path_below(path, places->state) ||
        path_below(path, "/proc"))
        return false;
    /* A tree around the project is no one secret. */
    if (path_below(places->project, path))
        search.is_cut_short = true;
    else if (rule->flags & RULE_SECRET)
        search_store(&search, path_leaf(rule->origin.text), path, st);
    else
        search_far(&search, path, st);
    bool saw_symlink = search.saw_symlink;
    if (search.is_cut_short && !(rule->flags & RULE_SECRET))
        search_stores_in(&search, path);
    add_strays(arena, &search.found, hidden->files);
    return saw_symlink;
}

void hard_links_sort(struct linked_files *files)
{
    vec_sort(files, compare_files);
}

static void search_read_only(struct search *search, const struct origin *rule, const char *path)
{
    struct stat st;
    search->rule = rule;
    if (lstat(path, &st) == 0)
        search_under(search, (struct dir){ path, false }, &st, READ_ONLY_ENTRIES_MAX);
}

struct linked_files hard_links_read_only(struct arena *arena, const struct policy *policy)
{
    static const struct origin git = { SCOPE_BUILT_IN, NULL, "protected path",
                                       "git's configuration and hooks" };
    struct search search = { .arena = arena };
    if (policy->files.disabled)
        return search.found;
    vec_each (rule, &policy->files.deny_write)
        if (!rule->glob && !(rule->flags & (RULE_NOT_A_DIR | RULE_STATE)) &&
            !path_below(rule->base, policy->places.state))
            search_read_only(&search, &rule->origin, rule->base);
    if (policy->places.git_common) {
        search_read_only(&search, &git, path_join(arena, policy->places.git_common, "config"));
        search_read_only(&search, &git, path_join(arena, policy->places.git_common, "hooks"));
    }
    hard_links_sort(&search.found);
    return search.found;
}

int hard_links_check_all_hidden(const struct linked_files *hidden, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct linked_files files = *hidden, strays = { 0 };
    add_strays(&arena, &files, &strays);
    if (strays.len == 0)
        return 0;
    return err_set(err, EOPNOTSUPP,
                   "%s is hidden but has another hard link, which the no-broker tier cannot "
                   "hide; replace it with a copy of itself, or see cordon doctor",
                   strays.items[0].path);
}

const struct origin *hard_links_find(const struct linked_files *files, const struct stat *st)
{
    const struct linked_file key = { .device = st->st_dev, .inode = st->st_ino };
    const struct linked_file *file =
        files->len ? bsearch(&key, files->items, files->len, sizeof key, compare_files) : NULL;
    if (file)
        return file->rule;
    return NULL;
}
