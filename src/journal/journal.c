#include "journal/journal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "journal/chains.h"
#include "journal/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    UNWRITTEN_MAX = 64 << 10,
};

/* What is on record about a file. */
enum knowledge {
    KNOWN_NOTED = 1 << 0,
    KNOWN_TOUCHED = 1 << 1,
    KNOWN_WRITTEN = 1 << 2,
    KNOWN_MADE = 1 << 3 | KNOWN_NOTED | KNOWN_TOUCHED | KNOWN_WRITTEN, /* by this run */
};

/* The name is a part of it because someone else's new file can be given the inode of one that the
 * run made, and must not be taken for the run's own. */
struct identity {
    uint64_t device, inode, name;
};

struct known {
    struct chained chained;
    struct identity identity;
    unsigned knowledge;
};

struct journal {
    int dir, host_root;
    int error; /* sticks */
    struct ledger ledger;
    struct buf unwritten;
    uint64_t copies, room, file_size_max;
    struct chains known;
    struct known *spare;
    struct arena arena;
    struct buf last_parent; /* noted already, and no directory has moved since */

    /* The change in hand. */
    struct pending {
        struct arena arena;
        off_t start; /* of its records; -1 if it has none */
        bool is_urgent;
        int loss;
        uint64_t bytes;
        struct strings kept;
        struct VEC(struct known) learnt;
        struct journal_entry made; /* if it has a name */
    } change;
};

static int make_files(struct journal *journal, int desk, const char *name)
{
    if (desk < 0)
        return desk;
    if (mkdirat(desk, name, 0700) < 0)
        return -errno;
    journal->dir = openat(desk, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (journal->dir < 0)
        return -errno;
    journal->ledger.file =
        openat(journal->dir, JOURNAL_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return journal->ledger.file < 0 ? -errno : 0;
}

struct journal *journal_open(int desk, const char *name, int host_root,
                             const struct undo_policy *limits)
{
    struct journal *journal = mem_alloc(sizeof *journal);
    *journal = (struct journal){ .dir = -1,
                                 .ledger.file = -1,
                                 .host_root = host_root,
                                 .room = UINT64_MAX,
                                 .file_size_max = UINT64_MAX,
                                 .change.start = -1 };
    /* The umask is the command's. */
    mode_t theirs = umask(0);
    journal->error = make_files(journal, desk, name);
    umask(theirs);
    struct statvfs disk;
    if (!limits || journal->error)
        return journal;
    journal->file_size_max = limits->max_file_size;
    journal->room = limits->max_size;
    if (fstatvfs(journal->ledger.file, &disk) < 0 || disk.f_blocks == 0)
        return journal;
    /* What is kept must not fill the disk under the command, nor keep a full one full. */
    uint64_t left = disk.f_bavail * disk.f_frsize;
    uint64_t reserve = limits_reserve(limits->disk_limits, disk.f_blocks * disk.f_frsize).value;
    uint64_t share = left > reserve ? (left - reserve) / 2 : 0;
    if (share < journal->room)
        journal->room = share;
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    fd_drop(&journal->dir);
    ledger_close(&journal->ledger);
    buf_free(&journal->unwritten);
    buf_free(&journal->last_parent);
    chains_free(&journal->known);
    arena_free(&journal->arena);
    arena_free(&journal->change.arena);
    free(journal);
}

/* What is on record. */

static struct identity identify(const struct stat *st, const char *name)
{
    return (struct identity){ st->st_dev, st->st_ino, text_hash(name, strlen(name)) };
}

static struct known *find_known(const struct journal *journal, struct identity identity)
{
    struct known *known = chains_find(&journal->known, identity.inode ^ identity.name);
    while (known && memcmp(&known->identity, &identity, sizeof identity) != 0)
        known = (struct known *)known->chained.next;
    return known;
}

static unsigned knowledge_of(const struct journal *journal, const struct journal_entry *entry)
{
    const struct known *known = find_known(journal, identify(entry->st, path_leaf(entry->path)));
    return known ? known->knowledge : 0;
}

static void remember(struct journal *journal, struct identity identity, unsigned knowledge)
{
    struct known *known = find_known(journal, identity);
    if (known && !knowledge) {
        chains_remove(&journal->known, &known->chained);
        known->chained.next = (struct chained *)journal->spare;
        journal->spare = known;
    }
    if (!knowledge)
        return;
    if (!known) {
        known = journal->spare ? journal->spare : arena_new(&journal->arena, struct known);
        journal->spare = (struct known *)known->chained.next;
        known->identity = identity;
        chains_add(&journal->known, &known->chained, identity.inode ^ identity.name);
    }
    known->knowledge = knowledge;
}

/* It holds only once the change has happened. */
static void learn(struct journal *journal, const struct stat *st, const char *path,
                  unsigned knowledge)
{
    vec_push(&journal->change.arena, &journal->change.learnt,
             { .identity = identify(st, path_leaf(path)), .knowledge = knowledge });
}

/* Keeping what a change destroys. */

static void count_kept(struct journal *journal, const char *name, uint64_t size)
{
    vec_push(&journal->change.arena, &journal->change.kept,
             arena_strdup(&journal->change.arena, name));
    journal->change.bytes += size;
}

static int check_room(const struct journal *journal, uint64_t size)
{
    if (size > journal->file_size_max)
        return -EFBIG;
    return size > journal->room - journal->change.bytes ? -ENOSPC : 0;
}

static void keep_copy(struct journal *journal, const struct journal_entry *entry,
                      struct record *record)
{
    uint64_t size = (uint64_t)entry->st->st_size;
    struct store_name name = name_of_copy(record->detail = ++journal->copies);
    int result = check_room(journal, size);
    if (result == 0)
        result = keep_copy_in(journal->dir, entry, name.text);
    if (result == 0)
        count_kept(journal, name.text, size);
    else
        journal->change.loss = result;
    record->flags |= result == 0 ? RECORD_COPIED : RECORD_NOT_KEPT;
}

static bool keep_link(struct journal *journal, const struct journal_entry *entry,
                      struct record *record)
{
    uint64_t size = (uint64_t)entry->st->st_size;
    struct store_name name = name_of_link(&record->state);
    int result = check_room(journal, size);
    if (result == 0)
        result = keep_link_in(journal->dir, entry, name.text, journal->host_root);
    if (result == 0)
        count_kept(journal, name.text, size);
    if (result != 0 && result != -EEXIST) /* which means: by another of its names */
        return false;
    record->flags |= RECORD_LINKED;
    return true;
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

static void add_once(struct journal *journal, const struct journal_entry *entry,
                     enum record_kind kind, unsigned knowledge)
{
    unsigned known = knowledge_of(journal, entry);
    if (journal->error || (known & knowledge) == knowledge || entry->st->st_nlink == 0)
        return;
    struct record record = describe(kind, entry);
    if (kind == RECORD_WRITE)
        keep_copy(journal, entry, &record);
    add(journal, record, entry->path, "");
    if (*entry->path)
        learn(journal, entry->st, entry->path, known | knowledge);
}

void journal_note(struct journal *journal, const struct journal_entry *entry)
{
    /* Two names of one file can end alike, so what is known may be known of the other. */
    if (!S_ISDIR(entry->st->st_mode) && entry->st->st_nlink > 1 && !journal->error)
        add(journal, describe(RECORD_NOTE, entry), entry->path, "");
    else
        add_once(journal, entry, RECORD_NOTE, KNOWN_NOTED);
}

void journal_touch(struct journal *journal, const struct journal_entry *entry)
{
    add_once(journal, entry, RECORD_TOUCH, KNOWN_NOTED | KNOWN_TOUCHED);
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
    learn(journal, entry->st, entry->path, 0);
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
    unsigned known = knowledge_of(journal, entry);
    forget(journal, entry);
    if (known == KNOWN_MADE || journal->error) {
        add_idly(journal, record, entry->path, "");
        return;
    }
    char target[PATH_MAX] = "";
    if (S_ISLNK(st->st_mode) && readlinkat(entry->dir, entry->name, target, sizeof target - 1) < 0)
        journal->change.loss = -errno;
    /* What a record alone can bring back is linked only to stay one file with its other names. */
    bool needs_content = S_ISREG(st->st_mode) && !(known & KNOWN_WRITTEN);
    bool needs_link = !lives_on && !S_ISDIR(st->st_mode) && (needs_content || st->st_nlink > 1);
    bool is_linked = needs_link && keep_link(journal, entry, &record);
    if (needs_content && !is_linked)
        keep_copy(journal, entry, &record);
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
    learn(journal, from->st, to->path, knowledge_of(journal, from));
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
    learn(journal, from->st, to->path, knowledge_of(journal, from));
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
    learn(journal, one->st, other->path, knowledge_of(journal, one));
    learn(journal, other->st, one->path, knowledge_of(journal, other));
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
    journal->change.loss = -EACCES;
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
        learn(journal, st, path, KNOWN_MADE);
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
    return journal->change.loss;
}

static void take_back(struct journal *journal)
{
    const struct pending *change = &journal->change;
    buf_truncate(&journal->last_parent, 0);
    if (change->start < 0 || journal->error)
        return;
    if (change->start >= journal->ledger.size)
        buf_truncate(&journal->unwritten, (size_t)(change->start - journal->ledger.size));
    else
        journal->error = ledger_cut(&journal->ledger, change->start);
    vec_each (name, &change->kept)
        unlinkat(journal->dir, *name, 0);
}

static void take_in(struct journal *journal)
{
    const struct pending *change = &journal->change;
    struct stat st;
    journal->room -= change->bytes;
    vec_each (known, &change->learnt)
        remember(journal, known->identity, known->knowledge);
    const struct journal_entry *made = &change->made;
    if (!made->name)
        return;
    int result = made->object >= 0 ? fstat(made->object, &st)
                                   : fstatat(made->dir, made->name, &st, AT_SYMLINK_NOFOLLOW);
    if (result == 0)
        remember(journal, identify(&st, made->name), KNOWN_MADE);
}

void journal_made_as(struct journal *journal, int fd)
{
    journal->change.made.object = fd;
}

void journal_settle(struct journal *journal, bool happened)
{
    if (happened)
        take_in(journal);
    else
        take_back(journal);
    arena_free(&journal->change.arena);
    journal->change = (struct pending){ .start = -1 };
}

void journal_end(struct journal *journal)
{
    add(journal, (struct record){ .kind = RECORD_END }, "", "");
    journal_commit(journal);
    journal_settle(journal, true);
    ledger_close(&journal->ledger);
}
