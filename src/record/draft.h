/* draft: what the name of a new file says of the work that it is for. It looks at the disk. */
#pragma once

#include "base/arena.h"

/* Six or more letters and digits, mixed as no word is. */
bool draft_looks_random(const char *name);

/* Whether it is about to be made only to be renamed, or removed. */
bool draft_is_one(const char *path);

/* The file whose place `path` is about to take, or that it is unpacked from; or NULL. */
const char *draft_partner(struct arena *arena, const char *path);

/* NAME, for a new file such as NAME.4711, NAME.4711.tmp or mktemp's NAME.XXXXXX; or NULL. */
const char *draft_original(struct arena *arena, const char *path, bool is_private);
