/* The decision procedure: placement, then the first step that has an answer. */
#include "base/mem.h"
#include "base/text.h"
#include "line/programs.h"

struct question {
    const struct line *line;
    const struct command_policy *rules;
    bool auto_allow;
    struct line_decision *out;
};

static bool answer(const struct question *q, enum verdict verdict, const struct origin *rule,
                   const char *reason)
{
    q->out->permission = verdict;
    q->out->rule = rule;
    q->out->permission_reason = reason;
    return true;
}

static bool answer_about(const struct question *q, enum verdict verdict, const struct origin *rule,
                         const char *what, const char *why)
{
    return answer(q, verdict, rule,
                  arena_printf(q->line->arena, "%s %s", line_quote(q->line, what), why));
}

/* What is not read cannot be held to the deny rules. */
static bool refuse_too_large(const struct question *q)
{
    return q->line->tree->too_large &&
           answer(q, VERDICT_DENY, NULL,
                  arena_printf(q->line->arena, "the line is past cordon's limits (%s)",
                               q->line->tree->error));
}

static bool deny_by_rule(const struct question *q)
{
    const char *what;
    const struct text_rule *rule = rules_find_bare(&q->rules->deny.bash);
    if (rule)
        return answer(q, VERDICT_DENY, &rule->origin, "every line is denied");
    rule = rules_restrict(q->line, &q->rules->deny.bash, &what);
    return rule && answer_about(q, VERDICT_DENY, &rule->origin, what, "is denied");
}

/* The targets of redirections, and the operands of the programs that are known. */
static struct targets named_files(const struct line *line, bool contents_only)
{
    struct targets files = targets_of_streams(line);
    vec_each (part, &line->parts) {
        struct usage usage = program_usage(line, part->inner, part->dirs);
        vec_each (file, &usage.files)
            if (!contents_only || !usage.only_looks)
                vec_push(line->arena, &files, *file);
    }
    return files;
}

static bool deny_by_file(const struct question *q)
{
    if (!q->rules->deny.read.len && !q->rules->deny.edit.len)
        return false;
    /* The sandbox refuses just the denied files among a glob's, and the rest of the line works. */
    bool unconfined = q->out->on_host || q->line->policy->files.disabled;
    struct targets files = named_files(q->line, true);
    vec_each (file, &files) {
        const struct origin *rule = target_denied(q->line, file);
        if (rule)
            return answer_about(q, VERDICT_DENY, rule, file->text, "is denied");
        if (unconfined && (rule = target_matches_denied(q->line, file)))
            return answer_about(q, VERDICT_DENY, rule, file->text, "matches a file that is denied");
    }
    return false;
}

static bool ask_by_rule(const struct question *q)
{
    const char *what;
    const struct text_rule *rule = rules_restrict(q->line, &q->rules->ask.bash, &what);
    if (rule)
        return answer_about(q, VERDICT_ASK, &rule->origin, what, "needs approval");
    rule = q->auto_allow ? NULL : rules_find_bare(&q->rules->ask.bash);
    return rule &&
           answer(q, VERDICT_ASK, &rule->origin, "a line that is not auto-allowed needs approval");
}

static bool ask_for_removal(const struct question *q)
{
    const char *operand = removal_find_critical(q->line);
    return operand && answer_about(q, VERDICT_ASK, NULL, operand,
                                   "is a critical removal, which no rule or mode approves");
}

/* On the host, nothing would keep a search out of the denied files that it comes to. */
static bool ask_for_host_search(const struct question *q)
{
    if (!q->out->on_host || !q->rules->deny.read.len)
        return false;
    vec_each (part, &q->line->parts) {
        struct usage usage = program_usage(q->line, part->inner, part->dirs);
        vec_each (file, &usage.files) {
            /* After a pipe, `rg` with no operand searches its input. */
            bool is_piped = !file->word && part->node != part->node->parent->child &&
                            text_is(argv_name(part->inner), "rg");
            if (usage.descends && !is_piped && target_holds_denied(q->line, file))
                return answer_about(q, VERDICT_ASK, NULL, file->text,
                                    "would be searched on the host, and may hold denied files");
        }
    }
    return false;
}

static bool ask_for_blocked_read(const struct question *q)
{
    const struct line *line = q->line;
    if (!q->rules->read_block || (q->rules->read_block_enforced && !q->out->on_host))
        return false;
    if (line->tree->error || line->moves > 1 ||
        line->kinds & (1U << SHELL_SUBSHELL | 1U << SHELL_SUBSTITUTION))
        return answer(
            q, VERDICT_ASK, NULL,
            "reads are blocked outside the working directories, and the line's cannot be traced");
    if (q->out->is_retry && !approval_has_rules(line))
        return answer(
            q, VERDICT_ASK, NULL,
            "reads are blocked outside the working directories, and a retry could make them");
    struct targets files = named_files(line, false);
    vec_each (file, &files)
        if (file->reads && !target_is_inside(line, file))
            return answer_about(q, VERDICT_ASK, NULL, file->text,
                                "is outside the working directories, where reads are blocked");
    return false;
}

static bool allow_without_rules(const struct question *q)
{
    if (q->auto_allow)
        return answer(q, VERDICT_ALLOW, NULL, "sandboxed lines are auto-allowed");
    return q->line->policy->mode == MODE_BYPASS && !q->out->is_retry &&
           answer(q, VERDICT_ALLOW, NULL, "the mode is bypassPermissions");
}

/* The regular flow. bypassPermissions skips its questions, but not the sandbox's boundary. */
static void approve_by_rules(const struct question *q)
{
    struct line_decision *out = q->out;
    if (q->line->tree->error)
        answer(q, VERDICT_ASK, NULL, "no rule approves a line that cannot be parsed");
    else
        approval_decide(q->line, out);
    if (out->permission != VERDICT_ASK || q->line->policy->mode != MODE_BYPASS)
        return;
    answer(q, VERDICT_DENY, NULL,
           arena_printf(q->line->arena,
                        "in bypassPermissions only an allow rule lets a retry out of the sandbox, "
                        "and %s",
                        out->permission_reason));
    vec_each (fix, &out->fixes)
        out->permission_reason =
            arena_printf(q->line->arena, "%s%s %s", out->permission_reason,
                         fix == out->fixes.items ? "; the user can allow" : " and", *fix);
}

static void split(const struct line *line, struct line_decision *out)
{
    const struct policy *policy = line->policy;
    /* There, cordon's own program is not at hand to stand in. */
    if (policy->boundary.image.root || policy->boundary.vm.wanted)
        return;
    struct leavers leavers = split_find(line, out, policy_decide_line);
    if (!leavers.len)
        return;
    if (!policy->commands.split_lines) {
        out->near_miss = arena_printf(line->arena, "%s, or set cordon.splitLines", out->near_miss);
        return;
    }
    out->leavers = leavers;
    out->near_miss = NULL;
    out->placement_reason = arena_printf(
        line->arena, "by splitLines, %s%s on the host and the rest in the sandbox",
        line_quote(line, leavers.items[0].text),
        leavers.len > 1 ? arena_printf(line->arena, " and %zu more run", leavers.len - 1)
                        : " runs");
}

static void place(const struct line *line, struct line_decision *out)
{
    exclusion_decide(line, out);
    if (line->request->retry && !line->policy->commands.strict) {
        out->on_host = out->is_retry = true;
        out->placement_reason = "it is an unsandboxed retry";
        out->near_miss = NULL;
    } else if (line->request->retry && !out->on_host) {
        out->placement_reason = arena_printf(
            line->arena, "%s, and allowUnsandboxedCommands is false, so the retry is ignored",
            out->placement_reason);
    }
}

struct line_decision policy_decide_line(struct arena *arena, const struct policy *policy,
                                        const struct line_request *request)
{
    static bool (*const steps[])(const struct question *) = {
        refuse_too_large, deny_by_rule,        deny_by_file,         ask_by_rule,
        ask_for_removal,  ask_for_host_search, ask_for_blocked_read, allow_without_rules,
    };
    struct dirs start = { .paths = { request->cwd ? request->cwd : policy->places.project },
                          .count = 1 };
    struct line line = line_read(arena, policy, request, request->line, &start);
    struct line_decision out = { .may_move = line.moves || line.tree->doubts || line.tree->error };
    place(&line, &out);
    split(&line, &out);

    bool eligible = !out.on_host && policy->commands.auto_allow && policy->mode != MODE_PLAN;
    /* The sandbox is the boundary, so auto-allow is lost only where a rule could be dodged. */
    struct question question = { &line, &policy->commands,
                                 eligible && !rules_could_be_dodged(&line), &out };
    size_t step = 0;
    while (step < COUNT(steps) && !steps[step](&question))
        step++;
    if (step == COUNT(steps))
        approve_by_rules(&question);

    if (out.permission == VERDICT_ASK && eligible && !question.auto_allow)
        out.permission_reason =
            arena_printf(arena, "the line could hide a command from a deny or ask rule, and %s",
                         out.permission_reason);
    if (out.permission == VERDICT_ASK && policy->mode == MODE_DONT_ASK) {
        out.permission = VERDICT_DENY;
        out.permission_reason =
            arena_printf(arena, "the mode is dontAsk, and %s", out.permission_reason);
    }
    split_restrict(arena, &out);
    return out;
}
