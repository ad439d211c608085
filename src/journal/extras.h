/* extras: a file's ACLs and "user." attributes, as text that a record can hold. The others are the
 * system's labels, which a journal must not be able to hand out.
 *
 * Each is its name, a NUL and its value, in hex, and then a space. Equal sets give equal text. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

/* Appends those of `object`, or if that is -1 of `name` in `dir`. False if not all can be read. A
 * file that its owner may not read is opened to them for a moment. */
bool extras_read(int dir, const char *name, int object, struct buf *out);
/* Gives it just those in `text`, which is hostile, as far as its filesystem takes any. That may
 * change its mode. Returns 0 or a negative errno. */
int extras_write(int dir, const char *name, const char *text);
