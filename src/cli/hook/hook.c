/* cordon hook: answer an agent that is about to call a tool. */
#include "cli/hook/hook.h"

#include "agents/claude.h"
#include "agents/gemini.h"
#include "agents/profile.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/run/bulletin.h"
#include "record/audit.h"
#include "undo/edits.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define VERBS "install uninstall status"

enum {
    DEADLINE_SECONDS = 8 /* install asks the agents for 10 */
};

static int load_once(struct arena *arena, struct hook_job *job, struct err *err)
{
    struct settings_request request = cli_request(&job->options);
    request.profile = profile_for_call(arena, job->call->agent, job->call->session,
                                       job->options.worktree, job->is_confined);
    /* Inside, the attempt to pin trust would be logged as a denial. */
    return (job->is_confined ? settings_load : cli_load_request)(arena, &request, &job->settings,
                                                                 err);
}

static int load(struct arena *arena, struct hook_job *job, struct err *err)
{
    const struct hook_call *call = job->call;
    struct options *options = &job->options;
    bool is_claude = call->agent->id == AGENT_CLAUDE;
    options->project = options->project ? options->project : call->project;
    options->permission_mode = options->permission_mode ? options->permission_mode : call->mode;
    size_t given = options->settings.len;
    if (is_claude && !options->bare_policy)
        claude_adopt_flags(arena, &options->settings, &options->add_dirs);
    job->has_agents_flags = options->settings.len > given;
    cli_anchor_paths(arena, options);
    if (load_once(arena, job, err) < 0)
        return err_result(err);
    /* Claude Code's shell stays in its working directories, unless it enters a worktree. In the
     * other agents the model can name any directory. */
    options->worktree = is_claude ? claude_entered_worktree(job->settings, call) : NULL;
    return options->worktree ? load_once(arena, job, err) : 0;
}

/* A call that is denied, or that the user turns down, leaves no other trace. */
static void record(const struct hook_job *job)
{
    const struct policy *policy = &job->settings->policy;
    struct err err;
    job->report->status = EXIT_REFUSED;
    job->report->session = job->call->session;
    if (audit_write(policy, job->report, &err) < 0)
        text_warn("%s", err.text);
}

static struct strings writes_of(const struct hook_job *job)
{
    return hook_writes(job->settings->arena, job->call, job->settings->policy.places.home);
}

/* Ends the run that `undo` knows the edit by. Nothing can be blocked any more. */
static void follow_up(struct arena *arena, struct hook_job *job)
{
    const struct hook_call *call = job->call;
    if (job->is_confined || !call->tool || load(arena, job, &(struct err){ 0 }) < 0)
        return;
    struct strings writes = writes_of(job);
    if (writes.len > 0)
        undo_edit_end(&job->settings->policy, call->session, &writes, call->tool->name);
}

static int judge(struct arena *arena, struct hook_job *job, struct err *err)
{
    bool is_line = job->call->request.line != NULL;
    /* The kernel holds a confined agent's other tools to the policy. */
    if (!job->call->tool || (job->is_confined && !is_line))
        return 0;
    if (load(arena, job, err) < 0 ||
        (is_line ? hook_judge_line(job, err) : hook_judge_tool(job, err)) < 0)
        return err_result(err);
    if (job->report && !job->is_confined)
        record(job);
    struct strings writes = writes_of(job);
    if (writes.len > 0 && !(job->reply.decides && job->reply.verdict == VERDICT_DENY))
        undo_edit_begin(&job->settings->policy, job->call->session, &writes);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, job->reply.reason ? job->reply.reason : "");
    job->reply.reason = arena_printf(arena, "cordon: %s", buf_str(&shown));
    return 0;
}

static void announce(enum call_stage stage, const char *line, enum approval approval)
{
    int channel = bulletin_announce(stage, line, approval);
    fd_drop(&channel);
}

/* Each of a confined agent's calls is a record, and a run for `undo`, of its own. */
static void announce_call(struct arena *arena, const struct hook_job *job)
{
    const struct hook_call *call = job->call;
    const char *line = call->request.line, *variable = call->agent->profile.prefix_variable;
    const char *prefix = variable ? getenv(variable) : NULL;
    bool shell_tells = line && prefix && text_ends(prefix, "/cordon-shell");
    enum call_stage stage = line || tool_writes(call->tool) ? CALL_BEGINS : CALL_LOOKS;
    if (!line)
        line = arena_printf(arena, "%s %s", call->tool->name,
                            call->targets.len ? call->targets.items[0] : "");
    if (job->report)
        announce(CALL_IS_HELD, line, job->report->approval);
    if (!shell_tells && (!job->report || job->report->approval == APPROVAL_PENDING))
        announce(stage, line, APPROVAL_UNNEEDED);
}

static int serve(struct arena *arena, const struct options *options, const struct agent *agent,
                 struct err *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_HOOK_CALL struct hook_call call = { 0 };
    struct hook_job job = { &call, *options, .is_confined = profile_is_active() };
    int result = fd_read_all(STDIN_FILENO, HOOK_INPUT_MAX, &bytes);
    if (result < 0)
        return err_set(err, -result, "read the call: %s", strerror(-result));
    result = hook_read(arena, agent, &bytes, &call, err);
    if (job.is_confined && call.is_after)
        announce(CALL_IS_OVER, NULL, APPROVAL_UNNEEDED);
    if (call.is_after) {
        if (result == 0)
            follow_up(arena, &job);
        return 0;
    }
    if (result < 0 || judge(arena, &job, err) < 0)
        return err_result(err);
    if (job.is_confined && call.tool)
        announce_call(arena, &job);

    AUTO_JSON json_t *json = hook_answer(&call, &job.reply);
    AUTO_MEM char *text = json_dumps(json, JSON_ENSURE_ASCII);
    if (!text)
        return err_set(err, EILSEQ, "a path in the answer is not UTF-8");
    puts(text);
    return 0;
}

static void block_on_signal(int number)
{
    const char *text = number == SIGALRM
                           ? "cordon: the call is blocked: there was no decision in time\n"
                           : "cordon: the call is blocked: cordon failed or was stopped\n";
    fd_write_all(STDERR_FILENO, text, strlen(text));
    _exit(EXIT_HOOK_BLOCKS);
}

/* Most agents run the line as it is if the hook crashes, or outlasts the time that they give it. */
static void block_on_mishap(void)
{
    static const int fatal[] = { SIGALRM, SIGSEGV, SIGBUS,  SIGABRT, SIGILL,
                                 SIGFPE,  SIGTERM, SIGXCPU, SIGXFSZ };
    static char stack[64 << 10];
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
    struct sigaction action = { .sa_handler = block_on_signal, .sa_flags = SA_ONSTACK };
    sigset_t none;
    sigemptyset(&none);
    for (size_t i = 0; i < COUNT(fatal); i++)
        sigaction(fatal[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    mem_exhausted_status = EXIT_HOOK_BLOCKS;
    alarm(DEADLINE_SECONDS);
}

bool hook_is_called(char **args)
{
    /* Claude Code before 2.1.139 drops the `args` of an entry that cordon 0.1 wrote. */
    if (!*args)
        return getenv("CLAUDE_PROJECT_DIR");
    return text_is(*args, "hook") && !(args[1] && text_among(args[1], VERBS));
}

int command_hook(struct arena *arena, const struct options *options, struct err *err)
{
    const struct strings *words = &options->operands;
    const char *verb = words->len > 0 && text_among(words->items[0], VERBS) ? words->items[0] : "";
    size_t at = *verb ? 1 : 0;
    const struct agent *agent = NULL;
    if (words->len > at + 1 || (words->len == at && !text_is(verb, "status")))
        return err_set(err, EINVAL,
                       "usage: cordon hook [install|uninstall|status] AGENT (" AGENT_NAMES ")");
    if (words->len > at && agent_find(words->items[at], &agent, err) < 0)
        return err_result(err);
    if (options->scope && (!*verb || text_is(verb, "status")))
        return err_set(err, EINVAL, "--scope applies only to install and uninstall");
    if (!agent || text_is(verb, "status"))
        return hook_status(arena, options, agent, err);
    if (*verb)
        return hook_install(arena, options, agent, text_is(verb, "uninstall"), err);
    if (!agent->hook.event)
        return err_set(err, EINVAL, "%s has no hooks; its shell is cordon-shell", agent->title);
    block_on_mishap();
    return serve(arena, options, agent, err) < 0 ? err_wrap(err, "the call is blocked") : 0;
}
