#include "line/search.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "line/programs.h"

#include <stdlib.h>

struct sought {
    struct target target;
    bool is_whole;             /* every file below it is read */
    bool is_walked, is_opened; /* see struct searched */
};

struct search {
    struct VEC(struct sought) sought;
    bool descends;
    bool does_more;    /* than read, or reads in a way that grants do not suit */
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

/* Of `find A -exec grep B +`, `grep B`. No words for any other command. */
static struct argv grep_of_find(struct argv argv)
{
    size_t exec = 1, end = 1;
    while (exec < argv.count && !text_is(argv.words[exec]->value, "-exec"))
        exec++;
    while (end < argv.count && !text_among(argv.words[end]->value, "+ ;"))
        end++;
    if (text_is(argv_name(argv), "find") && exec < end && end + 1 == argv.count &&
        text_is(argv.words[exec + 1]->value, "grep"))
        return (struct argv){ argv.words + exec + 1, end - exec - 1 };
    return (struct argv){ 0 };
}

static bool may_follow_links(const struct shell_word *word)
{
    const char *option = text_after(word->value, "-");
    return option && (strpbrk(option, "LR") || strstr(option, "follow") || strstr(option, "deref"));
}

/* Whether it hands on only files that lie below its paths: no symlink, and no file's text. */
static bool names_its_files(const struct part *part)
{
    const char *name = argv_name(part->inner);
    if (text_is(name, "find"))
        return strstr(part->text, " -type f") && !strstr(part->text, " -o ");
    bool names = false;
    for (size_t i = 1; text_among(name, "grep rg") && i < part->inner.count; i++) {
        const char *option = text_after(part->inner.words[i]->value, "-");
        names |= option && (*option == '-' ? text_after(option, "-files") : strchr(option, 'l'));
    }
    return names;
}

static bool is_fed_by_a_walk(const struct line *line, const struct part *part)
{
    return part > line->parts.items && part[-1].node->sibling == part->node &&
           names_its_files(part - 1);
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
                        struct argv argv)
{
    const char *name = argv_name(argv);
    struct usage usage = program_usage(line, argv, part->dirs);
    search->descends |= usage.descends;
    struct sought file = { .is_whole = skips_nothing(line, part),
                           .is_walked = usage.descends && text_is(name, "grep"),
                           .is_opened = may_open_dirs(argv, &usage) };
    search->does_more |= usage.effect != EFFECT_READS || file.is_opened;
    for (size_t i = 0; i < usage.files.len && !text_is(name, "cd"); i++) {
        file.target = usage.files.items[i];
        if (!text_is(file.target.text, "{}"))
            vec_push(line->arena, &search->sought, file);
    }
    for (size_t i = 0, files = 0; i < argv.count; i++) {
        const struct shell_word *word = argv.words[i];
        bool is_file = files < usage.files.len && usage.files.items[files].word == word;
        files += is_file;
        search->is_boundless |=
            usage.files.len > 0 && (word->flags & WORD_SPLITS || may_follow_links(word));
        if (word->flags & WORD_GLOB && !is_file)
            vec_push(line->arena, &search->sought,
                     { .target = { .word = word, .text = word->value, .dirs = part->dirs } });
    }
}

static void take_line(struct search *search, const struct line *line);

static void take_script(struct search *search, const struct line *line, const struct part *part)
{
    const struct shell_word *script = part_script(part);
    if (search->is_in_script || part->fed || part->inner.count != 3 ||
        !text_is(part->inner.words[1]->value, "-c") || script->flags & WORD_DYNAMIC) {
        search->does_more = true;
        return;
    }
    struct line inner =
        line_read(line->arena, line->policy, line->request, script->value, part->dirs);
    search->is_in_script = true;
    take_line(search, &inner);
    search->is_in_script = false;
}

static void take_command(struct search *search, const struct line *line, const struct part *part)
{
    struct argv argv = part->inner, grep = grep_of_find(argv);
    if (grep.count) {
        argv.count -= grep.count + 2;
        add_targets(search, line, part, grep);
    }
    add_targets(search, line, part, argv);
    const char *name = argv_name(argv);
    search->descends |=
        grep.count || (part->fed && text_is(name, "grep")) ||
        (text_is(name, "git") && argv.count > 1 && text_is(argv.words[1]->value, "grep"));
    search->is_boundless |= text_among(name, "diff docker git tree") || part->assigns ||
                            (part->fed && !is_fed_by_a_walk(line, part)) ||
                            (grep.count && !names_its_files(part));
}

static void take_line(struct search *search, const struct line *line)
{
    struct targets streams = targets_of_streams(line);
    search->does_more |= line->tree->error || line->tree->doubts || may_wait(line) ||
                         vec_find(stream, &streams, stream->writes);
    vec_each (stream, &streams)
        vec_push(line->arena, &search->sought, { .target = *stream });
    search->is_boundless |= line->kinds & 1U << SHELL_FOR;
    vec_each (part, &line->parts)
        (part_script(part) ? take_script : take_command)(search, line, part);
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
    take_line(&search, &line);
    bool is_search = search.descends && !search.does_more;
    vec_each (sought, &search.sought) {
        struct strings tops = { 0 };
        if (is_search || sought->is_walked || sought->is_opened)
            search.is_boundless |= !target_add_paths(&line, &sought->target, &tops);
        vec_each (top, &tops) {
            if (is_search)
                vec_push(arena, &out.paths, *top);
            if (sought->is_walked || sought->is_opened)
                vec_push(arena, sought->is_walked ? &out.walked : &out.opened, *top);
            out.is_whole_project |=
                is_search && sought->is_whole && path_below(policy->places.project, *top);
        }
    }
    if (is_search)
        add_gits_files(&line, &out.paths);
    if (is_search && search.is_boundless)
        vec_push(arena, &out.paths, "/");
    return out;
}
