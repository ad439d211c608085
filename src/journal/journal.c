#include "journal/journal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/walk.h"
#include "journal/extras.h"
#include "journal/known.h"
#include "journal/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    UNWRITTEN_MAX = 64 << 10,
};

struct journal {
    int error; /* sticks */
    struct ledger ledger;
    struct buf unwritten;
    struct keeper keeper;
    struct known known;
    struct buf last_parent; /* noted already, and no directory has moved since */

    /* The change in hand. */
    struct pending {
        off_t start; /* of its records; -1 if it has none */
        bool is_urgent;
        struct journal_entry made; /* if it has a name */
    } change;
};

static int make_files(struct journal *journal, int desk, const char *name)
{
    if (desk < 0)
        return desk;
    if (mkdirat(desk, name, 0700) < 0)
        return -errno;
    journal->keeper.dir = openat(desk, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (journal->keeper.dir < 0)
        return -errno;
    journal->ledger.file =
        openat(journal->keeper.dir, JOURNAL_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return journal->ledger.file < 0 ? -errno : 0;
}

struct journal *journal_open(int desk, const char *name, int host_root,
                             const struct undo_policy *limits)
{
    struct journal *journal = mem_alloc(sizeof *journal);
    *journal = (struct journal){
        .ledger.file = -1,
        .keeper = { .dir = -1,
                    .host_root = host_root,
                    .room = UINT64_MAX,
                    .file_size_max = UINT64_MAX },
        .change.start = -1,
    };
    /* The umask is the command's. */
    mode_t theirs = umask(0);
    journal->error = make_files(journal, desk, name);
    umask(theirs);
    if (limits && !journal->error)
        keep_within(&journal->keeper, limits);
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    fd_drop(&journal->keeper.dir);
    ledger_close(&journal->ledger);
    buf_free(&journal->unwritten);
    buf_free(&journal->last_parent);
    known_free(&journal->known);
    free(journal);
}

/* Describing a change. */

void journal_encode(struct buf *out, struct record record, const char *path, const char *other)
{
    static const char padding[RECORD_ALIGN];
    record.path_size = (uint32_t)strlen(path) + 1;
    record.other_size = (uint32_t)strlen(other) + 1;
    buf_add(out, &record, sizeof record);
    buf_add(out, path, record.path_size);
    buf_add(out, other, record.other_size);
    buf_add(out, padding, -(record.path_size + record.other_size) % RECORD_ALIGN);
}

static struct record describe(enum record_kind kind, const struct journal_entry *entry)
{
    return (struct record){ .kind = kind, .state = file_state_of(entry->st) };
}

/* For a record whose loss would cost nothing: it waits for the next write. */
static void add_idly(struct journal *journal, struct record record, const char *path,
                     const char *other)
{
    if (journal->change.start < 0) {
        journal->change.start = journal->ledger.size + (off_t)journal->unwritten.len;
        record.flags |= RECORD_FIRST;
    }
    record.time = clock_real_ns();
    journal_encode(&journal->unwritten, record, path, other);
}

static void add(struct journal *journal, struct record record, const char *path, const char *other)
{
    add_idly(journal, record, path, other);
    journal->change.is_urgent = true;
}

static void add_with_extras(struct journal *journal, struct record record,
                            const struct journal_entry *entry)
{
    AUTO_BUF struct buf extras = { 0 };
    if (extras_read(entry->dir, entry->name, entry->object, &extras))
        record.flags |= RECORD_EXTRAS;
    add(journal, record, entry->path, record.flags & RECORD_EXTRAS ? buf_str(&extras) : "");
}

static void add_once(struct journal *journal, const struct journal_entry *entry,
                     enum record_kind kind, unsigned knowledge)
{
    unsigned known = known_of(&journal->known, entry->st, entry->path);
    if (journal->error || (known & knowledge) == knowledge || entry->st->st_nlink == 0)
        return;
    struct record record = describe(kind, entry);
    if (kind == RECORD_WRITE)
        keep_copy(&journal->keeper, entry, &record);
    if (record.flags & RECORD_COPIED || knowledge & KNOWN_EXTRAS)
        add_with_extras(journal, record, entry);
    else
        add(journal, record, entry->path, "");
    if (*entry->path)
        known_learn(&journal->known, entry->st, entry->path, known | knowledge);
}

void journal_note(struct journal *journal, const struct journal_entry *entry)
{
    add_once(journal, entry, RECORD_NOTE, KNOWN_NOTED);
}

void journal_touch(struct journal *journal, const struct journal_entry *entry)
{
    add_once(journal, entry, RECORD_TOUCH, KNOWN_NOTED | KNOWN_TOUCHED);
}

void journal_touch_extras(struct journal *journal, const struct journal_entry *entry)
{
    bool has_any = S_ISREG(entry->st->st_mode) || S_ISDIR(entry->st->st_mode);
    add_once(journal, entry, RECORD_TOUCH,
             KNOWN_NOTED | KNOWN_TOUCHED | (has_any ? KNOWN_EXTRAS : 0));
}

void journal_write(struct journal *journal, const struct journal_entry *entry)
{
    if (S_ISREG(entry->st->st_mode))
        add_once(journal, entry, RECORD_WRITE, KNOWN_NOTED | KNOWN_WRITTEN);
}

void journal_note_parent(struct journal *journal, const struct journal_entry *entry)
{
    struct buf *parent = &journal->last_parent;
    size_t len = (size_t)(strrchr(entry->path, '/') - entry->path);
    struct stat st;
    if (len == 0 || (len == parent->len && memcmp(parent->data, entry->path, len) == 0) ||
        fstat(entry->dir, &st) < 0)
        return;
    buf_truncate(parent, 0);
    buf_add(parent, entry->path, len);
    journal_note(journal, &(struct journal_entry){ .path = parent->data, .st = &st });
}

/* The name is about to lead elsewhere, or nowhere. */
static void forget(struct journal *journal, const struct journal_entry *entry)
{
    known_learn(&journal->known, entry->st, entry->path, 0);
    if (S_ISDIR(entry->st->st_mode))
        buf_truncate(&journal->last_parent, 0);
}

void journal_create(struct journal *journal, const struct journal_entry *entry, mode_t type)
{
    journal_note_parent(journal, entry);
    add(journal, (struct record){ .kind = RECORD_CREATE, .state.mode = type }, entry->path, "");
    journal->change.made = *entry;
    journal->change.made.object = -1;
}

/* A file that `lives_on` where nothing is recorded needs a copy: a link would change with it. */
static void add_removal(struct journal *journal, const struct journal_entry *entry, bool lives_on)
{
    const struct stat *st = entry->st;
    struct record record = describe(RECORD_REMOVE, entry);
    unsigned known = known_of(&journal->known, entry->st, entry->path);
    forget(journal, entry);
    if (known == KNOWN_MADE || journal->error) {
        add_idly(journal, record, entry->path, "");
        return;
    }
    char target[PATH_MAX] = "";
    if (S_ISLNK(st->st_mode) && readlinkat(entry->dir, entry->name, target, sizeof target - 1) < 0)
        journal->keeper.loss = -errno;
    /* What a record alone can bring back is linked only to stay one file with its other names. */
    bool needs_content = S_ISREG(st->st_mode) && !(known & KNOWN_WRITTEN);
    bool needs_link = !lives_on && !S_ISDIR(st->st_mode) && (needs_content || st->st_nlink > 1);
    bool is_linked = needs_link && keep_link(&journal->keeper, entry, &record);
    if (needs_content && !is_linked)
        keep_copy(&journal->keeper, entry, &record);
    if (record.flags & RECORD_COPIED || S_ISDIR(st->st_mode))
        add_with_extras(journal, record, entry);
    else
        add(journal, record, entry->path, target);
}

void journal_remove(struct journal *journal, const struct journal_entry *entry)
{
    journal_note_parent(journal, entry);
    add_removal(journal, entry, false);
}

void journal_remove_spare(struct journal *journal, const struct journal_entry *entry)
{
    journal_note_parent(journal, entry);
    add(journal, describe(RECORD_REMOVE, entry), entry->path, "");
    forget(journal, entry);
}

void journal_link(struct journal *journal, const struct journal_entry *from,
                  const struct journal_entry *to)
{
    if (from->st->st_nlink == 0) {
        journal_create(journal, to, from->st->st_mode & S_IFMT);
        return;
    }
    journal_note_parent(journal, to);
    add(journal, describe(RECORD_LINK, from), from->path, to->path);
    struct stat linked = *from->st;
    linked.st_nlink++;
    known_learn(&journal->known, &linked, to->path,
                known_of(&journal->known, from->st, from->path));
}

/* The kernel does nothing when asked to rename one name of a file to another. */
static bool is_one_file(const struct journal_entry *one, const struct journal_entry *other)
{
    return other->st && one->st->st_ino == other->st->st_ino &&
           one->st->st_dev == other->st->st_dev;
}

void journal_move(struct journal *journal, const struct journal_entry *from,
                  const struct journal_entry *to)
{
    if (is_one_file(from, to))
        return;
    journal_note_parent(journal, from);
    journal_note_parent(journal, to);
    if (to->st)
        add_removal(journal, to, false);
    add(journal, describe(RECORD_MOVE, from), from->path, to->path);
    forget(journal, from);
    known_learn(&journal->known, from->st, to->path,
                known_of(&journal->known, from->st, from->path));
}

void journal_swap(struct journal *journal, const struct journal_entry *one,
                  const struct journal_entry *other)
{
    if (is_one_file(one, other))
        return;
    journal_note_parent(journal, one);
    journal_note_parent(journal, other);
    add(journal, describe(RECORD_NOTE, other), other->path, "");
    add(journal, describe(RECORD_SWAP, one), one->path, other->path);
    forget(journal, one);
    forget(journal, other);
    known_learn(&journal->known, one->st, other->path,
                known_of(&journal->known, one->st, one->path));
    known_learn(&journal->known, other->st, one->path,
                known_of(&journal->known, other->st, other->path));
}

void journal_note_link(struct journal *journal, const struct journal_entry *entry,
                       enum record_flag what, uint64_t run)
{
    struct record record = describe(RECORD_NOTE, entry);
    record.flags = what;
    record.detail = run;
    add(journal, record, entry->path, "");
}

/* Its `st` is NULL if it cannot be looked at. */
static struct journal_entry entry_in_hand(struct walk *walk, const struct journal_entry *top)
{
    if (walk->depth == 0) {
        walk->type = top->st->st_mode & S_IFMT;
        return *top;
    }
    return (struct journal_entry){ .dir = walk->dir,
                                   .object = -1,
                                   .name = walk->name,
                                   .path = walk_path(walk),
                                   .st = walk_stat(walk) };
}

static void add_unseen_removal(struct journal *journal, const struct journal_entry *entry)
{
    struct record record = describe(RECORD_REMOVE, entry);
    record.flags |= RECORD_NOT_KEPT;
    add(journal, record, entry->path, "");
    forget(journal, entry);
    journal->keeper.loss = -EACCES;
}

void journal_depart(struct journal *journal, const struct journal_entry *entry)
{
    journal_note_parent(journal, entry);
    AUTO_WALK struct walk walk = walk_at(entry->dir, entry->name, entry->path);
    while (walk_step(&walk)) {
        struct journal_entry each = entry_in_hand(&walk, entry);
        if (!each.st || (!walk.is_back && walk_enter(&walk) == 0))
            continue;
        if (walk.is_back ? walk.error == 0 : !S_ISDIR(walk.type))
            add_removal(journal, &each, true);
        else
            add_unseen_removal(journal, &each);
    }
}

void journal_arrive(struct journal *journal, const struct journal_entry *from,
                    const struct journal_entry *to)
{
    journal_note_parent(journal, to);
    AUTO_WALK struct walk walk = walk_at(from->dir, from->name, to->path);
    while (walk_next(&walk)) {
        const struct stat *st = entry_in_hand(&walk, from).st;
        if (!st)
            continue;
        const char *path = walk_path(&walk);
        add(journal, (struct record){ .kind = RECORD_CREATE, .state.mode = walk.type }, path, "");
        known_learn(&journal->known, st, path, KNOWN_MADE);
        walk_enter(&walk);
    }
}

/* Committing it, and taking it back. */

static int flush(struct journal *journal)
{
    const struct buf *bytes = &journal->unwritten;
    if (journal->ledger.size + (off_t)bytes->len > JOURNAL_BYTES_MAX)
        return -EFBIG;
    return ledger_append(&journal->ledger, bytes->data, bytes->len);
}

int journal_commit(struct journal *journal)
{
    if (!journal->error && !journal->change.is_urgent && journal->unwritten.len < UNWRITTEN_MAX)
        return 0;
    if (!journal->error)
        journal->error = flush(journal);
    buf_truncate(&journal->unwritten, 0);
    return journal->error;
}

int journal_loss(const struct journal *journal)
{
    return journal->keeper.loss;
}

static void take_back(struct journal *journal)
{
    off_t start = journal->change.start;
    buf_truncate(&journal->last_parent, 0);
    if (start < 0 || journal->error)
        return;
    if (start >= journal->ledger.size)
        buf_truncate(&journal->unwritten, (size_t)(start - journal->ledger.size));
    else
        journal->error = ledger_cut(&journal->ledger, start);
}

static void learn_what_was_made(struct journal *journal)
{
    const struct journal_entry *made = &journal->change.made;
    struct stat st;
    int result = made->object >= 0 ? fstat(made->object, &st)
                                   : fstatat(made->dir, made->name, &st, AT_SYMLINK_NOFOLLOW);
    if (result == 0)
        known_learn(&journal->known, &st, made->path, KNOWN_MADE);
}

void journal_made_as(struct journal *journal, int fd)
{
    journal->change.made.object = fd;
}

void journal_settle(struct journal *journal, bool happened)
{
    if (!happened)
        take_back(journal);
    else if (journal->change.made.name)
        learn_what_was_made(journal);
    keep_settle(&journal->keeper, happened);
    known_settle(&journal->known, happened);
    journal->change = (struct pending){ .start = -1 };
}

void journal_end(struct journal *journal)
{
    add(journal, (struct record){ .kind = RECORD_END }, "", "");
    journal_commit(journal);
    journal_settle(journal, true);
    ledger_close(&journal->ledger);
}
