/* repositories: which directories are checkouts or bare repositories that the command did not make.
 *
 * Nothing is listed at the start. One is noted just before a change that would disguise it, and
 * stays one for the run: the directory wherever it goes, and the place where it was. */
#pragma once

#include "broker/resolve.h"
#include "policy/git_paths.h"

/* For write_query; `broker` is its context. */
enum checkout repositories_checkout(void *broker, const char *path, size_t len);
bool repositories_is_bare(void *broker, const char *path, size_t len);

/* git_paths_role, with the bare ones. */
enum git_role repositories_role(const struct call *call, const char *path, bool folds);

/* Before any change to `path`, and before a move. */
void repositories_note(struct broker *broker, const char *path);
void repositories_note_move(const struct call *call, const struct place *moved, const char *to);

/* Whether the tree `from`, once at `to`, would put another directory in the place of one.
 * `from` is NULL for a symlink. */
bool repositories_would_displace(const struct call *call, const char *from, const char *to);
