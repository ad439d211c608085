/* git_files: lets git's own harmless changes to its control files through, and guards what its
 * configuration names.
 *
 * The command never holds a control file open for writing: what is installed is always the
 * broker's own copy of bytes that git_checks.c has passed. */
#pragma once

#include "broker/git_checks.h"
#include "broker/resolve.h"

/* For write_query.also_denied. Valid until the next call. */
const struct path_rules *git_files_also_denied(const struct call *call, const char *path);

/* The role of a file whose content can be checked, or else GIT_UNRELATED. */
enum git_role git_files_role(const struct call *call, const char *path);

/* Any program can take that name, so it must decide nothing that matters. */
bool git_files_caller_is_git(const struct call *call);
/* What to do if it was git that could not update the protected `path`; else NULL. */
const char *git_files_advice(const struct call *call, const char *path);

/* Checks the content and puts a copy of it at `name` in `dir`. Reports a refusal. */
int git_files_install(const struct call *call, struct git_content *content, int dir,
                      const char *name, mode_t mode);

/* Returns true if it has dealt with the rename, and then sets `*result`. */
bool git_files_rename(const struct call *call, const struct place *from, const struct place *to,
                      int *result);

/* For after a directory has moved. */
void git_files_moved(const struct call *call);

/* For a regular file that is about to move to `to`, as a part of what moves to `top`.
 * Returns 1 if it is a control file there and has passed, 0 if it is none, or a negative errno. */
int git_files_arrive(const struct call *call, int dir, const char *name, const char *from,
                     const char *to, const char *top);

/* These give write_query.git_vetted: for a removal, and for a change of times or to `mode`. */
bool git_files_may_remove(const struct call *call, int dir, const char *name, const char *path);
bool git_files_may_touch(const struct call *call, const struct place *place, mode_t mode);

/* A descriptor still leads below a directory that is shut, but what git's configuration names
 * there could not be found. So none is shut over a repository, and none gets in below one. */
bool git_files_out_of_sight(const char *path);
int git_files_judge_mode(const struct call *call, const struct place *place, mode_t mode);
