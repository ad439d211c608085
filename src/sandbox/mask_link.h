/* mask_link: the supervisor's side of masking. Has cordon-mask make the stand-ins and the
 * authority, and puts them into the plan.
 *
 * Trust: every masked credential starts out denied, so whatever is not done here stays denied. */
#pragma once

#include "ipc/masking.h"
#include "record/report.h"

struct plan;

/* Starts as MASK_LINK_NONE, and stays so for a policy with no mask and no termination. */
struct mask_link {
    struct arena arena;
    struct masking_outcomes outcomes;
    int vault;        /* for the proxy */
    const char *path; /* of the directory that holds the bundles, or NULL */
    int dir;          /* locked while the run lasts */
};

#define MASK_LINK_NONE                                                                             \
    {                                                                                              \
        .vault = -1, .dir = -1                                                                     \
    }
#define AUTO_MASK_LINK __attribute__((cleanup(mask_link_end)))

/* Also wipes the masked variables from this process. `runtime` is places.runtime. */
int mask_link_start(struct mask_link *link, const struct policy *policy, int runtime,
                    struct report *report, struct err *err);
void mask_link_end(struct mask_link *link);

/* After the read denies are planned. */
void mask_link_plan_files(const struct mask_link *link, struct plan *plan);
/* Adds to the plan's own variables, which win over the caller's. */
void mask_link_plan_variables(const struct mask_link *link, struct plan *plan);
