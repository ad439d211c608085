#include "undo/nodes.h"

#include "base/fd.h"
#include "journal/extras.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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

int node_enter(struct reverter *r, struct node *dir, int access)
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
    int dir = node_enter(r, slot->dir, access);
    if (dir < 0)
        return dir;
    out->entry = (struct journal_entry){ .dir = fcntl(dir, F_DUPFD_CLOEXEC, 0),
                                         .object = -1,
                                         .name = slot->name,
                                         .path = out->path.data };
    return spot_look(out);
}

int node_find(struct reverter *r, const struct slot *slot, int access, struct spot *out)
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
    if (!sibling || node->file->is_new || node_find(r, sibling->slot, X_OK, &other) < 0 ||
        other.st.st_ino != spot->st.st_ino)
        return false;
    journal_note(r->steps.journal, &other.entry);
    return true;
}

static bool is_aside(const struct node *node)
{
    return node->is_placed && !node->home;
}

int node_remove(struct reverter *r, struct node *node)
{
    AUTO_SPOT(spot);
    struct stat st;
    if (disk_look(r->disk, node->slot, &st) == -ENOENT) {
        tree_move(node, NULL);
        return 0;
    }
    int result = node_find(r, node->slot, W_OK | X_OK, &spot);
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
        node_enter(r, node, W_OK | X_OK);
    int result = node_find(r, node->slot, W_OK | X_OK, &from);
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
        return node_remove(r, node);
    const char *name =
        arena_printf(r->arena, ".cordon-undo-%s-%u", name_of_run(r->out->id).text, ++r->asides);
    node->is_placed |= !node->home;
    return move_node(r, node, tree_make_slot(r->tree, node->slot->dir, name));
}

int node_write_old(struct reverter *r, struct spot *spot, const struct file *file)
{
    AUTO_FD int old = disk_open_old(r->disk, file);
    return old < 0 ? old : step_write(&r->steps, spot, old);
}

static int link_from_store(struct reverter *r, const struct file *file, struct spot *to)
{
    struct store_name name = name_of_link(&file->linked);
    struct stat st;
    struct journal_entry from = { .dir = disk_find_link(r->disk, file, &st),
                                  .object = -1,
                                  .name = name.text,
                                  .path = "",
                                  .st = &st };
    if (from.dir < 0)
        return -ENOENT;
    return step_link(&r->steps, &from, to);
}

/* Where no record has them, what was kept does. */
static const char *old_extras(struct reverter *r, const struct file *file)
{
    AUTO_BUF struct buf extras = { 0 };
    AUTO_FD int old = file->extras ? -1 : disk_open_old(r->disk, file);
    return old >= 0 && extras_read(-1, NULL, old, &extras)
               ? arena_strdup(r->arena, buf_str(&extras))
               : file->extras;
}

static int make_file(struct reverter *r, const struct file *file, struct spot *spot)
{
    if (disk_link_is_stale(r->disk, file)) /* whose time must go on saying that it is newer */
        return link_from_store(r, file, spot);
    /* Where there is a copy, the link is good only for being one file with names elsewhere. */
    bool is_linked =
        (!file->copied_by || file->linked.links > 1) && link_from_store(r, file, spot) == 0;
    int result = 0;
    if (!is_linked && (S_ISCHR(file->type) || S_ISBLK(file->type)))
        return -EPERM;
    if (!is_linked)
        result = step_make(&r->steps, spot, file->type | S_IRUSR | S_IWUSR, file->target);
    if (result == 0 && file->type == S_IFREG && (!is_linked || file->copied_by))
        result = node_write_old(r, spot, file);
    const char *extras = is_linked && !file->has_new_extras ? NULL : old_extras(r, file);
    return result < 0 ? result : step_set_metadata(&r->steps, spot, &file->before, extras);
}

static int remake(struct reverter *r, struct node *node, struct spot *spot)
{
    struct file *file = node->file;
    const struct node *sibling = tree_name_of(file, NULL);
    AUTO_SPOT(other);
    int result = 0;
    if (file->type == S_IFDIR) {
        result = spot->entry.st ? 0 : step_make(&r->steps, spot, S_IFDIR | S_IRWXU, NULL);
        file->has_new_extras = true;
        vec_push(r->arena, &r->finishes, { .dir = node, .what = FINISH_ALL });
    } else if (!sibling) {
        result = make_file(r, file, spot);
    } else {
        result = node_find(r, sibling->slot, X_OK, &other);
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

void node_note_result(struct reverter *r, const struct slot *slot, int result)
{
    AUTO_BUF struct buf path = { 0 };
    if (result >= 0 || r->steps.has_stopped)
        return;
    tree_path(&path, slot, BEFORE);
    vec_push(r->arena, &r->out->failures,
             arena_printf(r->arena, "%s: %s", path.data, strerror(-result)));
}

/* The directories above it go first, so that nothing is ever moved into itself. */
void node_place(struct reverter *r, struct node *node)
{
    if (!node || node->is_placed || r->steps.has_stopped)
        return;
    node->is_placed = true;
    node_place(r, node->home->dir);
    if (node->is_wanted && (node->slot != node->home || !tree_has(node)))
        node_note_result(r, node->home, go_home(r, node));
}
