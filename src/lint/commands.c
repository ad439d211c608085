/* Exclusions and Bash rules: patterns that match more, or less, than they seem to. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "line/command.h"
#include "lint/checks.h"
#include "record/history.h"

#include <ctype.h>
#include <stdlib.h>

#define WRAPPERS "timeout time nice nohup stdbuf env command builtin setsid ionice flock watch"
#define INTERPRETERS                                                                               \
    "sh bash dash zsh ksh fish python python2 python3 node deno bun perl ruby php lua awk find "   \
    "npx bunx uvx busybox pwsh"
/* These take orders from files that a sandboxed command can write. */
#define BUILD_TOOLS                                                                                \
    "make just cmake ninja bazel npm yarn pnpm uv pip pip3 poetry pytest tox cargo go gradle mvn " \
    "dotnet bundle rake composer git pre-commit terraform"
#define NETWORK_TOOLS "curl wget nc ncat netcat telnet ssh scp sftp ftp"

enum {
    RECENT_SECONDS = 7 * 86400,
    RECENT_LINES_MAX = 2000,
};

struct pattern {
    const char *first;   /* its first word, less a final wildcard */
    const char *program; /* the same without a directory */
    const char *rest;
    bool any_arguments; /* nothing but a wildcard follows */
};

static struct pattern split(struct arena *arena, const char *text)
{
    text += strspn(text, " \t");
    size_t len = strcspn(text, " \t");
    struct pattern pattern = { .rest = text + len + strspn(text + len, " \t") };
    bool starred = !*pattern.rest && len > 1 && text[len - 1] == '*';
    len -= starred ? 1U + (text[len - 2] == ':') : 0;
    pattern.first = arena_strndup(arena, text, len);
    pattern.program = path_leaf(pattern.first);
    pattern.any_arguments = starred || text_is(pattern.rest, "*");
    return pattern;
}

static struct line_decision decide(const struct lint *lint, const char *line)
{
    return policy_decide_line(lint->arena, &lint->s->policy,
                              &(struct line_request){ .line = line });
}

/* The entry alone, tried on a line that it matches as text. */
static struct line_decision try_alone(const struct lint *lint, const struct entry *entry)
{
    char *line = arena_strdup(lint->arena, entry->value);
    if (text_ends(line, ":*"))
        line[strlen(line) - 2] = ' ';
    for (char *star = line; (star = strchr(star, '*'));)
        *star = 'x';
    struct text_rule only = { entry->value, entry->origin };
    struct policy policy = { .places = lint->s->policy.places,
                             .commands.excluded = { &only, 1, 1 } };
    return policy_decide_line(lint->arena, &policy, &(struct line_request){ .line = line });
}

/* "python3.12" is python3. */
static bool is_interpreter(struct arena *arena, const char *program)
{
    return text_among(arena_strndup(arena, program, strcspn(program, ".")), INTERPRETERS);
}

static bool frees_everything(const struct lint *lint, const struct entry *entry,
                             const struct pattern *pattern)
{
    if (pattern->first[0] == '*')
        return true;
    /* Only options and numbers stand between the program and a wildcard: `timeout 5 *`, `perl -e
     * *`. */
    const char *rest = pattern->rest;
    while (*rest == '-' || isdigit((unsigned char)*rest))
        rest += strcspn(rest, " *") + strspn(rest + strcspn(rest, " *"), " ");
    bool open = pattern->any_arguments || text_is(rest, "*");
    if (text_among(pattern->program, WRAPPERS))
        return open;
    if (is_interpreter(lint->arena, pattern->program))
        return open || *rest == '*' || !*pattern->rest;
    char *names = arena_strdup(lint->arena, INTERPRETERS);
    for (char *name; (name = strsep(&names, " "));)
        if (command_pattern_matches(entry->value, arena_printf(lint->arena, "%s x", name)))
            return true;
    return false;
}

static bool runs_project_content(const struct lint *lint, const struct pattern *pattern)
{
    const struct policy *policy = &lint->s->policy;
    const char *in_home = text_after(pattern->first, "~/");
    if (strchr(pattern->first, '/') &&
        path_rules_find(&policy->files.allow_write,
                        path_resolve(lint->arena,
                                     in_home ? policy->places.home : policy->places.project,
                                     in_home ? in_home : pattern->first, NULL)))
        return true;
    /* Git's hooks and configuration are protected, but on the host it checks out any file. */
    if (text_is(pattern->program, "git"))
        return pattern->any_arguments;
    return text_among(pattern->program, BUILD_TOOLS) ||
           (is_interpreter(lint->arena, pattern->program) && !strchr("/~", pattern->rest[0]));
}

static bool lint_dead_exclusion(struct lint *lint, const struct entry *entry,
                                const struct pattern *pattern)
{
    if (text_among(pattern->program, "cd pushd popd")) {
        lint_entry(lint, entry, WARNING, "cd-exclusion",
                   "frees nothing: a line that changes directory always stays in the sandbox",
                   "remove it, and run the excluded command without cd");
        return true;
    }
    struct line_decision decision = try_alone(lint, entry);
    if (!decision.on_host)
        lint_entry(lint, entry, WARNING, "dead-exclusion",
                   arena_printf(lint->arena, "frees nothing: %s",
                                decision.coverage == SHAPE_STAYS_SANDBOXED
                                    ? decision.placement_reason
                                    : "an entry is matched against one plain command at a time"),
                   text_after(entry->value, "Bash(")
                       ? "write the pattern without Bash( )"
                       : "name the command alone, as in \"docker *\"");
    return !decision.on_host;
}

void lint_exclusion(struct lint *lint, const struct entry *entry)
{
    if (entry->key != KEY_EXCLUDED_COMMANDS)
        return;
    struct pattern pattern = split(lint->arena, entry->value);
    if (lint_dead_exclusion(lint, entry, &pattern))
        return;
    if (frees_everything(lint, entry, &pattern))
        lint_entry(lint, entry, ERROR, "broad-exclusion",
                   pattern.first[0] == '*' && pattern.first[1]
                       ? "starts with a wildcard, which any program and its arguments can fill"
                       : "lets any code run outside the sandbox",
                   "name one program, by its whole name or path, that cannot run others");
    else if (text_among(pattern.program, WRAPPERS))
        lint_entry(lint, entry, WARNING, "wrapped-exclusion",
                   "matches only behind that wrapper, and never in Claude Code's own sandbox",
                   "name the command itself");
    else if (!strpbrk(entry->value, " *") &&
             !decide(lint, arena_printf(lint->arena, "%s x", entry->value)).on_host)
        lint_entry(lint, entry, WARNING, "exact-exclusion",
                   "matches only the command with no arguments",
                   arena_printf(lint->arena, "write \"%s *\"", entry->value));
    else if (runs_project_content(lint, &pattern))
        lint_entry(
            lint, entry, WARNING, "exclusion-runs-project",
            "can run code outside the sandbox that a sandboxed command has prepared",
            "remove it and allow the paths and hosts that it needs; cordon stats names them");
}

/* `line` is one that the user runs. Reports an exclusion that would cover it but for a wrapper. */
static void lint_wrapped_use(struct lint *lint, const char *line)
{
    struct line_decision decision = decide(lint, line);
    vec_each (part, &decision.parts) {
        const char *inner =
            part->program && !part->exclusion && !text_after(part->text, part->program)
                ? strstr(part->text, arena_printf(lint->arena, " %s", part->program))
                : NULL;
        vec_each (entry, &lint->s->entries)
            if (inner && entry->key == KEY_EXCLUDED_COMMANDS && !entry->drop &&
                command_pattern_matches(entry->value, inner + 1))
                lint_entry(lint, entry, WARNING, "wrapper-defeats-exclusion",
                           arena_printf(lint->arena,
                                        "does not cover `%.100s`, which stays in the sandbox",
                                        part->text),
                           "run the command with nothing in front of it");
    }
}

static void collect_line(void *context, const struct past_run *run)
{
    json_t *lines = context;
    if (!run->on_host && run->status != 0 && json_object_size(lines) < RECENT_LINES_MAX)
        json_object_set_new_nocheck(lines, run->line, json_true());
}

void lint_exclusions(struct lint *lint)
{
    const struct policy *policy = &lint->s->policy;
    const struct entry *first = settings_find(lint->s, KEY_EXCLUDED_COMMANDS, SCOPES_ALL);
    if (!first)
        return;
    vec_each (rule, &policy->commands.allow.bash)
        lint_wrapped_use(lint, rule->value);

    /* The log is only evidence; lint does without it if it cannot be read. */
    AUTO_JSON json_t *lines = json_object();
    struct history_filter recent = { time(NULL) - RECENT_SECONDS,
                                     .project = policy->places.project };
    history_read(&policy->places, &recent, collect_line, lines, &(struct err){ 0 });
    for (void *at = json_object_iter(lines); at; at = json_object_iter_next(lines, at))
        lint_wrapped_use(lint, json_object_iter_key(at));

    if (!process_variable("SANDBOX_EXCLUSION_OWNER", policy->commands.exclusion_owner))
        lint_add(lint, (struct finding){
                           "no-owner",
                           false,
                           { first->origin.scope, first->origin.file, first->origin.key, "" },
                           "nobody is named as the owner of these exclusions",
                           "add \"cordon\": {\"exclusionOwner\": \"NAME\"}",
                           { 0 } });
}

void lint_rule(struct lint *lint, const struct entry *entry)
{
    if (entry->feeds != KEY_BASH_RULES)
        return;
    struct pattern pattern = split(lint->arena, entry->value);
    const char *text = entry->value;
    if (text_after(text, "Bash(")) {
        lint_entry(lint, entry, WARNING, "nested-rule", "never matches: it names the tool twice",
                   "write one Bash( ), which cordon deny command adds by itself");
    } else if (entry->key == KEY_ALLOW) {
        if (text_is(text, "*") && !lint->s->policy.commands.strict)
            lint_entry(lint, entry, WARNING, "allows-every-retry",
                       "also approves every retry outside the sandbox, without a question",
                       "remove it, or run cordon mode strict on");
    } else if (entry->key == KEY_DENY && text_is(text, "*")) {
        if (lint->s->policy.commands.allow.bash.len > 0)
            lint_entry(lint, entry, WARNING, "deny-beats-allow",
                       "refuses every line: no allow rule makes an exception to a deny",
                       "remove it; the mode dontAsk refuses what is not allowed");
    } else if (!strpbrk(text, "'\"\\") && (strpbrk(text, "|;") || strstr(text, "&&"))) {
        lint_entry(lint, entry, WARNING, "compound-rule",
                   "matches only quoted text: a rule sees one command of a line at a time",
                   "write a rule for the one command that matters");
    } else if (*text && strchr("<>", text[strspn(text, " 0123456789&")]) && strpbrk(text, "<>")) {
        lint_entry(lint, entry, WARNING, "redirection-rule",
                   "misses `echo x > FILE`: a pattern starts at the command's name",
                   "write an Edit or Read rule for the files that matter");
    } else if (entry->key == KEY_DENY && text_among(pattern.program, NETWORK_TOOLS)) {
        lint_entry(lint, entry, WARNING, "command-as-network-rule",
                   "is matched as text and closes no host: other programs can still connect",
                   "limit hosts with sandbox.network.allowedDomains and deniedDomains");
    }
}

struct findings lint_command_entry(const struct settings *settings, const struct entry *entry)
{
    struct lint lint = { settings, settings->arena, { 0 } };
    lint_exclusion(&lint, entry);
    lint_rule(&lint, entry);
    return lint.findings;
}
