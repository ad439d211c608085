/* cordon -c: decide about a shell line, then run it. */
#include "cli/run/line.h"

#include "agents/claude.h"
#include "agents/codex.h"
#include "agents/profile.h"
#include "agents/voucher.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/run/approve.h"
#include "cli/run/cwd.h"
#include "cli/run/decide.h"
#include "cli/run/host.h"
#include "cli/run/split.h"
#include "limits/limiter.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* A refusal is the whole answer, so --quiet does not hide it. */
static void refuse(const struct line_run *run, const char *text)
{
    const struct options *options = run->launch.options;
    report_notice(run->launch.report, "%s", text);
    if (options->quiet && !options->json)
        text_warn("%s", text);
}

/* Whether the user could change the settings so that the line runs, with no deny or managed rule
 * dodged. The decision does not tell, since it names only the first objection. */
static bool is_users_to_allow(const struct settings *settings, const char *line)
{
    struct arena *arena = settings->arena;
    struct policy policy = settings->policy;
    struct line_request request = cli_line_request(arena, line, false);
    policy.commands.ask.bash = (struct text_rules){ 0 };
    vec_each (rule, &settings->policy.commands.ask.bash)
        if (rule->origin.scope == SCOPE_MANAGED)
            vec_push(arena, &policy.commands.ask.bash, *rule);
    struct line_decision rest = policy_decide_line(arena, &policy, &request);
    if (rest.permission == VERDICT_ALLOW)
        return true;
    if (!rest.fixes.len || settings_find_true(settings, KEY_MANAGED_RULES_ONLY, SCOPES_ALL))
        return false;
    policy.commands.auto_allow = true;
    policy.mode = MODE_DEFAULT;
    return policy_decide_line(arena, &policy, &request).permission == VERDICT_ALLOW;
}

static bool learn_line(const struct launch *launch, const struct line_decision *decision)
{
    struct report *report = launch->report;
    if (decision->on_host || decision->leavers.len || (!decision->fixes.len && !decision->rule) ||
        !is_users_to_allow(launch->settings, report->line))
        return false;
    vec_each (rule, &decision->fixes)
        report_learned(report, "rule", *rule);
    if (!decision->fixes.len)
        report_learned(report, "ask", decision->rule->text);
    return true;
}

static enum approval get_approval(const struct line_run *run)
{
    const struct launch *launch = &run->launch;
    const struct line_decision *decision = &run->decision;
    struct arena *arena = launch->settings->arena;
    if (decision->permission == VERDICT_ALLOW)
        return APPROVAL_UNNEEDED;
    const char *why = cli_show_permission(launch->settings, decision);
    if (decision->permission == VERDICT_DENY) {
        refuse(run, arena_printf(arena, "refused: %s", why));
        return APPROVAL_FORBIDDEN;
    }

    if (launch->options->learn && !launch->options->yes && learn_line(launch, decision))
        return APPROVAL_GIVEN;
    enum reply reply =
        launch->options->yes ? REPLY_YES
        : launch->settings->policy.agents_terminal
            ? REPLY_NOBODY
            : approve_line(launch->settings, launch->options, launch->report, decision);
    if (reply == REPLY_YES)
        return APPROVAL_GIVEN;
    if (reply == REPLY_NO) {
        refuse(run, "refused: the line was not approved");
        return APPROVAL_DECLINED;
    }
    const char *fixes = cli_show_fixes(arena, decision);
    refuse(run, arena_printf(arena, "refused: %s, and there is no terminal to ask on", why));
    refuse(run, *fixes
                    ? arena_printf(arena, "to allow it %s: %s", cli_show_placement(decision), fixes)
                    : "no allow rule approves this line; run it on a terminal, or pass --yes");
    return APPROVAL_DECLINED;
}

static int run_on_host(struct line_run *run, const char *const *argv, struct err *err)
{
    const struct settings *settings = run->launch.settings;
    struct strings dropped = { 0 };
    int result = host_guard_path(settings->arena, &settings->policy, &run->decision, &dropped, err);
    if (result == 0 && !run->decision.is_retry)
        result = host_guard_directory(settings->arena, &settings->policy, err);
    if (result == -EPERM) {
        refuse(run, arena_printf(settings->arena, "refused: %s", err->text));
        run->launch.report->approval = APPROVAL_FORBIDDEN;
        return EXIT_REFUSED;
    }
    if (result < 0)
        return result;
    launch_announce(&run->launch);
    int status = host_run(argv, err);
    if (status < 0)
        running_end(&run->launch.running);
    else
        limiter_tell_unheld(&settings->policy.limits, run->launch.report);
    for (size_t i = 0; status > 0 && i < dropped.len; i++)
        report_notice(
            run->launch.report,
            "%s was left out of PATH, because sandboxed commands could put programs there",
            settings_show_path(settings, dropped.items[i]));
    return status;
}

/* What would have made a line that failed inside run outside. */
static void hint_placement(const struct line_run *run)
{
    struct report *report = run->launch.report;
    if (run->decision.near_miss)
        report_notice(report, "the line ran in the sandbox: %s", run->decision.near_miss);
    if (run->launch.options->unsandboxed)
        report_notice(report,
                      "the retry ran in the sandbox, because allowUnsandboxedCommands is false");
}

static int run_inside(struct line_run *run, const char *const *argv, struct err *err)
{
    run->launch.program = HOST_SHELL;
    run->launch.is_agents = run->caller;
    int status = launch_sandboxed(&run->launch, argv, err);
    if (status > 0 || (status == 0 && run->decision.hides_status))
        hint_placement(run);
    if (run->caller && denials_need_user(&run->launch.report->denials))
        report_notice(run->launch.report, "%s", AGENT_ADVICE);
    return status;
}

int line_carry_out(struct line_run *run, struct err *err)
{
    const struct settings *settings = run->launch.settings;
    struct report *report = run->launch.report;
    bool on_host = run->decision.on_host;
    cli_report_decision(report, &run->decision);
    report->approval = get_approval(run);
    if (report->approval == APPROVAL_FORBIDDEN || report->approval == APPROVAL_DECLINED)
        return EXIT_REFUSED;

    struct cwd_note note;
    if (run->follows_cwd && cwd_note_begin(settings, on_host, &note, err) < 0)
        return err_result(err);
    const char *script = run->script;
    AUTO_FD int parts = -1;
    if (run->decision.leavers.len) {
        parts = run->launch.null_fd = split_begin(settings, &run->decision, &script, err);
        if (parts < 0)
            return parts;
    }
    const char *argv[] = { "bash", "-c", "--", script, NULL, NULL, NULL };
    if (run->follows_cwd) {
        argv[3] = cwd_note_script(settings->arena, &note);
        argv[4] = "bash";
        argv[5] = script;
    }
    int status = on_host ? run_on_host(run, argv, err) : run_inside(run, argv, err);
    const char *dir = run->follows_cwd ? cwd_note_take(settings->arena, &note) : NULL;
    run->end_dir = status == 0 ? dir : NULL;
    return status;
}

/* Claude Code cannot see that the line ends in grep, for which status 1 is no error. */
static bool is_forgiven(const struct line_run *run, int status)
{
    return status == 1 && run->caller && run->caller->id == AGENT_CLAUDE &&
           run->launch.report->denials.list.len == 0 &&
           claude_forgives_failure(run->launch.settings->arena, run->script);
}

static int run_line(struct arena *arena, const struct options *options, struct err *err)
{
    if (!options->line || options->operands.len > 0)
        return err_set(err, EINVAL, "usage: cordon [OPTIONS] -c LINE%s",
                       options->line ? "; quote the line, so that it is one word" : "");
    if (options->cwd_link && strchr(options->cwd_link, '/'))
        return err_set(err, EINVAL, "--cwd-link takes a name, not a path");
    if (options->worktree && !options->caller)
        return err_set(err, EINVAL, "--worktree needs --caller");

    const struct settings *settings;
    struct settings_request wanted = cli_request(options);
    struct line_run run = { .script = options->line, .follows_cwd = options->cwd_link != NULL };
    if (options->caller && agent_find(options->caller, &run.caller, err) < 0)
        return err_result(err);
    if (run.caller)
        wanted.profile =
            profile_for_call(arena, run.caller, options->session, options->worktree, false);
    if (cli_load_request(arena, &wanted, &settings, err) < 0 ||
        launch_begin(&run.launch, settings, options, options->line, err) < 0)
        return err_result(err);
    run.launch.steering.request = &wanted;

    struct line_request request = cli_line_request(arena, options->line, options->unsandboxed);
    run.decision = policy_decide_line(arena, &settings->policy, &request);
    if (run.caller && run.caller->id == AGENT_CODEX && !run.decision.on_host &&
        strstr(options->line, "apply_patch"))
        codex_offer_patching(settings);
    int status = line_carry_out(&run, err);
    if (status < 0)
        return status;
    bool forgiven = is_forgiven(&run, status);
    if (forgiven && run.follows_cwd)
        run.end_dir = request.cwd;
    if (run.end_dir && cwd_link_write(settings, options->cwd_link, run.end_dir, err) < 0)
        report_notice(run.launch.report, "%s", err->text);
    status = launch_end(&run.launch, status);
    return forgiven ? 0 : status;
}

/* The other flags may be the model's, so none of them counts. */
static int run_voucher(struct arena *arena, const char *id, struct err *err)
{
    struct places places;
    struct voucher voucher;
    struct options options;
    if (settings_locate(arena, &places, err) < 0 ||
        voucher_redeem(arena, places.state, id, &voucher, err) < 0)
        return err_result(err);
    if (voucher.cwd && (chdir(voucher.cwd) < 0 || setenv("PWD", voucher.cwd, 1) < 0))
        return err_sys(err, "enter %s", voucher.cwd);
    vec_push(arena, &voucher.arguments, NULL);
    if (options_parse(arena, (char **)voucher.arguments.items,
                      OPTIONS_POLICY | OPTIONS_LINE | OPTIONS_RUN | OPTIONS_WRAPPED, &options,
                      err) < 0)
        return err_result(err);
    return run_line(arena, &options, err);
}

int command_line(struct arena *arena, const struct options *options, struct err *err)
{
    return options->voucher ? run_voucher(arena, options->voucher, err)
                            : run_line(arena, options, err);
}
