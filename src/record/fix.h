/* fix: the narrowest way to lift a denial that works, or what to do instead. It looks at the disk.
 *
 * Each fix_for_* takes a denial that has its other words. */
#pragma once

#include "record/denial.h"

/* The decision on a write that lacks only a grant. */
extern const struct decision fix_ungranted;

/* If a setting lifts it, the fix is `cordon allow KIND VALUE`. */
void fix_for_decision(struct arena *arena, const struct decision *decision, const char *kind,
                      const char *value, struct denial *denial);
void fix_for_host(struct arena *arena, const struct decision *decision, const char *entry,
                  struct denial *denial);
void fix_for_path(struct arena *arena, const struct places *places, const struct decision *decision,
                  struct denial *denial);

/* These two improve on the fix for the path: for a directory that is to go whole, and by what the
 * broker knows of the call. */
void fix_for_removal(struct arena *arena, const struct places *places, struct denial *denial);
void fix_for_blocked(struct arena *arena, const struct places *places,
                     const struct blocked *blocked, struct denial *denial);

/* Makes the fix of `denial` grant what that of `other` does too, if one command can do both. */
bool fix_join(struct arena *arena, struct denial *denial, const struct denial *other);

/* Directories in which every tool keeps something, and the home directory with all above it. */
bool fix_is_shared(const struct places *places, const char *dir);

/* Whether a fix may grow to `dir`: it is there, holds neither the project nor what the host is
 * known to run, and is not a tool's, the system's or another user's. */
bool fix_may_grow_to(struct arena *arena, const struct places *places, const char *dir);

/* Fills in the fix's kind from its words. */
void fix_recognise(struct denial *denial);
