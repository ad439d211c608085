/* cordon -c: decide about a shell line, then run it. */
#include "cli/line.h"

#include "agents/profile.h"
#include "agents/wrap.h"
#include "base/text.h"
#include "cli/approve.h"
#include "cli/commands.h"
#include "cli/cwd.h"
#include "cli/decide.h"
#include "cli/host.h"
#include "cli/load.h"

#include <errno.h>

/* A refusal is the whole answer, so --quiet does not hide it. */
static void refuse(const struct line_run *run, const char *text)
{
    const struct options *options = run->launch.options;
    report_notice(run->launch.report, "%s", text);
    if (options->quiet && !options->json)
        text_warn("%s", text);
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

    enum reply reply =
        launch->options->yes ? REPLY_YES
        : launch->settings->policy.agents_terminal
            ? REPLY_NOBODY
            : approve_line(launch->settings, launch->options, launch->report->line, decision);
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

static int run_on_host(const struct line_run *run, const char *const *argv, struct err *err)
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
    int status = result < 0 ? result : host_run(argv, err);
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
    int status = launch_sandboxed(&run->launch, argv, err);
    if (status > 0)
        hint_placement(run);
    if (run->caller && run->launch.report->denials.list.len > 0)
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
    const char *script =
        run->follows_cwd ? cwd_note_script(settings->arena, &note, run->script) : run->script;
    const char *argv[] = { "bash", "-c", "--", script, NULL };
    int status = on_host ? run_on_host(run, argv, err) : run_inside(run, argv, err);
    const char *dir = run->follows_cwd ? cwd_note_take(settings->arena, &note) : NULL;
    run->end_dir = status == 0 ? dir : NULL;
    return status;
}

int command_line(struct arena *arena, const struct options *options, struct err *err)
{
    if (!options->line || options->operands.len > 0)
        return err_set(err, EINVAL, "usage: cordon [OPTIONS] -c LINE");
    const char *line = options->encoded ? wrap_decode(arena, options->line) : options->line;
    if (!line)
        return err_set(err, EINVAL, "--encoded: a %% is not followed by the two digits of a byte");
    if (options->cwd_link && strchr(options->cwd_link, '/'))
        return err_set(err, EINVAL, "--cwd-link takes a name, not a path");

    struct settings settings;
    struct line_run run = { .script = line, .follows_cwd = options->cwd_link != NULL };
    if ((options->caller && agent_find(options->caller, &run.caller, err) < 0) ||
        cli_load(arena, options, &settings, err) < 0)
        return err_result(err);
    if (run.caller)
        profile_apply_to_line(&settings, run.caller, options->session);
    if (launch_begin(&run.launch, &settings, options, line, err) < 0)
        return err_result(err);

    struct line_request request = cli_line_request(arena, line, options->unsandboxed);
    run.decision = policy_decide_line(arena, &settings.policy, &request);
    int status = line_carry_out(&run, err);
    if (status < 0)
        return status;
    if (run.end_dir && cwd_link_write(&settings, options->cwd_link, run.end_dir, err) < 0)
        report_notice(run.launch.report, "%s", err->text);
    return launch_end(&run.launch, status);
}
