/* cordon-srt: one command in the sandbox, by srt's command line and settings file. */
#include "settings/srt.h"
#include "agents/wrap.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/run/host.h"
#include "cli/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SRT_USAGE "[-d] [-s FILE] [--control-fd N] (-c LINE | [--] WORD...)"

enum {
    LINE_BYTES_MAX = 2 << 20,
    GRACE_SECONDS = 2,
};

struct srt_arguments {
    const char *line; /* -c, or the words with their quotes; NULL if there is neither */
    const char *settings;
    int control_fd; /* 0 if there is none */
    bool debug, version, help;
};

/* Takes `-s FILE`, `-sFILE`, `--settings FILE` or `--settings=FILE`. A missing value is NULL. */
static bool take_value(char ***argv, const char *letter, const char *name, const char **value)
{
    const char *word = **argv;
    const char *joined = letter ? text_after(word, letter) : NULL;
    const char *rest = name ? text_after(word, name) : NULL;
    if (!joined && !(rest && (!*rest || *rest == '=')))
        return false;
    if (joined ? *joined : *rest)
        *value = joined ? joined : rest + 1;
    else
        *value = (*argv)[1] ? *++*argv : NULL;
    return true;
}

static int parse_control(const char *text, int *fd, struct err *err)
{
    long number = strtol(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || number < 3 || number > INT_MAX)
        return err_set(err, EINVAL, "--control-fd takes a descriptor of 3 or more, not \"%s\"",
                       text);
    *fd = (int)number;
    return 0;
}

/* As in srt, its own flags count wherever they stand before "--", and others are the command's. */
static int srt_parse(struct arena *arena, char **argv, struct srt_arguments *out, struct err *err)
{
    *out = (struct srt_arguments){ 0 };
    struct strings words = { 0 };
    const char *control = NULL;
    for (bool flags_ended = false; *argv; argv++) {
        const char *word = *argv, *value = "";
        if (flags_ended)
            vec_push(arena, &words, word);
        else if (text_is(word, "--"))
            flags_ended = true;
        else if (text_among(word, "-d --debug"))
            out->debug = true;
        else if (text_among(word, "-V --version"))
            out->version = true;
        else if (text_among(word, "-h --help"))
            out->help = true;
        else if (take_value(&argv, "-s", "--settings", &value))
            out->settings = value;
        else if (take_value(&argv, "-c", NULL, &value))
            out->line = value;
        else if (take_value(&argv, NULL, "--control-fd", &value))
            control = value;
        else
            vec_push(arena, &words, word);
        if (!value)
            return err_set(err, EINVAL, "%s needs a value", word);
    }
    const char *debug = getenv("SRT_DEBUG");
    out->debug |= debug && *debug;
    if (!out->line || !*out->line) {
        AUTO_BUF struct buf line = { 0 };
        wrap_words(&line, &words);
        out->line = words.len ? arena_strdup(arena, line.data) : NULL;
    }
    return control ? parse_control(control, &out->control_fd, err) : 0;
}

static const char *default_source(struct arena *arena)
{
    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    const char *file = arena_printf(arena, "%s/.srt-settings.json",
                                    user   ? user->pw_dir
                                    : home ? home
                                           : "");
    struct stat st;
    return lstat(file, &st) < 0 && errno == ENOENT ? srt_dialect.empty : file;
}

/* `source` is a file or inline JSON. NULL is ~/.srt-settings.json, or empty lists without one. */
static int srt_load(struct arena *arena, const char *source, const struct settings **out,
                    struct err *err)
{
    struct settings_request request = { .bare_policy = source ? source : default_source(arena),
                                        .bare_dialect = &srt_dialect };
    return settings_load(arena, &request, out, err);
}

/* --control-fd, on which each line is a whole new settings object. The descriptor is the caller's:
 * the command finds /dev/null under its number. */
struct srt_control {
    struct follower follower;
    int number;
    struct buf pending; /* the start of the next line */
    bool skipping;      /* the rest of a line that is too long */
    bool has_delivered;
    bool has_failed; /* before its first line, so the command is being ended */
    struct arena arena;
    const struct policy *policy; /* the latest, in `arena` */
};

#define AUTO_SRT_CONTROL __attribute__((cleanup(srt_control_free)))

static void reject(const struct srt_control *control, const char *why)
{
    text_warn("--control-fd %d: a line is ignored, and the old settings stay: %s", control->number,
              why);
}

static bool apply(struct srt_control *control, const struct buf *line)
{
    const char *text = buf_str(line) + strspn(buf_str(line), " \t\r");
    if (text == buf_str(line) + line->len)
        return false;
    /* Anything else would be taken for the name of a file. */
    if (*text != '{' || strlen(line->data) != line->len) {
        reject(control, "it is not a JSON object");
        return false;
    }
    struct arena arena = { 0 };
    const struct settings *settings;
    struct err err;
    if (srt_load(&arena, arena_strdup(&arena, text), &settings, &err) < 0) {
        const char *cause = text_after(err.text, "--srt-settings: ");
        reject(control, cause ? cause : err.text);
        arena_free(&arena);
        return false;
    }
    arena_free(&control->arena);
    control->arena = arena;
    control->policy = &settings->policy;
    return true;
}

static bool end_line(struct srt_control *control)
{
    bool applied = !control->skipping && apply(control, &control->pending);
    control->has_delivered = true;
    control->skipping = false;
    buf_truncate(&control->pending, 0);
    return applied;
}

/* Returns whether a line among these bytes has replaced the settings. */
static bool take(struct srt_control *control, const char *bytes, size_t len)
{
    bool applied = false;
    while (len > 0) {
        const char *end = memchr(bytes, '\n', len);
        size_t part = end ? (size_t)(end - bytes) : len;
        if (!control->skipping && control->pending.len + part > LINE_BYTES_MAX) {
            reject(control, "it is longer than 2 MiB");
            control->skipping = true;
        }
        if (!control->skipping)
            buf_add(&control->pending, bytes, part);
        if (!end)
            break;
        applied |= end_line(control);
        bytes += part + 1;
        len -= part + 1;
    }
    return applied;
}

static struct follower_order on_grace_over(struct follower *follower)
{
    fd_drop(&follower->input);
    return (struct follower_order){ .signal = SIGKILL };
}

/* A caller that never got a line through may believe that it has tightened the rules. */
static struct follower_order on_error(struct srt_control *control)
{
    struct follower *follower = &control->follower;
    text_warn("--control-fd %d: %s; %s", control->number, strerror(errno),
              control->has_delivered ? "the last settings stay" : "ending the command");
    fd_drop(&follower->input);
    if (control->has_delivered)
        return (struct follower_order){ 0 };
    control->has_failed = true;
    follower->on_input = on_grace_over;
    follower->input = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct itimerspec grace = { .it_value.tv_sec = GRACE_SECONDS };
    bool timed = timerfd_settime(follower->input, 0, &grace, NULL) == 0;
    return (struct follower_order){ .signal = timed ? SIGTERM : SIGKILL };
}

static struct follower_order on_input(struct follower *follower)
{
    struct srt_control *control = (struct srt_control *)follower;
    char bytes[64 << 10];
    ssize_t len = read(follower->input, bytes, sizeof bytes);
    if (len < 0)
        return errno == EAGAIN || errno == EINTR ? (struct follower_order){ 0 } : on_error(control);
    if (len == 0)
        fd_drop(&follower->input);
    bool applied = len ? take(control, bytes, (size_t)len) : end_line(control);
    return (struct follower_order){ .hosts = applied ? control->policy : NULL };
}

static int srt_control_open(struct srt_control *control, int number, struct err *err)
{
    struct stat st;
    int flags = fcntl(number, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_WRONLY || flags & O_PATH || fstat(number, &st) < 0 ||
        S_ISDIR(st.st_mode))
        return err_set(err, EBADF, "--control-fd %d is not open for reading", number);

    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FD int input = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (null < 0 || input < 0 || dup2(null, number) < 0)
        return err_sys(err, "--control-fd %d", number);
    *control = (struct srt_control){ { fd_move(&input), on_input, false }, .number = number };
    return 0;
}

static void srt_control_free(struct srt_control *control)
{
    if (control->number)
        fd_drop(&control->follower.input);
    buf_free(&control->pending);
    arena_free(&control->arena);
}

static const char help[] =
    "cordon-srt " SRT_USAGE "\n\n"
    "Runs a command in the sandbox, with the command line and settings of sandbox-runtime.\n\n"
    "  -c LINE              a shell line, in place of the words\n"
    "  -s, --settings FILE  the policy (default: ~/.srt-settings.json)\n"
    "  --control-fd N       read new settings from this descriptor, one JSON object a line\n"
    "  -d, --debug          say what is run, and how\n"
    "  -V, --version        print the version\n"
    "  -h, --help           show this help";

static void describe(const struct settings *settings, const char *line)
{
    vec_each (source, &settings->sources)
        if ((*source)->exists)
            text_warn("settings from %s", (*source)->file);
    text_warn("running: %s", line);
}

int command_srt(struct arena *arena, char **args, struct err *err)
{
    struct srt_arguments arguments;
    if (srt_parse(arena, args, &arguments, err) < 0)
        return err_result(err);
    if (arguments.help || arguments.version) {
        puts(arguments.help ? help : CORDON_VERSION);
        return 0;
    }
    if (!arguments.line)
        return err_set(err, EINVAL, "no command; usage: cordon-srt " SRT_USAGE);

    const struct settings *settings;
    struct options options = { 0 };
    struct launch launch;
    if (srt_load(arena, arguments.settings, &settings, err) < 0 ||
        launch_begin(&launch, settings, &options, arguments.line, err) < 0)
        return err_result(err);
    AUTO_SRT_CONTROL struct srt_control control = { 0 };
    if (arguments.control_fd && srt_control_open(&control, arguments.control_fd, err) < 0)
        return err_result(err);
    launch.follower = arguments.control_fd ? &control.follower : NULL;
    launch.null_fd = arguments.control_fd;
    if (arguments.debug)
        describe(settings, arguments.line);
    launch.program = HOST_SHELL;
    int status = launch_sandboxed(
        &launch, (const char *[]){ "bash", "-c", "--", arguments.line, NULL }, err);
    if (status >= 0 && arguments.debug)
        report_notice(launch.report, "status %d, isolation %s", status, launch.report->isolation);
    return status < 0 ? status : launch_end(&launch, control.has_failed ? EXIT_SRT_ERROR : status);
}
