/* cordon explain: what -c would do with a line, and why. */
#include "cli/run/explain.h"

#include "base/path.h"
#include "base/text.h"
#include "boundary/boundary.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/screen.h"
#include "record/json.h"

#include <errno.h>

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
    json_t *parts = json_array(), *fixes = json_array();
    vec_each (part, &decision->parts)
        json_array_append_new(
            parts, json_pack("{so ss* sb so so}", "text", json_text(part->text), "placement",
                             place_of(decision, part), "covered", part->exclusion != NULL,
                             "pattern", json_text(part->exclusion ? part->exclusion->text : NULL),
                             "source", source_json(settings, part->exclusion)));
    vec_each (fix, &decision->fixes)
        json_array_append_new(fixes, json_text(*fix));
    const char *reason = arena_printf(settings->arena, "%s; %s", decision->placement_reason,
                                      cli_show_permission(settings, decision));
    screen_json(json_pack("{ss ss ss so so sb so so so so}", "placement", placement_name(decision),
                          "permission", verdict_name(decision->permission), "verdict",
                          coverage_name(decision->coverage), "parts", parts, "reason",
                          json_text(reason), "retry", decision->is_retry, "rule",
                          json_text(decision->rule ? decision->rule->text : NULL), "source",
                          source_json(settings, decision->rule), "hint",
                          json_text(decision->near_miss), "allow_rules", fixes));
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
