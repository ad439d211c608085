#include "line/changes.h"

#include "base/path.h"
#include "base/text.h"
#include "line/getopt.h"
#include "line/programs.h"

static void add(const struct line *line, const struct target *target, struct line_change change,
                struct line_changes *out)
{
    const char *path = target_spell_out(line, target->word, target->text);
    const struct dirs *dirs = target->dirs;
    if (!path || !*path || (target->word && target->word->flags & WORD_GLOB) ||
        (*path != '/' && (dirs->lost || dirs->count != 1)))
        return;
    change.path = path_join(line->arena, dirs->paths[0], path);
    vec_push(line->arena, out, change);
}

static void add_operands(const struct line *line, const struct part *part, struct line_changes *out)
{
    const char *name = argv_name(part->inner);
    if (!text_among(name, "rm rmdir mkdir touch cp mv"))
        return;
    /* With these, an operand's place does not tell what becomes of it. */
    struct option_set odd = { text_is(name, "touch") ? "r" : "t", "reference target-directory" };
    struct scanner scanner = { .argv = part->inner };
    for (struct argument argument; scanner_next(&scanner, &argument);)
        if (option_in(&argument, odd))
            return;
    struct targets files = program_usage(line, part->inner, part->dirs).files;
    bool has_destination = text_among(name, "cp mv");
    for (size_t i = 0; i + has_destination < files.len; i++) {
        const struct target *file = &files.items[i];
        if (!file->is_source)
            add(line, file, (struct line_change){ .removes = text_among(name, "rm rmdir mv") },
                out);
        const char *leaf = path_leaf(path_join(line->arena, "/", file->text));
        if (has_destination)
            add(line, &files.items[files.len - 1],
                (struct line_change){ .arrival = strpbrk(leaf, "*?[{$`") ? NULL : leaf }, out);
    }
}

struct line_changes line_changes_of(struct arena *arena, const struct policy *policy,
                                    const char *text, const char *cwd)
{
    struct line_changes changes = { 0 };
    const struct line_request request = { .line = text, .cwd = cwd };
    const struct dirs start = { .paths = { cwd }, .count = 1 };
    struct line line = line_read(arena, policy, &request, text, &start);
    vec_each (part, &line.parts)
        add_operands(&line, part, &changes);
    struct targets streams = targets_of_streams(&line);
    vec_each (stream, &streams)
        if (stream->writes)
            add(&line, stream, (struct line_change){ 0 }, &changes);
    return changes;
}
