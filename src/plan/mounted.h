/* mounted: for the runs in which each grant is a mount of its own: those with an image, or with no
 * broker. A mount needs something to be there, and cannot tell whose a name is. */
#pragma once

#include "plan/plan.h"

bool mounted_each_grant(enum tier tier, const struct policy *policy);

/* The granted directories that have to exist first. */
struct strings mounted_needs(struct arena *arena, enum tier tier, const struct policy *policy);

/* Takes out the grants that only a broker can keep to a command's own names. */
void mounted_drop_shared_tmp(struct plan *plan);
