#include "line/programs.h"

#include "base/mem.h"
#include "base/text.h"
#include "line/getopt.h"

#include <ctype.h>

enum operands {
    PATHS,
    PATHS_OR_HERE,     /* the current directory, if there are none */
    SCRIPT_THEN_PATHS, /* a pattern or script first, unless an option gave it */
    TEXT,
    NO_OPERANDS, /* with any, which are paths, the effect is unknown */
};

/* An option missing from `valued` loosens nothing: its value is then checked as a path. A search
 * with one is not known to start in the current directory. */
static const struct program {
    const char *names;
    enum effect effect;
    enum operands operands;
    struct option_set valued;
    struct option_set files;   /* their values are paths */
    struct option_set scripts; /* they stand in for the first operand */
    struct option_set unsafe;
    const char *optional; /* see struct scanner */
} programs[] = {
    /* clang-format off */
    { "echo printf pwd which type true false sleep seq basename dirname tr id whoami uname ps "
      "nproc uptime free groups arch",
      EFFECT_READS, .operands = TEXT },
    { "cat sha256sum sha1sum md5sum readlink nl comm cmp tac rev fold expand od strings base64",
      EFFECT_READS, .operands = PATHS },
    { "paste", EFFECT_READS, PATHS, .valued = { "d", "delimiters" } },
    /* Its second operand is written. */
    { "uniq", EFFECT_READS, NO_OPERANDS, { "fsw", "skip-fields skip-chars check-chars" },
      .unsafe = { "", NULL } },
    { "realpath", EFFECT_READS, PATHS, .files = { NULL, "relative-to relative-base" } },
    { "wc", EFFECT_READS, PATHS, .files = { NULL, "files0-from" } },
    { "head tail", EFFECT_READS, PATHS, .valued = { "cn", "bytes lines" } },
    { "stat", EFFECT_READS, PATHS, .valued = { "c", "format printf" } },
    { "df", EFFECT_READS, PATHS, .valued = { "Btx", "type exclude-type" } },
    { "cut", EFFECT_READS, PATHS, .valued = { "bcdf", "delimiter output-delimiter" } },
    { "ls", EFFECT_READS, PATHS_OR_HERE, .valued = { "ITw", "ignore hide" } },
    { "du", EFFECT_READS, PATHS_OR_HERE, { "BdtX", "exclude" },
      .files = { "X", "exclude-from files0-from" } },
    { "diff", EFFECT_READS, PATHS, { "CDFILSUWXx", "label exclude" },
      .files = { "X", "exclude-from from-file to-file" } },
    { "grep", EFFECT_READS, SCRIPT_THEN_PATHS,
      { "ABCDdefm", "regexp file include exclude exclude-dir exclude-from max-count context "
                    "after-context before-context binary-files devices directories label "
                    "group-separator" },
      { "f", "file exclude-from" }, .scripts = { "ef", "regexp file" } },
    { "rg", EFFECT_READS, SCRIPT_THEN_PATHS,
      { "ABCEMTdefgjmrt", "regexp file glob iglob type type-not replace max-count max-depth "
                          "context after-context before-context ignore-file color sort sortr "
                          "colors threads encoding engine max-columns max-filesize maxdepth "
                          "type-add type-clear pre-glob path-separator context-separator "
                          "field-context-separator field-match-separator hyperlink-format "
                          "dfa-size-limit regex-size-limit" },
      { "f", "file ignore-file" }, { "ef", "regexp file files" },
      .unsafe = { "z", "pre hostname-bin search-zip" } },
    { "sed", EFFECT_READS, SCRIPT_THEN_PATHS, { "efl", "expression file line-length" }, { "f", "file" },
      { "ef", "expression file" }, { "f", "file" }, .optional = "i" },
    { "jq", EFFECT_READS, SCRIPT_THEN_PATHS, { "L", "arg argjson indent" },
      .unsafe = { "fL", "from-file rawfile slurpfile library-path run-tests" } },
    { "sort", EFFECT_READS, PATHS, { "SkotT", "key field-separator" },
      { NULL, "files0-from random-source" },
      .unsafe = { "oT", "output compress-program temporary-directory" } },
    { "file", EFFECT_READS, PATHS, .unsafe = { "Cfm", "compile files-from magic-file" } },
    /* Its letters take the next word and not the rest of their own, so -Lo holds -o. */
    { "tree", EFFECT_READS, PATHS_OR_HERE, .files = { NULL, "gitfile infofile hintro houtro" },
      .unsafe = { "oR", NULL } },
    { "date", EFFECT_READS, TEXT, { "dfr", "date file reference" }, { "fr", "file reference" },
      .unsafe = { "s", "set" }, .optional = "I" },

    /* These can do more than read, but deny rules are held against their operands. */
    { "less more bat xxd hexdump zcat source .", EFFECT_UNKNOWN, .operands = PATHS },
    { "awk gawk mawk", EFFECT_UNKNOWN, SCRIPT_THEN_PATHS, { "Ffv", "file" }, { "f", "file" },
      .scripts = { "f", "file" } },

    { "rm rmdir", EFFECT_EDITS, .operands = PATHS },
    { "mkdir", EFFECT_EDITS, PATHS, .valued = { "m", "mode" } },
    { "touch", EFFECT_EDITS, PATHS, { "drt", "date reference" }, .files = { "r", "reference" } },
    { "mv cp", EFFECT_EDITS, PATHS, { "St", "suffix target-directory" },
      { "t", "target-directory" }, .unsafe = { "S", "suffix" } },
    /* clang-format on */
};

static void add_file(const struct line *line, struct usage *usage, const struct shell_word *word,
                     const char *text)
{
    if (!text_among(text, "- /dev/null /dev/stdin") || usage->effect == EFFECT_EDITS)
        vec_push(line->arena, &usage->files, { .word = word, .text = text });
}

/* Whether a jq filter has `name` other than as a field, a string or the end of a longer name. */
static bool jq_uses(const char *filter, const char *name)
{
    for (const char *at = filter; (at = strstr(at, name)); at++)
        if (at == filter || !(isalpha((unsigned char)at[-1]) || strchr("._\"", at[-1])))
            return true;
    return false;
}

static bool is_plain_script(const char *name, const struct argument *script)
{
    if (!text_among(name, "sed jq"))
        return true;
    const char *filter = script->value;
    if (!filter || text_is(name, "sed"))
        return filter && sed_script_is_plain(filter);
    /* jq can read the environment, and files as modules. */
    return !jq_uses(filter, "env") && !jq_uses(filter, "ENV") && !jq_uses(filter, "import") &&
           !jq_uses(filter, "include");
}

static bool has_option(struct scanner scanner, struct option_set set)
{
    for (struct argument argument; scanner_next(&scanner, &argument);)
        if (option_in(&argument, set))
            return true;
    return false;
}

static bool may_have_option(struct scanner scanner, struct option_set set)
{
    scanner.wary = true;
    return has_option(scanner, set);
}

/* A pattern or an option's value may expand to several words, of which the rest are operands. */
static void add_spill(const struct line *line, struct usage *usage, const struct argument *argument)
{
    const struct shell_word *word = argument->word;
    usage->hides_files |= word->flags & WORD_SPLITS && word->flags & WORD_VARIABLE;
    if (argument->value == word->value &&
        (word->flags & WORD_BRACES || (word->flags & WORD_GLOB && strchr(word->value, '/'))))
        add_file(line, usage, word, word->value);
}

/* What `cp` writes is its last operand, or the value of -t. */
static void mark_sources(struct scanner scanner, struct usage *usage)
{
    const char *last = NULL, *named = NULL;
    for (struct argument argument; scanner_next(&scanner, &argument);) {
        if (is_operand(&argument))
            last = argument.value;
        else if (option_in(&argument, (struct option_set){ "t", "target-directory" }))
            named = argument.value;
    }
    vec_each (file, &usage->files)
        file->is_source = file->text != (named ? named : last);
}

static struct usage table_usage(const struct line *line, const struct program *program,
                                struct argv argv)
{
    const char *name = argv_name(argv);
    struct usage usage = { .effect = program->effect,
                           .has_unsafe_options = program->unsafe.letters != NULL };
    struct scanner scanner = { .argv = argv,
                               .valued = program->valued,
                               .optional = program->optional };
    bool wants_script =
        program->operands == SCRIPT_THEN_PATHS && !has_option(scanner, program->scripts);
    bool known = !may_have_option(scanner, program->unsafe), has_file = false;

    for (struct argument argument; scanner_next(&scanner, &argument);) {
        bool is_file = is_operand(&argument) ? !wants_script && program->operands != TEXT
                                             : option_in(&argument, program->files);
        if (!is_file && program->operands != TEXT && !program->unsafe.letters)
            add_spill(line, &usage, &argument);
        if (is_file && argument.value) {
            add_file(line, &usage, argument.word, argument.value);
            has_file |= is_operand(&argument);
        } else if (option_in(&argument, program->scripts) ||
                   (is_operand(&argument) && wants_script)) {
            known &= is_plain_script(name, &argument);
            wants_script = false;
        } else if (is_operand(&argument) && text_is(name, "date")) {
            /* Anything else sets the clock. */
            known &= argument.value && argument.value[0] == '+';
        } else if (text_is(name, "jq") && argument.name &&
                   text_among(argument.name, "arg argjson")) {
            scanner.at++; /* they take two values */
        } else if (text_is(name, "sed") &&
                   option_in(&argument, (struct option_set){ "i", "in-place" })) {
            usage.effect = EFFECT_EDITS;
            known &= !strpbrk(argument.word->value, "/*"); /* a backup in another place */
        }
    }
    scanner = (struct scanner){ .argv = argv, .valued = program->valued };
    usage.descends =
        text_is(name, "rg") ||
        (text_among(name, "grep diff") &&
         has_option(scanner,
                    (struct option_set){ "rRd", "recursive dereference-recursive directories" }));
    usage.opens_dirs =
        text_is(name, "rg") && has_option(scanner, (struct option_set){ "L", "follow" });
    if (!has_file && (program->operands == PATHS_OR_HERE || usage.descends))
        add_file(line, &usage, NULL, ".");
    if (text_is(name, "cp"))
        mark_sources(scanner, &usage);
    if (!known || (has_file && program->operands == NO_OPERANDS))
        usage.effect = EFFECT_UNKNOWN;
    return usage;
}

bool find_acts(struct argv argv)
{
    for (size_t i = 1; text_is(argv_name(argv), "find") && i < argv.count; i++)
        if (text_among(argv.words[i]->value, "-exec -execdir -ok -okdir -delete -fls -fprint "
                                             "-fprint0 -fprintf -files0-from"))
            return true;
    return false;
}

static struct usage find_usage(const struct line *line, struct argv argv)
{
    struct usage usage = { .effect = find_acts(argv) ? EFFECT_UNKNOWN : EFFECT_READS,
                           .has_unsafe_options = true };
    size_t i = 1;
    while (i < argv.count && (text_among(argv.words[i]->value, "-H -L -P --") ||
                              text_after(argv.words[i]->value, "-O")))
        i++;
    usage.effect =
        i < argv.count && text_is(argv.words[i]->value, "-D") ? EFFECT_UNKNOWN : usage.effect;
    for (; i < argv.count && argv.words[i]->value[0] != '-' &&
           !text_among(argv.words[i]->value, "( !");
         i++)
        add_file(line, &usage, argv.words[i], argv.words[i]->value);
    if (!usage.files.len)
        add_file(line, &usage, NULL, ".");
    return usage;
}

static struct usage test_usage(const struct line *line, struct argv argv)
{
    struct usage usage = { .effect = EFFECT_READS };
    for (size_t i = 2; i < argv.count; i++)
        if (text_among(argv.words[i - 1]->value, "-b -c -d -e -f -h -p -r -s -w -x -L -S"))
            add_file(line, &usage, argv.words[i], argv.words[i]->value);
    return usage;
}

static struct usage cd_usage(const struct line *line, struct argv argv)
{
    const char *path = target_of_cd(line, argv);
    struct usage usage = { .effect = path ? EFFECT_READS : EFFECT_UNKNOWN };
    if (path)
        vec_push(line->arena, &usage.files, { .text = path });
    return usage;
}

static struct usage docker_usage(const struct line *line, struct argv argv)
{
    (void)line;
    struct scanner scanner = { .argv = argv, .valued = { "fn", "filter format" } };
    bool lists = argv.count > 1 && text_among(argv.words[1]->value, "ps images") &&
                 !may_have_option(scanner, (struct option_set){ "Hc", "host context config" });
    return (struct usage){ .effect = lists ? EFFECT_READS : EFFECT_UNKNOWN,
                           .has_unsafe_options = true };
}

/* Whether `git branch` or `git tag` only lists. An operand makes one, unless it is a pattern. */
static bool git_lists(struct argv argv)
{
    static const struct option_set filters = {
        NULL, "contains no-contains merged no-merged points-at sort format"
    };
    struct option_set plain = { text_is(argv.words[0]->value, "tag") ? "lin0123456789" : "lariv",
                                "list all remotes verbose show-current color no-color column "
                                "no-column ignore-case" };
    struct scanner scanner = { .argv = argv, .valued = filters };
    bool lists = false, has_operand = false;
    for (struct argument argument; scanner_next(&scanner, &argument);) {
        if (is_operand(&argument))
            has_operand = true;
        else if (!option_in(&argument, plain) && !option_in(&argument, filters))
            return false;
        lists |= option_in(&argument, (struct option_set){ "l", "list" });
    }
    return lists || !has_operand;
}

/* `argv` starts at the subcommand. */
static bool git_reads(struct argv argv)
{
    const char *command = argv.words[0]->value, *first = argv.count > 1 ? argv.words[1]->value : "";
    /* In `grep -G` and `blame -e` the letter takes no value. */
    struct scanner scanner = { .argv = argv,
                               .valued = { text_is(command, "grep") ? "e" : "GS", NULL } };
    if (may_have_option(scanner,
                        (struct option_set){ "O", "output ext-diff textconv open-files-in-pager "
                                                  "filters" }))
        return false;
    if (text_among(command, "branch tag"))
        return git_lists(argv);
    if (text_is(command, "remote"))
        return argv.count == 1 || (argv.count == 2 && text_among(first, "-v --verbose"));
    if (text_is(command, "stash"))
        return text_among(first, "list show");
    if (text_is(command, "worktree"))
        return text_is(first, "list");
    if (text_is(command, "config"))
        return text_is(first, "--get");
    for (size_t i = 1; text_is(command, "reflog") && i < argv.count; i++)
        if (text_among(argv.words[i]->value, "expire delete drop write"))
            return false;
    return text_among(command, "status log diff show blame rev-parse ls-files grep describe reflog "
                               "shortlog cat-file rev-list merge-base for-each-ref");
}

/* Git keeps to its repository, except where it is handed a file of its own to read. */
static struct usage git_usage(const struct line *line, struct argv argv)
{
    struct usage usage = { .has_unsafe_options = true };
    if (argv.count < 2 || !git_reads(argv = argv_from(argv, 1)))
        return usage;
    usage.effect = EFFECT_READS;
    const char *command = argv.words[0]->value;
    struct option_set files = { NULL, "file contents exclude-from ignore-revs-file" };
    if (text_among(command, "grep config"))
        files.letters = "f";
    else if (text_among(command, "blame ls-files"))
        files.letters = "SX";
    struct scanner scanner = { .argv = argv, .valued = files };
    for (struct argument argument; scanner_next(&scanner, &argument);)
        if (is_operand(&argument) ? text_is(command, "diff")
                                  : argument.value && option_in(&argument, files))
            add_file(line, &usage, argument.word, argument.value);
    return usage;
}

struct usage program_usage(const struct line *line, struct argv argv, const struct dirs *dirs)
{
    static const struct {
        const char *names;
        struct usage (*usage)(const struct line *, struct argv);
    } irregular[] = {
        { "find", find_usage },     { "test [", test_usage }, { "cd", cd_usage },
        { "docker", docker_usage }, { "git", git_usage },
    };
    struct usage usage = { 0 };
    for (size_t i = 0; i < COUNT(irregular); i++)
        if (text_among(argv_name(argv), irregular[i].names))
            usage = irregular[i].usage(line, argv);
    for (size_t i = 0; i < COUNT(programs); i++)
        if (text_among(argv_name(argv), programs[i].names))
            usage = table_usage(line, &programs[i], argv);

    /* Not for any program: a version manager's shim runs what the project's files name. */
    if (argv.count == 2 && text_among(argv_name(argv), "python python3 node git") &&
        text_is(argv.words[1]->value, "--version"))
        usage.effect = EFFECT_READS;
    usage.only_looks =
        text_among(argv_name(argv), "ls stat df du tree find test [ cd realpath readlink mkdir");
    vec_each (file, &usage.files) {
        file->dirs = dirs;
        file->writes = usage.effect == EFFECT_EDITS;
        file->reads = !file->writes;
    }
    return usage;
}
