#include "supervisor/sandbox.h"

#include "base/fd.h"
#include "base/text.h"
#include "machine/remedy.h"
#include "supervisor/file_ask.h"
#include "supervisor/git_front.h"
#include "supervisor/helper.h"
#include "supervisor/hints.h"
#include "supervisor/mask_link.h"
#include "supervisor/prepare.h"
#include "supervisor/scratch.h"
#include "supervisor/shortfall.h"
#include "supervisor/sift.h"
#include "supervisor/supervisor.h"

#include <errno.h>
#include <unistd.h>

/* Returns the status, or a negative errno and perhaps what the host lacks. */
static int attempt(struct mask_link *masks, enum tier tier, unsigned *lacks,
                   struct confinement *confinement, struct report *report, struct err *err)
{
    const struct sandbox_request *request = &masks->request;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int runtime = scratch_prepare(&request->policy->places, err);
    struct policy policy = *request->policy;
    const char *no_room = NULL;
    if (scratch_has_no_room(runtime) && !request->session) {
        no_room = arena_strdup(&arena, err->text);
        runtime = scratch_do_without(&arena, &policy, err);
    }
    __attribute__((cleanup(plan_free))) struct plan plan = { 0 };
    struct plan_request wanted = {
        .policy = &policy,
        .program = request->program ? request->program : request->argv[0],
        .argv = request->argv,
        .streams = request->streams,
        .tier = tier,
        .lacks = *lacks,
        .trace = request->trace,
        .holds_reads = file_ask_holds_reads(request),
        .learns = request->learns,
        .searched = request->searched,
        .in_session = request->session != NULL,
    };
    __attribute__((cleanup(prepare_clear), unused)) struct strings made =
        prepare_directories(&arena, &wanted);
    struct outcome outcome;
    if (runtime < 0 || plan_make(&arena, &wanted, &plan, err) < 0 ||
        shortfall_check(&plan, err) < 0)
        return err_result(err);
    scratch_warm_caches(&plan);
    git_front_add(&plan);
    mask_link_plan(masks, &plan);
    if (plan_has(&plan, TRAIT_BROKER))
        plan.journal = request->journal;
    int result = supervisor_run(&plan, request, runtime, report, &outcome, err);
    if (result < 0 && outcome.status == EXIT_CANNOT_START) {
        if (!(outcome.lack & ~*lacks))
            return err_wrap(err, "set up the sandbox");
        *lacks |= outcome.lack;
        return result;
    }
    if (result < 0)
        text_warn("%s", err->text);
    if (no_room)
        report_notice(report, "TMPDIR was " SCRATCH_IN_MEMORY " for this command: %s", no_room);
    mask_link_tell(masks, report);
    sift_denials(report, &plan.policy, outcome.status);
    if (outcome.status != 0)
        hints_add(report, &plan, outcome.status);
    sift_by_line(report, &plan);
    if (request->tells_tier)
        shortfall_tell(&plan, report);
    *confinement = plan_confinement(&plan);
    report->isolation = tier_name(tier);
    return outcome.status;
}

static int no_tier(const struct sandbox_request *request, const struct confinement *first,
                   const char *causes, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    return err_set(err, EOPNOTSUPP, "this host cannot give %s isolation%s (%s). To fix: %s",
                   request->tier == TIER_AUTO ? "any" : tier_name(request->tier),
                   request->policy->boundary.image.root ? " to an image" : "", causes,
                   remedy_for(&arena, first->first_lack, first->first_cause.code));
}

int sandbox_run(const struct sandbox_request *request, struct report *report, struct err *err)
{
    AUTO_MASK_LINK struct mask_link masks;
    if (mask_link_start(&masks, request, report, err) < 0)
        return err_result(err);
    AUTO_BUF struct buf causes = { 0 };
    struct confinement got = { 0 }, first = { 0 };
    unsigned lacks = 0, known;
    int status;
    do {
        enum tier tier = tier_best(request->tier, request->policy, known = lacks);
        status = tier == TIER_AUTO ? no_tier(request, &first, buf_str(&causes), err)
                                   : attempt(&masks, tier, &lacks, &got, report, err);
        if (lacks != known)
            buf_printf(&causes, "%s%s", known ? "; " : "", err->text);
        if (lacks && !known)
            first = (struct confinement){ .first_lack = lacks, .first_cause = *err };
    } while (lacks != known);

    got.first_lack = first.first_lack;
    got.first_cause = first.first_cause;
    if (request->confinement)
        *request->confinement = got;
    return status;
}

int sandbox_check_installation(struct err *err)
{
    AUTO_BUF struct buf proxy = { 0 };
    if (helper_path("cordon-proxy", &proxy, err) < 0)
        return err_result(err);
    return access(proxy.data, X_OK) < 0 ? err_sys(err, "no host can be reached: %s", proxy.data)
                                        : 0;
}
