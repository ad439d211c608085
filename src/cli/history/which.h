/* which: what `diff` and `undo` share: choosing runs by their flags, and listing the changes. */
#pragma once

#include "cli/options.h"
#include "undo/selection.h"

#include <jansson.h>

/* Reads no settings, so that a run can be taken back while they are broken. */
int which_select(struct arena *arena, const struct options *options, bool to_undo,
                 struct places *places, struct selection *out, struct err *err);

/* Tells on stderr of the runs that the selection would have had, had they been recorded. */
void which_warn(const struct selection *selection);
/* Says where no change was found. */
void which_tell_none(const struct selection *selection, const struct options *options,
                     const struct places *places, const char *verb);
json_t *which_json(const struct selection *selection);

/* Text for standard output. All that is added to it is escaped first. */
struct page {
    struct buf text;
    const struct places *places;
    bool has_colour;
};

void page_begin(struct page *page, const struct places *places);
/* `colour` is an SGR code, or NULL. */
void page_put(struct page *page, const char *colour, const char *fmt, ...) PRINTF(3, 4);

#define COLOUR_BOLD "1"
#define COLOUR_RED "31"
#define COLOUR_GREEN "32"
#define COLOUR_YELLOW "33"
#define COLOUR_CYAN "36"

/* A line for each run, each after `prefix`. */
void which_show_runs(struct page *page, const struct selection *selection, const char *prefix);
/* A line for each change, with .git and node_modules folded, and then the totals. At most `most`
 * lines. With `measures`, each says how many lines of text changed. */
int which_show_changes(struct page *page, struct selection *selection,
                       const struct options *options, size_t most, bool measures, struct err *err);

/* The length of the start of `path` that is the directory `name`, if it lies in one and no path on
 * the command line asks for what is in there; else 0. */
size_t which_fold(const struct options *options, const struct places *places, const char *path,
                  const char *name);
