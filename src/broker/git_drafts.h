/* git_drafts: control files that are written in place, such as a submodule's `.git`.
 *
 * The command is given a file in memory instead. A close cannot be trapped, so the content is
 * checked and installed before the first call that follows one, or when the run ends. Git makes
 * such a call before it reads the file again. A refusal is reported, but comes too late to fail
 * the write. */
#pragma once

#include "broker/resolve.h"

/* Returns true if it has dealt with the open, and then sets `*result`. */
bool git_drafts_open(const struct call *call, const struct place *place, int flags, mode_t mode,
                     int *result);

/* Installs the drafts that have been closed. Takes the lock on names itself. */
void git_drafts_settle(const struct call *call);
