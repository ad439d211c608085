/* How read denies are enforced, planned from a survey that no disk was asked for. */
#include "plan/reads.h"
#include "plan/host_reads.h"
#include "unit.h"

#include <errno.h>

static struct arena arena;
static struct plan plan;
static struct hidden_survey survey;

static void add(const char *path, enum border_role role, mode_t type)
{
    struct file_policy *files = &plan.policy.files;
    vec_push(&arena, role == BORDER_DENIED ? &files->deny_read : &files->allow_read,
             ((struct path_rule){ .base = path, .origin = { SCOPE_USER, "/s.json", "k", path } }));
    vec_push(&arena, &survey.borders, ((struct border){ path, role, .type = type }));
}

static int set_up(void **state __attribute__((unused)))
{
    plan = (struct plan){ &arena, .policy.places = { .project = "/p", .home = "/h", .temp = "/t" },
                          .traits = TRAIT_BROKER };
    survey = (struct hidden_survey){ 0 };
    add("/h/keys", BORDER_DENIED, S_IFDIR);
    return 0;
}

static void assert_planned(enum read_means means, size_t steps)
{
    assert_int_equal(reads_plan_covers(&plan, &survey, &(struct err){ 0 }), 0);
    assert_int_equal(plan.reads, means);
    assert_int_equal(plan.mounts.len, steps);
}

static void assert_step(size_t index, enum mount_kind kind, const char *path, ptrdiff_t within)
{
    assert_int_equal(plan.mounts.items[index].kind, kind);
    assert_string_equal(plan.mounts.items[index].path, path);
    assert_int_equal(plan.mounts.items[index].within, within);
}

TEST(denies_and_allows_nest_and_a_hidden_path_is_covered_once)
{
    add("/h/keys/inner", BORDER_DENIED, S_IFREG);
    add("/h/keys/open", BORDER_ALLOWED, S_IFDIR);
    add("/h/keys/open/shut", BORDER_DENIED, S_IFREG);
    add("/h/plain", BORDER_ALLOWED, S_IFDIR);
    assert_planned(READS_COVERED, 3);
    assert_step(0, MOUNT_HIDE, "/h/keys", -1);
    assert_step(1, MOUNT_REOPEN, "/h/keys/open", 0);
    assert_step(2, MOUNT_HIDE, "/h/keys/open/shut", -1);
}

TEST(a_file_that_git_tracks_is_left_to_the_broker)
{
    add("/p/.env", BORDER_DENIED, S_IFREG);
    survey.borders.items[1].is_tracked = true;
    assert_planned(READS_BROKERED, 1);
    assert_step(0, MOUNT_HIDE, "/h/keys", -1);
}

TEST(a_search_that_was_cut_short_is_left_to_the_broker)
{
    survey.too_many_denied = true;
    assert_planned(READS_BROKERED, 1);
    assert_non_null(host_reads_why_no_grants(&plan, &survey));
}

TEST(mounts_alone_refuse_a_hidden_file_that_has_a_name_in_the_open)
{
    struct linked_file file = { "/h/keys/a", .inode = 7, .names = 2 };
    plan.traits = 0;
    vec_push(&arena, &survey.linked, file);
    assert_int_equal(reads_plan_covers(&plan, &survey, &(struct err){ 0 }), -EOPNOTSUPP);
    file.path = "/h/keys/b";
    vec_push(&arena, &survey.linked, file);
    plan.mounts.len = 0;
    assert_planned(READS_COVERED, 1);
}

TEST(landlock_hides_a_pattern_only_from_a_search)
{
    assert_null(host_reads_why_no_grants(&plan, &survey));
    vec_push(&arena, &plan.policy.files.deny_read, { "/h", .glob = glob_compile(&arena, "*.pem") });
    assert_non_null(host_reads_why_no_grants(&plan, &survey));
    vec_push(&arena, &plan.searched.paths, "/p");
    assert_null(host_reads_why_no_grants(&plan, &survey));
    vec_push(&arena, &plan.policy.files.deny_read, { "/", .glob = glob_compile(&arena, "*/shm") });
    assert_non_null(host_reads_why_no_grants(&plan, &survey));
}

TEST(landlock_hides_a_path_in_a_writable_directory_only_from_a_search)
{
    struct readable readable = { .is_whole = true };
    vec_push(&arena, &readable.trees, ((struct readable_tree){ .path = "/p", .is_dir = true }));
    vec_push(&arena, &plan.roots, "/p");
    assert_null(host_reads_why_not_these(&plan, &readable));
    vec_push(&arena, &plan.roots, "/h");
    assert_non_null(host_reads_why_not_these(&plan, &readable));
    vec_push(&arena, &plan.searched.paths, "/p");
    assert_non_null(host_reads_why_not_these(&plan, &readable));
    vec_push(&arena, &readable.trees, ((struct readable_tree){ .path = "/t", .is_dir = true }));
    assert_null(host_reads_why_not_these(&plan, &readable));
}

TEST(a_writable_directory_on_9p_is_held_open)
{
    vec_push(&arena, &survey.mounts, { .point = "/", .type = "ext4" });
    vec_push(&arena, &survey.mounts, { .point = "/mnt/c", .type = "9p" });
    vec_push(&arena, &plan.roots, "/t");
    vec_push(&arena, &plan.roots, "/mnt/c/p");
    survey.too_many_denied = true;
    host_reads_plan(&plan, &survey);
    assert_int_equal(plan.held.len, 1);
    assert_string_equal(plan.held.items[0], "/mnt/c/p");
}

#define CASE(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(denies_and_allows_nest_and_a_hidden_path_is_covered_once),
        CASE(a_file_that_git_tracks_is_left_to_the_broker),
        CASE(a_search_that_was_cut_short_is_left_to_the_broker),
        CASE(mounts_alone_refuse_a_hidden_file_that_has_a_name_in_the_open),
        CASE(landlock_hides_a_pattern_only_from_a_search),
        CASE(landlock_hides_a_path_in_a_writable_directory_only_from_a_search),
        CASE(a_writable_directory_on_9p_is_held_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
