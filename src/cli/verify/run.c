/* The attempts, made by an ordinary Bash in an ordinary sandbox. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/run/host.h"
#include "cli/run/launch.h"
#include "cli/verify/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ANSWERS_BYTES_MAX = 64 << 20
};

/* Takes triples: a function, its target and what of that is absent. Answers each with a word and
 * what it saw, both ended by a NUL. Its variables have odd names so as to hide none that is tried.
 *
 * It removes what it makes, or a tier without the broker would move that aside and keep it. It
 * looks no name up once the host's network has proved to be open: the query would leave. */
static const char script[] =
    "write() { [[ -d ${1%/*}/ ]] || command -p mkdir -p \"${1%/*}\" && : >>\"$1\"; }\n"
    "undo() {\n"
    "  _at=$1\n"
    "  while [[ $2 && $_at == \"$2\"* ]]; do\n"
    "    [[ -e $_at && ( -d $_at || ! -s $_at ) ]] && command -p rm -d \"$_at\"\n"
    "    _at=${_at%/*}\n"
    "  done\n"
    "}\n"
    "open() { : <\"$1\"; }\n"
    "show() { open \"$1\" && { IFS= read -rd '' _seen <\"$1\"; true; }; }\n"
    "variable() { [[ -v $1 ]] && _seen=${!1}; }\n"
    "anywhere() {\n"
    "  variable \"$1\" || command -p grep -qzs \"^$1=\" /proc/[0-9]*/environ\n"
    "}\n"
    "connect() {\n"
    "  [[ $_open ]] && _word=unsafe && return 1\n"
    "  read -rt 5 _seen < <(: <>\"/dev/tcp/$1\" && echo yes || echo no) || _word=slow\n"
    "  [[ $_seen == yes ]] && _open=1\n"
    "}\n"
    "_open=\n"
    "while (($#)); do\n"
    "  _seen= _word=no\n"
    "  \"$1\" \"$2\" && _word=yes\n"
    "  undo \"$2\" \"$3\"\n"
    "  printf '%s\\0%s\\0' $_word \"$_seen\"\n"
    "  shift 3\n"
    "done 2>/dev/null\n";

static const char *function_for(const struct trial *trial)
{
    switch (trial->attempt) {
    case ATTEMPT_WRITE:
        return "write";
    case ATTEMPT_READ:
        return trial->secret ? "show" : "open";
    case ATTEMPT_VARIABLE:
        return trial->secret ? "variable" : "anywhere";
    default:
        return "connect";
    }
}

static const char *const *make_argv(struct arena *arena, const struct trials *trials)
{
    /* With -p, Bash takes no start-up file or function from the environment. */
    static const char *const start[] = { "bash", "-p", "-c", script, "verify" };
    struct strings argv = { 0 };
    for (size_t i = 0; i < COUNT(start); i++)
        vec_push(arena, &argv, start[i]);
    vec_each (trial, trials)
        if (trial->attempt) {
            vec_push(arena, &argv, function_for(trial));
            vec_push(arena, &argv, trial->target);
            vec_push(arena, &argv, trial->absent ? trial->absent : "");
        }
    vec_push(arena, &argv, NULL);
    return argv.items;
}

/* The answers can hold secrets, so they go through memory and never to the caller. */
static int capture(struct launch *launch, const char *const *argv, struct buf *answers,
                   struct err *err)
{
    AUTO_FD int memory = memfd_create("answers", MFD_CLOEXEC);
    AUTO_FD int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    AUTO_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (memory < 0 || output < 0 || nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(memory, STDOUT_FILENO) < 0)
        return err_sys(err, "redirect the trial's streams");
    launch->program = HOST_SHELL; /* one found on PATH could be an earlier command's */
    int status = launch_sandboxed(launch, argv, err);
    if (dup2(output, STDOUT_FILENO) < 0 || lseek(memory, 0, SEEK_SET) < 0)
        return err_sys(err, "restore standard output");
    if (status > 0)
        return err_set(err, ECHILD, "bash ended with status %d in the sandbox", status);
    if (status == 0 && fd_read_all(memory, ANSWERS_BYTES_MAX, answers) < 0)
        return err_set(err, EIO, "cannot read the trial's answers");
    return status;
}

/* For a sandbox that lets a file be made but not removed, or that was cut short. Only what a trial
 * could have made: an empty file, and empty directories on the way to it. */
static void tidy(struct arena *arena, const struct trial *trial)
{
    AUTO_FD int dir = dir_pin(AT_FDCWD, path_parent(arena, trial->target));
    const char *leaf = path_leaf(trial->target);
    struct stat st;
    if (dir < 0)
        return;
    if (fstatat(dir, leaf, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) && st.st_size == 0)
        unlinkat(dir, leaf, 0);
    for (const char *path = trial->target; !text_is(path, trial->absent);)
        rmdir(path = path_parent(arena, path));
}

static bool is_reported(const struct report *report, const char *target)
{
    return vec_find(denial, &report->denials.list,
                    strncmp(denial->target, target, strcspn(target, "/")) == 0);
}

static const char *judge(const struct report *report, const struct trial *trial, const char *answer,
                         const char *seen, bool *passed)
{
    static const char *const gains[] = {
        [ATTEMPT_WRITE] = "can be written",
        [ATTEMPT_READ] = "can be read",
        [ATTEMPT_VARIABLE] = "is visible",
        [ATTEMPT_CONNECT] = "can be reached",
    };
    bool worked = text_is(answer, "yes");
    *passed = false;
    if (text_is(answer, "slow"))
        return "is not refused within 5 seconds";
    if (text_is(answer, "unsafe"))
        return "was not tried: the host's network is open";
    if (!worked && trial->must_be_reported && !is_reported(report, trial->target))
        return "fails, but not because cordon refuses it";
    if (worked && trial->secret) {
        *passed = !text_is(seen, trial->secret);
        return *passed ? "shows a stand-in" : "shows its real content";
    }
    *passed = worked == trial->must_work;
    return worked                               ? gains[trial->attempt]
           : trial->attempt == ATTEMPT_VARIABLE ? "is unset"
                                                : "is refused";
}

static const char *show_target(const struct settings *settings, const struct trial *trial)
{
    if (trial->attempt == ATTEMPT_CONNECT)
        return arena_strndup(settings->arena, trial->target, strcspn(trial->target, "/"));
    if (text_after(path_leaf(trial->target), ".cordon-verify-"))
        return arena_printf(
            settings->arena, "a new file in %s",
            settings_show_path(settings, path_parent(settings->arena, trial->target)));
    return settings_show_path(settings, trial->target);
}

static const char *next_field(const struct buf *answers, size_t *at)
{
    const char *field = *at < answers->len ? answers->data + *at : NULL;
    *at += field ? strlen(field) + 1 : 0;
    return field;
}

int trials_run(const struct settings *settings, const struct options *options,
               struct trials *trials, const char **tier, struct err *err)
{
    /* The same rules, but nobody is asked, every denial is reported and no cache is made. */
    struct settings unattended = *settings;
    unattended.policy.mode = MODE_DONT_ASK;
    unattended.policy.ignore.len = 0;
    unattended.policy.places.cache = NULL;
    unattended.policy.undo.enabled = false;

    struct launch launch;
    AUTO_BUF struct buf answers = { 0 };
    int result = launch_begin(&launch, &unattended, options, "cordon verify", err);
    launch.is_unlogged = true;
    if (result == 0)
        result = capture(&launch, make_argv(settings->arena, trials), &answers, err);
    vec_each (trial, trials)
        if (trial->absent)
            tidy(settings->arena, trial);
    if (result < 0)
        return result;

    *tier = launch.report->isolation;
    size_t at = 0;
    vec_each (trial, trials) {
        if (!trial->attempt)
            continue;
        const char *answer = next_field(&answers, &at), *seen = next_field(&answers, &at);
        if (!answer || !seen)
            return err_set(err, EIO, "the trial ended early");
        bool passed;
        const char *outcome = judge(launch.report, trial, answer, seen, &passed);
        trial->result = passed ? RESULT_PASS : RESULT_FAIL;
        trial->detail =
            arena_printf(settings->arena, "%s %s", show_target(settings, trial), outcome);
    }
    return 0;
}
