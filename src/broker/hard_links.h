/* hard_links: guarded files that already had a second name when the command started.
 *
 * The broker never gives one a new name. The search runs once, when a file with several links is
 * first touched, and covers the rules that have no wildcard. */
#pragma once

#include "broker/state.h"

/* The rule that keeps this inode from being read (or, if not `reading`, changed), or NULL. */
const struct origin *hard_links_find(struct broker *broker, const struct stat *st, bool reading);
