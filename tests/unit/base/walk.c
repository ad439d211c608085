#include "base/walk.h"

#include "base/text.h"
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char top[32];

/* t/a/b/file, t/a/link to outside, and outside/kept. */
static int make_tree(void **state __attribute__((unused)))
{
    strcpy(top, "/tmp/cordon-walk-XXXXXX");
    if (!mkdtemp(top) || chdir(top) < 0 || dir_create("t/a/b", 0700, &(struct err){ 0 }) < 0 ||
        mkdir("outside", 0700) < 0 || symlink("../../outside", "t/a/link") < 0)
        return -1;
    return mknod("t/a/b/file", S_IFREG | 0600, 0) | mknod("outside/kept", S_IFREG | 0600, 0);
}

static int remove_tree(void **state __attribute__((unused)))
{
    return tree_remove(AT_FDCWD, top);
}

static int lowest_free_descriptor(void)
{
    AUTO_FD int fd = open("/", O_PATH | O_CLOEXEC);
    return fd;
}

TEST(a_directory_comes_before_and_after_what_it_holds_and_no_link_is_entered)
{
    AUTO_BUF struct buf seen = { 0 };
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, "t", "/");
    walk.files_first = true;
    while (walk_step(&walk)) {
        buf_printf(&seen, "%s%zu%s ", walk.is_back ? "<" : "", walk.depth, walk_path(&walk));
        if (!walk.is_back)
            walk_enter(&walk);
    }
    assert_string_equal(seen.data, "0/ 1/a 2/a/link 2/a/b 3/a/b/file <2/a/b <1/a <0/ ");
}

TEST(a_directory_that_has_become_a_link_is_not_entered)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, "t", "t");
    while (walk_next(&walk) && !text_is(walk.name, "b"))
        walk_enter(&walk);
    assert_int_equal(rename("t/a/b", "moved"), 0);
    assert_int_equal(symlink("../../outside", "t/a/b"), 0);
    assert_int_equal(walk_enter(&walk), -ENOTDIR);
}

TEST(a_walk_stops_at_its_depth_and_one_that_is_left_keeps_no_descriptor)
{
    int before = lowest_free_descriptor();
    {
        AUTO_WALK struct walk walk = walk_at(AT_FDCWD, "t", "t");
        walk.depth_max = 2;
        while (walk_next(&walk) && walk_enter(&walk) != -EMFILE)
            assert_string_not_equal(walk.name, "b");
        assert_string_equal(walk_path(&walk), "t/a/b");
        assert_int_equal(lowest_free_descriptor(), before + 2);
    }
    assert_int_equal(lowest_free_descriptor(), before);
}

TEST(an_entry_that_cannot_be_seen_is_the_error_of_the_whole_walk)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, "t", "t");
    for (; walk_next(&walk); walk_enter(&walk))
        if (text_is(walk.name, "file") && unlink("t/a/b/file") == 0)
            assert_null(walk_stat(&walk));
    assert_int_equal(walk.error, -ENOENT);
}

TEST(removal_takes_shut_directories_and_spares_what_links_lead_to)
{
    assert_int_equal(chmod("t/a/b", 0), 0);
    assert_int_equal(tree_remove(AT_FDCWD, "t"), 0);
    assert_int_equal(access("t", F_OK), -1);
    assert_int_equal(access("outside/kept", F_OK), 0);
    assert_int_equal(tree_remove(AT_FDCWD, "t"), 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, make_tree, remove_tree)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_directory_comes_before_and_after_what_it_holds_and_no_link_is_entered),
        CASE(a_directory_that_has_become_a_link_is_not_entered),
        CASE(a_walk_stops_at_its_depth_and_one_that_is_left_keeps_no_descriptor),
        CASE(an_entry_that_cannot_be_seen_is_the_error_of_the_whole_walk),
        CASE(removal_takes_shut_directories_and_spares_what_links_lead_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
