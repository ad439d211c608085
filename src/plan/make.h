/* make: from a policy and a tier to a plan. It looks at the disk, and changes nothing there. */
#pragma once

#include "plan/plan.h"

struct plan_request {
    const struct policy *policy;
    const char *program;
    const char *const *argv;
    const int *streams; /* optional: in place of this process's standard streams */
    enum tier tier;
    unsigned lacks; /* what earlier attempts found missing */
    bool trace, in_session;
    bool holds_reads; /* someone can be asked about what filesystem.ask hides */
    bool learns;      /* any directory may become writable */
    struct searched searched;
};

/* `out` needs plan_free, also after a failure. */
int plan_make(struct arena *arena, const struct plan_request *request, struct plan *out,
              struct err *err);
