/* planted: the directories in which a command has written a local settings file.
 *
 * Such a file counts as the user's own, and needs no trust. But a command can put one wherever no
 * checkout is yet, so those directories are listed in cordon's state: by their identity, which a
 * move keeps, and by their path, for filesystems that number their files afresh. */
#pragma once

#include "policy/policy.h"

#define LOCAL_DIR ".claude"
#define LOCAL_NAME "settings.local.json"
#define LOCAL_FILE LOCAL_DIR "/" LOCAL_NAME

/* The list, to add to; or -1. */
int planted_open(const struct places *places);
/* Returns false if `dir` could not be listed. */
bool planted_add(int list, const char *dir);
/* When in doubt, yes. */
bool planted_in(const struct places *places, const char *dir);
