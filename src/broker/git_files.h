/* git_files: lets git's own harmless changes to its control files through, and guards what its
 * configuration names. */
#pragma once

#include "broker/resolve.h"

/* For write_query.also_denied. Valid until the next call. */
const struct path_rules *git_files_also_denied(const struct call *call, const char *path);

/* Returns true if it has dealt with the rename, and then sets `*result`. */
bool git_files_rename(const struct call *call, const struct place *from, const struct place *to,
                      int *result);
