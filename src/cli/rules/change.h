/* change: what `allow`, `deny`, `mode` and `init` share. */
#pragma once

#include "cli/options.h"
#include "edit/edit.h"

#include <jansson.h>

/* The SCOPE_BIT that --scope names; 0 without the flag. */
int change_scope(const struct options *options, unsigned *scopes, struct err *err);

/* Makes the edit and says what happened. */
int change_apply(const struct settings *settings, const struct options *options, struct edit edit,
                 struct err *err);
/* The same for several. All are tried before the first is made. */
int change_apply_all(const struct settings *settings, const struct options *options,
                     const struct edits *edits, struct err *err);

/* Says that one change was made, and adds it to the list `told`. */
void change_tell(const struct settings *settings, const struct options *options, const char *verb,
                 const struct edit *edit, const struct edit_result *result, json_t *told);
/* Has the commands that are running take those changes in, or says that they will not. */
void change_reach_runs(const struct settings *settings, const struct options *options,
                       const json_t *told);
/* The same, and with --json, prints one object: that of the first change, with all of them under
 * "changes". */
void change_conclude(const struct settings *settings, const struct options *options, json_t *told);

/* Fails if there are more writable paths than a run can have. */
int change_count_roots(const struct settings *after, struct err *err);
/* The same as edit.check, for a new one. */
int change_check_roots(const struct settings *after, struct err *err);

/* Adds the likely cause to a failure to write. */
int change_failed(struct err *err);

/* The edit with a path in the project made relative, as the project's file needs it: that file goes
 * to other clones, where a path in this one would name nothing. */
struct edit change_for_every_clone(const struct settings *s, struct edit edit);
