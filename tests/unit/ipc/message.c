#include "ipc/message.h"

#include "base/fd.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct message got;
static struct message_space space;

TEST(a_denial_arrives_field_for_field)
{
    int ends[2];
    assert_int_equal(message_pair(ends, &(struct err){ 0 }), 0);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    struct denial sent = {
        "write", "/a", "a rule", "", "a fix", .count = 1, .fix_kind = FIX_COMMAND
    };
    assert_int_equal(message_send_denial(theirs, &sent), 0);
    assert_int_equal(message_expect(ours, MSG_DENIAL, &got, &space), 1);
    struct denial denial = message_denial(&got);
    assert_string_equal(denial.operation, sent.operation);
    assert_string_equal(denial.target, sent.target);
    assert_string_equal(denial.rule, sent.rule);
    assert_string_equal(denial.source, sent.source);
    assert_string_equal(denial.fix, sent.fix);
    assert_int_equal(denial.fix_kind, sent.fix_kind);
}

TEST(a_message_of_another_type_is_refused_and_its_descriptor_closed)
{
    int ends[2], pipe_ends[2];
    assert_int_equal(message_pair(ends, &(struct err){ 0 }), 0);
    assert_int_equal(pipe2(pipe_ends, O_NONBLOCK), 0);
    AUTO_FD int ours = ends[0], theirs = ends[1], reader = pipe_ends[0];
    struct message other = { MSG_GO, .is_own = 1, .fds = { pipe_ends[1] }, .fd_count = 1 };
    assert_int_equal(message_send(theirs, &other), 0);
    close(pipe_ends[1]);
    assert_int_equal(message_expect(ours, MSG_IS_OWN, &got, &space), -EBADMSG);
    assert_int_equal(read(reader, &(char){ 0 }, 1), 0);
    fd_drop(&theirs);
    assert_int_equal(message_expect(ours, MSG_IS_OWN, &got, &space), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_denial_arrives_field_for_field),
        cmocka_unit_test(a_message_of_another_type_is_refused_and_its_descriptor_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
