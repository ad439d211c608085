/* changes: the files that a line is seen to write or remove. For advice, and for no verdict: it
 * leaves out whatever is in doubt. */
#pragma once

#include "policy/policy.h"

struct line_change {
    const char *path; /* absolute, with its links as written */
    const char
        *arrival; /* for `cp` and `mv`, the name that is made in `path` if that is a directory */
    bool removes;
};

struct line_changes VEC(struct line_change);

struct line_changes line_changes_of(struct arena *arena, const struct policy *policy,
                                    const char *text, const char *cwd);
