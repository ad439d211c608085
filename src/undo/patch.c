#include "undo/patch.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not found through PATH, where a command may have put programs. */
#define DIFF "/usr/bin/diff"

enum {
    TEXT_MAX = 32 << 20, /* a larger file is shown as a binary one */
    SNIFFED_BYTES = 8000,
};

struct side {
    enum {
        SIDE_ABSENT,
        SIDE_TEXT,
        SIDE_BINARY,
        SIDE_UNKNOWN, /* it was not kept */
    } kind;
    mode_t mode;
    struct buf text;
};

struct sides {
    struct side old, now;
    bool is_newer; /* `now` is the file as it is today, which is not as the runs left it */
};

static void sides_drop(struct sides *sides)
{
    buf_free(&sides->old.text);
    buf_free(&sides->now.text);
}

#define AUTO_SIDES __attribute__((cleanup(sides_drop)))

struct kept {
    struct chained chained;
    const struct run *run;
    struct record record;
};

void patcher_drop(struct patcher *patcher)
{
    chains_free(&patcher->later);
}

static void index_run(struct patcher *patcher, const struct run *run)
{
    AUTO_EVENTS struct events events = { 0 };
    events_read(patcher->selection->store, run, &events, &(struct err){ 0 });
    vec_each (event, &events.list) {
        if (!(event->record->flags & (RECORD_COPIED | RECORD_LINKED)))
            continue;
        struct kept *kept = arena_new(patcher->selection->arena, struct kept);
        *kept = (struct kept){ .run = run, .record = *event->record };
        chains_add(&patcher->later, &kept->chained, kept->record.state.inode);
    }
}

static int open_kept(struct disk *disk, const struct kept *kept)
{
    const struct record *record = &kept->record;
    bool is_copy = record->flags & RECORD_COPIED;
    AUTO_FD int fd = disk_open_file(disk_run(disk, kept->run), name_of_kept(record).text);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -ENOENT;
    struct file_state now = file_state_of(&st);
    return is_copy || state_same_content(&now, &record->state) ? fd_move(&fd) : -ESTALE;
}

/* The file as `state` describes it: in `slot`, or where a later run kept it. */
static int open_version(struct patcher *patcher, const struct slot *slot,
                        const struct file_state *state)
{
    struct selection *selection = patcher->selection;
    struct stat st;
    if (disk_look(&selection->disk, slot, &st) == 0) {
        struct file_state now = file_state_of(&st);
        if (state_same_content(&now, state))
            return disk_open(&selection->disk, slot);
    }
    for (size_t i = 0; !patcher->has_looked && i < selection->all.len; i++) {
        const struct run *run = selection->all.items[i];
        if (run->changes && run->end >= selection->chosen.items[0]->end)
            index_run(patcher, run);
    }
    patcher->has_looked = true;
    for (const struct kept *kept = chains_find(&patcher->later, state->inode); kept;
         kept = (const struct kept *)kept->chained.next) {
        const struct file_state *theirs = &kept->record.state;
        int fd = theirs->inode == state->inode && state_same_content(theirs, state)
                     ? open_kept(&selection->disk, kept)
                     : -ENOENT;
        if (fd >= 0)
            return fd;
    }
    return -ENOENT;
}

/* Takes `fd`. */
static void load(struct side *side, int fd)
{
    AUTO_FD int file = fd;
    char head[SNIFFED_BYTES];
    struct stat st;
    ssize_t len = file < 0 || fstat(file, &st) < 0 ? -1 : pread(file, head, sizeof head, 0);
    side->kind = SIDE_UNKNOWN;
    if (len < 0)
        return;
    if (st.st_size > TEXT_MAX || memchr(head, '\0', (size_t)len))
        side->kind = SIDE_BINARY;
    else if (fd_read_all(file, TEXT_MAX, &side->text) == 0)
        side->kind = SIDE_TEXT;
}

static void load_target(struct side *side, const char *target)
{
    side->kind = target ? SIDE_TEXT : SIDE_UNKNOWN;
    buf_puts(&side->text, target ? target : "");
}

static void load_old(struct patcher *patcher, const struct node *node, struct side *side)
{
    const struct file *file = node->file;
    side->mode = file->before.mode;
    if (file->type == S_IFLNK) {
        load_target(side, file->target);
        return;
    }
    int fd = disk_open_old(&patcher->selection->disk, file);
    load(side, fd >= 0 ? fd : open_version(patcher, node->home, &file->before));
}

static void load_now(struct patcher *patcher, const struct node *node, struct sides *sides)
{
    const struct file *file = node->file;
    struct disk *disk = &patcher->selection->disk;
    sides->now.mode = file->stamp && file->stamp->state.mode ? file->stamp->state.mode : file->type;
    if (file->type == S_IFLNK) {
        char target[PATH_MAX] = "";
        ssize_t len = readlinkat(disk_dir(disk, node->slot->dir), node->slot->name, target,
                                 sizeof target - 1);
        load_target(&sides->now, len > 0 ? target : NULL);
        return;
    }
    int fd = file->stamp ? open_version(patcher, node->slot, &file->stamp->state) : -ENOENT;
    if (fd < 0) {
        fd = disk_open(disk, node->slot);
        sides->is_newer = fd >= 0;
    }
    load(&sides->now, fd);
}

static bool has_content(const struct node *node)
{
    return node && (node->file->type == S_IFREG || node->file->type == S_IFLNK);
}

static bool changes_content(const struct net_change *change)
{
    return change->old != change->now || change->old->file->is_written;
}

static void load_sides(struct patcher *patcher, const struct net_change *change, struct sides *out)
{
    if (has_content(change->old))
        load_old(patcher, change->old, &out->old);
    if (has_content(change->now))
        load_now(patcher, change->now, out);
}

static bool are_text(const struct sides *sides)
{
    return sides->old.kind <= SIDE_TEXT && sides->now.kind <= SIDE_TEXT;
}

static size_t count_lines(const char *text, size_t len)
{
    size_t count = len > 0 && text[len - 1] != '\n';
    for (size_t i = 0; i < len; i++)
        count += text[i] == '\n';
    return count;
}

static int memory_file(const struct buf *text)
{
    AUTO_FD int fd = memfd_create("cordon-diff", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, buf_str(text), text->len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_move(&fd);
}

/* Appends the hunks alone. */
static int run_diff(const struct sides *sides, struct buf *out, struct err *err)
{
    AUTO_FD int old = memory_file(&sides->old.text);
    AUTO_FD int now = memory_file(&sides->now.text);
    AUTO_FD int result = memory_file(&(struct buf){ 0 });
    if (old < 0 || now < 0 || result < 0)
        return err_sys(err, "prepare the files for " DIFF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, old, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, result, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, now, 3);
    char *argv[] = { "diff", "-a", "-u", "-", "/proc/self/fd/3", NULL }, *env[] = { NULL };
    pid_t child;
    int status = 0;
    errno = posix_spawn(&child, DIFF, &actions, NULL, argv, env);
    posix_spawn_file_actions_destroy(&actions);
    if (errno || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return err_sys(err, "run " DIFF);
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        return err_set(err, EIO, DIFF " failed");

    AUTO_BUF struct buf text = { 0 };
    if (lseek(result, 0, SEEK_SET) < 0 || fd_read_all(result, SIZE_MAX, &text) < 0)
        return err_sys(err, "read the output of " DIFF);
    const char *hunks = strstr(buf_str(&text), "\n@@");
    if (hunks)
        buf_add(out, hunks + 1, text.len - (size_t)(hunks + 1 - text.data));
    return 0;
}

static void put_range(struct buf *out, char sign, const struct buf *text)
{
    size_t lines = count_lines(buf_str(text), text->len);
    buf_printf(out, " %c%d", sign, lines > 0);
    if (lines != 1)
        buf_printf(out, ",%zu", lines);
}

/* Where one side is empty, there is nothing to search for. */
static void put_whole(const struct sides *sides, struct buf *out)
{
    const struct buf *text = sides->old.text.len ? &sides->old.text : &sides->now.text;
    if (!text->len)
        return;
    buf_puts(out, "@@");
    put_range(out, '-', &sides->old.text);
    put_range(out, '+', &sides->now.text);
    buf_puts(out, " @@\n");
    for (size_t at = 0; at < text->len;) {
        const char *end = memchr(text->data + at, '\n', text->len - at);
        size_t len = end ? (size_t)(end - text->data) + 1 - at : text->len - at;
        buf_putc(out, sides->old.text.len ? '-' : '+');
        buf_add(out, text->data + at, len);
        if (!end)
            buf_puts(out, "\n\\ No newline at end of file\n");
        at += len;
    }
}

static int put_hunks(const struct sides *sides, struct buf *out, struct err *err)
{
    if (sides->old.text.len && sides->now.text.len)
        return run_diff(sides, out, err);
    put_whole(sides, out);
    return 0;
}

/* As git quotes a name. */
static void put_name(struct buf *out, const struct patcher *patcher, const char *prefix,
                     const char *path)
{
    const char *inside = path_below(path, patcher->base);
    const char *name = inside ? inside : path + (*prefix != '\0');
    AUTO_BUF struct buf quoted = { 0 };
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (*c == '"' || *c == '\\')
            buf_printf(&quoted, "\\%c", *c);
        else if (*c < ' ' || *c > '~')
            buf_printf(&quoted, "\\%03o", *c);
        else
            buf_putc(&quoted, (char)*c);
    }
    const char *quote = quoted.len == strlen(name) ? "" : "\"";
    buf_printf(out, "%s%s%s%s", quote, prefix, buf_str(&quoted), quote);
}

static void put_line(struct buf *out, const struct patcher *patcher, const char *label,
                     const char *prefix, const char *path)
{
    buf_puts(out, label);
    if (path)
        put_name(out, patcher, prefix, path);
    else
        buf_puts(out, "/dev/null");
    /* After the tab, `patch` knows that a space is a part of the name. */
    buf_puts(out, *prefix && path && strchr(path, ' ') ? "\t\n" : "\n");
}

/* One file's part of the patch. A mode of 0 is a side that is absent. */
struct entry {
    const char *from, *to;
    mode_t old_mode, new_mode;
};

static void put_header(struct buf *out, const struct patcher *patcher, struct entry entry)
{
    buf_puts(out, "diff --git ");
    put_name(out, patcher, "a/", entry.from);
    buf_putc(out, ' ');
    put_name(out, patcher, "b/", entry.to);
    buf_putc(out, '\n');
    if (!entry.old_mode)
        buf_printf(out, "new file mode %06o\n", S_ISLNK(entry.new_mode) ? S_IFLNK : entry.new_mode);
    else if (!entry.new_mode)
        buf_printf(out, "deleted file mode %06o\n",
                   S_ISLNK(entry.old_mode) ? S_IFLNK : entry.old_mode);
    else if (entry.old_mode != entry.new_mode)
        buf_printf(out, "old mode %06o\nnew mode %06o\n", entry.old_mode, entry.new_mode);
    if (!text_is(entry.from, entry.to)) {
        put_line(out, patcher, "rename from ", "", entry.from);
        put_line(out, patcher, "rename to ", "", entry.to);
    }
}

/* For what git's format has no words for. */
static void put_remark(struct buf *out, const struct patcher *patcher,
                       const struct net_change *change)
{
    static const char *const labels[] = {
        [NET_CREATED] = "# created ",
        [NET_REMOVED] = "# removed ",
        [NET_RENAMED] = "# renamed ",
        [NET_MODIFIED] = "# touched ",
        [NET_MODE] = "# new mode, owner or attributes for ",
    };
    buf_puts(out, labels[change->kind]);
    if (change->from) {
        put_name(out, patcher, "", change->from);
        buf_puts(out, " to ");
    }
    put_line(out, patcher, "", "", change->path);
}

static int put_sides(const struct patcher *patcher, struct entry entry, const struct sides *sides,
                     struct buf *out, struct err *err)
{
    AUTO_BUF struct buf hunks = { 0 };
    if (are_text(sides) && put_hunks(sides, &hunks, err) < 0)
        return err_result(err);
    entry.old_mode = sides->old.mode;
    entry.new_mode = sides->now.mode;
    entry.from = entry.old_mode ? entry.from : entry.to;
    entry.to = entry.new_mode ? entry.to : entry.from;
    if (sides->is_newer)
        buf_puts(out, "# The next file has changed since, and is shown as it is now.\n");
    if (are_text(sides) && !hunks.len && entry.old_mode == entry.new_mode &&
        text_is(entry.from, entry.to))
        return 0;
    if (sides->old.kind == SIDE_UNKNOWN || sides->now.kind == SIDE_UNKNOWN)
        buf_printf(out, "# The next file's %s content was not kept, or cannot be read.\n",
                   sides->old.kind == SIDE_UNKNOWN ? "old" : "new");
    put_header(out, patcher, entry);
    if (!are_text(sides)) {
        /* In these words git knows that it lacks the content, and refuses. */
        bool is_binary = sides->old.kind == SIDE_BINARY || sides->now.kind == SIDE_BINARY;
        buf_printf(out, "index 0000000..0000000\n%s differ\n",
                   is_binary ? "Binary files" : "Files");
    } else if (hunks.len) {
        put_line(out, patcher, "--- ", "a/", entry.old_mode ? entry.from : NULL);
        put_line(out, patcher, "+++ ", "b/", entry.new_mode ? entry.to : NULL);
        buf_add(out, hunks.data, hunks.len);
    }
    return 0;
}

static int put_content(struct patcher *patcher, const struct net_change *change, struct entry entry,
                       struct buf *out, struct err *err)
{
    AUTO_SIDES struct sides sides = { 0 };
    load_sides(patcher, change, &sides);
    if (!sides.old.mode || !sides.now.mode || S_ISLNK(sides.old.mode) == S_ISLNK(sides.now.mode))
        return put_sides(patcher, entry, &sides, out, err);
    /* A change of type is a removal and a creation. */
    if (put_sides(patcher, entry, &(struct sides){ .old = sides.old }, out, err) < 0)
        return err_result(err);
    return put_sides(patcher, entry, &(struct sides){ .now = sides.now }, out, err);
}

/* Git knows no directories, so each file that has only moved along with one is named. */
static void put_carried(struct patcher *patcher, const struct net_change *change, struct buf *out)
{
    struct selection *selection = patcher->selection;
    const struct slot *top = change->now->slot;
    AUTO_WALK struct walk walk =
        walk_at(disk_dir(&selection->disk, top->dir), top->name, change->path);
    AUTO_BUF struct buf from = { 0 };
    while (walk_next(&walk)) {
        const char *path = walk_path(&walk);
        const struct node *node = tree_find(&selection->tree, path, NOW, false);
        mode_t type = walk_type(&walk);
        if (walk.depth > 0 && node &&
            (node->slot != node->home || (node->is_wanted && has_content(node))))
            continue;
        if (!S_ISREG(type) && !S_ISLNK(type)) {
            walk_enter(&walk);
            continue;
        }
        buf_truncate(&from, 0);
        buf_printf(&from, "%s%s", change->from, path + strlen(change->path));
        put_header(out, patcher, (struct entry){ from.data, path, type, type });
    }
}

int patch_write(struct patcher *patcher, const struct net_change *change, struct buf *out,
                struct err *err)
{
    AUTO_BUF struct buf from = { 0 };
    size_t start = out->len;
    bool is_file = has_content(change->old) || has_content(change->now);
    if (change->old)
        tree_path(&from, change->old->home, BEFORE);
    struct entry entry = { .from = buf_str(&from), .to = change->path };
    if (is_file && changes_content(change)) {
        if (put_content(patcher, change, entry, out, err) < 0)
            return err_result(err);
    } else if (is_file) {
        const struct file *file = change->old->file;
        entry.old_mode = file->before.mode;
        entry.new_mode =
            file->stamp && file->stamp->state.mode ? file->stamp->state.mode : entry.old_mode;
        if (entry.old_mode != entry.new_mode || !text_is(entry.from, entry.to))
            put_header(out, patcher, entry);
    }
    if (out->len == start)
        put_remark(out, patcher, change);
    if (change->from && change->now->file->type == S_IFDIR)
        put_carried(patcher, change, out);
    return 0;
}

/* Most edits are in one place, and counting those needs no process. */
static bool measure_one_place(const struct sides *sides, struct patch_size *out)
{
    const char *old = buf_str(&sides->old.text), *now = buf_str(&sides->now.text);
    size_t old_len = sides->old.text.len, now_len = sides->now.text.len, head = 0, tail = 0;
    for (size_t i = 0; i < old_len && i < now_len && old[i] == now[i]; i++)
        if (old[i] == '\n')
            head = i + 1;
    for (size_t i = 1;
         i <= old_len - head && i <= now_len - head && old[old_len - i] == now[now_len - i]; i++)
        if ((i == old_len - head || old[old_len - i - 1] == '\n') &&
            (i == now_len - head || now[now_len - i - 1] == '\n'))
            tail = i;
    out->removed = count_lines(old + head, old_len - head - tail);
    out->added = count_lines(now + head, now_len - head - tail);
    return !out->removed || !out->added || (out->removed == 1 && out->added == 1);
}

int patch_measure(struct patcher *patcher, const struct net_change *change, struct patch_size *out,
                  struct err *err)
{
    AUTO_SIDES struct sides sides = { 0 };
    AUTO_BUF struct buf hunks = { 0 };
    if (changes_content(change))
        load_sides(patcher, change, &sides);
    *out = (struct patch_size){ .is_binary = sides.old.kind == SIDE_BINARY ||
                                             sides.now.kind == SIDE_BINARY };
    if (!are_text(&sides) || measure_one_place(&sides, out))
        return 0;
    if (run_diff(&sides, &hunks, err) < 0)
        return err_result(err);
    *out = (struct patch_size){ 0 };
    for (size_t i = 1; i < hunks.len; i++) {
        out->added += hunks.data[i - 1] == '\n' && hunks.data[i] == '+';
        out->removed += hunks.data[i - 1] == '\n' && hunks.data[i] == '-';
    }
    return 0;
}
