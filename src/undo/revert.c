#include "undo/revert.h"

#include "base/clock.h"
#include "journal/journal.h"
#include "undo/desk.h"
#include "undo/nodes.h"
#include "undo/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    if (result == 0 && !node->home && node_find(r, node->slot, W_OK | X_OK, &spot) == 0)
        result = step_remove_all(&r->steps, &spot);
    else
        result = 0;
    tree_move(node, NULL);
    return result;
}

static const char *extras_to_set(const struct file *file)
{
    return file->has_new_extras ? file->extras : NULL;
}

static int restore_in_place(struct reverter *r, struct node *node)
{
    struct file *file = node->file;
    if (file->is_new || file->is_restored || file->type == S_IFDIR || !tree_has(node) ||
        !(file->is_written || file->is_touched) || !disk_has_old(r->disk, file))
        return 0;
    AUTO_SPOT(spot);
    int result = node_find(r, node->slot, X_OK, &spot);
    if (result == 0 && file->is_written)
        result = node_write_old(r, &spot, file);
    /* A program that is running cannot be written to, but it can be replaced. */
    if (result == -ETXTBSY && spot.st.st_nlink == 1)
        return node_remove(r, node);
    file->is_restored = true;
    return result < 0 ? result
                      : step_set_metadata(&r->steps, &spot, &file->before, extras_to_set(file));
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
    int result = node_find(r, finish.dir->slot, X_OK, &spot);
    if (result < 0 || !S_ISDIR(spot.st.st_mode))
        return finish.what == FINISH_ALL && result == 0 ? -ENOTDIR : result;
    if (finish.what == FINISH_SHUT_AGAIN)
        return step_set_mode(&r->steps, &spot, finish.mode);
    if (finish.what == FINISH_ALL)
        return step_set_metadata(&r->steps, &spot, before, extras_to_set(finish.dir->file));
    struct file_state now = file_state_of(&spot.st);
    if (!state_same_time(&now, before))
        step_wind_back(&r->steps, &spot, before); /* which only its owner may do */
    return 0;
}

static void finish_dirs(struct reverter *r)
{
    /* The list grows, if the way to one of them is shut. */
    for (size_t i = 0; i < r->finishes.len; i++) {
        const struct node *dir = r->finishes.items[i].dir;
        if (!tree_has(dir))
            continue;
        node_enter(r, dir->slot->dir, X_OK);
        for (const struct node *up = dir; up; up = up->slot->dir)
            r->finishes.items[i].depth++;
    }
    if (r->finishes.items)
        qsort(r->finishes.items, r->finishes.len, sizeof *r->finishes.items, deepest_first);
    for (size_t i = 0, count = r->finishes.len; i < count; i++) {
        struct finish finish = r->finishes.items[i];
        if (finish.depth > 0)
            node_note_result(r, finish.dir->slot, finish_dir(r, finish));
    }
}

/* Finds the file by its first name that is there, so that each file has one turn. */
static bool find_once(struct reverter *r, const struct node *node, struct spot *out)
{
    return !node->file->is_new && !r->steps.has_stopped && node == tree_name_of(node->file, NULL) &&
           node_find(r, node->slot, X_OK, out) == 0;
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
            node_note_result(r, slot, face_conflict(r, change->now));
        }
    }
    vec_each (change, changes)
        if (change->now && change->now->slot) {
            const struct slot *slot = change->now->slot;
            node_note_result(r, slot, restore_in_place(r, change->now));
        }
    vec_each (change, changes)
        node_place(r, change->old);
    for (size_t i = changes->len; i-- > 0 && !r->steps.has_stopped;) {
        struct node *node = changes->items[i].now;
        const struct slot *slot = node ? node->slot : NULL;
        if (slot && !node->home && tree_has(node))
            node_note_result(r, slot, node_remove(r, node));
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
