/* states: the user's state directories, so that a run can hide those that it does not use.
 *
 * The usual one has a symlink to each of the others. A link counts while a mark is where it leads,
 * so a name that is put to another use is not hidden for ever. */
#pragma once

#include "base/arena.h"

/* Makes `own` known, and returns the others but for `usual`. Both are canonical. */
struct strings states_meet(struct arena *arena, const char *usual, const char *own);
