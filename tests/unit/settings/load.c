/* From files to verdicts, in a directory of the test's own. Nothing is run. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/hosts.h"
#include "settings/settings.h"
#include "settings/srt.h"
#include "settings/trust.h"
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MANAGED "etc/managed-settings.json"
#define USER "home/.claude/settings.json"
#define PROJECT "project/.claude/settings.json"
#define FILES(keys) "{'sandbox': {'filesystem': {" keys "}}}"
#define NETWORK(keys) "{'sandbox': {'network': {" keys "}}}"
#define SRT(files)                                                                                 \
    "{'network': {'allowedDomains': [], 'deniedDomains': []}, "                                    \
    "'filesystem': {'denyWrite': [], " files "}}"

static struct arena arena;
static const char *top;
static struct settings_request request;
static const struct settings *settings;
static struct err err;

static const char *at(const char *name)
{
    return path_join(&arena, top, name);
}

static const char *json(const char *single_quoted)
{
    char *text = arena_strdup(&arena, single_quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

static void write_file(const char *name, const char *text)
{
    assert_int_equal(dir_create(path_parent(&arena, at(name)), 0700, &err), 0);
    AUTO_FD int fd = open(at(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(fd_write_all(fd, json(text), strlen(text)), 0);
}

static void load(void)
{
    if (settings_load(&arena, &request, &settings, &err) < 0)
        fail_msg("%s", err.text);
}

static void assert_load_fails(const char *file, const char *cause)
{
    assert_true(settings_load(&arena, &request, &settings, &err) < 0);
    assert_non_null(text_after(err.text, at(file)));
    assert_non_null(strstr(err.text, cause));
}

static bool reads(const char *name)
{
    return policy_decide_read(&settings->policy, at(name)).verdict == VERDICT_ALLOW;
}

static bool writes(const char *name)
{
    struct write_query query = { .path = at(name), .change = CHANGE_FILE };
    return policy_decide_write(&settings->policy, &query).verdict == VERDICT_ALLOW;
}

static bool reaches(const char *name)
{
    struct host host;
    assert_true(host_parse(name, strlen(name), &host));
    return policy_decide_host(&settings->policy, &host, 443).verdict == VERDICT_ALLOW;
}

static int set_up(void **state __attribute__((unused)))
{
    char pattern[] = "/tmp/cordon-settings-XXXXXX";
    top = path_resolve(&arena, "/", mkdtemp(pattern), NULL);
    clearenv();
    setenv("HOME", at("home"), 1);
    request = (struct settings_request){ .project = at("project"), .managed_dir = at("etc") };
    write_file(USER, "{}");
    write_file(PROJECT, "{}");
    return 0;
}

static int remove_one(const char *path, const struct stat *st, int kind, struct FTW *place)
{
    (void)st, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state __attribute__((unused)))
{
    int result = nftw(top, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&arena);
    return result;
}

TEST(by_default_only_the_project_is_writable_and_keys_are_hidden)
{
    load();
    assert_true(writes("project/file"));
    assert_false(writes(PROJECT));
    assert_false(writes("home/file"));
    assert_true(reads("home/file"));
    assert_false(reads("home/.ssh/id_rsa"));
    assert_false(reaches("example.org"));
}

TEST(lists_are_joined_and_the_highest_scope_gives_a_scalar)
{
    write_file(USER, "{'permissions': {'deny': ['Read(~/a)'], 'defaultMode': 'plan'}}");
    vec_push(&arena, &request.settings,
             json("{'permissions': {'deny': ['Read(~/b)'], 'defaultMode': 'dontAsk'}}"));
    load();
    assert_false(reads("home/a"));
    assert_false(reads("home/b"));
    assert_true(reads("home/c"));
    assert_int_equal(settings->policy.mode, MODE_DONT_ASK);
}

TEST(a_projects_denies_hold_at_once_and_each_grant_waits_for_trust)
{
    write_file(PROJECT, FILES("'denyWrite': ['locked'], 'allowWrite': ['~/one']"));
    load();
    assert_false(writes("project/locked"));
    assert_false(writes("home/one"));
    assert_int_equal(trust_accept(settings, &(struct trust_change){ 0 }, &err), 0);
    write_file(PROJECT, FILES("'allowWrite': ['~/one', '~/two']"));
    load();
    assert_true(writes("home/one"));
    assert_false(writes("home/two"));
}

TEST(even_a_trusted_project_cannot_lift_the_file_rules)
{
    request.trust_project = true;
    write_file(PROJECT, FILES("'disabled': true"));
    load();
    assert_false(writes("home/file"));
    write_file(USER, FILES("'disabled': true"));
    load();
    assert_true(writes("home/file"));
}

TEST(a_managed_lock_drops_the_hosts_of_other_scopes)
{
    write_file(USER, NETWORK("'allowedDomains': ['own.example']"));
    load();
    assert_true(reaches("own.example"));
    write_file(MANAGED,
               NETWORK("'allowManagedDomainsOnly': true, 'allowedDomains': ['firm.example']"));
    load();
    assert_false(reaches("own.example"));
    assert_true(reaches("firm.example"));
}

TEST(a_faulty_deny_withholds_the_allows_of_its_scope)
{
    write_file(USER, FILES("'allowWrite': ['~/one'], 'denyWrite': [7]"));
    vec_push(&arena, &request.settings, json(FILES("'allowWrite': ['~/two']")));
    load();
    assert_false(writes("home/one"));
    assert_true(writes("home/two"));
}

TEST(a_deny_that_spells_out_the_home_directory_holds_and_no_such_grant_does)
{
    write_file(USER, FILES("'denyRead': ['$HOME/a', '${HOME}/b'], 'allowWrite': ['$HOME/d']"));
    vec_push(&arena, &request.settings,
             json(arena_printf(
                 &arena, "{'permissions': {'deny': ['Read(%s/**)'], 'allow': ['Edit(%s/**)']}}",
                 at("home/c"), at("home/d"))));
    load();
    assert_false(reads("home/a") || reads("home/b") || reads("home/c/file"));
    assert_true(reads("home/d/file"));
    assert_false(writes("home/d/file"));
}

TEST(a_variable_is_denied_however_its_name_is_written)
{
    static const char *const forms[] = {
        "['TOKEN ']",     "['$TOKEN']",        "['${TOKEN}']",
        "['KEY, TOKEN']", "{'TOKEN': 'deny'}", "[{'name': ' TOKEN', 'mode': 'mask'}]"
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        write_file(USER,
                   arena_printf(&arena, "{'sandbox': {'credentials': {'envVars': %s}}}", forms[i]));
        load();
        assert_int_equal(policy_decide_env(&settings->policy, "TOKEN").verdict, VERDICT_DENY);
        assert_int_equal(policy_decide_env(&settings->policy, "OTHER").verdict, VERDICT_ALLOW);
        assert_string_equal(settings->notes.items[0].code, "invalid-value");
    }
}

TEST(a_grant_through_a_link_in_the_project_is_dropped)
{
    write_file(USER, "{'permissions': {'allow': ['Edit(./out/**)', 'Edit(~/kept/**)']}}");
    assert_int_equal(symlink(at("elsewhere"), at("project/out")), 0);
    load();
    assert_false(writes("elsewhere/file"));
    assert_true(writes("home/kept/file"));
}

TEST(an_unknown_sandbox_key_stops_only_the_managed_file)
{
    write_file(USER, FILES("'denyReads': []"));
    load();
    assert_string_equal(settings->notes.items[0].code, "unknown-key");
    write_file(MANAGED, FILES("'denyReads': []"));
    assert_load_fails(MANAGED, "did you mean sandbox.filesystem.denyRead?");
}

TEST(an_srt_file_replaces_every_scope_but_the_managed_denies)
{
    write_file(MANAGED, FILES("'denyRead': ['~/firm'], 'allowWrite': ['~/granted']"));
    write_file(USER, FILES("'denyRead': ['~/own']"));
    request.bare_dialect = &srt_dialect;
    request.bare_policy = json(SRT("'denyRead': [], 'allowWrite': ['~/listed']"));
    load();
    assert_false(reads("home/firm"));
    assert_true(reads("home/own"));
    assert_false(writes("home/granted"));
    assert_false(writes("project/file"));
    assert_true(writes("home/listed"));

    write_file("srt.json", SRT("'allowWrite': []"));
    request.bare_policy = at("srt.json");
    assert_load_fails("srt.json", "filesystem.denyRead is missing");
}

TEST(what_one_copy_of_the_policy_gains_reaches_no_other)
{
    write_file(USER, FILES("'allowWrite': ['~/a', '~/b']")); /* so that the list has room left */
    load();
    struct policy first = settings->policy, second = settings->policy;
    vec_push(&arena, &first.files.allow_write, { .base = at("first") });
    vec_push(&arena, &second.files.allow_write, { .base = at("second") });
    assert_non_null(path_rules_find(&first.files.allow_write, at("first")));
    assert_null(path_rules_find(&first.files.allow_write, at("second")));
    assert_false(writes("first"));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(by_default_only_the_project_is_writable_and_keys_are_hidden),
        CASE(lists_are_joined_and_the_highest_scope_gives_a_scalar),
        CASE(a_projects_denies_hold_at_once_and_each_grant_waits_for_trust),
        CASE(even_a_trusted_project_cannot_lift_the_file_rules),
        CASE(a_managed_lock_drops_the_hosts_of_other_scopes),
        CASE(a_faulty_deny_withholds_the_allows_of_its_scope),
        CASE(a_deny_that_spells_out_the_home_directory_holds_and_no_such_grant_does),
        CASE(a_variable_is_denied_however_its_name_is_written),
        CASE(a_grant_through_a_link_in_the_project_is_dropped),
        CASE(an_unknown_sandbox_key_stops_only_the_managed_file),
        CASE(an_srt_file_replaces_every_scope_but_the_managed_denies),
        CASE(what_one_copy_of_the_policy_gains_reaches_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
