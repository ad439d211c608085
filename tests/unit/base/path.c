#include "base/path.h"

#include "base/mem.h"
#include "unit.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const links[][2] = {
    { "down", "a/b" },  { "a/up", ".." },     { "chain", "down" },
    { "loop", "loop" }, { "gone", "a/none" },
};

static char top[PATH_MAX];

static int make_tree(void **state __attribute__((unused)))
{
    char name[] = "/tmp/cordon-path-XXXXXX";
    if (!mkdtemp(name) || !realpath(name, top) || chdir(top) < 0)
        return -1;
    int result = mkdir("a", 0700) < 0 ? -1 : mkdir("a/b", 0700);
    for (size_t i = 0; i < COUNT(links); i++)
        result |= symlink(links[i][1], links[i][0]);
    return result;
}

static int remove_tree(void **state __attribute__((unused)))
{
    for (size_t i = 0; i < COUNT(links); i++)
        unlink(links[i][0]);
    return rmdir("a/b") < 0 || rmdir("a") < 0 ? -1 : rmdir(top);
}

TEST(joined_paths_are_normal)
{
    AUTO_ARENA struct arena arena = { 0 };
    assert_string_equal(path_join(&arena, "/a", "b//./c/"), "/a/b/c");
    assert_string_equal(path_join(&arena, "/a", "//b"), "/b");
    assert_string_equal(path_join(&arena, "/a", "../../.."), "/");
    assert_string_equal(path_join(&arena, "/", ".../..b"), "/.../..b");
    assert_string_equal(path_join(&arena, "/a", ""), "/a");
}

TEST(below_goes_by_whole_components)
{
    assert_string_equal(path_below("/srv/a/b", "/srv/a"), "b");
    assert_string_equal(path_below("/srv/a", "/srv/a"), "");
    assert_string_equal(path_below("/srv", "/"), "srv");
    assert_null(path_below("/srv/ab", "/srv/a"));
    assert_null(path_below("/srv", "/srv/a"));
}

TEST(root_is_its_own_parent)
{
    AUTO_ARENA struct arena arena = { 0 };
    assert_string_equal(path_parent(&arena, "/a/b"), "/a");
    assert_string_equal(path_parent(&arena, "/a"), "/");
    assert_string_equal(path_parent(&arena, "/"), "/");
    assert_int_equal(path_depth("/"), 0);
    assert_int_equal(path_depth("/a/b"), 2);
}

TEST(abbreviations_cannot_be_mistaken)
{
    static const char *const cases[][2] = {
        { "/h/p/a", "a" }, { "/h/p", "~/p" },     { "/h", "~" },
        { "/hp", "/hp" },  { "/h/p/~", "~/p/~" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf shown = { 0 };
        path_abbreviate(&shown, cases[i][0], "/h/p", "/h");
        assert_string_equal(shown.data, cases[i][1]);
    }
}

TEST(missing_and_looping_paths_still_land_somewhere)
{
    AUTO_ARENA struct arena arena = { 0 };
    assert_string_equal(path_below(path_resolve(&arena, top, "gone/x", NULL), top), "a/none/x");
    assert_string_equal(path_below(path_resolve(&arena, top, "loop/x", NULL), top), "loop/x");
}

TEST(links_on_the_way_are_listed)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct strings seen = { 0 };
    path_resolve(&arena, top, "chain/x", &seen);
    assert_int_equal(seen.len, 2);
    assert_string_equal(path_below(seen.items[0], top), "chain");
    assert_string_equal(path_below(seen.items[1], top), "down");
}

TEST(existing_paths_land_where_realpath_says)
{
    static const char *const names[] = { "a/", "b/", "up/", "down/", "chain/", "../", "./" };
    unsigned seed = 1, compared = 0;
    for (int i = 0; i < 3000; i++) {
        AUTO_ARENA struct arena arena = { 0 };
        AUTO_BUF struct buf path = { 0 };
        char real[PATH_MAX];
        for (int left = 1 + rand_r(&seed) % 5; left > 0; left--)
            buf_puts(&path, names[(size_t)rand_r(&seed) % COUNT(names)]);
        if (!realpath(buf_str(&path), real))
            continue;
        assert_string_equal(path_resolve(&arena, top, path.data, NULL), real);
        compared++;
    }
    assert_true(compared > 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_paths_are_normal),
        cmocka_unit_test(below_goes_by_whole_components),
        cmocka_unit_test(root_is_its_own_parent),
        cmocka_unit_test(abbreviations_cannot_be_mistaken),
        cmocka_unit_test(missing_and_looping_paths_still_land_somewhere),
        cmocka_unit_test(links_on_the_way_are_listed),
        cmocka_unit_test(existing_paths_land_where_realpath_says),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
