/* link_targets: the files that deny patterns name only through a symlink, as rules of their own. */
#pragma once

#include "policy/path_rule.h"

/* Takes what a walk that follows links has found, and keeps it if `rule` does not name it. */
void link_targets_note(struct arena *arena, struct path_rules *targets,
                       const struct path_rule *rule, const char *path);

/* Keeps what is left of the pattern at `target` from `state` on, for what appears there later. */
void link_targets_note_rest(struct arena *arena, struct path_rules *targets,
                            const struct path_rule *rule, glob_state state, const char *target);

/* Makes such a walk of at most `budget` entries, and adds its targets to a copy of the list. */
void link_targets_deny(struct arena *arena, struct path_rules *denies, size_t budget);
