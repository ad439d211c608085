/* cordon-shell: the program for CLAUDE_CODE_SHELL_PREFIX and, with -c or a file, the shell of a
 * job or of an agent that has no hooks. */

#include "agents/profile.h"
#include "base/arena.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/run/bulletin.h"
#include "cli/run/decide.h"
#include "cli/run/host.h"
#include "cli/run/line.h"
#include "limits/oom.h"
#include "line/bash/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The script that Claude Code hands over. Its shape is no contract: what is not recognised is run
 * whole in the sandbox. */
struct prefix_call {
    const char *line;     /* as the model wrote it */
    const char *script;   /* all but the last command, which saves the directory */
    const char *cwd_file; /* where that command would save it */
    bool reads_input;     /* the line is not cut off from standard input */
};

/* The pipeline's only command, if that is `name` with one argument that is all there. */
static const struct shell_node *command_named(const struct shell_node *pipeline, const char *name)
{
    const struct shell_node *node = pipeline ? pipeline->child : NULL;
    bool fits = node && !node->sibling && node->kind == SHELL_SIMPLE && node->words.len == 2 &&
                text_is(node->words.items[0]->value, name) &&
                !(node->words.items[1]->flags & WORD_DYNAMIC);
    return fits ? node : NULL;
}

/* `... && eval LINE < /dev/null && pwd -P >| /tmp/claude-XXXX-cwd`
 * False if the script is not that of a tool call: it may be a hook or an MCP server. */
static bool recognise_call(struct arena *arena, const char *script, struct prefix_call *out)
{
    const struct shell_tree *tree = shell_parse(arena, script);
    const struct shell_node *before = tree->root->child, *last = tree->root->last_child;
    while (before && before->sibling != last)
        before = before->sibling;
    const struct shell_node *eval = command_named(before, "eval"),
                            *pwd = command_named(last, "pwd");
    if (tree->error || !eval || !pwd || before->link != LINK_AND || pwd->redirects.len != 1)
        return false;

    const struct shell_word *file = pwd->redirects.items[0].target;
    if (file->flags & WORD_DYNAMIC || file->value[0] != '/' ||
        !glob_match_name("claude-*-cwd", path_leaf(file->value), strlen(path_leaf(file->value)),
                         false))
        return false;
    *out = (struct prefix_call){
        .line = eval->words.items[1]->value,
        .script = arena_strndup(arena, script, (size_t)(eval->span.at - script) + eval->span.len),
        .cwd_file = file->value,
        .reads_input = eval->redirects.len == 0,
    };
    return true;
}

/* Where the agent started, which a tool call is not told, or NULL.
 * The agent's shell moves with each `cd`, but the agent's own process stays. */
static const char *find_project(struct arena *arena)
{
    const char *named = getenv("CLAUDE_PROJECT_DIR"), *pid = getenv("CLAUDE_PID");
    if (named && *named)
        return named;
    return pid && *pid ? arena_printf(arena, "/proc/%s/cwd", pid) : NULL;
}

/* The agent has settled permission, so only what is denied in every mode is refused. */
static struct line_decision decide(const struct settings *settings, const char *line)
{
    struct policy policy = settings->policy;
    policy.mode = MODE_BYPASS;
    struct line_request request = cli_line_request(settings->arena, line, false);
    request.may_split = false; /* Bash is given a script around the line */
    struct line_decision decision = policy_decide_line(settings->arena, &policy, &request);
    if (decision.permission == VERDICT_ASK)
        decision.permission = VERDICT_ALLOW;
    return decision;
}

/* By a rename, which follows no link that a command has left under that name. */
static void save_directory(const struct line_run *run, const char *file)
{
    struct arena *arena = run->launch.settings->arena;
    const char *text = arena_printf(arena, "%s\n", run->end_dir);
    AUTO_FD int dir = open(path_parent(arena, file), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = dir < 0 ? -errno : file_replace(dir, path_leaf(file), 0600, text, strlen(text));
    if (result < 0)
        report_notice(run->launch.report, "write %s: %s", file, strerror(-result));
}

static int run_tool_call(struct line_run *run, const struct prefix_call *call, struct err *err)
{
    run->decision = decide(run->launch.settings, call->line);
    run->follows_cwd = true;
    run->script = call->script;
    /* The rest of the script defines functions and changes PATH, which the exclusion never saw. */
    if (run->decision.on_host) {
        run->script = call->line;
        fd_release_streams(call->reads_input ? 0 : 1);
    }
    int status = line_carry_out(run, err);
    if (run->end_dir)
        save_directory(run, call->cwd_file);
    return status;
}

/* The agent works on while a command runs, and is refused its own settings now and then. */
static void tell_news(struct arena *arena, const struct bulletin_issue *issue, int status)
{
    struct report *report = arena_new(arena, struct report);
    report->arena = arena;
    report->notices = issue->notices;
    vec_each (denial, &issue->denials)
        if (status != 0 || !strstr(denial->target, "/.claude"))
            vec_push(arena, &report->denials.list, *denial);
    struct places places;
    if (report->denials.list.len > 0)
        report_notice(report, "%s; it will say if this agent has to start again", AGENT_ADVICE);
    if (!report->notices.len || settings_locate(arena, &places, &(struct err){ 0 }) < 0)
        return;
    AUTO_BUF struct buf text = { 0 };
    report_text(&text, report, &places);
    fd_write_all(STDERR_FILENO, text.data, text.len);
}

/* Under `run --agent` the script is in the sandbox already. `line` is NULL if it is no tool call.
 */
static int run_confined(struct arena *arena, const char *script, const char *line, struct err *err)
{
    const char *argv[] = { "bash", "-c", "--", script, NULL };
    struct bulletin_issue issue;
    oom_rank_raise(OOM_FIRST);
    AUTO_FD int channel = line ? bulletin_announce(CALL_RUNS, line, APPROVAL_UNNEEDED) : -1;
    if (channel < 0) {
        execv(HOST_SHELL, (char *const *)argv);
        return err_sys(err, "start " HOST_SHELL);
    }
    int status = host_run(argv, err);
    if (status >= 0 && bulletin_finish(arena, channel, status, &issue))
        tell_news(arena, &issue, status);
    return status;
}

static int begin(struct arena *arena, struct line_run *run, struct options *options,
                 const char *line, struct err *err)
{
    const struct settings *settings;
    cli_anchor_paths(arena, options);
    struct settings_request *request = arena_new(arena, struct settings_request);
    *request = cli_request(options);
    request->profile =
        profile_for_call(arena, run->caller, options->session, options->worktree, false);
    if (cli_load_request(arena, request, &settings, err) < 0 ||
        launch_begin(&run->launch, settings, options, line, err) < 0)
        return err_result(err);
    run->launch.steering.request = request;
    return 0;
}

/* GOOSE_SHELL is in the environment of every agent of a user who has Goose, so it comes last. */
static const struct agent *find_shell_user(void)
{
    static const enum agent_id ids[] = { AGENT_OPENCODE, AGENT_PI };
    for (size_t i = 0; i < COUNT(ids); i++)
        if (getenv(agent_get(ids[i])->shell.marker))
            return agent_get(ids[i]);
    return agent_get(AGENT_GOOSE);
}

static const char *join_words(struct arena *arena, const char *start, const struct strings *words,
                              const char *end)
{
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, start);
    text_shell_words(&line, words);
    return arena_printf(arena, "%s%s", buf_str(&line), end);
}

/* The line with what a shell's own options and operands would do to it. */
static const char *script_for(struct arena *arena, const struct options *options)
{
    const struct strings *words = &options->operands;
    const char *script = options->line;
    if (options->shell_flags.len > 0)
        script =
            join_words(arena, "set", &options->shell_flags, arena_printf(arena, "; %s", script));
    if (words->len == 0)
        return script;
    struct strings arguments = { .items = words->items + 1, .len = words->len - 1 };
    const char *name =
        join_words(arena, "", &(struct strings){ .items = words->items, .len = 1 }, "");
    return join_words(arena, arena_printf(arena, "BASH_ARGV0=%s; set --", name), &arguments,
                      arena_printf(arena, "; %s", script));
}

/* A file that can be executed chooses its own interpreter, as one of Claude Code's hooks may. */
static const char *line_for_file(struct arena *arena, const struct options *options)
{
    const char *file = options->operands.items[0];
    bool runs_itself = strchr(file, '/') && access(file, X_OK) == 0 && !options->shell_flags.len;
    const char *shell =
        runs_itself ? ""
                    : join_words(arena, "bash", &options->shell_flags, *file == '-' ? " --" : "");
    return join_words(arena, shell, &options->operands, "");
}

static int run_as_shell(struct arena *arena, struct options *options, struct err *err)
{
    struct line_run run = { .caller = find_shell_user(), .script = script_for(arena, options) };
    const struct agent_shell *shell = &run.caller->shell;
    /* In opencode the model chooses the shell's directory. */
    if (!options->project && run.caller->id == AGENT_OPENCODE)
        options->project = arena_printf(arena, "/proc/%s/cwd", getenv(shell->marker));
    if (!options->session)
        options->session = agent_session(arena, getenv(shell->session_variable));
    if (begin(arena, &run, options, options->line, err) < 0)
        return err_result(err);
    run.decision = decide(run.launch.settings, options->line);
    int status = line_carry_out(&run, err);
    return status < 0 ? status : launch_end(&run.launch, status);
}

static int run_as_prefix(struct arena *arena, struct options *options, const char *script,
                         struct err *err)
{
    struct prefix_call call;
    bool is_tool_call = recognise_call(arena, script, &call);
    if (profile_is_active())
        return run_confined(arena, script, is_tool_call ? call.line : NULL, err);

    options->project = options->project ? options->project : find_project(arena);
    if (is_tool_call && !options->session)
        options->session = agent_session(arena, getenv("CLAUDE_CODE_SESSION_ID"));
    struct line_run run = { .decision.permission = VERDICT_ALLOW,
                            .caller = agent_get(AGENT_CLAUDE),
                            .script = script };
    if (begin(arena, &run, options, is_tool_call ? call.line : script, err) < 0)
        return err_result(err);
    int status = is_tool_call ? run_tool_call(&run, &call, err) : line_carry_out(&run, err);
    return status < 0 ? status : launch_end(&run.launch, status);
}

int command_prefix(struct arena *arena, const struct options *given, struct err *err)
{
    struct options options = *given;
    const struct strings *words = &given->operands;
    struct stat st;
    if (given->line)
        return run_as_shell(arena, &options, err);
    if (words->len == 0)
        return err_set(err, EINVAL, "usage: cordon-shell [OPTIONS] (SCRIPT | -c LINE) [ARG...]");
    if (stat(words->items[0], &st) == 0 && S_ISREG(st.st_mode))
        return run_as_prefix(arena, &options, line_for_file(arena, given), err);
    if (words->len > 1 || given->shell_flags.len > 0)
        return err_set(err, ENOENT, "%.300s: no such script; for a line, use -c", words->items[0]);
    return run_as_prefix(arena, &options, words->items[0], err);
}
