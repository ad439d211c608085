/* main: find the subcommand, read its flags, and print what went wrong. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/title.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/hook/hook.h"
#include "cli/rules/allow.h"
#include "cli/run/split.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/random.h>

static const char SET_UP[] = "Set up", RUN[] = "Run in the sandbox", SEE[] = "See what happened",
                  TAKE_BACK[] = "Take changes back", ADJUST[] = "Change the rules",
                  CHECK[] = "Check the rules";

static int command_version(struct arena *arena, const struct options *options, struct err *err)
{
    (void)arena;
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "--version takes no arguments");
    puts(options->json ? "{\"version\": \"" CORDON_VERSION "\"}" : "cordon " CORDON_VERSION);
    return 0;
}

/* In the order of the overview. */
static const struct command commands[] = {
    /* clang-format off */
    { "hook", command_hook, OPTIONS_POLICY | OPTIONS_HOOK, SET_UP, "connect an agent",
      "cordon hook install|uninstall|status AGENT",
      "Sends an agent's commands through cordon, or says whether they go there.\n"
      "AGENT is claude, codex, gemini, cursor, copilot, opencode, goose or pi.",
      "cordon hook install claude\n"
      "cordon hook status" },
    { "init", command_init, OPTIONS_POLICY | OPTIONS_CHANGE | OPTIONS_INIT, SET_UP,
      "propose settings", "cordon init",
      "Proposes the hosts that this project needs, and denies for your tokens.\n"
      "After a run with --learn, it also proposes what that run needed.",
      "cordon init\n"
      "cordon init --read-only --yes" },
    { "trust", command_trust, OPTIONS_POLICY | OPTIONS_TRUST, SET_UP,
      "accept a project's settings", "cordon trust",
      "Accepts what this project's own settings allow, and prints what is new.",
      "cordon trust\n"
      "cordon trust --revoke" },
    { "doctor", command_doctor, OPTIONS_POLICY | OPTIONS_VERIFY, SET_UP, "check this machine",
      "cordon doctor",
      "Says what cordon can enforce on this machine, and how to get the rest.",
      "cordon doctor" },

    { "-c", command_line, OPTIONS_POLICY | OPTIONS_LINE | OPTIONS_RUN | OPTIONS_WRAPPED, RUN,
      "a shell line", "cordon [OPTION...] -c LINE",
      "Applies the command rules to a shell line, then runs it: in the sandbox,\n"
      "unless the settings exclude it.",
      "cordon -c 'make test'\n"
      "cordon --allow domain=npm --limit seconds=600 -c 'npm ci'\n"
      "cordon --learn -c 'make release'" },
    { "run", command_run, OPTIONS_POLICY | OPTIONS_RUN | OPTIONS_PROGRAM, RUN,
      "a program, or a whole agent", "cordon run [OPTION...] -- PROGRAM [ARGUMENT...]",
      "Runs a program, always in the sandbox.",
      "cordon run -- make test\n"
      "cordon run --agent claude -- claude" },
    { "session", command_session, OPTIONS_SESSION, RUN, "see or end what still runs",
      "cordon session list\n"
      "cordon session stop ID|--all",
      "Shows the sessions and runs that are alive, or ends one with its processes.",
      "cordon session list\n"
      "cordon session stop --all" },
    { "mcp", command_mcp, 0, RUN, "ask you through an agent", "cordon mcp",
      "An MCP server through which cordon puts its questions to an agent's user.\n"
      "The agent starts it; cordon hook install claude registers it.",
      "cordon mcp </dev/null" },

    { "log", command_log, OPTIONS_PERIOD | OPTIONS_LOG, SEE, "past runs and denials", "cordon log",
      "Lists past runs, with what was blocked in each.",
      "cordon log --last 10\n"
      "cordon log --since 2h --outcome blocked\n"
      "cordon log --session night" },
    { "stats", command_stats, OPTIONS_PERIOD, SEE, "what is blocked most", "cordon stats",
      "Counts how often commands were blocked, and lists what would help most.",
      "cordon stats --since 7d" },
    { "review", command_review, OPTIONS_PERIOD, SEE, "settle questions and denials",
      "cordon review",
      "Shows the questions that wait and the last week's denials. One key settles each.",
      "cordon review --since today" },

    { "diff", command_diff, OPTIONS_WHICH | OPTIONS_DIFF, TAKE_BACK, "what commands changed",
      "cordon diff [ID] [-- PATH...]",
      "Shows what a run changed: by default, the project's last that changed something.",
      "cordon diff\n"
      "cordon diff --stat --since 2h -- src" },
    { "undo", command_undo, OPTIONS_WHICH | OPTIONS_UNDO, TAKE_BACK, "put it back as it was",
      "cordon undo [ID] [-- PATH...]",
      "Takes back what a run changed: by default, the project's last that changed\n"
      "something. Repeat it to go further back.",
      "cordon undo\n"
      "cordon undo --dry-run --since today" },
    { "clean", command_clean, 0, TAKE_BACK, "free what cordon keeps",
      "cordon clean [caches|undo|images|vm]",
      "Shows the sizes of what cordon keeps. With a name, empties that one.",
      "cordon clean\n"
      "cordon clean caches" },

    { "allow", command_allow, OPTIONS_POLICY | OPTIONS_CHANGE | OPTIONS_ALLOW, ADJUST,
      "open a path or a host", "cordon allow KIND VALUE...",
      "Saves an entry in your settings. KIND is write, read, socket, domain, url,\n"
      "command (to run it outside the sandbox) or rule (a permission rule).",
      "cordon allow write ~/.cache/tool\n"
      "cordon allow domain npm --read-only\n"
      "cordon allow command 'docker *'" },
    { "deny", command_deny, OPTIONS_POLICY | OPTIONS_CHANGE | OPTIONS_DENY, ADJUST,
      "close one, or hide a secret", "cordon deny KIND VALUE...",
      "Saves an entry in your settings. KIND is write, read, domain, url, env (a\n"
      "variable), command or rule (a permission rule).",
      "cordon deny read .env\n"
      "cordon deny env '*_TOKEN'" },
    { "mode", command_mode, OPTIONS_POLICY | OPTIONS_CHANGE, ADJUST, "choose when you are asked",
      "cordon mode [auto-allow|regular]\n"
      "cordon mode strict on|off",
      "With auto-allow, sandboxed lines need no approval; with regular, they do.\n"
      "With strict on, no line is retried outside the sandbox.",
      "cordon mode\n"
      "cordon mode strict on" },

    { "status", command_status, OPTIONS_POLICY, CHECK, "what is in force", "cordon status",
      "Shows each rule in force with the file that it comes from, and what was dropped.",
      "cordon status" },
    { "why", command_why, OPTIONS_POLICY | OPTIONS_WHY, CHECK, "the rule for a path or host",
      "cordon why read|write PATH\n"
      "cordon why connect HOST:PORT\n"
      "cordon why env NAME\n"
      "cordon why [METHOD] URL",
      "Says whether a command could do that, and which rule decides.",
      "cordon why write ~/notes\n"
      "cordon why --expect deny read ~/.ssh/id_ed25519" },
    { "explain", command_explain, OPTIONS_POLICY | OPTIONS_LINE | OPTIONS_EXPLAIN, CHECK,
      "the rules for a shell line", "cordon explain LINE",
      "Says where a line would run and whether it needs approval. Runs nothing.",
      "cordon explain 'npm ci && docker build .'" },
    { "lint", command_lint, OPTIONS_POLICY | OPTIONS_LINT, CHECK, "mistakes in the settings",
      "cordon lint [--as SCOPE FILE]",
      "Lists the mistakes in the settings, each with its fix.",
      "cordon lint\n"
      "cordon lint --as managed policy.json" },
    { "verify", command_verify, OPTIONS_POLICY | OPTIONS_VERIFY, CHECK,
      "try them in a real sandbox", "cordon verify [LINE...]",
      "Tries your rules in a real sandbox, and checks that each LINE is excluded.",
      "cordon verify" },

    { "--version", command_version, 0, NULL, "the version", "cordon --version",
      "Prints the version.",
      "cordon --version" },
    /* clang-format on */
};

static const struct command prefix = {
    .name = "cordon-shell",
    .run = command_prefix,
    .groups = OPTIONS_POLICY | OPTIONS_RUN | OPTIONS_SHELL,
    .usage = "cordon-shell [OPTION...] [-eux] -c LINE [NAME ARGUMENT...]\n"
             "cordon-shell [OPTION...] [-eux] FILE [ARGUMENT...]",
    .about = "The shell of a job or an agent, or the program for CLAUDE_CODE_SHELL_PREFIX.",
    .examples = "cordon-shell -c 'make test'",
};

static const struct command *find(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (text_is(name, commands[i].name))
            return &commands[i];
    return NULL;
}

static int unknown_command(const char *name, struct err *err)
{
    return err_set(err, EINVAL,
                   "unknown command \"%s\"; see cordon --help, or run a program with cordon run",
                   name);
}

/* It takes no flags, so that `help -c` names a command. */
static int help(char **args, struct err *err)
{
    if (!*args || text_among(*args, "help --help -h"))
        help_overview(commands, COUNT(commands));
    else if (text_is(*args, "all"))
        help_all(commands, COUNT(commands));
    else if (find(*args))
        help_command(find(*args));
    else
        return unknown_command(*args, err);
    return 0;
}

/* Otherwise the next file opened would become a standard stream. */
static int fill_closed_streams(struct err *err)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return err_sys(err, "open /dev/null");
    return 0;
}

/* `options` are those that were read before one was refused. */
static bool has_begun_line(const struct command *command, const struct options *options)
{
    const struct strings *words = &options->operands;
    if (text_among(command->name, "allow deny"))
        return words->len > 1 && text_among(words->items[0], "command rule");
    return options->line || (command->run == command_explain && words->len > 0);
}

static int start(struct arena *arena, const struct command *command, char **args, struct err *err)
{
    struct options options;
    if (options_parse(arena, args, command->groups, &options, err) < 0)
        return has_begun_line(command, &options)
                   ? err_set(err, EINVAL,
                             "%s; if it belongs to the shell line, put all of that in quotes",
                             arena_strdup(arena, err->text))
                   : err_result(err);
    if (options.help) {
        help_command(command);
        return 0;
    }
    const char *first = options.operands.len > 0 ? options.operands.items[0] : "";
    if (command->run == command_line && !options.line && find(first))
        return err_set(err, EINVAL, "options follow the command: cordon %s [OPTION...]", first);
    if (allow_for_one_run(arena, &options, err) < 0)
        return err_result(err);
    return command->run(arena, &options, err);
}

static int dispatch(struct arena *arena, char **args, struct err *err)
{
    if (!*args)
        return err_set(err, EINVAL, "nothing to do; see cordon --help");
    if (text_is(*args, SPLIT_STAND_IN))
        return split_stand_in(args + 1, err);
    if (text_among(*args, "help --help -h"))
        return help(args + 1, err);
    if (text_is(*args, "-c") && args[1] && text_is(args[1], "--help"))
        return help(args, err);
    /* The form without a subcommand starts with any of its flags. */
    if (**args == '-' && !text_is(*args, "--version"))
        return start(arena, find("-c"), args, err);
    const struct command *command = find(*args);
    return command ? start(arena, command, args + 1, err) : unknown_command(*args, err);
}

static void tune_libraries(void)
{
    /* Short of memory, Jansson would blame the text or drop a value. */
    json_set_alloc_funcs(mem_alloc, free);
    /* These save system calls at every start: Jansson would read /dev/urandom for its seed, and
     * malloc would map a heap for each thread, and hand pages back only to fault them in again. */
    size_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) > 0)
        json_object_seed(seed);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, 512 << 10);
}

int main(int argc, char **argv)
{
    static struct arena arena; /* never freed: after a fork, that would copy each of its pages */
    struct err err = { 0 };
    tune_libraries();
    umask_spare_owner();
    argv = title_reserve(&arena, argc, argv);
    /* The other programs are links to this one. A link called srt stands in for the original. */
    const char *name = argc > 0 ? path_leaf(argv[0]) : "";
    bool is_srt = text_among(name, "cordon-srt srt");
    char **args = argv + (argc > 0);

    int status = fill_closed_streams(&err);
    if (status == 0)
        status = is_srt                       ? command_srt(&arena, args, &err)
                 : text_is(name, prefix.name) ? start(&arena, &prefix, args, &err)
                                              : dispatch(&arena, args, &err);
    if (status >= 0 && fflush(stdout) != 0)
        status = err_sys(&err, "write to standard output");
    if (status >= 0 && ferror(stdout)) /* an earlier write, whose errno has gone */
        status = err_set(&err, EIO, "not all could be written to standard output");
    if (status >= 0)
        return status;
    text_warn("%s", err.text);
    return is_srt ? EXIT_SRT_ERROR : hook_is_called(args) ? EXIT_HOOK_BLOCKS : EXIT_CANNOT_START;
}
