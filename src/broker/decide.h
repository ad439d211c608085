/* decide: may this change be made, and what exactly is to be made for it?
 *
 * Deciding looks at the disk, but changes no file and tells nobody: the answer is data. */
#pragma once

#include "broker/change.h"

struct ruling {
    struct refusal refusal;
    /* Unless it is refused, what to make, in this order. That is the change itself, but where git's
     * guard puts checked copies before it, or in its place. */
    struct file_changes changes;
};

/* The ruling points into the call's arena, and at the change's places. */
struct ruling decide(const struct call *call, const struct file_change *change);
