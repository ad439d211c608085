/* title: what ps shows for this process. */
#pragma once

#include "base/arena.h"

/* Returns a copy of the arguments, and keeps their place for title_set. */
char **title_reserve(struct arena *arena, int argc, char **argv);

/* For copies of cordon that a `pkill -f` meant for the command must not match. */
void title_set(const char *title);
