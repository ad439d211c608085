/* installers: lets husky and git-lfs get past the refusal of their hooks, where that is harmless.
 *
 * Trust: any program can pass for either. It gains only that a refusal comes later. The one thing
 * written past a refusal is a hook of cordon's own. */
#pragma once

#include "broker/git/rewrites.h"

/* Zero is none yet. */
struct installers {
    pid_t process; /* the last one noted */
    bool has_failed;
    struct rewrites installed;
    int sink; /* for what git-lfs writes; 0 until then */
};

/* `process` has run `git config`, as husky does before it writes its hooks. */
void installers_note(struct installers *all, pid_t process);

/* For a change that was refused with a report, and is part of no git operation. */
struct ruling installers_review(const struct call *call, struct installers *all,
                                const struct file_change *change, struct ruling refused);

/* Reports what is left open when the command's processes are gone. */
void installers_finish(const struct call *call, struct installers *all);
