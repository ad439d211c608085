/* moved: hidden files and directories, known again under the names that the host gives them.
 *
 * A cover moves with what it covers. Where the broker serves reads, it knows each by its number,
 * and takes the rules of the old name to the new one. */
#pragma once

#include "broker/resolve.h"

/* Holds what `paths` name. It comes before any thread starts: with threads, growing the table of
 * descriptors takes milliseconds. */
struct moved *moved_start(const struct policy *policy, const struct strings *paths);
/* Holds what the host has since put at `path`. For any thread. */
void moved_hold(struct broker *broker, const char *path);

/* If the place is, or lies in, something that has moved, adds its rules to the call's. */
void moved_follow(const struct call *call, const struct place *place);
/* The same once it is pinned, for the host may have just moved another file over it. */
void moved_follow_pinned(const struct call *call, const struct place *place);
