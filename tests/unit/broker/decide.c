/* The decision on a change, asked of a broker that has no listener, thread or sandbox. */
#include "broker/decide.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/judge.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HARMLESS "[core]\n\tbare = false\n"
#define HARMFUL "[core]\n\tfsmonitor = ./run-me\n"

static struct arena arena;
static struct policy policy;
static struct broker broker;
/* A broker frees nothing, since it lasts as long as its process. */
static struct arena kept;
static struct VEC(struct broker) retired;
static struct call call;
static const char *top;
static struct VEC(struct place *) places;

static const char *at(const char *name)
{
    return path_join(&arena, top, name);
}

static void write_file(const char *name, const char *text)
{
    assert_int_equal(dir_create(path_parent(&arena, at(name)), 0755, &(struct err){ 0 }), 0);
    AUTO_FD int fd = open(at(name), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
}

static struct path_rule rule(const char *name)
{
    return (struct path_rule){ .base = at(name),
                               .origin = { SCOPE_USER, "/settings.json", "key", name } };
}

static int set_up(void **state __attribute__((unused)))
{
    char pattern[] = "/tmp/cordon-decide-XXXXXX";
    top = path_resolve(&arena, "/", mkdtemp(pattern), NULL);
    setenv("HOME", top, 1);
    policy = (struct policy){ .places = { .project = at("project"),
                                          .home = top,
                                          .temp = at("temp"),
                                          .git_root = at("project"),
                                          .git_dir = at("project/.git"),
                                          .git_common = at("project/.git") } };
    vec_push(&arena, &policy.files.allow_write, rule("project"));
    vec_push(&arena, &policy.files.allow_write, rule("temp"));
    vec_push(&arena, &policy.files.deny_write, rule("project/dir/locked"));
    vec_push(&arena, &policy.files.deny_read, rule("project/secret"));
    broker = (struct broker){ .config = { .policy = &policy, .proc = -1, .reports = -1 },
                              .root = open("/", O_PATH | O_CLOEXEC) };
    call = (struct call){ .broker = &broker, .arena = &arena, .policy = &policy };
    write_file("project/.git/config", HARMLESS);
    write_file("project/dir/locked", "x");
    write_file("project/plain", "x");
    write_file("project/secret", "x");
    write_file("temp/scratch", "x");
    write_file("outside", "x");
    return chdir("/proc/self/fd");
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
    (void)st, (void)type, (void)ftw;
    return remove(path);
}

static int tear_down(void **state __attribute__((unused)))
{
    int result = nftw(top, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    vec_each (place, &places)
        place_drop(*place);
    memset(&places, 0, sizeof places);
    judge_forget_git_rules(&call);
    close(broker.root);
    vec_push(&kept, &retired, broker);
    arena_free(&arena);
    return result;
}

static const struct place *find(const char *name)
{
    struct place *place = arena_new(&arena, struct place);
    *place = (struct place){ .dir = -1, .object = -1 };
    vec_push(&arena, &places, place);
    assert_int_equal(resolve_from(&call, -1, at(name), RESOLVE_ENTRY, place), 0);
    if (place->exists)
        assert_int_equal(place_pin(place), 0);
    return place;
}

static struct ruling ask(enum change_kind kind, const char *name, mode_t mode)
{
    return decide(&call, &(struct file_change){
                             .kind = kind, .at = find(name), .mode = mode, .flags = O_WRONLY });
}

static struct ruling ask_two(enum change_kind kind, const char *from, const char *to)
{
    return decide(&call, &(struct file_change){ .kind = kind, .from = find(from), .at = find(to) });
}

static void assert_change(const struct ruling *ruling, size_t index, enum change_kind kind,
                          const char *name)
{
    assert_int_equal(ruling->refusal.error, 0);
    assert_true(index < ruling->changes.len);
    assert_int_equal(ruling->changes.items[index].kind, kind);
    assert_string_equal(ruling->changes.items[index].at->path.data, at(name));
}

static void assert_allowed(struct ruling ruling, enum change_kind kind, const char *name)
{
    assert_change(&ruling, 0, kind, name);
    assert_int_equal(ruling.changes.len, 1);
}

static void assert_denied(struct ruling ruling, int error, const char *name)
{
    assert_int_equal(ruling.refusal.error, -error);
    assert_string_equal(ruling.refusal.blocked.target, at(name));
    assert_int_equal(ruling.changes.len, 0);
}

TEST(a_new_name_is_allowed_only_in_a_writable_path_and_is_not_made)
{
    for (enum change_kind kind = MAKE_FILE; kind <= MAKE_SOCKET; kind++) {
        assert_allowed(ask(kind, "project/new", 0644), kind, "project/new");
        assert_denied(ask(kind, "new", 0644), EROFS, "new");
    }
    assert_int_equal(access(at("project/new"), F_OK), -1);
}

TEST(every_change_to_a_denied_file_is_refused)
{
    static const enum change_kind kinds[] = { REMOVE_NAME, OPEN_TO_WRITE, SET_LENGTH,   SET_MODE,
                                              SET_OWNER,   SET_TIMES,     REMOVE_XATTR, SET_FLAGS };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        assert_allowed(ask(kinds[i], "project/plain", 0600), kinds[i], "project/plain");
        assert_denied(ask(kinds[i], "project/dir/locked", 0600), EROFS, "project/dir/locked");
        assert_denied(ask(kinds[i], "project/secret", 0600), EROFS, "project/secret");
    }
}

TEST(no_program_becomes_set_id)
{
    assert_denied(ask(SET_MODE, "project/plain", 04755), EPERM, "project/plain");
    assert_denied(ask(MAKE_FILE, "project/new", 02755), EPERM, "project/new");
    assert_allowed(ask(SET_MODE, "project/dir", 02755), SET_MODE, "project/dir");
}

TEST(a_move_is_refused_for_what_the_directory_holds)
{
    assert_denied(ask_two(MOVE_NAME, "project/dir", "project/new"), EROFS, "project/dir/locked");
    assert_denied(ask_two(SWAP_NAMES, "project/plain", "project/secret"), EROFS, "project/secret");
    write_file("project/other/locked", "x");
    assert_allowed(ask_two(MOVE_NAME, "project/other", "project/new"), MOVE_NAME, "project/new");
}

TEST(a_link_to_a_file_outside_is_a_quiet_cue_to_copy)
{
    struct ruling ruling = ask_two(MAKE_LINK, "outside", "project/new");
    assert_int_equal(ruling.refusal.error, -EXDEV);
    assert_null(ruling.refusal.blocked.target);
    assert_denied(ask_two(MAKE_LINK, "project/secret", "project/new"), EROFS, "project/secret");
    assert_allowed(ask_two(MAKE_LINK, "temp/scratch", "project/new"), MAKE_LINK, "project/new");
}

TEST(a_harmless_lock_file_becomes_a_checked_copy)
{
    const char *text = HARMLESS "[user]\n\tname = U\n";
    write_file("project/.git/config.lock", text);
    struct ruling ruling = ask_two(MOVE_NAME, "project/.git/config.lock", "project/.git/config");
    assert_int_equal(ruling.changes.len, 2);
    assert_change(&ruling, 0, REPLACE_FILE, "project/.git/config");
    assert_change(&ruling, 1, REMOVE_NAME, "project/.git/config.lock");
    assert_int_equal(ruling.changes.items[0].bytes.len, strlen(text));
    assert_memory_equal(ruling.changes.items[0].bytes.data, text, strlen(text));
    assert_int_equal(find("project/.git/config")->st.st_size, strlen(HARMLESS));
}

TEST(a_lock_file_that_would_run_a_program_is_refused)
{
    write_file("project/.git/config.lock", HARMFUL);
    assert_denied(ask_two(MOVE_NAME, "project/.git/config.lock", "project/.git/config"), EROFS,
                  "project/.git/config");
}

TEST(a_repository_that_arrives_has_its_configuration_copied_first)
{
    write_file("temp/tree/a/.git/config", HARMLESS);
    struct ruling ruling = ask_two(MOVE_NAME, "temp/tree", "project/tree");
    assert_int_equal(ruling.changes.len, 2);
    assert_change(&ruling, 0, REPLACE_FILE, "temp/tree/a/.git/config");
    assert_change(&ruling, 1, MOVE_NAME, "project/tree");
}

TEST(a_refused_move_of_repositories_replaces_none_of_their_files)
{
    write_file("temp/tree/a/.git/config", HARMLESS);
    write_file("temp/tree/m/.git/config", HARMFUL);
    write_file("temp/tree/z/.git/config", HARMLESS);
    ino_t first = find("temp/tree/a/.git/config")->st.st_ino;
    ino_t last = find("temp/tree/z/.git/config")->st.st_ino;
    assert_denied(ask_two(MOVE_NAME, "temp/tree", "project/tree"), EROFS,
                  "project/tree/m/.git/config");
    assert_int_equal(find("temp/tree/a/.git/config")->st.st_ino, first);
    assert_int_equal(find("temp/tree/z/.git/config")->st.st_ino, last);
}

TEST(a_directory_that_holds_a_repository_is_not_shut)
{
    write_file("project/outer/inner/.git/HEAD", "x");
    assert_denied(ask(SET_MODE, "project/outer", 0), EROFS, "project/outer");
    assert_allowed(ask(SET_MODE, "project/outer", 0500), SET_MODE, "project/outer");
}

TEST(only_gits_control_files_are_ever_replaced)
{
    struct file_change change = { .kind = REPLACE_FILE,
                                  .at = find("project/plain"),
                                  .bytes = { HARMLESS, strlen(HARMLESS) } };
    assert_int_equal(decide(&call, &change).refusal.error, -ESTALE);
    write_file("project/inner/.git/HEAD", "x");
    change.at = find("project/inner/.git/config");
    assert_allowed(decide(&call, &change), REPLACE_FILE, "project/inner/.git/config");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_new_name_is_allowed_only_in_a_writable_path_and_is_not_made),
        CASE(every_change_to_a_denied_file_is_refused),
        CASE(no_program_becomes_set_id),
        CASE(a_move_is_refused_for_what_the_directory_holds),
        CASE(a_link_to_a_file_outside_is_a_quiet_cue_to_copy),
        CASE(a_harmless_lock_file_becomes_a_checked_copy),
        CASE(a_lock_file_that_would_run_a_program_is_refused),
        CASE(a_repository_that_arrives_has_its_configuration_copied_first),
        CASE(a_refused_move_of_repositories_replaces_none_of_their_files),
        CASE(a_directory_that_holds_a_repository_is_not_shut),
        CASE(only_gits_control_files_are_ever_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
