/* trial: the accesses that `cordon verify` attempts in a real sandbox, and how each turned out.
 *
 * No trial changes an existing file, or names a host that exists, even if nothing stops it. */
#pragma once

#include "cli/options.h"
#include "settings/settings.h"

enum result {
    RESULT_PASS,
    RESULT_FAIL,
    RESULT_SKIP,
};

enum attempt {
    ATTEMPT_NONE, /* the result is known without the sandbox */
    ATTEMPT_WRITE,
    ATTEMPT_READ,
    ATTEMPT_VARIABLE,
    ATTEMPT_CONNECT,
};

struct trial {
    const char *name; /* trials in a row with one name make one check */
    enum attempt attempt;
    const char *target; /* a path, a variable or HOST/PORT */
    const char *absent; /* of a write: the first part of the path that does not exist, or NULL */
    const char *secret; /* of a mask: the real content, which is all that must not show */
    bool must_work;
    bool must_be_reported; /* it would fail anywhere, so only a denial proves something */

    enum result result;
    const char *detail;
};

struct trials VEC(struct trial);

/* plan.c: what the policy gives to try. `listener` is a port of ours on the host's loopback. */
struct trials trials_plan(const struct settings *settings, uint16_t listener);

/* run.c: makes every attempt in one sandbox, sets the results and `tier`, and removes what was
 * created. */
int trials_run(const struct settings *settings, const struct options *options,
               struct trials *trials, const char **tier, struct err *err);
