#include "sandbox/sandbox.h"

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/plan.h"
#include "sandbox/scratch.h"
#include "sandbox/supervisor.h"

#include <errno.h>

/* The strongest tier that needs nothing of `lacks`, or TIER_AUTO if there is none. */
static enum tier best_tier(const struct sandbox_request *request, unsigned lacks)
{
    bool namespaces =
        !(lacks & LACK_NAMESPACES) &&
        (!(lacks & LACK_FRESH_PROC) || (request->policy->weaker_nested && !(lacks & LACK_BROKER)));
    bool broker = !(lacks & LACK_BROKER);
    const bool possible[] = {
        [TIER_FULL] = namespaces && broker,
        [TIER_NO_NAMESPACES] = broker,
        [TIER_NO_BROKER] = namespaces && !(lacks & LACK_FRESH_PROC),
    };
    for (enum tier tier = TIER_FULL; tier <= TIER_NO_BROKER; tier++)
        if (possible[tier] && (request->tier == TIER_AUTO || request->tier == tier))
            return tier;
    return TIER_AUTO;
}

int sandbox_run(const struct sandbox_request *request, struct report *report, struct err *err)
{
    AUTO_FD int runtime = scratch_prepare(&request->policy->places, err);
    if (runtime < 0)
        return runtime;

    AUTO_BUF struct buf causes = { 0 };
    unsigned lacks = 0;
    for (enum tier tier; (tier = best_tier(request, lacks)) != TIER_AUTO;) {
        AUTO_ARENA struct arena arena = { 0 };
        struct plan plan;
        struct outcome outcome;
        if (plan_make(&arena, request, tier, lacks, &plan, err) < 0)
            return err_result(err);
        int result = supervisor_run(&plan, request, runtime, report, &outcome, err);
        if (result == 0 || outcome.status != EXIT_CANNOT_START) {
            report->isolation = tier_name(tier);
            if (result < 0)
                text_warn("%s", err->text);
            return outcome.status;
        }
        if (!(outcome.lack & ~lacks))
            return err_wrap(err, "set up the sandbox");
        lacks |= outcome.lack;
        buf_printf(&causes, "%s%s", causes.len ? "; " : "", err->text);
    }
    return err_set(err, EOPNOTSUPP, "this host cannot give %s isolation (%s); see cordon doctor",
                   request->tier == TIER_AUTO ? "any" : tier_name(request->tier), buf_str(&causes));
}
