#include "line/search.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "line/programs.h"

#include <stdlib.h>

struct search {
    struct targets trees;   /* of which every file is read */
    struct targets targets; /* the others */
    bool descends;
    bool is_boundless; /* it may also read what the targets do not hold */
    bool is_in_script;
};

/* A line that waits may be waiting for a file to be made. */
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

/* `find A -exec grep B +` as `find A`. Any other command stays as it is. */
static struct argv without_grep(struct argv argv)
{
    size_t exec = 1, end = 1;
    while (exec < argv.count && !text_is(argv.words[exec]->value, "-exec"))
        exec++;
    while (end < argv.count && !text_among(argv.words[end]->value, "+ ;"))
        end++;
    if (text_is(argv_name(argv), "find") && exec < end && end + 1 == argv.count &&
        text_is(argv.words[exec + 1]->value, "grep"))
        argv.count = exec;
    return argv;
}

static bool may_follow_links(const struct shell_word *word)
{
    const char *option = text_after(word->value, "-");
    return option && (strpbrk(option, "LR") || strstr(option, "follow") || strstr(option, "deref"));
}

/* Whether all that xargs hands it was found below the paths of the command before. */
static bool is_fed_by_a_walk(const struct line *line, const struct part *part)
{
    return part > line->parts.items && part[-1].node->sibling == part->node &&
           text_among(argv_name(part[-1].inner), "find grep rg");
}

static bool skips_nothing(const struct line *line, const struct part *part)
{
    const char *name = argv_name(part->inner);
    if (text_is(name, "rg"))
        return !line->policy->places.git_dir;
    return text_among(name, "grep find") && !strstr(part->text, "--exclude-dir") &&
           !strstr(part->text, "-prune");
}

static void add_targets(struct search *search, const struct line *line, const struct part *part,
                        const struct usage *usage)
{
    const char *name = argv_name(part->inner);
    search->is_boundless |=
        text_among(name, "diff docker git tree") || (part->fed && !is_fed_by_a_walk(line, part));
    vec_each (file, &usage->files)
        if (!text_is(name, "cd"))
            vec_push(line->arena, skips_nothing(line, part) ? &search->trees : &search->targets,
                     *file);
    for (size_t i = 0; i < part->all.count; i++) {
        const struct shell_word *word = part->all.words[i];
        search->is_boundless |=
            usage->files.len > 0 && (word->flags & WORD_SPLITS || may_follow_links(word));
        if (word->flags & WORD_GLOB)
            vec_push(line->arena, &search->targets,
                     { .word = word, .text = word->value, .dirs = part->dirs });
    }
}

static bool take_line(struct search *search, const struct line *line);

static bool take_script(struct search *search, const struct line *line, const struct part *part)
{
    const struct shell_word *script = part_script(part);
    if (search->is_in_script || part->fed || part->inner.count != 3 ||
        !text_is(part->inner.words[1]->value, "-c") || script->flags & WORD_DYNAMIC)
        return false;
    struct line inner =
        line_read(line->arena, line->policy, line->request, script->value, part->dirs);
    search->is_in_script = true;
    bool only_reads = take_line(search, &inner);
    search->is_in_script = false;
    return only_reads;
}

static bool take_command(struct search *search, const struct line *line, const struct part *part)
{
    struct argv argv = without_grep(part->inner);
    struct usage usage = program_usage(line, argv, part->dirs);
    if (usage.effect != EFFECT_READS || may_open_dirs(argv, &usage))
        return false;
    search->descends |= usage.descends || argv.count < part->inner.count ||
                        (part->fed && text_is(argv_name(argv), "grep")) ||
                        (text_is(argv_name(argv), "git") && text_is(argv.words[1]->value, "grep"));
    add_targets(search, line, part, &usage);
    return true;
}

/* Returns whether it only reads. */
static bool take_line(struct search *search, const struct line *line)
{
    struct targets streams = targets_of_streams(line);
    if (line->tree->error || line->tree->doubts || may_wait(line) ||
        vec_find(stream, &streams, stream->writes))
        return false;
    vec_each (stream, &streams)
        vec_push(line->arena, &search->targets, *stream);
    search->is_boundless |= line->kinds & 1U << SHELL_FOR;
    vec_each (part, &line->parts)
        if (!(part_script(part) ? take_script : take_command)(search, line, part))
            return false;
    return true;
}

/* rg looks in git's configuration for what to ignore. */
static void add_gits_files(const struct line *line, struct strings *paths)
{
    const char *home = line->policy->places.home, *config = getenv("XDG_CONFIG_HOME");
    const char *files[] = { ".gitconfig", getenv("GIT_CONFIG_GLOBAL"),
                            arena_printf(line->arena, "%s/git/config",
                                         config && *config ? config : ".config") };
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i])
            vec_push(line->arena, paths, target_resolve(line, home, files[i]));
}

struct searched search_find(struct arena *arena, const struct policy *policy,
                            const struct line_request *request)
{
    struct dirs start = { .paths = { request->cwd }, .count = 1 };
    struct line line = line_read(arena, policy, request, request->line, &start);
    struct search search = { 0 };
    struct searched out = { 0 };
    if (!take_line(&search, &line) || !search.descends)
        return out;
    vec_each (tree, &search.trees)
        search.is_boundless |= !target_add_paths(&line, tree, &out.paths);
    out.is_whole_project = vec_find(top, &out.paths, path_below(policy->places.project, *top));
    vec_each (target, &search.targets)
        search.is_boundless |= !target_add_paths(&line, target, &out.paths);
    add_gits_files(&line, &out.paths);
    if (search.is_boundless)
        vec_push(arena, &out.paths, "/");
    return out;
}
