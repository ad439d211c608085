#include "undo/tree.h"

#include "base/mem.h"
#include "base/text.h"

struct inode_entry {
    struct chained chained;
    uint64_t device, inode;
    struct file *file;
};

void tree_free(struct tree *tree)
{
    events_free(&tree->events);
    chains_free(&tree->slots);
    chains_free(&tree->inodes);
    arena_free(&tree->arena);
    *tree = (struct tree){ 0 };
}

/* Slots and nodes. */

static uint64_t hash_slot(const struct node *dir, const char *name, size_t len)
{
    return text_hash(name, len) + (uintptr_t)dir;
}

struct slot *tree_slot(const struct tree *tree, const struct node *dir, const char *name,
                       size_t len)
{
    uint64_t hash = hash_slot(dir, name, len);
    struct slot *slot = chains_find(&tree->slots, hash);
    while (slot && (slot->chained.hash != hash || slot->dir != dir ||
                    strncmp(slot->name, name, len) != 0 || slot->name[len]))
        slot = (struct slot *)slot->chained.next;
    return slot;
}

static struct slot *add_slot(struct tree *tree, struct node *dir, const char *name, size_t len)
{
    struct slot *slot = arena_new(&tree->arena, struct slot);
    *slot = (struct slot){ .dir = dir, .name = arena_strndup(&tree->arena, name, len) };
    chains_add(&tree->slots, &slot->chained, hash_slot(dir, name, len));
    return slot;
}

struct slot *tree_make_slot(struct tree *tree, struct node *dir, const char *name)
{
    struct slot *slot = tree_slot(tree, dir, name, strlen(name));
    return slot ? slot : add_slot(tree, dir, name, strlen(name));
}

void tree_move(struct node *node, struct slot *slot)
{
    if (node->slot)
        node->slot->now = NULL;
    node->slot = slot;
    if (slot)
        slot->now = node;
}

static struct file *add_file(struct tree *tree, mode_t mode, bool is_new)
{
    struct file *file = arena_new(&tree->arena, struct file);
    *file = (struct file){ .type = mode & S_IFMT, .is_new = is_new };
    return file;
}

static struct node *add_node(struct tree *tree, struct file *file, struct slot *slot)
{
    struct node *node = arena_new(&tree->arena, struct node);
    *node = (struct node){ .file = file, .next_name = file->names };
    file->names = node;
    tree_move(node, slot);
    vec_push(&tree->arena, &tree->nodes, node);
    return node;
}

struct node *tree_find(const struct tree *tree, const char *path, enum when when, bool nearest)
{
    struct node *node = tree->root;
    while (node && path[0] && path[1]) {
        size_t len = strcspn(++path, "/");
        const struct slot *slot = tree_slot(tree, node, path, len);
        struct node *next = NULL;
        if (slot)
            next = when == BEFORE ? slot->before : slot->now;
        if (!next && nearest)
            break;
        node = next;
        path += len;
    }
    return node;
}

bool tree_has(const struct node *node)
{
    while (node && node->slot)
        node = node->slot->dir;
    return !node;
}

struct node *tree_name_of(const struct file *file, const struct node *but)
{
    struct node *name = file->names;
    while (name && (name == but || !tree_has(name)))
        name = name->next_name;
    return name;
}

/* What someone else put in a new directory has no older path than the one it has now. */
static const struct slot *slot_above(const struct slot *slot, enum when when)
{
    const struct node *dir = slot->dir;
    if (when == BEFORE)
        return dir->home ? dir->home : dir->slot;
    return dir->slot;
}

void tree_path(struct buf *out, const struct slot *slot, enum when when)
{
    size_t len = 0;
    for (const struct slot *up = slot; up && up->dir; up = slot_above(up, when))
        len += 1 + strlen(up->name);
    buf_truncate(out, 0);
    char *text = buf_reserve(out, len + 1);
    text[0] = '/';
    buf_commit(out, len ? len : 1);
    for (const struct slot *up = slot; up && up->dir; up = slot_above(up, when)) {
        size_t size = strlen(up->name);
        len -= size + 1;
        text[len] = '/';
        memcpy(text + len + 1, up->name, size);
    }
}

bool tree_is_git_index(const struct slot *slot)
{
    if (!text_is(slot->name, "index"))
        return false;
    while (slot && slot->dir && !text_is(slot->name, ".git"))
        slot = slot_above(slot, NOW);
    return slot && slot->dir;
}

/* Playing. */

static struct inode_entry *find_inode(const struct tree *tree, const struct file_state *state)
{
    struct inode_entry *entry = chains_find(&tree->inodes, state->inode);
    while (entry && (entry->inode != state->inode || entry->device != state->device))
        entry = (struct inode_entry *)entry->chained.next;
    return entry;
}

static struct file *find_shared(const struct tree *tree, const struct file_state *state)
{
    const struct inode_entry *entry = find_inode(tree, state);
    bool matches = entry && entry->file->is_shared && entry->file->type == (state->mode & S_IFMT);
    return matches ? entry->file : NULL;
}

/* From here on, a record that has this inode means this file, by whichever name. */
static void share(struct tree *tree, struct file *file, const struct file_state *state)
{
    struct inode_entry *entry = find_inode(tree, state);
    if (!entry) {
        entry = arena_new(&tree->arena, struct inode_entry);
        *entry = (struct inode_entry){ .device = state->device, .inode = state->inode };
        chains_add(&tree->inodes, &entry->chained, state->inode);
    }
    entry->file = file;
    file->is_shared = true;
}

/* Something that no run put there is in the slot: it was there before, or someone else made it. */
static struct node *discover(struct tree *tree, struct slot *slot, bool is_fresh,
                             const struct file_state *state)
{
    bool is_old = is_fresh && slot->dir->home;
    struct file *file = state ? find_shared(tree, state) : NULL;
    if (!file)
        file = add_file(tree, state ? state->mode : S_IFDIR, !is_old);
    file->is_disturbed |= !is_old;
    struct node *node = add_node(tree, file, slot);
    if (is_old) {
        node->home = slot;
        slot->before = node;
    }
    return node;
}

/* Someone else has removed it, or it was the run's own, and its record was never written. */
static void lose(struct node *node)
{
    node->file->is_disturbed |= node->home && node->file->type != S_IFDIR;
    tree_move(node, NULL);
}

/* The slot at `path`. With `state`, that is what the slot holds. */
static struct slot *reach(struct tree *tree, const char *path, const struct file_state *state)
{
    struct slot *slot = tree->root->slot;
    while (path[0] && path[1]) {
        size_t len = strcspn(++path, "/");
        struct node *dir = slot->now;
        slot = tree_slot(tree, dir, path, len);
        bool is_fresh = !slot, is_last = !path[len];
        if (is_fresh)
            slot = add_slot(tree, dir, path, len);
        path += len;
        if (is_last && !state)
            break;
        if (slot->now && slot->now->file->type != (is_last ? state->mode & S_IFMT : S_IFDIR))
            lose(slot->now);
        if (!slot->now)
            discover(tree, slot, is_fresh, is_last ? state : NULL);
    }
    return slot;
}

static bool fits_stamp(const struct node *node, const struct file_state *state)
{
    const struct record *stamp = node->file->stamp;
    if (!stamp || stamp->flags & STAMP_UNSEEN || S_ISDIR(state->mode) || !node->file->first_change)
        return true;
    return (state->mode == stamp->state.mode && state_same_content(state, &stamp->state)) ||
           tree_is_git_index(node->slot);
}

/* Takes in what the record says of the file as it was just then. */
static void observe(struct tree *tree, struct file *file, const struct event *event)
{
    const struct record *record = event->record;
    if (!file->is_known && !file->is_new) {
        file->before = record->state;
        file->is_known = true;
    }
    if (record->flags & RECORD_EXTRAS && !file->extras)
        file->extras = event->other;
    if (record->kind != RECORD_NOTE && !file->first_change)
        file->first_change = event->time;
    bool has_other_names = record->state.links > 1 || record->kind == RECORD_LINK;
    if (file->type != S_IFDIR && (has_other_names || record->flags & RECORD_LINKED))
        share(tree, file, &record->state);
}

static struct node *subject_at(struct tree *tree, const struct event *event)
{
    struct node *node = reach(tree, event->path, &event->record->state)->now;
    node->file->is_disturbed |= !fits_stamp(node, &event->record->state);
    observe(tree, node->file, event);
    return node;
}

static struct file *subject(struct tree *tree, const struct event *event)
{
    if (*event->path)
        return subject_at(tree, event)->file;
    struct file *file = find_shared(tree, &event->record->state);
    if (!file)
        file = add_file(tree, event->record->state.mode, false);
    observe(tree, file, event);
    return file;
}

/* Only a copy from before the first write has the old content. */
static void take_kept(struct tree *tree, struct file *file, const struct event *event)
{
    const struct record *record = event->record;
    if (record->flags & RECORD_COPIED && !file->is_written && !file->copied_by) {
        file->copied_by = event->run;
        file->copy = record->detail;
    }
    if (record->flags & RECORD_LINKED) {
        size_t count = file->linked_by.len;
        if (count == 0 || file->linked_by.items[count - 1] != event->run)
            vec_push(&tree->arena, &file->linked_by, event->run);
        file->linked = record->state;
    }
}

static struct slot *free_slot(struct tree *tree, const char *path)
{
    struct slot *slot = reach(tree, path, NULL);
    if (slot->now)
        lose(slot->now);
    return slot;
}

/* The node that was in the slot before, if it has been removed. */
static struct node *departed(const struct slot *slot)
{
    return slot->before && !slot->before->slot ? slot->before : NULL;
}

static void play_note(struct tree *tree, const struct event *event)
{
    const struct record *record = event->record;
    struct file *file = subject(tree, event);
    if (event->run->kind != RUN_UNDO)
        return;
    /* Played after the run that had the link, this has nothing to add. */
    if (record->flags & NOTE_LINK_TAKEN && file->linked_by.len == 0)
        vec_push(&tree->arena, &file->taken_from, record->detail);
    if (record->flags & NOTE_LINK_GIVEN) {
        struct run *holder = arena_new(&tree->arena, struct run);
        *holder =
            (struct run){ .id = record->detail, .dir = store_dir_of(&tree->arena, record->detail) };
        vec_push(&tree->arena, &file->linked_by, holder);
        file->linked = record->state;
    }
}

static void play_change(struct tree *tree, const struct event *event)
{
    struct file *file = subject(tree, event);
    file->stamp = NULL;
    if (event->record->kind == RECORD_TOUCH) {
        file->is_touched = true;
        file->has_new_extras |= (event->record->flags & RECORD_EXTRAS) != 0;
    } else if (file->type == S_IFREG) {
        take_kept(tree, file, event);
        file->is_written = true;
        file->last_writer = event->run;
    }
}

static void play_create(struct tree *tree, const struct event *event)
{
    mode_t mode = event->record->state.mode;
    struct slot *slot = free_slot(tree, event->path);
    struct node *old = departed(slot);
    /* One empty directory is as good as another, so what others put there since can stay. */
    if (old && old->file->type == S_IFDIR && S_ISDIR(mode)) {
        old->file->is_remade = true;
        old->file->has_new_extras = old->file->extras != NULL;
        tree_move(old, slot);
        return;
    }
    add_node(tree, add_file(tree, mode, true), slot)->file->first_change = event->time;
}

static void play_link(struct tree *tree, const struct event *event)
{
    struct file *file = subject(tree, event);
    struct slot *slot = free_slot(tree, event->other);
    struct node *old = departed(slot);
    if (old && old->file == file)
        tree_move(old, slot);
    else
        add_node(tree, file, slot);
}

static void play_remove(struct tree *tree, const struct event *event)
{
    const struct record *record = event->record;
    struct node *node = subject_at(tree, event);
    struct file *file = node->file;
    take_kept(tree, file, event);
    if (event->run->kind == RUN_UNDO && file->linked_by.len > 0) /* perhaps by NOTE_LINK_GIVEN */
        file->linked = record->state;
    if (file->type == S_IFLNK && *event->other)
        file->target = event->other;
    file->is_lost |= file->type == S_IFDIR && record->flags & RECORD_NOT_KEPT;
    if (record->state.links == 1 && !(record->flags & RECORD_LINKED))
        file->is_shared = false; /* its inode is free */
    tree_move(node, NULL);
}

static void play_move(struct tree *tree, const struct event *event)
{
    struct node *node = subject_at(tree, event);
    struct slot *from = node->slot, *to = reach(tree, event->other, NULL);
    struct node *other = to->now;
    if (other)
        tree_move(other, NULL);
    tree_move(node, to);
    if (other && event->record->kind == RECORD_SWAP) {
        tree_move(other, from);
        if (!other->file->first_change)
            other->file->first_change = event->time;
    } else if (other) {
        lose(other);
    }
}

static void play_stamp(struct tree *tree, const struct event *event)
{
    const struct record *record = event->record;
    struct node *node = tree_find(tree, event->path, NOW, false);
    if (!node)
        return;
    struct file *file = node->file;
    if (!record->state.mode && !(record->flags & STAMP_UNSEEN)) {
        /* No record says so when an edit tool deletes a file. */
        if (!node->home || event->run->kind == RUN_EDIT)
            tree_move(node, NULL);
        else
            file->is_disturbed = true;
        return;
    }
    /* One name of a file can be in sight while another is not. */
    if (record->flags & STAMP_UNSEEN && file->stamp && file->stamp->time == record->time)
        return;
    file->stamp = record;
    file->stamped_extras = record->flags & RECORD_EXTRAS ? event->other : NULL;
    file->is_disturbed |= (record->flags & STAMP_TOO_LATE) != 0;
    bool is_first_writer =
        file->copied_by ? file->copied_by == event->run : file->before.ctime == record->state.ctime;
    if (record->flags & STAMP_SAME_BYTES && is_first_writer && file->last_writer == event->run) {
        file->is_written = false;
        file->is_touched |= !state_same_time(&file->before, &record->state);
        file->copied_by = NULL;
    }
}

static void play(struct tree *tree, const struct event *event)
{
    switch (event->record->kind) {
    case RECORD_NOTE:
        return play_note(tree, event);
    case RECORD_TOUCH:
    case RECORD_WRITE:
        return play_change(tree, event);
    case RECORD_CREATE:
        return play_create(tree, event);
    case RECORD_LINK:
        return play_link(tree, event);
    case RECORD_REMOVE:
        return play_remove(tree, event);
    case RECORD_MOVE:
    case RECORD_SWAP:
        return play_move(tree, event);
    case RECORD_STAMP:
        return play_stamp(tree, event);
    default:
        return;
    }
}

static int by_time(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void tree_play(struct tree *tree)
{
    if (!tree->root) {
        tree->root = add_node(tree, add_file(tree, S_IFDIR, false), add_slot(tree, NULL, "", 0));
        tree->root->home = tree->root->slot;
        tree->root->home->before = tree->root;
    }
    size_t count = tree->events.list.len - tree->played;
    if (count == 0)
        return;
    struct event *events = tree->events.list.items + tree->played;
    if (events[0].run != events[count - 1].run)
        qsort(events, count, sizeof *events, by_time);
    for (size_t i = 0; i < count; i++)
        play(tree, &events[i]);
    tree->played += count;
    tree->end = events[count - 1].time;
}
