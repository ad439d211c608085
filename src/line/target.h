/* target: the files that a line names, and what Read and Edit rules say of them. */
#pragma once

#include "line/line.h"

struct target {
    const struct shell_word *word; /* NULL for a path that is implied */
    const char *text;              /* the word's value, or its end: the FILE of --file=FILE */
    const struct dirs *dirs;
    bool reads, writes;
    bool redirected;
    bool is_stream; /* of a redirection or of `tee` */
    bool is_source; /* of `cp`, which leaves it as it is */
};

struct targets VEC(struct target);

/* The files of the line's redirections and of `tee`. */
struct targets targets_of_streams(const struct line *line);

const char *target_resolve(const struct line *line, const char *dir, const char *path);
/* The path with a leading ~ or $HOME filled in; NULL if anything else would be expanded. */
const char *target_spell_out(const struct line *line, const struct shell_word *word,
                             const char *text);
/* Where a `cd` or `pushd` leads, absolute or relative; NULL if that cannot be told. */
const char *target_of_cd(const struct line *line, struct argv argv);

/* The deny rule that covers the target, or NULL. */
const struct origin *target_denied(const struct line *line, const struct target *target);
/* The same for the files that a glob matches now. */
const struct origin *target_matches_denied(const struct line *line, const struct target *target);
/* Adds where it may be: for a glob, the directories that hold all that is listed or matches now.
 * Returns whether it is certain to be among them. */
bool target_add_paths(const struct line *line, const struct target *target, struct strings *paths);
/* Whether a Read deny rule could cover something below it. */
bool target_holds_denied(const struct line *line, const struct target *target);
/* Whether it is certain to lie in the working directories. */
bool target_is_inside(const struct line *line, const struct target *target);
/* Why it needs a person's approval, or NULL if it does not. `*fix` is set to the allow rule that
 * would approve it, or NULL. */
const char *target_objection(const struct line *line, const struct target *target,
                             const char **fix);
