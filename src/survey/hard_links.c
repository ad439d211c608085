#include "survey/hard_links.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"

#include <errno.h>
#include <fcntl.h>

/* How many entries are looked at under one rule. Hidden paths are searched at every start. */
enum {
    STORE_ENTRIES_MAX = 32,
    HIDDEN_ENTRIES_MAX = 256,
    READ_ONLY_ENTRIES_MAX = 2000,
};

/* Package managers and git link the files in these from a store that all projects share. */
#define SHARED_TREES "node_modules site-packages objects"

struct search {
    struct arena *arena;
    const struct policy *hiding; /* optional: only what this hides counts */
    const struct origin *rule;
    size_t entries_max;
    struct linked_files *out;
    bool saw_symlink;
    struct strings dirs; /* under the path in hand */
    size_t entries;
};

/* Another mount can show the same name under a second path. */
static void add(const struct search *search, const char *path, const struct stat *st)
{
    struct stat dir = { 0 };
    lstat(path_parent(search->arena, path), &dir);
    vec_each (known, search->out)
        if (known->inode == st->st_ino && known->device == st->st_dev && known->dir == dir.st_ino &&
            text_is(path_leaf(known->path), path_leaf(path)))
            return;
    vec_push(search->arena, search->out,
             { path, st->st_dev, st->st_ino, dir.st_ino, st->st_nlink, search->rule });
}

static void consider(struct search *search, const char *path, const struct stat *st)
{
    if (S_ISDIR(st->st_mode))
        vec_push(search->arena, &search->dirs, path);
    if (S_ISREG(st->st_mode) && st->st_nlink > 1 &&
        !(search->hiding && policy_decide_read(search->hiding, path).verdict == VERDICT_ALLOW))
        add(search, path, st);
}

static void list(struct search *search, const char *dir)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, dir);
    for (struct dirent *entry;
         listing && search->entries < search->entries_max && (entry = dir_next(listing));) {
        search->saw_symlink |= entry->d_type == DT_LNK;
        if (entry->d_type == DT_LNK || text_among(entry->d_name, SHARED_TREES))
            continue;
        search->entries++;
        struct stat st = { .st_mode = S_IFDIR };
        if (entry->d_type == DT_DIR ||
            fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
            consider(search, path_join(search->arena, dir, entry->d_name), &st);
    }
}

/* Breadth first, since a directory's secrets are seldom deep. `seen` is optional. */
static void search_under(struct search *search, const char *top, const struct stat *seen)
{
    struct stat st;
    if (seen && seen->st_mode)
        st = *seen;
    else if (lstat(top, &st) < 0)
        return;
    search->dirs.len = 0;
    search->entries = 1;
    consider(search, arena_strdup(search->arena, top), &st);
    for (size_t i = 0; i < search->dirs.len && search->entries < search->entries_max; i++)
        list(search, search->dirs.items[i]);
}

/* The journal links what commands remove, and a tree around the project is no one secret. */
static bool is_left_out(const struct places *places, const char *path)
{
    return path_below(path, places->state) || path_below(places->project, path) ||
           path_below(path, "/proc");
}

/* A store of keys holds little else. The others have logs and caches by the thousand. */
static size_t entries_max_under(const struct path_rule *rule)
{
    if (!(rule->flags & RULE_SECRET))
        return HIDDEN_ENTRIES_MAX;
    return text_among(rule->origin.text, "~/.ssh ~/.gnupg") ? SIZE_MAX : STORE_ENTRIES_MAX;
}

bool hard_links_add_hidden(struct arena *arena, const struct policy *policy,
                           const struct path_rule *rule, const char *path, const struct stat *st,
                           struct linked_files *out)
{
    struct search search = { arena, policy, &rule->origin, entries_max_under(rule), .out = out };
    if (!(rule->flags & RULE_PROTECTED) && !is_left_out(&policy->places, path))
        search_under(&search, path, st);
    return search.saw_symlink;
}

struct linked_files hard_links_read_only(struct arena *arena, const struct policy *policy)
{
    static const struct origin git = { SCOPE_BUILT_IN, NULL, "protected path",
                                       "git's configuration and hooks" };
    struct linked_files found = { 0 };
    struct search search = { .arena = arena, .entries_max = READ_ONLY_ENTRIES_MAX, .out = &found };
    if (policy->files.disabled)
        return found;
    vec_each (rule, &policy->files.deny_write) {
        search.rule = &rule->origin;
        if (!rule->glob && !(rule->flags & (RULE_NOT_A_DIR | RULE_STATE)) &&
            !path_below(rule->base, policy->places.state))
            search_under(&search, rule->base, NULL);
    }
    search.rule = &git;
    if (policy->places.git_common) {
        search_under(&search, path_join(arena, policy->places.git_common, "config"), NULL);
        search_under(&search, path_join(arena, policy->places.git_common, "hooks"), NULL);
    }
    return found;
}

int hard_links_check_all_hidden(const struct linked_files *hidden, struct err *err)
{
    vec_each (file, hidden) {
        nlink_t names = 0;
        vec_each (other, hidden)
            names += other->inode == file->inode && other->device == file->device;
        if (names < file->names)
            return err_set(
                err, EOPNOTSUPP,
                "%s is hidden but has another hard link, which the no-broker tier cannot "
                "hide; replace it with a copy of itself, or see cordon doctor",
                file->path);
    }
    return 0;
}

const struct origin *hard_links_find(const struct linked_files *files, const struct stat *st)
{
    vec_each (file, files)
        if (file->inode == st->st_ino && file->device == st->st_dev)
            return file->rule;
    return NULL;
}
