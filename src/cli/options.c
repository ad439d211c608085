#include "cli/options.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/screen.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>

enum kind {
    SWITCH,
    VALUE,
    LIST
};

#define FIELD(name) offsetof(struct options, name)

static const struct flag {
    const char *name, *argument;
    unsigned groups; /* 0: every subcommand */
    enum kind kind;
    size_t field;
    const char *help;
} flags[] = {
    /* clang-format off */
    { "-c", "LINE", OPTIONS_LINE | OPTIONS_SHELL, VALUE, FIELD(line), "the shell line" },
    { "--project", "DIR", OPTIONS_POLICY, VALUE, FIELD(project),
      "the project root (default: the current directory)" },
    { "--settings", "FILE|JSON", OPTIONS_POLICY, LIST, FIELD(settings),
      "more settings, ranking below only managed ones" },
    { "--setting-sources", "LIST", OPTIONS_POLICY, VALUE, FIELD(setting_sources),
      "which of user,project,local to load" },
    { "--add-dir", "DIR", OPTIONS_POLICY, LIST, FIELD(add_dirs), "another working directory" },
    { "--permission-mode", "MODE", OPTIONS_POLICY, VALUE, FIELD(permission_mode),
      "as in Claude Code" },
    { "--image", "IMAGE", OPTIONS_POLICY, VALUE, FIELD(image),
      "the root filesystem: DIR, or oci:DIR[:TAG]" },
    { "--boundary", "WALL", OPTIONS_POLICY, VALUE, FIELD(boundary),
      "process, or vm for a kernel of the command's own" },
    { BARE_POLICY_FLAG, "FILE", OPTIONS_POLICY, VALUE, FIELD(bare_policy),
      "take the policy from an srt file" },
    { "--trust-project", NULL, OPTIONS_POLICY, SWITCH, FIELD(trust_project),
      "trust the project's settings for this call" },

    { "--ticket", NULL, OPTIONS_EXPLAIN, SWITCH, FIELD(ticket),
      "print KEY=value lines for an exclusion request" },
    { "--unsandboxed", NULL, OPTIONS_LINE, SWITCH, FIELD(unsandboxed),
      "retry the line outside the sandbox" },
    { "--yes", NULL, OPTIONS_LINE | OPTIONS_RUN, SWITCH, FIELD(yes),
      "the caller has approved this line" },

    { "--session", "ID", OPTIONS_RUN, VALUE, FIELD(session),
      "share loopback, approvals and background processes" },
    { "--isolation", "TIER", OPTIONS_RUN | OPTIONS_VERIFY, VALUE, FIELD(isolation),
      "auto, full, no-namespaces or no-broker" },
    { "--limit", "NAME=VALUE", OPTIONS_RUN, LIST, FIELD(limits),
      "memory, processes, seconds or diskReserve" },
    { "--allow", "KIND=VALUE", OPTIONS_RUN, LIST, FIELD(allows),
      "as cordon allow, for this run alone" },
    { "--fail-on-denial", NULL, OPTIONS_RUN, SWITCH, FIELD(fail_on_denial),
      "exit 1, not 0, if anything was blocked" },
    { "--learn", NULL, OPTIONS_RUN | OPTIONS_HOOK, SWITCH, FIELD(learn),
      "let through what would be asked about, for cordon init" },
    { "--report", "FILE", OPTIONS_RUN, VALUE, FIELD(report), "write the run's record as JSON" },
    { "--trace", NULL, OPTIONS_RUN, SWITCH, FIELD(trace), "also report denied reads" },
    { "--quiet", NULL, 0, SWITCH, FIELD(quiet), "no report or warnings on stderr" },

    { "--agent", "AGENT", OPTIONS_PROGRAM, VALUE, FIELD(agent),
      "the program is this agent: open its state and API hosts" },
    { "--caller", "AGENT", OPTIONS_WRAPPED, VALUE, FIELD(caller),
      "the line comes through this agent's hook" },
    { "--cwd-link", "NAME", OPTIONS_WRAPPED, VALUE, FIELD(cwd_link),
      "for hooks: link to the directory in which the line ends" },
    { "--worktree", "DIR", OPTIONS_WRAPPED, VALUE, FIELD(worktree),
      "for hooks: the agent has entered this worktree of the project" },
    { "--voucher", "ID", OPTIONS_WRAPPED, VALUE, FIELD(voucher),
      "for hooks: run what the hook left under this name, and ignore the rest" },
    { "--replaces-sandbox", NULL, OPTIONS_HOOK, SWITCH, FIELD(replaces_sandbox),
      "left by cordon 0.1, so that uninstall turns sandbox.enabled back on" },

    { "--scope", "SCOPE", OPTIONS_HOOK, VALUE, FIELD(scope),
      "for install and uninstall: user, project or managed" },
    { "--scope", "SCOPE", OPTIONS_CHANGE, VALUE, FIELD(scope),
      "the file to change: local, project or user" },
    { "--glob", NULL, OPTIONS_ALLOW | OPTIONS_DENY, SWITCH, FIELD(glob), "the path is a pattern" },
    { "--remove", NULL, OPTIONS_ALLOW | OPTIONS_DENY, SWITCH, FIELD(remove),
      "take these entries out" },
    { "--read-only", NULL, OPTIONS_ALLOW | OPTIONS_INIT, SWITCH, FIELD(read_only),
      "for hosts: downloads and git fetch, but no upload or push" },
    { "--yes", NULL, OPTIONS_INIT, SWITCH, FIELD(yes), "save the proposal without asking" },
    { "--since", "TIME", OPTIONS_INIT, VALUE, FIELD(since), "only what --learn has seen since then" },
    { "--all", NULL, OPTIONS_SESSION, SWITCH, FIELD(all), "stop every session and run" },
    { "--expect", "VERDICT", OPTIONS_WHY, VALUE, FIELD(expect),
      "exit 1 unless it is this: allow, ask or deny" },
    { "--as", "SCOPE", OPTIONS_LINT, VALUE, FIELD(as),
      "check FILE as the managed, user, project or local settings" },
    { "--revoke", NULL, OPTIONS_TRUST, SWITCH, FIELD(revoke), "remove cordon's record of trust" },

    { "--project", "DIR", OPTIONS_PERIOD, VALUE, FIELD(project), "only runs in this project" },
    { "--since", "TIME", OPTIONS_PERIOD, VALUE, FIELD(since),
      "12h, 7d, today or YYYY-MM-DD [HH:MM]" },
    { "--until", "TIME", OPTIONS_PERIOD, VALUE, FIELD(until), "the same, for the end" },
    { "--outcome", "OUTCOME", OPTIONS_LOG, VALUE, FIELD(outcome),
      "ok, failed, blocked, refused, asked, running, unfinished, host or retry" },
    { "--session", "ID", OPTIONS_LOG, VALUE, FIELD(session), "only this session, summed up first" },
    { "--follow", NULL, OPTIONS_LOG, SWITCH, FIELD(follow), "go on to show runs and denials as they happen" },
    { "--last", "N", OPTIONS_LOG, VALUE, FIELD(last), "only the last N runs" },

    { "--project", "DIR", OPTIONS_WHICH, VALUE, FIELD(project),
      "the project root (default: the current directory)" },
    { "--since", "TIME", OPTIONS_WHICH, VALUE, FIELD(since),
      "every run since 12h, today or YYYY-MM-DD [HH:MM]" },
    { "--session", "ID", OPTIONS_WHICH, VALUE, FIELD(session), "every run of this session" },
    { "--stat", NULL, OPTIONS_DIFF, SWITCH, FIELD(stat), "one line for each path" },
    { "--dry-run", NULL, OPTIONS_UNDO, SWITCH, FIELD(dry_run), "only show what would be undone" },
    { "--force", NULL, OPTIONS_UNDO, SWITCH, FIELD(force),
      "go on despite conflicts and what was not kept" },
    { "--yes", NULL, OPTIONS_UNDO, SWITCH, FIELD(yes), "do not ask first" },

    { "--json", NULL, 0, SWITCH, FIELD(json), "machine-readable output" },
    { "--help", NULL, 0, SWITCH, FIELD(help), "show this help" },
    /* clang-format on */
};

static bool applies(const struct flag *flag, unsigned groups)
{
    return flag->groups == 0 || flag->groups & groups;
}

/* Finds the flag that `word` names, by preference one that applies; `*value` is what follows its
 * '=', if it has one. */
static const struct flag *find(const char *word, unsigned groups, const char **value)
{
    const struct flag *found = NULL;
    if (text_is(word, "-h"))
        word = "--help";
    for (size_t i = 0; i < COUNT(flags); i++) {
        const char *rest = text_after(word, flags[i].name);
        if (rest && (!*rest || *rest == '=') && (!found || applies(&flags[i], groups))) {
            *value = *rest ? rest + 1 : NULL;
            found = &flags[i];
        }
    }
    return found;
}

static int store(struct arena *arena, const struct flag *flag, const char *value,
                 struct options *out, struct err *err)
{
    void *field = (char *)out + flag->field;
    if (flag->kind == SWITCH ? value != NULL : value == NULL)
        return err_set(err, EINVAL, "%s %s", flag->name,
                       value ? "takes no value" : "needs a value");
    if (flag->kind == SWITCH)
        *(bool *)field = true;
    else if (flag->kind == LIST)
        vec_push(arena, (struct strings *)field, value);
    else if (*(const char **)field)
        return err_set(err, EINVAL, "%s is given twice", flag->name);
    else
        *(const char **)field = value;
    return 0;
}

/* Such as -lc or -eu, which callers of a shell pass. A login's start-up files are not read. */
static bool take_shell_letters(struct arena *arena, const char *word, struct options *out)
{
    if (word[0] != '-' || !word[1] || word[1 + strspn(word + 1, "celux")])
        return false;
    for (const char *letter = word + 1; *letter; letter++)
        if (strchr("eux", *letter))
            vec_push(arena, &out->shell_flags, arena_printf(arena, "-%c", *letter));
    return true;
}

/* To a shell, -c is a switch: more letters, and "--", may stand between it and the line. */
static char **skip_to_line(struct arena *arena, char **argv, struct options *out)
{
    while (argv[1] && take_shell_letters(arena, argv[1], out))
        argv++;
    return argv + (argv[1] && text_is(argv[1], "--"));
}

int options_parse(struct arena *arena, char **argv, unsigned groups, struct options *out,
                  struct err *err)
{
    *out = (struct options){ 0 };
    for (bool flags_ended = false; *argv; argv++) {
        const char *word = *argv, *value = NULL;
        if (flags_ended || word[0] != '-' || !word[1]) {
            bool is_path = flags_ended && groups & OPTIONS_WHICH;
            vec_push(arena, is_path ? &out->paths : &out->operands, word);
            flags_ended |= (groups & (OPTIONS_PROGRAM | OPTIONS_SHELL)) != 0;
            continue;
        }
        if (text_is(word, "--")) {
            flags_ended = true;
            continue;
        }
        if (groups & OPTIONS_SHELL && take_shell_letters(arena, word, out)) {
            if (!strchr(word, 'c'))
                continue;
            word = "-c";
            argv = skip_to_line(arena, argv, out);
        }
        const struct flag *flag = find(word, groups, &value);
        if (!flag)
            return err_set(err, EINVAL, "unknown option %s", word);
        if (!applies(flag, groups))
            return err_set(err, EINVAL, "%s does not apply to this command", flag->name);
        if (flag->kind != SWITCH && !value && argv[1])
            value = *++argv;
        if (store(arena, flag, value, out, err) < 0)
            return err_result(err);
    }
    return 0;
}

static void print_flag(const struct flag *flag)
{
    struct screen screen = { 0 };
    screen_put(&screen, PLAIN, "  %s %s", flag->name, flag->argument ? flag->argument : "");
    screen_tab(&screen, 27);
    screen_wrap(&screen, PLAIN, "%s", flag->help);
    screen_end(&screen);
}

void options_print_help(unsigned groups)
{
    const struct flag *end = flags + COUNT(flags);
    for (const struct flag *flag = flags; flag < end; flag++)
        if (applies(flag, groups) && flag->groups != OPTIONS_POLICY)
            print_flag(flag);
    if (!(groups & OPTIONS_POLICY))
        return;
    putchar('\n');
    screen_heading(&(struct screen){ 0 }, "Options that choose the settings:");
    for (const struct flag *flag = flags; flag < end; flag++)
        if (flag->groups == OPTIONS_POLICY)
            print_flag(flag);
}
