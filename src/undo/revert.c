#include "undo/revert.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "journal/journal.h"
#include "undo/desk.h"
#include "undo/seal.h"
#include "undo/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a directory gets once nothing more is to be done in it. */
struct finish {
    struct node *dir;
    enum {
        FINISH_SHUT_AGAIN,
        FINISH_TIME,
        FINISH_ALL,
    } what;
    mode_t mode; /* that it had before it was opened up */
    size_t depth;
};

struct reverter {
    struct arena *arena;
    struct tree *tree;
    struct disk *disk;
    struct steps steps;
    struct reverted *out;
    unsigned asides;
    struct VEC(struct finish) finishes;
};

/* Finding a name. */

static int find(struct reverter *r, const struct slot *slot, int access, struct spot *out);

/* The runs may have left a directory shut. After a conflict, it may be missing. */
static int open_up(struct reverter *r, struct node *dir)
{
    AUTO_SPOT(spot);
    int result = find(r, dir->slot, X_OK, &spot);
    if (result < 0)
        return result;
    if (!spot.entry.st)
        return step_make(&r->steps, &spot, S_IFDIR | 0755, NULL);
    if (!S_ISDIR(spot.st.st_mode))
        return -ENOTDIR;
    if ((spot.st.st_mode & S_IRWXU) == S_IRWXU)
        return 0;
    vec_push(r->arena, &r->finishes,
             { .dir = dir, .what = FINISH_SHUT_AGAIN, .mode = spot.st.st_mode });
    return step_set_mode(&r->steps, &spot, spot.st.st_mode | S_IRWXU);
}

static int enter(struct reverter *r, struct node *dir, int access)
{
    if (!dir || !tree_has(dir))
        return -ENOENT;
    int fd = disk_dir(r->disk, dir);
    if (fd >= 0 && faccessat(fd, ".", access, 0) == 0)
        return fd;
    int result = dir->slot->dir ? open_up(r, dir) : -EACCES;
    disk_forget(r->disk);
    return result < 0 ? result : disk_dir(r->disk, dir);
}

/* `access` is what its directory has to allow. */
static int find(struct reverter *r, const struct slot *slot, int access, struct spot *out)
{
    spot_drop(out);
    tree_path(&out->path, slot, NOW);
    int dir = enter(r, slot->dir, access);
    if (dir < 0)
        return dir;
    out->entry = (struct journal_entry){ .dir = fcntl(dir, F_DUPFD_CLOEXEC, 0),
                                         .object = -1,
                                         .name = slot->name,
                                         .path = out->path.data };
    return spot_look(out);
}

static int find_existing(struct reverter *r, const struct slot *slot, int access, struct spot *out)
{
    int result = find(r, slot, access, out);
    return result == 0 && !out->entry.st ? -ENOENT : result;
}

/* Removing. */

/* Whether the file has another name that is on record, so that no link to it need be kept. */
static bool lives_on(struct reverter *r, const struct node *node, const struct spot *spot)
{
    const struct node *sibling = tree_name_of(node->file, node);
    AUTO_SPOT(other);
    if (node->file->is_given_back) /* unless someone has put another file there */
        return spot->st.st_ino == node->file->before.inode;
    if (!sibling || node->file->is_new || find_existing(r, sibling->slot, X_OK, &other) < 0 ||
        other.st.st_ino != spot->st.st_ino)
        return false;
    journal_note(r->steps.journal, &other.entry);
    return true;
}

static bool is_aside(const struct node *node)
{
    return node->is_placed && !node->home;
}

static int remove_node(struct reverter *r, struct node *node)
{
    AUTO_SPOT(spot);
    struct stat st;
    if (disk_look(r->disk, node->slot, &st) == -ENOENT) {
        tree_move(node, NULL);
        return 0;
    }
    int result = find_existing(r, node->slot, W_OK | X_OK, &spot);
    if (result < 0)
        return result;
    if (lives_on(r, node, &spot))
        result = step_remove_spare(&r->steps, &spot);
    else if (is_aside(node))
        result = step_remove_all(&r->steps, &spot);
    else
        result = step_remove(&r->steps, &spot);
    if (result == 0)
        tree_move(node, NULL);
    return result == -ENOTEMPTY && !is_aside(node) ? 0 : result; /* it holds someone else's file */
}

/* Moving and making. */

static int move_node(struct reverter *r, struct node *node, struct slot *slot)
{
    AUTO_SPOT(from);
    AUTO_SPOT(to);
    /* Its ".." changes. */
    if (node->file->type == S_IFDIR && node->slot->dir != slot->dir)
        enter(r, node, W_OK | X_OK);
    int result = find_existing(r, node->slot, W_OK | X_OK, &from);
    if (result == 0)
        result = find(r, slot, W_OK | X_OK, &to);
    if (result < 0 || to.entry.st)
        return result < 0 ? result : -EEXIST;
    result = step_move(&r->steps, &from, &to);
    if (result == 0)
        tree_move(node, slot);
    return result;
}

/* What is in a slot that another is to go back to. It may be the last name of a file, or hold
 * nodes that have yet to move. */
static int make_way(struct reverter *r, struct node *node)
{
    const struct file *file = node->file;
    struct stat st;
    bool is_needed =
        node->home || file->type == S_IFDIR || (!file->is_new && !tree_name_of(file, node));
    if (!node->home && (!is_needed || disk_look(r->disk, node->slot, &st) == -ENOENT))
        return remove_node(r, node);
    const char *name =
        arena_printf(r->arena, ".cordon-undo-%s-%u", name_of_run(r->out->id).text, ++r->asides);
    node->is_placed |= !node->home;
    return move_node(r, node, tree_make_slot(r->tree, node->slot->dir, name));
}

static int write_old(struct reverter *r, struct spot *spot, const struct file *file)
{
    AUTO_FD int old = disk_open_old(r->disk, file);
    return old < 0 ? old : step_write(&r->steps, spot, old);
}

static int link_from_store(struct reverter *r, const struct file *file, struct spot *to)
{
    struct store_name name = name_of_link(&file->linked);
    struct stat st;
    struct journal_entry from = {
        .dir = disk_find_link(r->disk, file), .object = -1, .name = name.text, .path = "", .st = &st
    };
    if (from.dir < 0 || fstatat(from.dir, from.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -ENOENT;
    return step_link(&r->steps, &from, to);
}

static int make_file(struct reverter *r, const struct file *file, struct spot *spot)
{
    /* Where there is a copy, the link is good only for being one file with names elsewhere. */
    bool is_linked =
        (!file->copied_by || file->linked.links > 1) && link_from_store(r, file, spot) == 0;
    int result = 0;
    if (!is_linked && (S_ISCHR(file->type) || S_ISBLK(file->type)))
        return -EPERM;
    if (!is_linked)
        result = step_make(&r->steps, spot, file->type | S_IRUSR | S_IWUSR, file->target);
    if (result == 0 && file->type == S_IFREG && (!is_linked || file->copied_by))
        result = write_old(r, spot, file);
    return result < 0 ? result : step_set_metadata(&r->steps, spot, &file->before);
}

static int remake(struct reverter *r, struct node *node, struct spot *spot)
{
    struct file *file = node->file;
    const struct node *sibling = tree_name_of(file, NULL);
    AUTO_SPOT(other);
    int result = 0;
    if (file->type == S_IFDIR) {
        result = spot->entry.st ? 0 : step_make(&r->steps, spot, S_IFDIR | S_IRWXU, NULL);
        vec_push(r->arena, &r->finishes, { .dir = node, .what = FINISH_ALL });
    } else if (!sibling) {
        result = make_file(r, file, spot);
    } else {
        result = find_existing(r, sibling->slot, X_OK, &other);
        if (result == 0)
            result = step_link(&r->steps, &other.entry, spot);
    }
    if (result == 0)
        tree_move(node, node->home);
    return result;
}

static int go_home(struct reverter *r, struct node *node)
{
    struct slot *home = node->home;
    bool is_there = tree_has(node), is_dir = node->file->type == S_IFDIR;
    if (!is_there && !is_dir && !disk_has_old(r->disk, node->file))
        return 0;
    if (!is_there)
        tree_move(node, NULL);
    AUTO_SPOT(spot);
    int result = home->now ? make_way(r, home->now) : 0;
    if (result == 0)
        result = find(r, home, W_OK | X_OK, &spot);
    /* Someone's new directory can serve for the one that was removed. */
    if (result == 0 && spot.entry.st && (is_there || !is_dir || !S_ISDIR(spot.st.st_mode))) {
        result = step_remove_all(&r->steps, &spot);
        spot.entry.st = NULL;
    }
    if (result < 0)
        return result;
    return is_there ? move_node(r, node, home) : remake(r, node, &spot);
}

static void note_result(struct reverter *r, const struct slot *slot, int result)
{
    AUTO_BUF struct buf path = { 0 };
    if (result >= 0 || r->steps.has_stopped)
        return;
    tree_path(&path, slot, BEFORE);
    vec_push(r->arena, &r->out->failures,
             arena_printf(r->arena, "%s: %s", path.data, strerror(-result)));
}

/* The directories above it go first, so that nothing is ever moved into itself. */
static void place(struct reverter *r, struct node *node)
{
    if (!node || node->is_placed || r->steps.has_stopped)
        return;
    node->is_placed = true;
    place(r, node->home->dir);
    if (node->is_wanted && (node->slot != node->home || !tree_has(node)))
        note_result(r, node->home, go_home(r, node));
}

/* The steps, in their order. */

/* A directory gets its old time back only if nobody else has moved that since. */
static void plan_finishes(struct reverter *r, bool is_whole)
{
    vec_each (each, &r->tree->nodes) {
        struct node *node = *each;
        const struct file *file = node->file;
        struct stat st;
        if (file->type != S_IFDIR || !node->home || !file->is_known || !file->stamp ||
            !tree_has(node))
            continue;
        int looked = disk_look(r->disk, node->slot, &st);
        struct file_state now = looked == 0 ? file_state_of(&st) : file->stamp->state;
        if (node->is_wanted && (file->is_touched || file->is_remade))
            vec_push(r->arena, &r->finishes, { .dir = node, .what = FINISH_ALL });
        else if (is_whole && (looked == 0 || looked == -EACCES) &&
                 (file->stamp->flags & STAMP_UNSEEN || state_same_time(&now, &file->stamp->state)))
            vec_push(r->arena, &r->finishes, { .dir = node, .what = FINISH_TIME });
    }
}

/* After a conflict, what is at the path may not be the node at all. To write in place to a file
 * that has other names would change those too. */
static int face_conflict(struct reverter *r, struct node *node)
{
    const struct file *file = node->file;
    struct stat st;
    int result = disk_look(r->disk, node->slot, &st);
    if (result == -EACCES)
        return 0;
    bool is_itself = result == 0 && (st.st_mode & S_IFMT) == file->type &&
                     (S_ISDIR(st.st_mode) || st.st_nlink == 1 ||
                      (file->stamp && st.st_ino == file->stamp->state.inode));
    if (is_itself)
        return 0;
    AUTO_SPOT(spot);
    if (result == 0 && !node->home && find_existing(r, node->slot, W_OK | X_OK, &spot) == 0)
        result = step_remove_all(&r->steps, &spot);
    else
        result = 0;
    tree_move(node, NULL);
    return result;
}

static int restore_in_place(struct reverter *r, struct node *node)
{
    struct file *file = node->file;
    if (file->is_new || file->is_restored || file->type == S_IFDIR || !tree_has(node) ||
        !(file->is_written || file->is_touched) || !disk_has_old(r->disk, file))
        return 0;
    AUTO_SPOT(spot);
    int result = find_existing(r, node->slot, X_OK, &spot);
    if (result == 0 && file->is_written)
        result = write_old(r, &spot, file);
    /* A program that is running cannot be written to, but it can be replaced. */
    if (result == -ETXTBSY && spot.st.st_nlink == 1)
        return remove_node(r, node);
    file->is_restored = true;
    return result < 0 ? result : step_set_metadata(&r->steps, &spot, &file->before);
}

static int deepest_first(const void *left, const void *right)
{
    const struct finish *a = left, *b = right;
    if (a->depth != b->depth)
        return a->depth > b->depth ? -1 : 1;
    return (int)a->what - (int)b->what;
}

static int finish_dir(struct reverter *r, struct finish finish)
{
    AUTO_SPOT(spot);
    const struct file_state *before = &finish.dir->file->before;
    int result = find_existing(r, finish.dir->slot, X_OK, &spot);
    if (result < 0 || !S_ISDIR(spot.st.st_mode))
        return finish.what == FINISH_ALL && result == 0 ? -ENOTDIR : result;
    if (finish.what == FINISH_SHUT_AGAIN)
        return step_set_mode(&r->steps, &spot, finish.mode);
    if (finish.what == FINISH_ALL)
        return step_set_metadata(&r->steps, &spot, before);
    struct file_state now = file_state_of(&spot.st);
    if (!state_same_time(&now, before))
        step_set_time(&r->steps, &spot, before); /* which only its owner may do */
    return 0;
}

static void finish_dirs(struct reverter *r)
{
    /* The list grows, if the way to one of them is shut. */
    for (size_t i = 0; i < r->finishes.len; i++) {
        const struct node *dir = r->finishes.items[i].dir;
        if (!tree_has(dir))
            continue;
        enter(r, dir->slot->dir, X_OK);
        for (const struct node *up = dir; up; up = up->slot->dir)
            r->finishes.items[i].depth++;
    }
    if (r->finishes.items)
        qsort(r->finishes.items, r->finishes.len, sizeof *r->finishes.items, deepest_first);
    for (size_t i = 0, count = r->finishes.len; i < count; i++) {
        struct finish finish = r->finishes.items[i];
        if (finish.depth > 0)
            note_result(r, finish.dir->slot, finish_dir(r, finish));
    }
}

/* Finds the file by its first name that is there, so that each file has one turn. */
static bool find_once(struct reverter *r, const struct node *node, struct spot *out)
{
    return !node->file->is_new && !r->steps.has_stopped && node == tree_name_of(node->file, NULL) &&
           find_existing(r, node->slot, X_OK, out) == 0;
}

/* A run that is redone may be undone again, and will then need the link that it had. */
static void give_links_back(struct reverter *r, const struct node *node)
{
    struct file *file = node->file;
    AUTO_SPOT(spot);
    if (file->taken_from.len == 0 || !find_once(r, node, &spot))
        return;
    struct file_state state = file_state_of(&spot.st);
    vec_each (id, &file->taken_from) {
        const char *link =
            arena_printf(r->arena, "%s/%s", store_dir_of(r->arena, *id), name_of_link(&state).text);
        if (linkat(spot.entry.dir, spot.entry.name, r->disk->store, link, 0) < 0 ||
            spot_look(&spot) < 0 || !spot.entry.st)
            continue;
        step_note_link(&r->steps, &spot, NOTE_LINK_GIVEN, *id);
        file->is_given_back = true;
    }
}

static void take_link(struct reverter *r, const struct file *file, const struct run *run,
                      struct spot *spot)
{
    /* A redo keeps a file's only name as it keeps anything that it removes. */
    if (disk_drop_link(r->disk, run, name_of_link(&file->linked), &spot->st) &&
        file->linked.links > 1)
        step_note_link(&r->steps, spot, NOTE_LINK_TAKEN, run->id);
}

/* What is back in its place must not count the store's links among its names. One that came back as
 * a copy leaves them where they are. */
static void take_links(struct reverter *r, const struct node *node)
{
    const struct file *file = node->file;
    AUTO_SPOT(spot);
    if (file->linked_by.len == 0 || !find_once(r, node, &spot))
        return;
    vec_each (run, &file->linked_by)
        take_link(r, file, *run, &spot);
    vec_each (run, &r->disk->relatives)
        take_link(r, file, *run, &spot);
}

static void take_back(struct reverter *r, const struct net_changes *changes, bool is_whole)
{
    plan_finishes(r, is_whole);
    vec_each (node, &r->tree->nodes)
        give_links_back(r, *node);
    vec_each (change, changes) {
        /* What has replaced a file that was not kept is better than nothing. */
        if (!change->is_kept && change->now && change->now != change->old)
            change->now = NULL;
        if (change->conflict && change->now && tree_has(change->now)) {
            const struct slot *slot = change->now->slot;
            note_result(r, slot, face_conflict(r, change->now));
        }
    }
    vec_each (change, changes)
        if (change->now && change->now->slot) {
            const struct slot *slot = change->now->slot;
            note_result(r, slot, restore_in_place(r, change->now));
        }
    vec_each (change, changes)
        place(r, change->old);
    for (size_t i = changes->len; i-- > 0 && !r->steps.has_stopped;) {
        struct node *node = changes->items[i].now;
        const struct slot *slot = node ? node->slot : NULL;
        if (slot && !node->home && tree_has(node))
            note_result(r, slot, remove_node(r, node));
    }
    vec_each (node, &r->tree->nodes)
        take_links(r, *node);
    finish_dirs(r);
}

static struct run describe(const struct selection *selection)
{
    const struct runs *chosen = &selection->chosen;
    struct arena *arena = selection->arena;
    struct run run = { .id = report_new_id(),
                       .kind = RUN_UNDO,
                       .project = "",
                       .session = "",
                       .start = clock_real_ns() };
    vec_each (each, chosen) {
        const char *id = arena_strdup(arena, name_of_run((*each)->id).text);
        vec_push(arena, &run.undoes, id);
        run.project = (*each)->project;
        run.line = arena_printf(arena, "cordon undo %s", id);
    }
    if (chosen->len != 1)
        run.line = arena_printf(arena, "cordon undo (%zu runs)", chosen->len);
    run.group = run.id;
    return run;
}

int revert(struct selection *selection, bool is_whole, struct reverted *out, struct err *err)
{
    struct run run = describe(selection);
    __attribute__((cleanup(desk_leave))) struct desk desk = DESK_NONE;
    *out = (struct reverted){ .id = run.id, .line = run.line };
    int result = desk_take(selection->store, &run, &desk);
    if (result < 0)
        return err_set(err, -result, "nothing was undone, since the undo cannot be recorded: %s",
                       strerror(-result));
    struct reverter r = { .arena = selection->arena,
                          .tree = &selection->tree,
                          .disk = &selection->disk,
                          .steps.disk = &selection->disk,
                          .steps.journal =
                              journal_open(desk.dir, name_of_run(run.id).text, -1, NULL),
                          .out = out,
                          .steps.err = err };
    mode_t theirs = umask(0);
    take_back(&r, &selection->changes, is_whole);
    umask(theirs);
    journal_end(r.steps.journal);
    journal_close(r.steps.journal);

    struct sealed sealed;
    run.is_whole = is_whole && !r.steps.has_stopped && out->failures.len == 0;
    run.dir = desk_dir_of(r.arena, &desk, run.id);
    result = seal_run(r.arena, selection->store, &run, NULL, &sealed);
    out->changed = sealed.changed;
    if (r.steps.has_stopped)
        return err_result(err);
    return result < 0 ? err_set(err, -result, "record the undo: %s", strerror(-result)) : 0;
}
