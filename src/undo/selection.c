#include "undo/selection.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "undo/desk.h"

#include <errno.h>
#include <stdlib.h>

enum {
    ID_PREFIX_MIN = 4
};

struct chooser {
    const struct which *which;
    struct selection *out;
    struct runs by_id;
};

void selection_drop(struct selection *selection)
{
    disk_drop(&selection->disk);
    tree_free(&selection->tree);
    fd_drop(&selection->store);
}

static int by_id(const void *left, const void *right)
{
    const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;
    return (a->id > b->id) - (a->id < b->id);
}

static struct run *find(const struct chooser *chooser, const char *id)
{
    struct run wanted = { .id = strtoull(id, NULL, 16) }, *key = &wanted;
    if (!chooser->by_id.items)
        return NULL;
    struct run **found = bsearch(&key, chooser->by_id.items, chooser->by_id.len, sizeof key, by_id);
    return found ? *found : NULL;
}

/* An undo that has been undone no longer counts, so the newest are looked at first. */
static void find_undone(struct chooser *chooser)
{
    const struct runs *all = &chooser->out->all;
    vec_each (run, all)
        vec_push(chooser->out->arena, &chooser->by_id, *run);
    if (chooser->by_id.items)
        qsort(chooser->by_id.items, all->len, sizeof *all->items, by_id);
    for (size_t i = all->len; i-- > 0;) {
        const struct run *undo = all->items[i];
        if (!undo->is_whole || undo->undone_by)
            continue;
        vec_each (id, &undo->undoes) {
            struct run *run = find(chooser, *id);
            if (run)
                run->undone_by = undo;
        }
    }
}

/* An agent's project is often above the directory that its user is in, or below it. */
static bool is_in_project(const struct places *places, const struct run *run)
{
    if (text_is(run->project, places->project))
        return true;
    if (!places->git_root || text_is(places->git_root, places->home) ||
        !path_below(run->project, places->git_root))
        return false;
    if (path_below(places->project, run->project))
        return true;
    /* A checkout inside this one, such as a worktree, is another project. */
    AUTO_ARENA struct arena arena = { 0 };
    struct stat st;
    const char *dir = run->project;
    while (strlen(dir) > strlen(places->project) && lstat(path_join(&arena, dir, ".git"), &st) < 0)
        dir = path_parent(&arena, dir);
    return text_is(dir, places->project);
}

static bool has_nothing_to_show(const struct run *run)
{
    return run_is_unrecorded(run) || (run->has_gaps && !run->changes);
}

static void take(struct selection *out, struct run *run)
{
    if (run->is_live)
        vec_push(out->arena, &out->live, run);
    else if (has_nothing_to_show(run))
        vec_push(out->arena, &out->unrecorded, run);
    else if (run->changes)
        run->is_chosen = true;
}

static bool is_named(const char *prefix, uint64_t id)
{
    return text_after(name_of_run(id).text, prefix);
}

static int find_id(const struct selection *out, const char *text, uint64_t *id, struct err *err)
{
    if (strlen(text) < ID_PREFIX_MIN || text[strspn(text, "0123456789abcdef")])
        return err_set(err, EINVAL, "\"%s\" is not a run's ID; paths come after --", text);
    *id = 0;
    vec_each (run, &out->all) {
        uint64_t found = is_named(text, (*run)->id) ? (*run)->id : (*run)->group;
        if (!is_named(text, found))
            continue;
        if (*id && *id != found)
            return err_set(err, EINVAL, "more than one run's ID starts with %s", text);
        *id = found;
    }
    if (!*id)
        return err_set(err, ENOENT, "run %s changed nothing, or is no longer kept", text);
    return 0;
}

static int choose_by_id(const struct chooser *chooser, struct err *err)
{
    struct selection *out = chooser->out;
    uint64_t id;
    if (find_id(out, chooser->which->id, &id, err) < 0)
        return err_result(err);
    vec_each (run, &out->all) {
        if ((*run)->id != id && (*run)->group != id)
            continue;
        if ((*run)->undone_by)
            out->undone = *run;
        if (!(*run)->undone_by || !chooser->which->to_undo)
            take(out, *run);
    }
    return 0;
}

static void choose_many(const struct chooser *chooser)
{
    const struct which *which = chooser->which;
    vec_each (each, &chooser->out->all) {
        struct run *run = *each;
        if (run->kind == RUN_UNDO || run->undone_by)
            continue;
        if (which->session
                ? text_is(run->session, which->session)
                : run->end / NANOSECONDS >= which->since && is_in_project(which->places, run))
            take(chooser->out, run);
    }
}

static size_t count_chosen(const struct chooser *chooser, const struct strings *ids)
{
    size_t count = 0;
    vec_each (id, ids) {
        const struct run *run = find(chooser, *id);
        count += run && run->is_chosen;
    }
    return count;
}

static bool is_relative(const struct selection *out, const struct strings *ids)
{
    vec_each (id, ids)
        vec_each (run, &out->disk.relatives)
            if (is_named(*id, (*run)->id))
                return true;
    return false;
}

/* An undo that was killed, or was given paths, has left its runs partly undone. Played after them,
 * it gives what is left. */
static void add_undos(const struct chooser *chooser)
{
    struct selection *out = chooser->out;
    vec_each (each, &out->all) {
        struct run *run = *each;
        if (run->kind == RUN_UNDO && run->changes) {
            size_t chosen = count_chosen(chooser, &run->undoes);
            if (chosen > 0 || is_relative(out, &run->undoes))
                vec_push(out->arena, &out->disk.relatives, run);
            run->is_chosen |= chosen == run->undoes.len && !run->is_whole && !run->undone_by;
        }
        if (run->is_chosen)
            vec_push(out->arena, &out->chosen, run);
    }
}

static int play_chosen(const struct chooser *chooser, struct err *err)
{
    struct selection *out = chooser->out;
    add_undos(chooser);
    vec_each (run, &out->chosen)
        if (events_read(out->store, *run, &out->tree.events, err) < 0)
            return err_result(err);
    tree_play(&out->tree);
    out->changes = changes_list(&out->tree, &out->disk);
    changes_choose(&out->changes, &chooser->which->paths, chooser->which->to_undo);
    return 0;
}

static void start_over(struct selection *out)
{
    vec_each (run, &out->chosen)
        (*run)->is_chosen = false;
    out->chosen.len = out->disk.relatives.len = 0;
    out->changes = (struct net_changes){ 0 };
    disk_drop(&out->disk);
    tree_free(&out->tree);
}

/* For an undo that was killed, these are the runs that it has still to finish. */
static void take_newest(const struct chooser *chooser, struct run *run)
{
    if (run->kind != RUN_UNDO) {
        take(chooser->out, run);
        return;
    }
    for (size_t i = 0; run->is_killed && !run->is_whole && i < run->undoes.len; i++) {
        struct run *target = find(chooser, run->undoes.items[i]);
        if (target && !target->undone_by)
            take(chooser->out, target);
    }
}

bool selection_is_unfinished(const struct selection *selection)
{
    return vec_find(run, &selection->chosen, (*run)->kind == RUN_UNDO && (*run)->is_killed);
}

static int choose_newest(const struct chooser *chooser, struct err *err)
{
    struct selection *out = chooser->out;
    for (size_t i = out->all.len; i-- > 0;) {
        struct run *run = out->all.items[i];
        if (run->undone_by || !is_in_project(chooser->which->places, run))
            continue;
        take_newest(chooser, run);
        /* It may well be the one that is meant, and an older one is then the wrong answer. */
        if (has_nothing_to_show(run) && run->kind != RUN_ON_HOST && run->kind != RUN_UNDO)
            return 0;
        if (!run->is_chosen && !(run->kind == RUN_UNDO && run->is_killed))
            continue;
        if (play_chosen(chooser, err) < 0)
            return err_result(err);
        if (out->changes.len > 0 || selection_is_unfinished(out))
            return 0;
        start_over(out);
    }
    return 0;
}

static bool has_moved_dirs(const struct net_changes *changes)
{
    return vec_find(change, changes,
                    change->kind == NET_RENAMED && change->now->file->type == S_IFDIR);
}

static bool is_near(const struct run *one, const struct run *other)
{
    vec_each (root, &one->roots)
        vec_each (theirs, &other->roots)
            if (path_below(*root, *theirs) || path_below(*theirs, *root))
                return true;
    return one->roots.len == 0 || other->roots.len == 0;
}

static bool may_interfere(const struct selection *selection, const struct run *other, bool for_ever)
{
    if (other->is_chosen || other->undone_by || other->kind == RUN_UNDO ||
        !(other->changes || other->is_live))
        return false;
    return vec_find(run, &selection->chosen,
                    other->end > (*run)->start && (for_ever || other->start < (*run)->end) &&
                        is_near(*run, other));
}

int selection_check(struct selection *selection, struct err *err)
{
    disk_forget(&selection->disk);
    vec_each (change, &selection->changes)
        change->conflict = NULL;
    changes_check(&selection->changes, &selection->tree, &selection->disk, &selection->all);
    bool for_ever = has_moved_dirs(&selection->changes);
    vec_each (run, &selection->all) {
        if (!may_interfere(selection, *run, for_ever))
            continue;
        int result = changes_check_against(&selection->changes, &selection->tree, selection->store,
                                           *run, err);
        if (result < 0 && result != -ENOENT) /* as when it has ended just now */
            return result;
    }
    return 0;
}

static int choose(const struct chooser *chooser, struct err *err)
{
    const struct which *which = chooser->which;
    if (!which->id && !which->session && !which->since)
        return choose_newest(chooser, err);
    if (!which->id)
        choose_many(chooser);
    else if (choose_by_id(chooser, err) < 0)
        return err_result(err);
    return play_chosen(chooser, err);
}

int selection_make(struct arena *arena, int store, const struct which *which, struct selection *out,
                   struct err *err)
{
    *out = (struct selection){ .arena = arena, .store = store, .disk.store = store };
    struct chooser chooser = { .which = which, .out = out };
    struct runs live = { 0 };
    if (store >= 0) {
        desk_clear_all(arena, store, &live);
        out->unread = store_list(arena, store, &out->all);
    }
    vec_each (run, &live)
        vec_push(arena, &out->all, *run);
    find_undone(&chooser);
    if (choose(&chooser, err) < 0)
        return err_result(err);
    changes_sort(&out->changes);
    return selection_check(out, err);
}
