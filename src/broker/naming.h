/* naming: the canonical path of an open file, however long it is. */
#pragma once

#include "base/buf.h"
#include "broker/state.h"

/* Replaces the contents of `path`. If that is one which the file had, or no path, as "pipe:[7]" is
 * not, `*unlinked` is true. */
int naming_find(const struct broker *broker, int fd, struct buf *path, bool *unlinked);
