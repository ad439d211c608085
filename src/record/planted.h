/* planted: the directories in which a command has written a local settings file.
 *
 * Such a file counts as the user's own, and needs no trust. But a command can put one wherever no
 * checkout is yet, so those directories are listed in cordon's state: by their identity, which a
 * move keeps, and by their path, which a restore keeps, as does a filesystem that numbers its
 * files afresh. */
#pragma once

#include "policy/policy.h"

#define LOCAL_DIR ".claude"
#define LOCAL_NAME "settings.local.json"
#define LOCAL_FILE LOCAL_DIR "/" LOCAL_NAME

/* The list, to add to; or -1. */
int planted_open(const struct places *places);
/* Returns false if `dir` could not be listed. */
bool planted_add(int list, const char *dir);
/* Why the local file of `dir` may be a command's, or NULL. */
const char *planted_doubt(const struct places *places, const char *dir);
/* For when the user has read that file: an earlier directory of that path counts no longer. */
void planted_clear_path(const struct places *places, const char *dir);
