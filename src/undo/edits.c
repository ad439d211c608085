#include "undo/edits.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "journal/coverage.h"
#include "journal/journal.h"
#include "undo/disk.h"
#include "undo/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define DESCRIPTION "description"

static const char *dir_for(struct arena *arena, const char *session, const struct strings *paths)
{
    AUTO_BUF struct buf key = { 0 };
    buf_puts(&key, session ? session : "");
    vec_each (path, paths)
        buf_add(&key, *path, strlen(*path) + 1);
    return arena_printf(arena, "edits/%016" PRIx64, text_hash(buf_str(&key), key.len));
}

/* Records all that the tool may do. The stamps will tell what it did. */
static void foresee(struct arena *arena, struct journal *journal, struct strings *seen,
                    const char *path, mode_t type)
{
    if (!path[1] || strings_have(seen, path))
        return;
    vec_push(arena, seen, path);
    const char *parent = path_parent(arena, path);
    AUTO_FD int dir = disk_open_path(parent);
    if (dir == -ENOENT)
        foresee(arena, journal, seen, parent, S_IFDIR);
    struct stat st;
    struct journal_entry entry = {
        .dir = dir, .object = -1, .name = path_leaf(path), .path = path
    };
    if (dir >= 0 && fstatat(dir, entry.name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
        entry.st = &st;
        journal_note_parent(journal, &entry); /* the tool may save by renaming */
        journal_write(journal, &entry);
    } else if (dir == -ENOENT || (dir >= 0 && errno == ENOENT)) {
        journal_create(journal, &entry, type);
    }
    journal_commit(journal);
    journal_settle(journal, true);
}

void undo_edit_begin(const struct policy *policy, const char *session, const struct strings *paths)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct strings covered = { 0 }, seen = { 0 };
    vec_each (path, paths) {
        const char *target = path_resolve(&arena, "/", *path, NULL);
        if (policy->undo.enabled && journal_covers(policy, target))
            vec_push(&arena, &covered, target);
    }
    AUTO_FD int store = covered.len > 0 ? store_make(&policy->places) : -1;
    if (store < 0)
        return;
    const char *dir = dir_for(&arena, session, paths);
    tree_remove(store, dir);
    signal(SIGXFSZ, SIG_IGN);

    struct run run = { .id = report_new_id(),
                       .kind = RUN_EDIT,
                       .project = policy->places.project,
                       .session = session ? session : "",
                       .line = "",
                       .start = clock_real_ns() };
    struct journal *journal = journal_open(store, dir, -1, &policy->undo);
    vec_each (path, &covered)
        foresee(&arena, journal, &seen, *path, S_IFREG);
    run.group = run.id;
    run.has_gaps = journal_commit(journal) < 0;
    journal_close(journal);

    AUTO_BUF struct buf text = { 0 };
    AUTO_FD int pending = openat(store, dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    run_encode(&text, &run);
    file_replace(pending, DESCRIPTION, 0600, text.data, text.len);
}

void undo_edit_end(const struct policy *policy, const char *session, const struct strings *paths,
                   const char *tool)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int store = store_open(&policy->places);
    const char *dir = dir_for(&arena, session, paths);
    struct run run;
    if (store < 0 ||
        run_read(&arena, store, arena_printf(&arena, "%s/" DESCRIPTION, dir), &run) < 0)
        return;
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, tool);
    vec_each (path, paths) {
        buf_putc(&line, ' ');
        path_abbreviate(&line, *path, policy->places.project, policy->places.home);
    }
    run.dir = dir;
    run.line = buf_str(&line);
    signal(SIGXFSZ, SIG_IGN);
    seal_run(&arena, store, &run, policy, &(struct sealed){ 0 });
}
