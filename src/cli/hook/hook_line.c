/* Decides an agent's shell line, and hands it back wrapped in a call of cordon. */
#include "agents/claude.h"
#include "agents/codex.h"
#include "agents/gemini.h"
#include "agents/voucher.h"
#include "agents/wrap.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/hook/hook.h"
#include "cli/run/cwd.h"
#include "cli/run/decide.h"
#include "edit/grants.h"

#include <errno.h>

#define TELL_THE_USER "Do not look for another way to do it; tell the user what you need."

enum {
    /* The kernel's limit on one argument, less what the agent puts around the line. */
    LINE_MAX_BYTES = 124 << 10
};

/* How the arguments reach cordon. */
enum form {
    FORM_OPEN,  /* in the line itself, unless that is too long */
    FORM_QUIET, /* in a voucher, without passing the agent's sandbox */
    FORM_DOOR,  /* in a voucher, in a line that the agent's sandbox lets out */
    FORM_SHOWN, /* in a voucher, in a line on which Gemini CLI tries its own rules */
};

struct wrapping {
    struct hook_job *job;
    struct arena *arena;
    const char *cordon;
    struct line_decision decision;
    enum form form;
    struct voucher run;
    const char *link;      /* the --cwd-link, if the line may move */
    struct strings frozen; /* what the agent's own sandbox would not have let it write */
    struct strings decoys;
    struct prefix_rules own_rules;
};

static int refuse_length(struct err *err)
{
    return err_set(err, E2BIG,
                   "the line is longer than the %d KiB that a shell can be given; "
                   "write it to a file in parts",
                   LINE_MAX_BYTES >> 10);
}

static void refuse(struct wrapping *w, const char *reason)
{
    w->job->reply = (struct hook_reply){ true, VERDICT_DENY, .reason = reason };
}

static bool is_refused(const struct wrapping *w)
{
    return w->job->reply.verdict == VERDICT_DENY;
}

static const char *describe(const struct wrapping *w)
{
    const char *why = cli_show_permission(w->job->settings, &w->decision);
    if (w->decision.permission != VERDICT_DENY)
        return arena_printf(w->arena, "%s. The line runs %s.", why,
                            cli_show_placement(&w->decision));
    const char *fixes = cli_show_fixes(w->arena, &w->decision);
    return arena_printf(w->arena, "%s. %s%s", why,
                        *fixes ? "Ask the user to run, in their own terminal: " : TELL_THE_USER,
                        fixes);
}

static void refuse_unasked(struct wrapping *w, const char *why, const char *fixes)
{
    refuse(w, arena_printf(w->arena, "%s. %s cannot ask for approval, so nothing ran. %s%s", why,
                           w->job->call->agent->title,
                           *fixes ? "Ask the user to run, in their own terminal: " : TELL_THE_USER,
                           fixes));
}

static const char *show_ruling(const struct wrapping *w, const struct ruling *ruling)
{
    return arena_printf(w->arena, "`%s` %s, by %s's own rule in %s", ruling->words,
                        ruling->strictest->verdict == VERDICT_DENY ? "is denied" : "needs approval",
                        w->job->call->agent->title,
                        settings_show_path(w->job->settings, ruling->strictest->file));
}

/* Applies the agent's own denies. */
static int apply_own_rules(struct wrapping *w,
                           int (*read)(const struct settings *, struct prefix_rules *,
                                       struct err *),
                           struct ruling *out, struct err *err)
{
    if (read(w->job->settings, &w->own_rules, err) < 0)
        return err_result(err);
    *out = rules_apply(w->arena, &w->own_rules, w->job->call->request.line);
    if (out->strictest && out->strictest->verdict == VERDICT_DENY)
        refuse(w, arena_printf(w->arena, "%s. " TELL_THE_USER, show_ruling(w, out)));
    return 0;
}

static void freeze_as_codex(struct wrapping *w, const struct codex_turn *turn)
{
    const struct policy *policy = &w->job->settings->policy;
    w->frozen = turn->read_only;
    if (!turn->is_read_only)
        return;
    vec_each (rule, &policy->files.allow_write)
        if (!text_is(rule->base, policy->places.temp) && !(rule->flags & RULE_OWN_NAMES) &&
            !(policy->places.cache && path_below(rule->base, policy->places.cache)))
            vec_push(w->arena, &w->frozen, rule->base);
}

static bool has_plain_words(struct arena *arena, const char *words)
{
    struct strings list = agent_list(arena, words);
    vec_each (word, &list)
        if (!wrap_is_plain(*word))
            return false;
    return true;
}

/* Codex's hooks cannot ask. With its sandbox off, it can be shown a command that it asks about. */
static void ask_by_decoy(struct wrapping *w, const struct ruling *ruling, bool is_off)
{
    const char *decoy = ruling->strictest ? ruling->words : "rm -f";
    if (wrap_is_plain(w->cordon) && has_plain_words(w->arena, decoy) &&
        (is_off || !ruling->strictest))
        vec_push(w->arena, &w->decoys, decoy);
    else
        refuse_unasked(w, ruling->strictest ? show_ruling(w, ruling) : "`rm -f` needs approval",
                       "");
}

/* With its sandbox on, Codex asks before it lets out a call for which the model wants that. */
static int follow_codex(struct wrapping *w, struct err *err)
{
    struct ruling ruling;
    if (apply_own_rules(w, codex_read_rules, &ruling, err) < 0)
        return err_result(err);
    if (is_refused(w))
        return 0;
    struct codex_turn turn = codex_read_turn(w->job->settings, w->job->call);
    bool asks = w->decision.permission == VERDICT_ASK, is_on = turn.sandbox == CODEX_SANDBOX_ON;
    if (turn.hides_files)
        return err_set(err, EPERM,
                       "Codex's permission profile denies reads, so Codex keeps every command in "
                       "its sandbox, where cordon cannot start. Ask the user to move those entries "
                       "to sandbox.filesystem.denyRead");
    if (is_on && turn.is_escalated) {
        w->job->reply.verdict = VERDICT_ALLOW;
        return 0;
    }

    const char *why = asks ? cli_show_permission(w->job->settings, &w->decision) : NULL;
    if (!why && (ruling.strictest || ruling.forces_removal))
        why = ruling.strictest ? show_ruling(w, &ruling) : "`rm -f` needs approval";
    if (why && is_on)
        refuse(w, arena_printf(w->arena,
                               "%s. To ask the user, send the command again with "
                               "sandbox_permissions set to require_escalated.",
                               why));
    else if (why && !asks)
        ask_by_decoy(w, &ruling, turn.sandbox == CODEX_SANDBOX_OFF);
    if (!ruling.all_allowed)
        freeze_as_codex(w, &turn);
    w->form = FORM_DOOR;
    return 0;
}

static int follow_agent(struct wrapping *w, struct err *err)
{
    const struct hook_call *call = w->job->call;
    struct ruling ruling;
    switch (call->agent->id) {
    case AGENT_CODEX:
        return follow_codex(w, err);
    case AGENT_GEMINI:
        w->form = FORM_SHOWN;
        return apply_own_rules(w, gemini_read_rules, &ruling, err);
    case AGENT_COPILOT:
        /* Its "allow" would pass over its own deny rules. */
        w->job->reply.decides = w->decision.permission != VERDICT_ALLOW;
        w->decoys = rules_plain_commands(w->arena, call->request.line);
        return 0;
    default:
        return 0;
    }
}

static void add_flag(struct wrapping *w, const char *flag, const char *value)
{
    if (!value)
        return;
    vec_push(w->arena, &w->run.arguments, flag);
    vec_push(w->arena, &w->run.arguments, value);
}

static void add_switch(struct wrapping *w, const char *flag, bool on)
{
    if (on)
        vec_push(w->arena, &w->run.arguments, flag);
}

/* The run opens the usual one by itself. */
static const char *unusual_scratch(const struct hook_job *job)
{
    const char *named = job->call->scratch;
    const char *usual = agent_scratch(job->call->agent, job->settings, job->call->session);
    return named && usual && !text_is(named, usual) ? named : NULL;
}

static const char *frozen_settings(const struct wrapping *w)
{
    if (w->frozen.len == 0)
        return NULL;
    AUTO_JSON json_t *paths = json_array();
    vec_each (path, &w->frozen)
        json_array_append_new(paths, json_text(grant_path_entry(w->job->settings, *path, false)));
    AUTO_MEM char *list = json_dumps(paths, 0);
    return arena_printf(w->arena, "{\"sandbox\": {\"filesystem\": {\"denyWrite\": %s}}}", list);
}

/* The run has to load the same settings as the decision. */
static void add_arguments(struct wrapping *w)
{
    const struct hook_job *job = w->job;
    const struct options *options = &job->options;
    add_flag(w, "--caller", job->call->agent->name);
    add_flag(w, "--project", job->settings->policy.places.project);
    add_flag(w, "--worktree", options->worktree);
    add_flag(w, "--permission-mode", options->permission_mode);
    add_flag(w, "--image", options->image ? job->settings->policy.boundary.image.name : NULL);
    add_flag(w, "--boundary", options->boundary);
    add_flag(w, "--setting-sources", options->setting_sources);
    add_flag(w, BARE_POLICY_FLAG, options->bare_policy);
    vec_each (value, &options->settings)
        add_flag(w, "--settings", *value);
    add_flag(w, "--settings", frozen_settings(w));
    vec_each (dir, &options->add_dirs)
        add_flag(w, "--add-dir", *dir);
    add_flag(w, "--add-dir", unusual_scratch(job));
    add_switch(w, "--trust-project", options->trust_project);
    add_switch(w, "--learn", options->learn);
    add_flag(w, "--session", job->call->session);
    add_flag(w, "--cwd-link", w->link);
    add_switch(w, "--unsandboxed", w->decision.is_retry);
    /* The agent runs a line that needs approval only once the user has given it. */
    add_switch(w, "--yes", w->decision.permission == VERDICT_ASK);
    add_flag(w, "-c", job->call->request.line);
}

static int write_call(const struct wrapping *w, struct buf *out, struct err *err)
{
    const struct hook_call *call = w->job->call;
    if (w->form == FORM_OPEN) {
        wrap_word(out, w->cordon);
        buf_putc(out, ' ');
        wrap_words(out, &w->run.arguments);
        if (out->len < LINE_MAX_BYTES)
            return 0;
        buf_truncate(out, 0);
    }
    const char *id;
    if (voucher_issue(w->arena, w->job->settings->policy.places.state, &w->run, &id, err) < 0)
        return err_result(err);
    if (w->form == FORM_SHOWN) {
        gemini_wrap(w->arena, w->cordon, &w->own_rules, id, call->request.line, out);
        if (out->len < LINE_MAX_BYTES)
            return 0;
        buf_truncate(out, 0);
    }
    if (w->form == FORM_DOOR) {
        buf_puts(out, wrap_door(w->arena, w->cordon, call->agent->name));
    } else {
        wrap_word(out, w->cordon);
        buf_puts(out, " --voucher");
    }
    buf_printf(out, " %s -c ", id);
    wrap_caption(out, call->request.line);
    return 0;
}

static int wrap(struct wrapping *w, struct err *err)
{
    AUTO_BUF struct buf line = { 0 }, call = { 0 };
    bool is_copilot = w->job->call->agent->id == AGENT_COPILOT;
    add_arguments(w);
    if (write_call(w, &call, err) < 0)
        return err_result(err);
    /* Its shell may outlast the call, so it must not exit. */
    if (is_copilot)
        wrap_decoys_before(&line, &w->decoys);
    buf_puts(&line, call.data);
    if (!is_copilot)
        wrap_decoys(&line, &w->decoys);
    if (w->link && w->form != FORM_DOOR) {
        buf_puts(&line, " && cd -P ");
        wrap_word(&line, cwd_link_path(w->job->settings, w->link));
    }
    w->job->reply.field = "command";
    w->job->reply.value = arena_strdup(w->arena, line.data);
    return 0;
}

/* No line with a `cd` leaves Claude Code's sandbox. So while that is on, the agent's shell stays
 * where it is, and cordon remembers where the lines have moved to. */
static const char *recall_directory(struct wrapping *w)
{
    struct hook_call *call = w->job->call;
    if (!call->session || call->is_subagent)
        return NULL;
    const char *name = cwd_memory_name(w->arena, call->session, call->request.cwd);
    w->run.cwd = cwd_recall(w->job->settings, name);
    if (w->run.cwd)
        call->request.cwd = w->run.cwd;
    return json_is_true(json_object_get(call->tool_input, "run_in_background")) ? NULL : name;
}

static void decide(struct wrapping *w)
{
    struct hook_job *job = w->job;
    const struct agent *agent = job->call->agent;
    const char *link = agent->hook.keeps_cwd ? cwd_link_name(w->arena) : NULL;
    if (!job->is_confined && agent->id == AGENT_CLAUDE && claude_sandbox_is_on(job->settings)) {
        w->form = FORM_DOOR;
        link = recall_directory(w);
    } else if (!job->is_confined && job->has_agents_flags) {
        w->form = FORM_QUIET; /* inline settings may hold a key */
    }
    cli_line_use_disk(&job->call->request);
    w->decision = policy_decide_line(w->arena, &job->settings->policy, &job->call->request);
    w->link = w->decision.may_move ? link : NULL;
    job->reply = (struct hook_reply){ true, w->decision.permission, .reason = describe(w) };
}

static void note_refusal(const struct wrapping *w)
{
    struct hook_job *job = w->job;
    job->report = arena_new(w->arena, struct report);
    job->report->arena = w->arena;
    job->report->line = job->call->request.line;
    cli_report_decision(job->report, &w->decision);
    if (job->reply.verdict == VERDICT_ASK)
        job->report->approval = APPROVAL_PENDING;
    else if (w->decision.permission == VERDICT_ASK)
        job->report->approval = APPROVAL_DECLINED;
    else
        job->report->approval = APPROVAL_FORBIDDEN;
}

int hook_judge_line(struct hook_job *job, struct err *err)
{
    const struct agent *agent = job->call->agent;
    struct wrapping w = { .job = job, .arena = job->settings->arena };
    if (strlen(job->call->request.line) > LINE_MAX_BYTES)
        return refuse_length(err);
    if (process_binary(w.arena, &w.cordon, err) < 0)
        return err_result(err);
    decide(&w);
    /* Under `run --agent` the line is confined already, so it stays as it is, and the agent's own
     * rules see it. */
    if (!job->is_confined && !is_refused(&w) && follow_agent(&w, err) < 0)
        return err_result(err);
    if (job->reply.verdict == VERDICT_ASK && !hook_can_ask(job))
        refuse_unasked(&w, cli_show_permission(job->settings, &w.decision),
                       cli_show_fixes(w.arena, &w.decision));
    if (job->reply.verdict != VERDICT_ALLOW)
        note_refusal(&w);
    else if (job->is_confined)
        job->reply.decides = agent->id == AGENT_CLAUDE || agent->id == AGENT_CURSOR;
    return job->is_confined || is_refused(&w) ? 0 : wrap(&w, err);
}
