/* links: what a symlink on the way to a file adds to the verdict for that file.
 *
 * A literal deny is resolved when it is loaded. A pattern cannot be, so it goes on matching where
 * each link that it reaches leads. So does a read deny or a mask, for a link that is put in its
 * way later. The broker and `cordon why` both call these, link by link. */
#pragma once

#include "policy/policy.h"

/* Whether the link can be followed at all: one in a hidden directory is not there. */
struct decision policy_decide_link(const struct policy *policy, const char *link);

/* Whether such a rule names the link, or could name something below it. */
bool policy_heeds_link(const struct policy *policy, const char *link);

/* Adds the denies that hold at `target`, where `link` lands. `policy` is a shallow copy; the lists
 * that it shares are left as they are. */
void policy_follow_link(struct arena *arena, struct policy *policy, const char *link,
                        const char *target);
