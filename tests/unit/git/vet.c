#include "git/vet.h"

#include "base/mem.h"
#include "unit.h"

#include <string.h>
#include <time.h>

static struct arena names;
static struct flaw why;

static bool passes(const char *old_text, const char *new_text, bool is_gitmodules)
{
    AUTO_BUF struct buf before = { 0 }, after = { 0 };
    arena_free(&names);
    buf_puts(&before, old_text);
    buf_puts(&after, new_text);
    struct git_change change = { &before, &after, is_gitmodules, { 0 }, { 0 } };
    why = git_vet_config(&names, &change);
    return why.kind == FLAW_NONE;
}

static bool url_passes(const char *url)
{
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "[remote \"o\"]\nurl = \"%s\"\n", url);
    return passes("", text.data, false);
}

TEST(tracking_and_identity_may_change_beside_the_users_own_keys)
{
    assert_true(passes("[core]\npager = less\n[user]\nname = A\n",
                       "[branch \"b\"]\nremote = origin\nmerge = refs/heads/b\n"
                       "[CORE]\n\tPager=less ; kept\n",
                       false));
}

TEST(a_key_that_runs_a_program_is_named)
{
    static const char *const cases[][2] = {
        { "[core]\nfsmonitor = x", "core.fsmonitor" },
        { "[core] hooksPath = x", "core.hookspath" },
        { "[alias]\nst = !x", "alias.st" },
        { "[include]\npath = x", "include.path" },
        { "[remote \"o\"]\nuploadpack = x", "remote.o.uploadpack" },
        { "[submodule \"s\"]\nupdate = !x", "submodule.s.update" },
        { "[submodule \"../s\"]\nurl = x", "submodule.../s.url" },
        { "[branch \"b\"]\nremote = ext::x", "branch.b.remote" },
        { "[core \"x\"]\nbare = true", "core.x.bare" },
        { "[user]\nname = \"a\\\n\"\n[core]\neditor", "core.editor" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_false(passes("", cases[i][0], false));
        assert_non_null(strstr(why.name, cases[i][1]));
    }
}

TEST(a_key_is_harmless_only_with_known_values)
{
    static const char *const cases[][3] = {
        { "[extensions]\nrefStorage", "reftable", "files:///home/u/other/.git" },
        { "[extensions]\nobjectFormat", "sha256", "./x" },
        { "[core]\nfsmonitor", "true", "yes" },
        { "[core]\nsharedRepository", "1", "0666" },
        { "[core]\nbare", "False", "/x" },
        { "[diff]\nalgorithm", "histogram", "!x" },
        { "[remote \"o\"]\ntagOpt", "--no-tags", "--upload-pack=x" },
        { "[remote \"o\"]\npartialCloneFilter", "blob:none", "sparse:path=/x" },
        { "[submodule \"a/b\"]\ngitdir", ".git/modules/a%2fb", ".git/modules/../../x" },
        { "[submodule \"a\"]\ngitdir", ".git/modules/a", "/tmp/x/.git/modules/a" },
    };
    AUTO_ARENA struct arena arena = { 0 };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(passes("", arena_printf(&arena, "%s=%s", cases[i][0], cases[i][1]), false));
        assert_false(passes("", arena_printf(&arena, "%s=%s", cases[i][0], cases[i][2]), false));
        assert_int_equal(why.kind, FLAW_VALUE);
    }
}

TEST(what_shared_repositories_and_scalar_set_passes)
{
    assert_true(passes("",
                       "[extensions]\nsubmodulepathconfig = true\n"
                       "[receive]\ndenyNonFastforwards = true\nautoGC = false # set by scalar\n"
                       "[credential \"https://example.test\"]\nuseHttpPath = true\n"
                       "[index]\nskipHash = true\n[log]\nexcludeDecoration = refs/prefetch/*\n"
                       "[maintenance]\nstrategy = incremental\n",
                       false));
}

TEST(the_users_own_keys_cannot_be_changed_dropped_or_reordered)
{
    const char *old = "[core]\npager = a\npager = b\n";
    assert_false(passes(old, "[core]\npager = a\npager = c\n", false));
    assert_false(passes(old, "[core]\npager = a\n", false));
    assert_false(passes(old, "[core]\npager = b\npager = a\n", false));
    assert_true(passes(old, old, false));
}

TEST(only_plain_urls_pass)
{
    static const char *const plain[] = {
        "https://u:p%40@example.test/a.git",
        "ssh://git@[::1]:22/a",
        "git@example.test:a/b.git",
        "../a b.git",
        "/srv/a:b",
        "file:///srv/a",
        ".",
    };
    static const char *const others[] = {
        "ext::sh -c x",    "fd::1",        "helper://x",  "-u",     "ssh://-oProxyCommand=x/a",
        "ssh://u@-x/a",    "ssh://%2dx/a", "ssh://`x`/a", "$(x):a", "h:-x",
        "https://h/a\\nb", ":a",
    };
    for (size_t i = 0; i < COUNT(plain); i++)
        assert_true(url_passes(plain[i]));
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(url_passes(others[i]));
}

TEST(gitmodules_has_a_list_of_its_own)
{
    assert_true(passes("", "[submodule \"a/b\"]\npath = a/b\nurl = ../b.git\n", true));
    assert_false(passes("", "[submodule \"a\"]\npath = ../a\n", true));
    assert_false(passes("", "[submodule \"a\"]\npath = \"a\r\"\n", true));
    assert_false(passes("", "[submodule \"a/refs/heads/b\"]\npath = a\n", true));
    assert_false(passes("", "[user]\nname = a\n", true));
}

TEST(what_cannot_be_read_does_not_pass)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf before = { 0 }, after = { 0 };
    struct git_change change = { &before, &after, false, { 0 }, { 0 } };
    assert_false(passes("", "[user\nname = a\n", false));

    memset(buf_reserve(&after, GIT_VET_MAX), '#', GIT_VET_MAX);
    buf_commit(&after, GIT_VET_MAX);
    assert_int_equal(git_vet_config(&arena, &change).kind, FLAW_NONE);
    after.data[1] = '\0';
    assert_int_equal(git_vet_config(&arena, &change).kind, FLAW_NUL);
    after.data[1] = '#';
    buf_putc(&after, '#');
    assert_int_equal(git_vet_config(&arena, &change).kind, FLAW_TOO_LARGE);
}

static bool pointer_passes(const char *content)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf text = { 0 };
    buf_puts(&text, content);
    return git_vet_pointer(&arena, &text) != NULL;
}

TEST(a_pointer_is_one_plain_line)
{
    assert_true(pointer_passes("gitdir: ../../.git/modules/a\n"));
    assert_true(pointer_passes("gitdir: /p/.git/worktrees/a..b\n"));
    assert_false(pointer_passes("gitdir: ../a/../.git/modules/a\n"));
    assert_false(pointer_passes("gitdir: /p/.git/modules/a\nx\n"));
    assert_false(pointer_passes("gitdir: /p/.git/modules/a\r\n"));
    assert_false(pointer_passes("gitdir: \n"));
    assert_false(pointer_passes(""));
}

TEST(many_remotes_and_branches_are_told_from_paths_in_good_time)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf before = { 0 }, after = { 0 };
    for (int i = 0; i < 20000; i++)
        buf_printf(&after, "[remote \"r%d\"]url=h:a\n[branch \"b\"]remote=r%d\n", i, i);
    buf_puts(&after, "remote=r\n");
    struct git_change change = { &before, &after, false, { 0 }, { 0 } };
    clock_t start = clock();
    assert_int_equal(git_vet_config(&arena, &change).kind, FLAW_NONE);
    assert_true(clock() - start < CLOCKS_PER_SEC);
    assert_string_equal(change.push_dirs.items[0], "r/.git");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracking_and_identity_may_change_beside_the_users_own_keys),
        cmocka_unit_test(a_key_that_runs_a_program_is_named),
        cmocka_unit_test(a_key_is_harmless_only_with_known_values),
        cmocka_unit_test(what_shared_repositories_and_scalar_set_passes),
        cmocka_unit_test(the_users_own_keys_cannot_be_changed_dropped_or_reordered),
        cmocka_unit_test(only_plain_urls_pass),
        cmocka_unit_test(gitmodules_has_a_list_of_its_own),
        cmocka_unit_test(what_cannot_be_read_does_not_pass),
        cmocka_unit_test(a_pointer_is_one_plain_line),
        cmocka_unit_test(many_remotes_and_branches_are_told_from_paths_in_good_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
