/* cordon explain: what -c would do with a line, and why. */

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "boundary/boundary.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/options.h"
#include "cli/run/decide.h"
#include "cli/screen.h"
#include "record/json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TEXT_COLUMN = 14
};

static json_t *source_json(const struct settings *settings, const struct origin *rule)
{
    return json_text(rule ? settings_show_origin(settings, rule) : NULL);
}

/* NULL unless the line is split. */
static const char *place_of(const struct line_decision *decision, const struct line_part *part)
{
    if (!decision->leavers.len)
        return NULL;
    return part->leaves ? "host" : "sandbox";
}

static void print_json(const struct settings *settings, const struct line_decision *decision)
{
    json_t *parts = json_array();
    vec_each (part, &decision->parts)
        json_array_append_new(
            parts, json_pack("{so ss* sb so so}", "text", json_text(part->text), "placement",
                             place_of(decision, part), "covered", part->exclusion != NULL,
                             "pattern", json_text(part->exclusion ? part->exclusion->text : NULL),
                             "source", source_json(settings, part->exclusion)));
    const char *reason = arena_printf(settings->arena, "%s; %s", decision->placement_reason,
                                      cli_show_permission(settings, decision));
    screen_json(json_pack(
        "{ss ss ss so so sb so so so so}", "placement", placement_name(decision), "permission",
        verdict_name(decision->permission), "verdict", coverage_name(decision->coverage), "parts",
        parts, "reason", json_text(reason), "retry", decision->is_retry, "rule",
        json_text(decision->rule ? decision->rule->text : NULL), "source",
        source_json(settings, decision->rule), "hint", json_text(decision->near_miss),
        "allow_rules", json_texts(&decision->fixes)));
}

static void print_answer(struct screen *screen, const char *label, enum style style,
                         const char *answer, const char *reason)
{
    screen_put(screen, BOLD, "%s", label);
    screen_tab(screen, TEXT_COLUMN);
    screen_put(screen, style, "%s", answer);
    screen_put(screen, PLAIN, ": ");
    screen_wrap(screen, PLAIN, "%s", reason);
    screen_end(screen);
}

static void print_text(const struct settings *settings, const struct line_decision *decision)
{
    static const enum style styles[] = {
        [VERDICT_DENY] = RED,
        [VERDICT_ASK] = YELLOW,
        [VERDICT_ALLOW] = GREEN,
    };
    struct screen screen = { 0 };
    print_answer(&screen, "Placement", decision->on_host || decision->leavers.len ? YELLOW : GREEN,
                 placement_name(decision), decision->placement_reason);
    vec_each (part, &decision->parts) {
        const char *coverage = part->exclusion ? "covered" : "uncovered";
        const char *place = place_of(decision, part);
        screen_field(&screen, place ? place : coverage, TEXT_COLUMN, part->text);
        if (part->exclusion)
            screen_field(&screen, "  by", TEXT_COLUMN, cli_show_rule(settings, part->exclusion));
        if (part->exclusion && part->program && text_among(part->program, "docker podman"))
            screen_field(&screen, "  safer", TEXT_COLUMN, BOUNDARY_CONTAINER_HINT);
    }
    screen_field(&screen, "hint", TEXT_COLUMN, decision->near_miss ? decision->near_miss : "");

    print_answer(&screen, "Permission", styles[decision->permission],
                 verdict_name(decision->permission), decision->permission_reason);
    if (decision->rule)
        screen_field(&screen, "rule", TEXT_COLUMN, cli_show_rule(settings, decision->rule));
    screen_field(&screen, "to allow", TEXT_COLUMN, cli_show_fixes(settings->arena, decision));
}

/* --ticket: KEY=value lines to paste into a request for an exclusion. */

enum {
    TICKET_COVERED = 0,
    TICKET_INCOMPLETE = 1,
    TICKET_NOT_COVERED = 2,
};

/* Escaped, so that no value can start a line of its own. */
static void print_field(const char *start, const char *value)
{
    AUTO_BUF struct buf text = { 0 };
    text_escape(&text, value);
    printf("%s%s\n", start, buf_str(&text));
}

static int incomplete(const char *why)
{
    print_field("FAIL=", why);
    return TICKET_INCOMPLETE;
}

static void print_ticket(const struct settings *settings, const char *owner, const char *line,
                         const struct line_decision *decision)
{
    AUTO_BUF struct buf files = { 0 };
    json_t *patterns = json_array(), *parts = json_array();
    vec_each (source, &settings->sources)
        if ((*source)->exists)
            buf_printf(&files, "%s%s", files.len ? "," : "", (*source)->file);
    vec_each (entry, &settings->policy.commands.excluded)
        json_array_append_new(patterns, json_text(entry->value));
    vec_each (part, &decision->parts)
        json_array_append_new(parts, json_text(part->text));

    print_field("OWNER=", owner);
    print_field("SETTINGS=", buf_str(&files));
    print_field("LINE=", line);
    fputs("PATTERNS=", stdout);
    screen_json(patterns);
    fputs("PARTS=", stdout);
    screen_json(parts);
    vec_each (part, &decision->parts)
        print_field(part->exclusion ? "PART_COVERED=True " : "PART_COVERED=False ", part->text);
    print_field("STRICT=", settings->policy.commands.strict ? "True" : "False");
    print_field("VERDICT=", coverage_name(decision->coverage));
}

/* `line` is NULL if none was given. */
static int explain_ticket(struct arena *arena, const struct options *options, const char *line,
                          struct err *err)
{
    if (options->json)
        return err_set(err, EINVAL, "choose one of --ticket and --json");
    struct options with_file = *options;
    const char *file = process_variable("CLAUDE_SETTINGS", NULL);
    if (file && access(file, F_OK) < 0)
        return incomplete(arena_printf(arena, "CLAUDE_SETTINGS names a missing file: %s", file));
    if (file)
        vec_push(arena, &with_file.settings, file);

    const struct settings *settings;
    if (cli_load(arena, &with_file, &settings, err) < 0)
        return err->code == ENOENT ? incomplete(err->text) : err_result(err);
    const char *owner =
        process_variable("SANDBOX_EXCLUSION_OWNER", settings->policy.commands.exclusion_owner);
    line = line ? line : getenv("AGENT_BASH_LINE");
    if (!owner || !owner[strspn(owner, " \t")])
        return incomplete("no owner: set SANDBOX_EXCLUSION_OWNER or cordon.exclusionOwner");
    if (!line || !*line)
        return incomplete("no line: give one, or set AGENT_BASH_LINE");

    if (!options->quiet)
        cli_print_warnings(settings);
    struct line_decision decision = cli_decide_as_asked(settings, options, line);
    print_ticket(settings, owner, line, &decision);
    return decision.coverage == EVERY_PART_MATCHED_PATTERN ? TICKET_COVERED : TICKET_NOT_COVERED;
}

static int refuse_words(const struct options *options, struct err *err)
{
    AUTO_BUF struct buf line = { 0 }, quoted = { 0 };
    buf_puts(&line, options->line ? options->line : "");
    vec_each (word, &options->operands)
        buf_printf(&line, "%s%s", line.len ? " " : "", *word);
    text_shell_quote(&quoted, buf_str(&line));
    return err_set(err, EINVAL, "explain takes one line, in quotes: cordon explain %s",
                   quoted.data);
}

int command_explain(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len + (options->line != NULL) > 1)
        return refuse_words(options, err);
    const char *line = options->operands.len ? options->operands.items[0] : options->line;
    if (options->ticket)
        return explain_ticket(arena, options, line, err);
    if (!line)
        return err_set(err, EINVAL, "usage: cordon explain [OPTIONS] LINE");

    const struct settings *settings;
    if (cli_load(arena, options, &settings, err) < 0)
        return err_result(err);
    if (!options->quiet)
        cli_print_warnings(settings);
    struct line_decision decision = cli_decide_as_asked(settings, options, line);
    (options->json ? print_json : print_text)(settings, &decision);
    return 0;
}
