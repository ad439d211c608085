/* The reader of git configuration, against git itself. */
#include "git/config.h"

#include "base/fd.h"
#include "base/mem.h"
#include "unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GENERATED_FILES = 600
};

/* The output of `git config --list --null`, or false if git refuses the file. */
static bool list_by_git(const struct buf *text, struct buf *out)
{
    AUTO_FD int in = memfd_create("in", MFD_CLOEXEC), listed = memfd_create("out", MFD_CLOEXEC);
    assert_int_equal(fd_write_all(in, text->data, text->len), 0);
    lseek(in, 0, SEEK_SET);
    pid_t git = fork();
    if (git == 0) {
        dup2(in, STDIN_FILENO);
        dup2(listed, STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        execle("/usr/bin/git", "git", "-C", "/", "config", "--file", "-", "--list", "--null", NULL,
               (char *[]){ "GIT_CONFIG_NOSYSTEM=1", NULL });
        _exit(127);
    }
    int status;
    assert_int_equal(waitpid(git, &status, 0), git);
    assert_true(status == 0 || WEXITSTATUS(status) == 128);
    lseek(listed, 0, SEEK_SET);
    assert_int_equal(fd_read_all(listed, 1 << 20, out), 0);
    return status == 0;
}

static bool list_by_cordon(const struct buf *text, struct buf *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct git_config config = { 0 };
    struct flaw flaw = git_config_parse(&arena, text, &config);
    vec_each (entry, &config) {
        buf_printf(out, "%s%s%s", entry->key, entry->value ? "\n" : "",
                   entry->value ? entry->value : "");
        buf_putc(out, '\0');
    }
    return flaw.kind == FLAW_NONE;
}

/* Versions of git differ in whether these are kept inside a value. */
static void blanks_to_spaces(struct buf *list)
{
    for (size_t i = 0; i < list->len; i++)
        if (list->data[i] == '\t' || list->data[i] == '\r')
            list->data[i] = ' ';
}

static size_t below(uint64_t *seed, size_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % limit;
}

static void generate(uint64_t *seed, struct buf *text)
{
    static const char *const lines[] = {
        "[core]\n",
        "[Remote \"Or.igin\"]\n",
        "[a.B]",
        "[x \"q\\\"\\\\\\z\"] k = v\n",
        "[ \"s\"]\n",
        "\tbare\n",
        "Url = a  b\t c \n",
        "k-1=\" a \"b ; c\n",
        "k = a\\\n  b\n",
        "k = \\n\\t\\b\r\n",
        "# a\\\n",
        "k =\n",
        "k = \"#;\" \"\"\n",
        "k = a \\\n\n",
    };
    static const char noise[] = "[]\"\\\n\r\t =#;.-_aZ0\f\v\xc3";
    for (size_t count = 1 + below(seed, 7); count > 0; count--)
        buf_puts(text, lines[below(seed, COUNT(lines))]);
    for (size_t count = below(seed, 3); count > 0; count--)
        text->data[below(seed, text->len)] = noise[below(seed, sizeof noise)]; /* or its NUL */
    if (below(seed, 4) == 0)
        buf_truncate(text, below(seed, text->len));
}

TEST(generated_files_read_as_git_reads_them)
{
    uint64_t seed = 5;
    size_t valid = 0;
    for (int i = 0; i < GENERATED_FILES; i++) {
        AUTO_BUF struct buf text = { 0 }, ours = { 0 }, gits = { 0 };
        generate(&seed, &text);
        bool accepted = list_by_git(&text, &gits);
        bool agree = list_by_cordon(&text, &ours) == accepted;
        blanks_to_spaces(&ours);
        blanks_to_spaces(&gits);
        if (!agree || ours.len != gits.len || memcmp(buf_str(&ours), buf_str(&gits), ours.len) != 0)
            fail_msg("file %d differs:\n%s", i, buf_str(&text));
        valid += accepted;
    }
    assert_in_range(valid, GENERATED_FILES / 4, GENERATED_FILES * 9 / 10);
}

TEST(a_fault_names_its_line_and_keeps_what_came_before)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf text = { 0 };
    struct git_config config = { 0 };
    buf_puts(&text, "\xef\xbb\xbf[a]\nb = 1\nc = \"open\nd = 2\n");
    struct flaw flaw = git_config_parse(&arena, &text, &config);
    assert_int_equal(flaw.kind, FLAW_BAD_ENTRY);
    assert_int_equal(flaw.number, 3);
    assert_int_equal(config.len, 1);
    assert_string_equal(config.items[0].key, "a.b");
}

TEST(a_star_stands_for_a_subsection)
{
    assert_true(git_key_matches("remote.a.b.url", "remote.*.url"));
    assert_false(git_key_matches("remote.url", "remote.*.url"));
    assert_false(git_key_matches("remote.a.pushurl", "remote.*.url"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_files_read_as_git_reads_them),
        cmocka_unit_test(a_fault_names_its_line_and_keeps_what_came_before),
        cmocka_unit_test(a_star_stands_for_a_subsection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
