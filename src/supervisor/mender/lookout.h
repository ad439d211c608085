/* lookout: the life of the mender's process. See mender.h. */
#pragma once

#include "plan/plan.h"
#include "survey/held.h"

/* Returns once the `supervisor`'s channel closes, or something cannot be covered. */
int lookout_keep(const struct plan *plan, struct held_files *held, int supervisor, int init,
                 struct err *err);
