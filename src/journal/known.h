/* known: what a journal has on record about each name of a file, so that it says that once. */
#pragma once

#include "base/arena.h"
#include "journal/chains.h"

#include <sys/stat.h>

enum knowledge {
    KNOWN_NOTED = 1 << 0,
    KNOWN_TOUCHED = 1 << 1,
    KNOWN_WRITTEN = 1 << 2,
    KNOWN_EXTRAS = 1 << 3,
    KNOWN_MADE = (1 << 5) - 1, /* by this run, which says all the others */
};

/* Zero knows nothing. */
struct known {
    struct chains facts;
    struct fact *spare;
    struct arena arena;
    struct VEC(struct lesson) lessons; /* of the change in hand */
};

void known_free(struct known *known);

unsigned known_of(const struct known *known, const struct stat *st, const char *path);
/* What will be so once the change in hand has happened. 0 forgets the name. */
void known_learn(struct known *known, const struct stat *st, const char *path, unsigned knowledge);
void known_settle(struct known *known, bool happened);
