/* folding: whether a filesystem takes names that differ in case for one name. */
#pragma once

#include <stdbool.h>

/* True if any directory on the way to the canonical `path` does, or if that cannot be told. */
bool folding_on_the_way(const char *path);
