#include "undo/changes.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/index.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TICK = 10 * 1000 * 1000, /* a file's times can lag the clock by this much */
};

const char *net_kind_name(enum net_kind kind)
{
    static const char *const names[] = {
        [NET_CREATED] = "created", [NET_MODIFIED] = "modified", [NET_REMOVED] = "removed",
        [NET_RENAMED] = "renamed", [NET_MODE] = "mode",
    };
    return names[kind];
}

/* Listing. */

static const struct file_state *stamped(const struct file *file)
{
    return file->stamp && !(file->stamp->flags & STAMP_UNSEEN) ? &file->stamp->state : NULL;
}

static bool has_old_target(struct disk *disk, const struct file *old, const struct slot *slot)
{
    char target[PATH_MAX] = "";
    return old->target &&
           readlinkat(disk_dir(disk, slot->dir), slot->name, target, sizeof target - 1) > 0 &&
           text_is(target, old->target);
}

/* As after a file has been moved to the temp directory and back, or an undo has copied it back. */
static bool is_as_before(struct disk *disk, const struct file *old, const struct node *now)
{
    const struct file_state *after = stamped(now->file);
    if (!after || !old->is_known || after->mode != old->before.mode ||
        !state_same_content(after, &old->before))
        return false;
    if (old != now->file && (old->before.links > 1 || after->links > 1))
        return false;
    if (old->type == S_IFLNK)
        return has_old_target(disk, old, now->slot);
    return old->type != S_IFREG || disk_matches_old(disk, old, now->slot);
}

static bool has_other_owner(const struct file_state *before, const struct file_state *after)
{
    return (before->user != after->user && before->user != NOBODY) ||
           (before->group != after->group && before->group != NOBODY);
}

static bool has_other_extras(struct disk *disk, const struct node *node)
{
    const struct file *file = node->file;
    AUTO_BUF struct buf now = { 0 };
    if (!file->has_new_extras)
        return false;
    if (file->stamped_extras)
        return !text_is(file->stamped_extras, file->extras);
    /* As when one run removed a directory, and another made it. */
    return !disk_extras(disk, node->slot, &now) || !text_is(buf_str(&now), file->extras);
}

/* For a node that is where it was. Returns false if nothing has changed. */
static bool classify_in_place(struct disk *disk, const struct node *node, enum net_kind *kind)
{
    const struct file *file = node->file;
    const struct file_state *after = stamped(file);
    *kind = NET_MODIFIED;
    if (file->is_written)
        return !is_as_before(disk, file, node) || has_other_extras(disk, node);
    if (!(file->is_touched || file->is_remade) || !file->is_known)
        return false;
    if (!after || after->mode != file->before.mode || has_other_owner(&file->before, after) ||
        has_other_extras(disk, node)) {
        *kind = NET_MODE;
        return true;
    }
    return file->is_touched && !state_same_time(after, &file->before);
}

/* Whether one file has been removed from the slot and another made there, as editors save. */
static bool is_replaced(const struct slot *slot)
{
    return slot->before && slot->now && !slot->before->slot && !slot->now->home &&
           slot->before->file->type != S_IFDIR && slot->now->file->type != S_IFDIR &&
           tree_has(slot->now);
}

static bool classify(struct disk *disk, struct node *node, struct net_change *out)
{
    bool is_there = tree_has(node);
    if (!node->home && is_there && is_replaced(node->slot)) {
        *out = (struct net_change){ .kind = NET_MODIFIED, .old = node->slot->before, .now = node };
        return !is_as_before(disk, out->old->file, node);
    }
    if (!node->home) {
        *out = (struct net_change){ .kind = NET_CREATED, .now = node };
        return is_there;
    }
    if (!is_there) {
        *out = (struct net_change){ .kind = NET_REMOVED, .old = node };
        return node->file->first_change && !is_replaced(node->home);
    }
    *out = (struct net_change){ .kind = NET_RENAMED, .old = node, .now = node };
    return node->slot != node->home || classify_in_place(disk, node, &out->kind);
}

static const char *path_of(struct tree *tree, struct buf *scratch, const struct slot *slot,
                           enum when when)
{
    tree_path(scratch, slot, when);
    return arena_strndup(&tree->arena, scratch->data, scratch->len);
}

struct net_changes changes_list(struct tree *tree, struct disk *disk)
{
    struct net_changes changes = { 0 };
    AUTO_BUF struct buf scratch = { 0 };
    vec_each (node, &tree->nodes) {
        struct net_change change;
        if (!classify(disk, *node, &change))
            continue;
        change.path = change.now ? path_of(tree, &scratch, change.now->slot, NOW)
                                 : path_of(tree, &scratch, change.old->home, BEFORE);
        if (change.kind == NET_RENAMED)
            change.from = path_of(tree, &scratch, change.old->home, BEFORE);
        change.is_kept = true;
        vec_push(&tree->arena, &changes, change);
    }
    return changes;
}

static int by_path(const void *left, const void *right)
{
    const struct net_change *a = left, *b = right;
    int order = path_compare(a->path, b->path);
    return order ? order : (b->kind == NET_REMOVED) - (a->kind == NET_REMOVED);
}

void changes_sort(struct net_changes *changes)
{
    vec_sort(changes, by_path);
}

/* Choosing. */

static bool is_named(const struct net_change *change, const struct strings *paths)
{
    vec_each (path, paths)
        if (path_below(change->path, *path) || (change->from && path_below(change->from, *path)))
            return true;
    return paths->len == 0;
}

static bool is_wanted(const struct net_change *change)
{
    return (change->old && change->old->is_wanted) || (change->now && change->now->is_wanted);
}

static bool want(struct node *node)
{
    bool is_news = node && !node->is_wanted;
    if (node)
        node->is_wanted = true;
    return is_news;
}

/* A directory that goes, or goes back, must not take the runs' other changes along. */
static bool is_carried(const struct node *node)
{
    for (const struct node *dir = node->slot->dir; dir; dir = dir->slot->dir)
        if (dir->is_wanted && dir->slot != dir->home)
            return true;
    return false;
}

/* Returns true if that is more than was wanted before. */
static bool want_needed(struct net_change *change)
{
    if (!is_wanted(change) && !(change->now && is_carried(change->now)))
        return false;
    bool more = want(change->old);
    more |= want(change->now);
    const struct slot *home = change->old ? change->old->home : NULL;
    if (home && home->dir && !tree_has(home->dir))
        more |= want(home->dir);
    if (home)
        more |= want(home->now);
    return more;
}

void changes_choose(struct net_changes *changes, const struct strings *paths, bool needed)
{
    vec_each (change, changes)
        if (is_named(change, paths)) {
            want(change->old);
            want(change->now);
        }
    for (bool more = needed && paths->len > 0; more;) {
        more = false;
        vec_each (change, changes)
            more |= want_needed(change);
    }
    size_t kept = 0;
    vec_each (change, changes)
        if (is_wanted(change))
            changes->items[kept++] = *change;
    changes->len = kept;
}

/* Checking. */

static void digest_entry(void *context, const struct git_index_entry *entry)
{
    uint64_t *digest = context;
    *digest = (*digest * 31 + text_hash(entry->name, strlen(entry->name))) * 31 + entry->staged;
}

uint64_t changes_index_digest(int fd)
{
    uint64_t digest = 1;
    return fd >= 0 && git_index_visit(fd, digest_entry, &digest) ? digest : 0;
}

struct check {
    const struct tree *tree;
    struct disk *disk;
    struct runs later; /* those that were at work after the first of the tree's had ended */
};

/* An undo puts a file's content and times back, but nothing can do that for its ctime. */
static bool is_explained(const struct check *check, int64_t after, int64_t ctime)
{
    return vec_find(run, &check->later,
                    (*run)->end > after && ctime >= (*run)->start - TICK && ctime <= (*run)->end);
}

static bool is_as_stamped(const struct check *check, const struct node *node,
                          const struct file_state *now)
{
    const struct record *stamp = node->file->stamp;
    if (now->mode == stamp->state.mode && state_same_content(now, &stamp->state) &&
        (now->ctime == stamp->state.ctime || now->links > 1 || stamp->state.links > 1 ||
         is_explained(check, stamp->time, now->ctime)))
        return true;
    AUTO_FD int index = stamp->detail ? disk_open(check->disk, node->slot) : -1;
    return index >= 0 && changes_index_digest(index) == stamp->detail;
}

/* For a file that was out of sight, or was last changed through a name that has gone. */
static bool is_as_old(const struct check *check, const struct file_state *now)
{
    return now->ctime <= check->tree->end || is_explained(check, check->tree->end, now->ctime);
}

/* Then nobody has got at it since, without a change of mode that shows. */
static bool is_left_shut(const struct node *node)
{
    for (; node; node = node->slot->dir) {
        const struct record *stamp = node->file->stamp;
        if (stamp && (stamp->flags & STAMP_UNSEEN ||
                      (node->file->type == S_IFDIR && !(stamp->state.mode & S_IXUSR))))
            return true;
    }
    return false;
}

static const char *check_new_dir(const struct check *check, const struct node *node)
{
    AUTO_DIR DIR *listing = dir_open(disk_dir(check->disk, node->slot->dir), node->slot->name);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        const struct slot *slot =
            tree_slot(check->tree, node, entry->d_name, strlen(entry->d_name));
        if (!slot || !slot->now)
            return "something else has been put in it";
    }
    return NULL;
}

static const char *check_new(const struct check *check, const struct net_change *change)
{
    const struct node *node = change->now;
    const struct file *file = node->file;
    struct stat st;
    int result = disk_look(check->disk, node->slot, &st);
    if (result == -ENOENT)
        return change->old ? "it has been removed" : NULL;
    if (result == -EACCES && is_left_shut(node))
        return NULL;
    if (result < 0)
        return "the way to it has changed";
    if ((st.st_mode & S_IFMT) != file->type)
        return "it has been replaced";
    if (file->is_disturbed)
        return "it was changed between the runs, or after one was killed";
    struct file_state now = file_state_of(&st);
    if (file->type != S_IFDIR) {
        bool is_same = stamped(file) ? is_as_stamped(check, node, &now) : is_as_old(check, &now);
        return is_same ? NULL : "it has been changed";
    }
    if (stamped(file) && now.mode != file->stamp->state.mode)
        return "its mode has been changed";
    AUTO_BUF struct buf extras = { 0 };
    if (file->stamped_extras && disk_extras(check->disk, node->slot, &extras) &&
        !text_is(buf_str(&extras), file->stamped_extras))
        return "its attributes have been changed";
    return node->home ? NULL : check_new_dir(check, node);
}

/* The place to which something is to go back. */
static const char *check_home(const struct check *check, const struct node *old)
{
    const struct slot *home = old->home;
    struct stat st;
    if (old->file->is_disturbed)
        return "it was changed between the runs, or after one was killed";
    if (disk_link_is_stale(check->disk, old->file))
        return "it has been written to since it was removed, and can only come back as it is now";
    if (home->now || !tree_has(home->dir)) /* which are other changes, with checks of their own */
        return NULL;
    int dir = disk_dir(check->disk, home->dir);
    if (dir < 0 && dir != -EACCES)
        return "its directory has gone";
    return disk_look(check->disk, home, &st) == 0 ? "something else has taken its place" : NULL;
}

void changes_check(struct net_changes *changes, const struct tree *tree, struct disk *disk,
                   const struct runs *others)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct check check = { .tree = tree, .disk = disk };
    int64_t first = tree->end;
    vec_each (change, changes)
        if (change->now && change->now->file->stamp && change->now->file->stamp->time < first)
            first = change->now->file->stamp->time;
    vec_each (run, others)
        if ((*run)->end > first && !run_is_unrecorded(*run))
            vec_push(&arena, &check.later, *run);

    vec_each (change, changes) {
        if (change->now)
            change->conflict = check_new(&check, change);
        if (!change->conflict && change->old &&
            (change->old->slot != change->old->home || !tree_has(change->old)))
            change->conflict = check_home(&check, change->old);
        change->is_kept = !change->old || disk_has_old(disk, change->old->file);
    }
}

/* A directory that goes back to its old name must not bring another run's files to paths that the
 * rules would have refused them. */
static struct file *file_spoilt_by(const struct tree *tree, const struct event *event,
                                   const char *path)
{
    const struct node *node = tree_find(tree, path, NOW, false);
    /* After the stamp, it is the stamp that tells. */
    if (node && node->file->type != S_IFDIR && node->file->first_change &&
        event->time > node->file->first_change && node->file->stamp &&
        event->time < node->file->stamp->time)
        return node->file;
    for (node = tree_find(tree, path, NOW, true); node; node = node->slot->dir)
        if (node->home && node->slot != node->home && node->file->type == S_IFDIR &&
            event->time > node->file->first_change)
            return node->file;
    return NULL;
}

int changes_check_against(struct net_changes *changes, const struct tree *tree, int store,
                          const struct run *run, struct err *err)
{
    AUTO_EVENTS struct events events = { 0 };
    if (events_read(store, run, &events, err) < 0)
        return err_result(err);
    bool is_spoilt = false;
    vec_each (event, &events.list) {
        enum record_kind kind = event->record->kind;
        bool has_two = kind == RECORD_LINK || kind == RECORD_MOVE || kind == RECORD_SWAP;
        if (kind == RECORD_NOTE || kind >= RECORD_END)
            continue;
        struct file *file = *event->path ? file_spoilt_by(tree, event, event->path) : NULL;
        struct file *second = has_two ? file_spoilt_by(tree, event, event->other) : NULL;
        if (file)
            file->is_spoilt = true;
        if (second)
            second->is_spoilt = true;
        is_spoilt |= file || second;
    }
    for (size_t i = 0; is_spoilt && i < changes->len; i++) {
        struct net_change *change = &changes->items[i];
        if (change->now && change->now->file->is_spoilt && !change->conflict)
            change->conflict = "another run has changed it too";
    }
    return 0;
}
