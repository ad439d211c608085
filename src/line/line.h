/* line: a parsed line as the rules see it. Shared by this folder's files, and by no others. */
#pragma once

#include "line/bash/parse.h"
#include "line/command.h"

enum {
    DIRS_MAX = 8,
    MOVES_MAX = 256, /* later `cd`s are not followed */
    STEPS_MAX = 16,  /* with this many, one may have gone unrecorded */
};

/* The directories that the shell may be in, given the `cd`s that may have run. */
struct dirs {
    const char *paths[DIRS_MAX];
    size_t count;
    bool moved; /* a `cd` may have run */
    bool lost;  /* and may have led somewhere that is not listed */
};

/* A run of words, from a command's name or a wrapper's. */
struct argv {
    const struct shell_word *const *words;
    size_t count;
};

struct part {
    const struct shell_node *node;
    const struct dirs *dirs;
    struct argv all;      /* with a leading `time` and assignments */
    struct argv allowed;  /* behind the wrappers that allow rules see through */
    struct argv excluded; /* behind those that exclusions see through */
    struct argv inner;    /* behind every wrapper; may be empty */
    /* Where each assignment, each wrapper and the command start in `all`. */
    size_t steps[STEPS_MAX], step_count;
    bool fed;     /* xargs adds arguments that cannot be seen */
    bool assigns; /* what is not known to be safe, before the name or through env */
    const struct shell_word *chdir_word; /* of `env -C DIR`, or NULL */
    const char *chdir;
    bool deferred; /* see struct line */
    const char *text;
};

struct placed_redirect {
    const struct shell_redirect *redirect;
    const struct dirs *dirs;
    bool deferred;
};

struct line {
    struct arena *arena;
    const struct policy *policy;
    const struct line_request *request;
    const struct shell_tree *tree;
    struct VEC(struct part) parts;
    struct VEC(struct placed_redirect) redirects;
    struct dirs anywhere; /* every directory that the line may visit */
    size_t moves;         /* how many `cd`s */
    unsigned kinds;       /* bit 1 << kind, for each kind of node */
    bool background, negated;
    bool deferred; /* the walk is in a function, or past one that moves: order tells nothing */
};

static inline struct argv argv_from(struct argv argv, size_t first)
{
    return (struct argv){ argv.words + first, argv.count - first };
}

/* line.c */
struct line line_read(struct arena *arena, const struct policy *policy,
                      const struct line_request *request, const char *text,
                      const struct dirs *dirs);
/* The words joined by single spaces, as written or without their quotes. */
char *argv_text(struct arena *arena, struct argv argv, bool unquoted);
/* The command's name without quotes or directory; "" if there are no words. */
const char *argv_name(struct argv argv);
/* The start of `text` in quotes, for a sentence. */
const char *line_quote(const struct line *line, const char *text);

/* wrappers.c */
void part_strip(struct part *part);
/* NAME=value, where the variable cannot change what a program runs. */
bool assignment_is_safe(const struct shell_word *word);
/* Whether one of the space-separated `names` is the command or a wrapper before it. */
bool part_runs(const struct part *part, const char *names);
/* Whether it is the builtin `eval`, and not a program of that name. */
bool part_evals(const struct part *part);
/* The script of `sh -c SCRIPT` and its like, or NULL. */
const struct shell_word *part_script(const struct part *part);
/* Whether it is a shell that takes its script from standard input. */
bool part_runs_input(const struct part *part);

/* rules.c */
const struct text_rule *rules_find_bare(const struct text_rules *rules);
/* The deny or ask rule that a command or a tool input matches; `*what` is its text. */
const struct text_rule *rules_restrict(const struct line *line, const struct text_rules *rules,
                                       const char **what);
/* Whether the line could run, unseen by them, a command that a deny or ask pattern is about. */
bool rules_could_be_dodged(const struct line *line);
const struct text_rule *rules_allow(const struct line *line, const struct part *part,
                                    bool wildcards);

/* exclusion.c, shapes.c, git_shapes.c */
void exclusion_decide(const struct line *line, struct line_decision *out);
/* What keeps the line in the sandbox whatever the entries, or NULL. */
const char *shape_find(const struct line *line);
const char *shape_of_git(const struct line *line, struct argv argv);

/* split.c */
typedef struct line_decision line_decide_fn(struct arena *arena, const struct policy *policy,
                                            const struct line_request *request);
/* The commands that could leave, whether or not splitLines is set. */
struct leavers split_find(const struct line *line, const struct line_decision *decision,
                          line_decide_fn *decide);
void split_restrict(struct arena *arena, struct line_decision *out);

/* removal.c: the first operand of rm or rmdir that nothing may approve, or NULL */
const char *removal_find_critical(const struct line *line);

/* approval.c: the regular permission flow. Sets the permission to allow or ask. */
void approval_decide(const struct line *line, struct line_decision *out);
bool approval_has_rules(const struct line *line);
