/* From the broker's facts, through the supervisor's check, to the words that a user reads. */
#include "base/fd.h"
#include "base/mem.h"
#include "ipc/message.h"
#include "unit.h"

#include <string.h>

#define HOME "/no-such-home/u"
#define OUTSIDE "no setting lifts this; make the change outside the sandbox"

static struct arena arena;
static const struct places places = { .project = HOME "/p", .home = HOME };
static const struct origin built_in = { SCOPE_BUILT_IN, NULL, "protected path", "git hooks" };
static const struct origin users = { SCOPE_USER, HOME "/s.json", "denyRead", "~/x" };
static const struct origin managed = { SCOPE_MANAGED, "/m.json", "denyWrite", "/a" };

static struct message carry(struct blocked blocked)
{
    static struct message_space space;
    struct message message;
    int ends[2];
    assert_int_equal(message_pair(ends, &(struct err){ 0 }), 0);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    assert_int_equal(message_send_blocked(theirs, &blocked), 0);
    assert_int_equal(message_expect(ours, MSG_BLOCKED, &message, &space), 1);
    return message;
}

static struct denial word(struct blocked sent)
{
    struct message message = carry(sent);
    struct blocked blocked;
    assert_true(message_blocked(&arena, &message, &blocked));
    return denial_for_blocked(&arena, &places, &blocked);
}

static void assert_fix(struct denial denial, enum fix_kind kind, const char *fix)
{
    assert_string_equal(denial.fix, fix);
    assert_int_equal(denial.fix_kind, kind);
}

static struct blocked ungranted(const char *path, enum entry_kind entry)
{
    return (struct blocked){ CAUSE_UNGRANTED, ACCESS_WRITE, entry, .liftable = true,
                             .target = path };
}

TEST(every_cause_has_words_and_only_the_first_three_show_a_rule)
{
    for (enum denial_cause cause = 0; cause < CAUSE_END; cause++) {
        bool has_rule = cause <= CAUSE_HARD_LINK;
        struct denial denial = word((struct blocked){ cause, ACCESS_WRITE, .target = "/a",
                                                      .rule = has_rule ? &users : NULL });
        assert_true(*denial.operation && *denial.rule);
        assert_int_equal(denial.source_kind == SOURCE_SETTINGS, has_rule);
        assert_int_equal(denial.cause, cause);
    }
}

TEST(a_rule_is_shown_with_its_file_and_what_lifts_it)
{
    struct blocked blocked = { CAUSE_RULE, ACCESS_READ, .target = HOME "/x/y", .rule = &users };
    struct denial denial = word(blocked);
    assert_string_equal(denial.operation, "read");
    assert_string_equal(denial.rule, "~/x");
    assert_string_equal(denial.source, "~/s.json (denyRead)");
    assert_fix(denial, FIX_REMOVE_RULE, "remove \"~/x\" from ~/s.json (denyRead)");
    blocked.liftable = true;
    assert_fix(word(blocked), FIX_COMMAND, "cordon allow read ~/x/y");
    blocked.rule = &managed;
    assert_int_equal(word(blocked).source_kind, SOURCE_MANAGED);
}

TEST(the_grant_depends_on_what_was_to_be_made)
{
    assert_fix(word(ungranted(HOME "/a/b", ENTRY_PLAIN)), FIX_GRANT_WRITE,
               "cordon allow write ~/a/b");
    assert_fix(word(ungranted(HOME "/a/b", ENTRY_LINK)), FIX_GRANT_WRITE, "cordon allow write ~/a");
    assert_fix(word(ungranted(HOME "/.cache", ENTRY_DIR)), FIX_ADVICE,
               "many tools share this directory: make it outside the sandbox, then try again");
    assert_int_equal(word(ungranted(HOME "/.gnupg/a.lock", ENTRY_PLAIN)).fix_kind, FIX_GRANT_GLOB);
}

TEST(gits_guard_is_built_in_and_tells_its_finding)
{
    struct denial denial = word(
        (struct blocked){ CAUSE_GIT_CONTENT, .target = "/a", .flaw.kind = FLAW_HAS_COMMONDIR });
    assert_string_equal(denial.operation, "write");
    assert_string_equal(denial.rule, "protected path: it has a commondir");
    assert_string_equal(denial.source, "built-in");
    assert_fix(denial, FIX_ADVICE, OUTSIDE);
}

static const char *tell(struct flaw flaw)
{
    const char *rule =
        word((struct blocked){ CAUSE_GIT_CONTENT, .target = "/a", .flaw = flaw }).rule;
    return rule + strlen("protected path: ");
}

TEST(every_flaw_has_words_and_a_name_stays_text)
{
    for (enum flaw_kind kind = FLAW_NONE + 1; kind < FLAW_END; kind++) {
        const char *text = tell((struct flaw){ kind, .name = "n" });
        assert_true(*text && !strchr(text, '{'));
    }
    assert_string_equal(tell((struct flaw){ FLAW_HOOK, .name = "%s{number}", .remote = "/r" }),
                        "a push would obey the remote /r: it has the hook %s{number}");
    assert_string_equal(tell((struct flaw){ FLAW_BAD_ENTRY, .number = 3 }),
                        "the new file: line 3: malformed entry");
    assert_string_equal(
        tell((struct flaw){ FLAW_BAD_SECTION, .number = 1, .in_present_file = true }),
        "the present file: line 1: malformed section header");
    assert_string_equal(tell((struct flaw){ FLAW_HOOKS_UNSEEN, .number = EACCES }),
                        "its hooks cannot be listed: Permission denied");
}

TEST(a_git_command_is_sent_outside_only_if_no_setting_would_help)
{
    struct blocked blocked = { CAUSE_PROTECTED, ACCESS_WRITE, .target = "/a", .rule = &built_in };
    assert_fix(word(blocked), FIX_ADVICE, OUTSIDE);
    blocked.during = DURING_GIT;
    assert_fix(word(blocked), FIX_ADVICE, "run it outside the sandbox: the git command");
    blocked.git_line = "git commit -m 'cordon allow x'";
    assert_fix(word(blocked), FIX_ADVICE,
               "run it outside the sandbox: git commit -m 'cordon allow x'");
    blocked.liftable = true;
    assert_fix(word(blocked), FIX_COMMAND, "cordon allow read /a");
    blocked.liftable = false;
    blocked.rule = &users;
    assert_int_equal(word(blocked).fix_kind, FIX_REMOVE_RULE);
}

TEST(the_kinds_of_a_stored_denial_are_found_again)
{
    const struct blocked samples[] = {
        ungranted(HOME "/a", ENTRY_PLAIN),
        ungranted(HOME "/.bashrc", ENTRY_PLAIN),
        ungranted(HOME "/.gnupg/a.lock", ENTRY_PLAIN),
        ungranted("/tmp/no-such-name-in-it", ENTRY_PLAIN),
        { CAUSE_UNLISTED_SOCKET, ACCESS_CONNECT, .liftable = true, .target = "/a" },
        { CAUSE_RULE, ACCESS_READ, .target = "/a", .rule = &users },
        { CAUSE_PROTECTED, ACCESS_WRITE, .target = "/a", .rule = &built_in },
    };
    for (size_t i = 0; i < COUNT(samples); i++) {
        struct denial denial = word(samples[i]);
        struct denial stored = { .source = denial.source, .fix = denial.fix };
        denial_recognise(&stored);
        assert_int_equal(stored.fix_kind, denial.fix_kind);
        assert_int_equal(stored.source_kind, denial.source_kind);
    }
}

static bool is_taken(struct message message)
{
    return message_blocked(&arena, &message, &(struct blocked){ 0 });
}

TEST(what_the_broker_could_not_have_sent_is_dropped)
{
    struct message sound = carry(ungranted("/a", ENTRY_PLAIN)), message;
    assert_true(is_taken(sound));
    const struct {
        uint64_t *field, first_wrong;
    } fields[] = {
        { &message.blocked.cause, CAUSE_END },          { &message.blocked.access, ACCESS_END },
        { &message.blocked.entry, ENTRY_END },          { &message.blocked.during, DURING_END },
        { &message.blocked.scope, SCOPE_BUILT_IN + 1 },
    };
    for (size_t i = 0; i < COUNT(fields); i++) {
        message = sound;
        *fields[i].field += UINT64_C(1) << 32;
        assert_false(is_taken(message));
        *fields[i].field = fields[i].first_wrong;
        assert_false(is_taken(message));
    }
    message = sound;
    message.blocked.flaw = FLAW_END;
    assert_false(is_taken(message));
    assert_false(is_taken(carry(ungranted("relative", ENTRY_PLAIN))));
    assert_false(is_taken(carry((struct blocked){ CAUSE_UNGRANTED, .target = "/a" })));
    assert_true(is_taken(carry((struct blocked){ CAUSE_USER_NAMESPACE, .target = "chrome" })));
}

static const char *hear(struct notice sent)
{
    static struct message_space space;
    struct message message;
    int ends[2];
    assert_int_equal(message_pair(ends, &(struct err){ 0 }), 0);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    assert_int_equal(message_send_notice(theirs, sent), 0);
    assert_int_equal(message_expect(ours, MSG_NOTICE, &message, &space), 1);
    struct notice notice;
    return message_notice(&message, &notice) ? notice_words(&arena, notice) : NULL;
}

TEST(every_notice_has_words_and_no_other_is_taken)
{
    for (enum notice_kind kind = 0; kind < NOTICE_END; kind++)
        assert_null(strchr(hear((struct notice){ kind, .name = "n" }), '{'));
    assert_null(hear((struct notice){ .kind = NOTICE_END }));
    assert_string_equal(hear((struct notice){ NOTICE_NOT_WRITTEN, EACCES, "/{error}" }),
                        "/{error} was not written: Permission denied");
    assert_string_equal(
        hear((struct notice){ .kind = NOTICE_TAKEN_BACK }),
        "the git command was taken back: index, HEAD and work tree are as they were");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cause_has_words_and_only_the_first_three_show_a_rule),
        cmocka_unit_test(a_rule_is_shown_with_its_file_and_what_lifts_it),
        cmocka_unit_test(the_grant_depends_on_what_was_to_be_made),
        cmocka_unit_test(gits_guard_is_built_in_and_tells_its_finding),
        cmocka_unit_test(every_flaw_has_words_and_a_name_stays_text),
        cmocka_unit_test(a_git_command_is_sent_outside_only_if_no_setting_would_help),
        cmocka_unit_test(the_kinds_of_a_stored_denial_are_found_again),
        cmocka_unit_test(what_the_broker_could_not_have_sent_is_dropped),
        cmocka_unit_test(every_notice_has_words_and_no_other_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
