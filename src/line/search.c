/* Whether a line only searches, and so needs no file that is made after it has started. */
#include "base/text.h"
#include "line/programs.h"

#include <stdlib.h>

/* A line that waits may be waiting for such a file. */
static bool may_wait(const struct line *line)
{
    return line->background || line->kinds & 1U << SHELL_WHILE ||
           vec_find(part, &line->parts, part_runs(part, "sleep"));
}

/* Landlock would refuse it the directories on the way to a hidden file. */
static bool may_open_dirs(struct argv argv, const struct usage *usage)
{
    return usage->opens_dirs || (text_is(argv_name(argv), "rg") && getenv("RIPGREP_CONFIG_PATH"));
}

bool search_is_all(const struct line *line)
{
    struct targets streams = targets_of_streams(line);
    if (line->tree->error || line->tree->doubts || may_wait(line) ||
        vec_find(stream, &streams, stream->writes))
        return false;
    bool searches = false;
    vec_each (part, &line->parts) {
        struct usage usage = program_usage(line, part->inner, part->dirs);
        if (usage.effect != EFFECT_READS || may_open_dirs(part->inner, &usage))
            return false;
        searches |= usage.descends || (part->fed && text_is(argv_name(part->inner), "grep"));
    }
    return searches;
}
