#include "undo/seal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "git/index.h"
#include "journal/journal.h"
#include "record/audit.h"
#include "undo/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum {
    MANY_FILES = 10,
    MANY_BYTES = 10 << 20,
    GRACE = NANOSECONDS, /* how long a run that left no word of its end is taken to have gone on */
};

struct seal {
    struct run *run;
    struct tree tree;
    struct disk disk;
    int64_t deadline;       /* a file that changed later was not changed by the run */
    struct strings useless; /* copies of files that stayed as they were */
    bool has_left_traces;   /* on some file's ctime, which a later check has to explain */
};

static void seal_drop(struct seal *seal)
{
    disk_drop(&seal->disk);
    tree_free(&seal->tree);
}

static uint64_t cost_of(int64_t size)
{
    return ((uint64_t)size + STORE_BLOCK - 1) / STORE_BLOCK * STORE_BLOCK;
}

/* A large file may be mostly holes. */
static uint64_t cost_of_kept(struct seal *seal, struct store_name name, int64_t size)
{
    struct stat st;
    if (size >= MANY_BYTES &&
        fstatat(disk_run(&seal->disk, seal->run), name.text, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        st.st_blocks < size / S_BLKSIZE)
        size = st.st_blocks * S_BLKSIZE;
    return cost_of(size);
}

static void discount(struct seal *seal, struct store_name name, int64_t size)
{
    uint64_t cost = cost_of_kept(seal, name, size);
    seal->run->bytes -= cost < seal->run->bytes ? cost : seal->run->bytes;
}

static bool look(const char *path, struct stat *st)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int dir = disk_open_path(path_parent(&arena, path));
    return dir >= 0 && fstatat(dir, path_leaf(path), st, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_still_there(const struct event *event)
{
    struct stat st;
    if (!look(event->path, &st))
        return false;
    struct file_state now = file_state_of(&st);
    return now.inode == event->record->state.inode &&
           state_same_content(&now, &event->record->state);
}

/* A kill can come between a record and its change. */
static size_t count_happened(const struct events *events)
{
    size_t first = events->list.len;
    while (first > 0 && !(events->list.items[--first].record->flags & RECORD_FIRST))
        continue;
    for (size_t i = first; i < events->list.len; i++) {
        const struct event *event = &events->list.items[i];
        enum record_kind kind = event->record->kind;
        const char *made = kind == RECORD_LINK ? event->other : event->path;
        if (kind == RECORD_LINK || kind == RECORD_CREATE)
            return look(made, &(struct stat){ 0 }) ? events->list.len : first;
        if (kind == RECORD_REMOVE || kind == RECORD_MOVE || kind == RECORD_SWAP)
            return is_still_there(event) ? first : events->list.len;
    }
    return events->list.len;
}

static void play_journal(struct seal *seal)
{
    struct events *events = &seal->tree.events;
    struct run *run = seal->run;
    const struct buf *bytes = &events->files.items[0];
    seal->deadline = INT64_MAX;
    if (run->is_killed && events->list.len > 0) {
        const struct event *last = &events->list.items[events->list.len - 1];
        run->start = events->list.items[0].time;
        run->end = last->time;
        seal->deadline = last->time + (last->record->kind == RECORD_END ? 0 : GRACE);
    }
    run->bytes = cost_of((int64_t)bytes->len) + STORE_BLOCK;
    vec_each (event, &events->list)
        if (event->record->flags & (RECORD_LINKED | RECORD_COPIED))
            run->bytes +=
                cost_of_kept(seal, name_of_kept(event->record), event->record->state.size);
    size_t happened = count_happened(events);
    run->length = bytes->len;
    if (happened < events->list.len)
        run->length = (size_t)((const char *)events->list.items[happened].record - bytes->data);
    events->list.len = happened;
    tree_play(&seal->tree);
}

/* A link in the store shows in the file's link count, so none stays that is not needed. */
static void drop_needless_links(struct seal *seal)
{
    vec_each (node, &seal->tree.nodes) {
        struct file *file = (*node)->file;
        if (file->linked_by.len == 0)
            continue;
        /* An undo makes only those that it means to. */
        if (file->is_new || (seal->run->kind != RUN_UNDO && tree_name_of(file, NULL))) {
            discount(seal, name_of_link(&file->linked), file->linked.size);
            disk_drop_link(&seal->disk, seal->run, name_of_link(&file->linked), NULL);
            file->linked_by.len = 0;
        }
    }
}

static bool has_same_bytes(struct seal *seal, const struct node *node, const struct file_state *now)
{
    const struct file *file = node->file;
    if (!file->is_written || file->is_new || now->size != file->before.size)
        return false;
    if (!file->copied_by)
        return now->ctime == file->before.ctime && state_same_time(now, &file->before);
    if (!disk_matches_old(&seal->disk, file, node->slot))
        return false;
    if (node != tree_name_of(file, NULL))
        return true; /* one copy serves all its names */
    struct arena *arena = &seal->tree.arena;
    vec_push(arena, &seal->useless, arena_strdup(arena, name_of_copy(file->copy).text));
    discount(seal, name_of_copy(file->copy), file->before.size);
    return true;
}

static struct record take_stamp(struct seal *seal, const struct node *node)
{
    struct record stamp = { .kind = RECORD_STAMP, .time = seal->run->end };
    struct stat st;
    int result = disk_look(&seal->disk, node->slot, &st);
    if (result == -EACCES)
        stamp.flags |= STAMP_UNSEEN;
    if (result < 0)
        return stamp;
    stamp.state = file_state_of(&st);
    if (S_ISDIR(st.st_mode))
        return stamp;
    seal->has_left_traces |= !node->file->is_new && stamp.state.ctime != node->file->before.ctime;
    if (has_same_bytes(seal, node, &stamp.state))
        stamp.flags |= STAMP_SAME_BYTES;
    if (stamp.state.ctime > seal->deadline) {
        stamp.flags |= STAMP_TOO_LATE;
    } else if (tree_is_git_index(node->slot)) {
        AUTO_FD int index = disk_open(&seal->disk, node->slot);
        stamp.detail = changes_index_digest(index);
    }
    return stamp;
}

static int stamp_all(struct seal *seal)
{
    AUTO_BUF struct buf stamps = { 0 };
    AUTO_BUF struct buf path = { 0 };
    vec_each (node, &seal->tree.nodes) {
        const struct file *file = (*node)->file;
        if (!(file->is_known || file->is_new) || !tree_has(*node))
            continue;
        tree_path(&path, (*node)->slot, NOW);
        struct record stamp = take_stamp(seal, *node);
        AUTO_BUF struct buf extras = { 0 };
        if (file->has_new_extras && disk_extras(&seal->disk, (*node)->slot, &extras))
            stamp.flags |= RECORD_EXTRAS;
        journal_encode(&stamps, stamp, path.data, buf_str(&extras));
    }
    seal->run->bytes += cost_of((int64_t)stamps.len);
    int result = file_replace(disk_run(&seal->disk, seal->run), STAMPS_FILE, 0600, buf_str(&stamps),
                              stamps.len);
    events_take(&seal->tree.events, seal->run, &stamps);
    tree_play(&seal->tree);
    return result;
}

/* `git status` would otherwise be the newest run that changed something. */
static bool only_refreshes_index(struct seal *seal, const struct net_changes *changes)
{
    const struct net_change *change = changes->len == 1 ? changes->items : NULL;
    if (seal->run->kind == RUN_UNDO || !change || !change->old || !change->now ||
        !change->now->file->stamp || !change->now->file->stamp->detail)
        return false;
    AUTO_FD int old = disk_open_old(&seal->disk, change->old->file);
    return changes_index_digest(old) == change->now->file->stamp->detail;
}

static bool loses_content(const struct net_change *change)
{
    const struct file *file = change->old ? change->old->file : NULL;
    return file && file->type == S_IFREG && (file->is_written || !tree_name_of(file, NULL));
}

static void count_changes(struct arena *arena, const struct net_changes *changes,
                          struct sealed *out)
{
    vec_each (change, changes) {
        out->changed.created += change->kind == NET_CREATED;
        out->changed.removed += change->kind == NET_REMOVED;
        out->changed.modified += change->kind != NET_CREATED && change->kind != NET_REMOVED;
        const struct file *file = change->old ? change->old->file : NULL;
        bool is_kept = !loses_content(change) || file->copied_by ||
                       (file->linked_by.len > 0 && !file->is_written);
        if ((!is_kept || (file && file->is_lost)) && out->unkept++ == 0)
            out->first_unkept = arena_strdup(arena, change->path);
    }
    out->changed.has_losses |= out->unkept > 0;
}

struct git_search {
    const struct tree *tree;
    struct buf path;
    size_t root_len;
};

/* Git has what its index lists with the size and time that the file had. */
static void spare_tracked(void *context, const struct git_index_entry *entry)
{
    struct git_search *search = context;
    buf_truncate(&search->path, search->root_len);
    path_push(&search->path, entry->name);
    struct node *node = tree_find(search->tree, search->path.data, BEFORE, false);
    if (node && (uint32_t)node->file->before.size == entry->size &&
        (uint32_t)node->file->before.mtime_seconds == entry->mtime)
        node->is_wanted = false;
}

static int open_as_it_was(struct seal *seal, const char *dir, const char *name)
{
    const char *path = path_join(&seal->tree.arena, dir, name);
    const struct node *node = tree_find(&seal->tree, path, BEFORE, false);
    return node ? disk_open_old(&seal->disk, node->file) : disk_open_file(AT_FDCWD, path);
}

static void spare_checkout(struct seal *seal, const char *git_dir, const char *root)
{
    AUTO_FD int index = open_as_it_was(seal, git_dir, "index");
    struct git_search search = { .tree = &seal->tree, .root_len = strlen(root) };
    buf_puts(&search.path, root);
    if (index >= 0)
        git_index_visit(index, spare_tracked, &search);
    buf_free(&search.path);
}

/* A worktree that was removed had an index of its own, beside the file that said where it was. */
static void spare_what_git_has(struct seal *seal, const struct net_changes *changes,
                               const struct places *places)
{
    struct arena *arena = &seal->tree.arena;
    const char *worktrees = path_join(arena, places->git_common, "worktrees");
    spare_checkout(seal, places->git_dir, places->git_root);
    vec_each (change, changes) {
        if (!path_below(change->path, worktrees) || !text_ends(change->path, "/gitdir"))
            continue;
        const char *git_dir = path_parent(arena, change->path);
        AUTO_FD int pointer = open_as_it_was(seal, git_dir, "gitdir");
        AUTO_BUF struct buf dot = { 0 };
        if (pointer >= 0 && fd_read_all(pointer, PATH_MAX, &dot) >= 0)
            spare_checkout(seal, git_dir,
                           path_parent(arena, path_join(arena, git_dir, buf_str(&dot))));
    }
}

static uint64_t count_if_much(const struct net_changes *changes)
{
    uint64_t files = 0, bytes = 0;
    vec_each (change, changes)
        if (change->old && change->old->is_wanted) {
            files++;
            bytes += (uint64_t)change->old->file->before.size;
        }
    return files >= MANY_FILES || bytes >= MANY_BYTES ? files : 0;
}

static uint64_t count_beyond_git(struct seal *seal, const struct net_changes *changes,
                                 const struct places *places)
{
    const struct node *head = NULL;
    if (places->git_dir)
        head = tree_find(&seal->tree, path_join(&seal->tree.arena, places->git_dir, "HEAD"), BEFORE,
                         false);
    bool has_git = places->git_dir && !(head && !head->home->now);
    /* What git does inside a repository that stays, such as packing it, loses nothing. */
    vec_each (change, changes)
        if (loses_content(change))
            change->old->is_wanted =
                !has_git || !(path_below(change->path, places->git_common) ||
                              strstr(change->path, "/.git/") || text_ends(change->path, "/.git"));
    if (has_git && count_if_much(changes))
        spare_what_git_has(seal, changes, places);
    return count_if_much(changes);
}

static int examine(struct arena *arena, struct seal *seal, const struct policy *policy,
                   struct sealed *out)
{
    struct err err;
    int result = events_read(seal->disk.store, seal->run, &seal->tree.events, &err);
    if (result < 0)
        return result;
    play_journal(seal);
    drop_needless_links(seal);
    result = stamp_all(seal);
    struct net_changes changes = changes_list(&seal->tree, &seal->disk);
    if (only_refreshes_index(seal, &changes))
        changes.len = 0;
    seal->run->changes = changes.len;
    count_changes(arena, &changes, out);
    if (policy)
        out->beyond_git = count_beyond_git(seal, &changes, &policy->places);
    return result;
}

static void drop_useless_copies(struct seal *seal, int dir)
{
    vec_each (name, &seal->useless)
        unlinkat(dir, *name, 0);
}

int seal_run(struct arena *arena, int store, struct run *run, const struct policy *policy,
             struct sealed *out)
{
    __attribute__((cleanup(seal_drop))) struct seal seal = { .run = run, .disk.store = store };
    *out = (struct sealed){ .changed = { .is_known = true, .has_losses = run->has_gaps } };
    run->is_live = true;
    run->end = clock_real_ns();
    AUTO_FD int dir = run->dir ? store_open_run(store, run) : -ENOENT;
    int result = dir < 0 ? dir : examine(arena, &seal, policy, out);
    if (result < 0 && result != -ENOENT) {
        run->has_gaps = out->changed.has_losses = true;
        run->changes = 0;
    }
    if (dir == -ENOENT)
        run->dir = NULL;
    if (!run->changes)
        run->bytes = 0;
    bool is_worth_a_word = run->changes || run->has_gaps || seal.has_left_traces ||
                           run->kind == RUN_UNDO || run_is_unrecorded(run);
    if (!is_worth_a_word) {
        if (run->dir)
            tree_remove(store, run->dir);
        return 0;
    }
    if (policy)
        run->line = audit_line(arena, policy, run->line);
    int added = store_add(store, run);
    if (added < 0)
        return added;
    drop_useless_copies(&seal, dir);
    store_trim(store, run, policy ? &policy->undo : NULL);
    return result == -ENOENT ? 0 : result;
}
