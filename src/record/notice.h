/* notice: the words for what init and its broker tell as facts, other than a refusal's cause.
 *
 * Trust: the command chose each name. It is put in as text, and never read as a pattern. */
#pragma once

#include "base/arena.h"
#include "policy/flaw.h"

/* "" if there is none. */
const char *notice_of_flaw(struct arena *arena, const struct flaw *flaw);
