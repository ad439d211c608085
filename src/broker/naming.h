/* naming: the canonical path of an open file, however long it is. */
#pragma once

#include "base/buf.h"
#include "broker/state.h"

enum {
    NAMING_UNLINKED = 1 /* the path is one that it had, or is no path, such as "pipe:[7]" */
};

/* Replaces the contents of `path`. Returns 0, NAMING_UNLINKED or a negative errno. */
int naming_find(const struct broker *broker, int fd, struct buf *path);
