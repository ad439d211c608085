/* cordon explain --ticket: KEY=value lines to paste into a request for an exclusion. */
#include "base/process.h"
#include "base/text.h"
#include "cli/load.h"
#include "cli/run/explain.h"
#include "cli/screen.h"
#include "record/json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

int explain_ticket(struct arena *arena, const struct options *options, const char *line,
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
