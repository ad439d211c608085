/* Playing journals: the net change that they give, and hostile ones. */
#include "undo/tree.h"
#include "base/walk.h"
#include "journal/journal.h"
#include "undo/changes.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char top[] = "/tmp/cordon-tree-XXXXXX";
static int store;
static const char *root = "/nowhere/project";
static struct run run = {
    .id = 1, .dir = ".", .is_live = true, .roots = { .items = &root, .len = 1 }
};
static struct buf journal;

static int set_up(void **state __attribute__((unused)))
{
    store = open(mkdtemp(top), O_PATH | O_CLOEXEC);
    return store < 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    buf_free(&journal);
    tree_remove(AT_FDCWD, top);
    return close(store);
}

static void add(enum record_kind kind, mode_t type, const char *path, const char *other)
{
    struct record record = { .kind = kind, .time = 1, .state = { .mode = type, .links = 1 } };
    journal_encode(&journal, record, path, other);
}

/* Plays the journal so far, and starts another. */
static int play(struct buf *summary)
{
    AUTO_TREE struct tree tree = { 0 };
    AUTO_DISK struct disk disk = { .store = store };
    /* Not by a rename over the last one, which would wait for the disk. */
    unlinkat(store, JOURNAL_FILE, 0);
    assert_int_equal(file_replace(store, JOURNAL_FILE, 0600, buf_str(&journal), journal.len), 0);
    buf_truncate(&journal, 0);
    int result = events_read(store, &run, &tree.events, &(struct err){ 0 });
    if (result < 0)
        return result;
    tree_play(&tree);
    struct net_changes changes = changes_list(&tree, &disk);
    changes_sort(&changes);
    vec_each (change, &changes)
        buf_printf(summary, "%s %s;", net_kind_name(change->kind), change->path);
    changes_choose(&changes, &run.roots, true);
    changes_check(&changes, &tree, &disk, &(struct runs){ 0 });
    return 0;
}

static void assert_net(const char *expected)
{
    AUTO_BUF struct buf summary = { 0 };
    assert_int_equal(play(&summary), 0);
    assert_string_equal(buf_str(&summary), expected);
}

#define P "/nowhere/project"

TEST(what_was_made_and_removed_again_is_no_change)
{
    add(RECORD_CREATE, S_IFDIR, P "/d", "");
    add(RECORD_CREATE, S_IFREG, P "/d/f", "");
    add(RECORD_REMOVE, S_IFREG, P "/d/f", "");
    add(RECORD_MOVE, S_IFDIR, P "/d", P "/e");
    assert_net("created " P "/e;");
}

TEST(a_file_saved_by_renaming_is_one_modification)
{
    add(RECORD_MOVE, S_IFREG, P "/f", P "/f~");
    add(RECORD_CREATE, S_IFREG, P "/f", "");
    add(RECORD_REMOVE, S_IFREG, P "/f~", "");
    assert_net("modified " P "/f;");
}

TEST(a_removal_in_a_moved_directory_is_named_by_its_old_path)
{
    add(RECORD_MOVE, S_IFDIR, P "/a", P "/b");
    add(RECORD_REMOVE, S_IFREG, P "/b/f", "");
    assert_net("removed " P "/a/f;renamed " P "/b;");
}

TEST(a_record_that_is_cut_short_never_happened)
{
    add(RECORD_CREATE, S_IFREG, P "/whole", "");
    add(RECORD_CREATE, S_IFREG, P "/torn", "");
    buf_truncate(&journal, journal.len - RECORD_ALIGN);
    assert_net("created " P "/whole;");
}

TEST(a_path_outside_the_roots_spoils_the_journal)
{
    static const char *const paths[] = { "/nowhere/other", P "/../other", P "//f", P "/f/",
                                         "/nowhere",       "f",           P "2/f", "/" };
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        add(RECORD_REMOVE, S_IFDIR, paths[i], "");
        assert_int_equal(play(NULL), -EBADMSG);
        add(RECORD_MOVE, S_IFDIR, P "/d", paths[i]);
        assert_int_equal(play(NULL), -EBADMSG);
    }
    add(RECORD_CREATE, S_IFDIR, "/nowhere", "");
    assert_net("created /nowhere;");
}

static uint32_t draw(uint32_t below)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(state >> 33) % below;
}

TEST(records_that_contradict_each_other_give_only_changes_inside_the_roots)
{
    static const char *const paths[] = { P "/a",   P "/b",     P "/a/a",   P "/a/b", P "/b/a",
                                         P "/b/b", P "/a/a/a", P "/b/a/b", P "/c" };
    static const mode_t types[] = { S_IFDIR, S_IFDIR, S_IFREG, S_IFLNK };
    for (int round = 0; round < 3000; round++) {
        for (int i = 0; i < 30; i++) {
            struct record record = {
                .kind = 1 + draw(RECORD_STAMP),
                .flags = draw(128),
                .time = 1 + draw(9),
                .state = { .mode = types[draw(4)], .inode = draw(3), .links = draw(3) },
            };
            const char *path = paths[draw(9)], *other = paths[draw(9)];
            if (record.kind == RECORD_LINK)
                record.state.mode = S_IFREG;
            if (!strstr(path, other) && !strstr(other, path))
                journal_encode(&journal, record, path, other);
        }
        AUTO_BUF struct buf summary = { 0 };
        assert_int_equal(play(&summary), 0);
        for (const char *at = buf_str(&summary); (at = strchr(at, ' ')); at++)
            assert_memory_equal(at + 1, P "/", strlen(P "/"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_made_and_removed_again_is_no_change),
        cmocka_unit_test(a_file_saved_by_renaming_is_one_modification),
        cmocka_unit_test(a_removal_in_a_moved_directory_is_named_by_its_old_path),
        cmocka_unit_test(a_record_that_is_cut_short_never_happened),
        cmocka_unit_test(a_path_outside_the_roots_spoils_the_journal),
        cmocka_unit_test(records_that_contradict_each_other_give_only_changes_inside_the_roots),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
