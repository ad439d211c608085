/* doctor: try each tier for real, and say what this host guarantees. */
#include "base/fd.h"
#include "boundary/boundary.h"
#include "boundary/machines.h"
#include "cli/commands.h"
#include "cli/hook/hook.h"
#include "cli/load.h"
#include "cli/run/host.h"
#include "cli/screen.h"
#include "limits/limiter.h"
#include "machine/features.h"
#include "machine/guarantees.h"
#include "machine/remedy.h"
#include "machine/tier.h"
#include "record/json.h"
#include "supervisor/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CGROUP_FIX "on a host with systemd, start the agent with systemd-run --user --scope"

enum {
    MARK_COLUMN = 21,
    TEXT_COLUMN = 26,
    LIMIT_TEXT_COLUMN = 28,
};

struct attempt {
    struct confinement confinement;
    const char *cause; /* NULL if it ran */
    const char *fix;
};

struct boundary_standing {
    const char *name;
    bool is_set;
    const char *cause;  /* with its fix; NULL if it works */
    const char *detail; /* if it does */
};

struct findings {
    struct arena *arena;
    struct attempt tiers[TIER_END];
    const struct attempt *chosen;
    struct standings agents;
    struct strings problems;
    struct limiter_survey limits;
    struct boundary_standing image, vm;
};

static struct attempt try_tier(struct arena *arena, const struct policy *policy, enum tier tier)
{
    AUTO_FD int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct attempt attempt = { .fix = "" };
    struct sandbox_request request = {
        .policy = policy,
        .argv = (const char *const[]){ "bash", "-c", ":", NULL },
        .tier = tier,
        .streams = (const int[]){ nowhere, nowhere, nowhere },
        .confinement = &attempt.confinement,
    };
    struct report *report = arena_new(arena, struct report);
    struct err err;
    report->arena = arena;
    report->line = "";
    int status = sandbox_run(&request, report, &err);
    const struct confinement *got = &attempt.confinement;
    if (got->first_lack)
        attempt.fix = remedy_for(arena, got->first_lack, got->first_cause.code);
    if (status < 0)
        attempt.cause = arena_strdup(arena, got->first_lack ? got->first_cause.text : err.text);
    else if (status > 0)
        attempt.cause = arena_printf(arena, "bash ended with status %d inside", status);
    return attempt;
}

/* Returns why it failed, or NULL. */
static const char *try_line(struct arena *arena, const struct policy *policy, enum tier tier)
{
    AUTO_FD int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct sandbox_request request = {
        .policy = policy,
        .argv = (const char *const[]){ "bash", "-c", ":", NULL },
        .program = HOST_SHELL,
        .tier = tier,
        .tells_tier = policy->boundary.vm.wanted, /* and of a first boot */
        .streams = (const int[]){ nowhere, nowhere, nowhere },
    };
    struct err err;
    int status = boundary_run(&request, &(struct report){ .arena = arena, .line = "" }, &err);
    if (status < 0)
        return arena_strdup(arena, err.text);
    return status ? arena_printf(arena, "the shell ended with status %d inside", status) : NULL;
}

static struct boundary_standing examine_image(struct arena *arena, const struct policy *policy,
                                              enum tier tier)
{
    const char *name = policy->boundary.image.name;
    struct boundary_standing standing = { "image", name != NULL,
                                          .detail = name ? name : "with --image" };
    struct policy alone = *policy;
    alone.boundary.vm.wanted = false;
    if (tier == TIER_AUTO || !tier_may_mount(tier))
        standing.cause = "it needs namespaces. To fix: get the full tier, as above";
    else if (name)
        standing.cause = try_line(arena, &alone, tier);
    return standing;
}

static struct boundary_standing examine_vm(struct arena *arena, const struct policy *policy,
                                           enum tier tier)
{
    struct boundary_standing standing = { "vm", .is_set = policy->boundary.vm.wanted };
    struct machine machine;
    struct err err;
    if (machine_find(arena, policy, &machine, &err) < 0) {
        standing.cause = arena_strdup(arena, err.text);
        return standing;
    }
    standing.detail = arena_printf(arena, "%s, %s%s", machine.words[MACHINE_KERNEL],
                                   machine.device ? "with KVM" : "emulated",
                                   standing.is_set ? "" : "; not tried without --boundary vm");
    standing.cause = standing.is_set ? try_line(arena, policy, tier) : NULL;
    return standing;
}

/* One that is set is tried for real, and is a problem if it fails. */
static void examine_boundaries(struct findings *findings, const struct policy *policy)
{
    struct arena *arena = findings->arena;
    enum tier tier = findings->chosen ? findings->chosen->confinement.tier : TIER_AUTO;
    findings->image = examine_image(arena, policy, tier);
    findings->vm = examine_vm(arena, policy, tier);
    if (findings->image.is_set && findings->image.cause)
        vec_push(arena, &findings->problems,
                 "the image that is set does not work, so nothing runs");
    else if (findings->vm.is_set && findings->vm.cause)
        vec_push(arena, &findings->problems, "the virtual machine does not work, so nothing runs");
}

/* With broken settings the host is still worth knowing about. */
static int load(struct findings *findings, const struct options *options,
                const struct settings **out, struct err *err)
{
    if (cli_load(findings->arena, options, out, err) == 0)
        return 0;
    if (!cli_is_file_fault(err))
        return err_result(err);
    vec_push(findings->arena, &findings->problems, arena_strdup(findings->arena, err->text));
    struct settings_request bare = { .project = options->project, .reads_nothing = true };
    return settings_load(findings->arena, &bare, out, err);
}

static void examine(struct findings *findings, const struct policy *policy, enum tier asked)
{
    for (enum tier tier = TIER_STRONGEST; tier < TIER_END; tier++) {
        findings->tiers[tier] = try_tier(findings->arena, policy, tier);
        if (!findings->chosen && !findings->tiers[tier].cause &&
            (asked == TIER_AUTO || asked == tier))
            findings->chosen = &findings->tiers[tier];
    }
    findings->limits = limiter_survey(findings->arena, &policy->limits,
                                      findings->chosen ? findings->chosen->confinement.traits : 0);
    examine_boundaries(findings, policy);
    if (!findings->chosen)
        vec_push(findings->arena, &findings->problems, "no sandbox can be set up, so nothing runs");
    struct err err;
    if (sandbox_check_installation(&err) < 0)
        vec_push(findings->arena, &findings->problems, arena_strdup(findings->arena, err.text));
}

static const char *loss_of(const struct findings *findings, const struct guarantee *guarantee)
{
    return findings->chosen ? guarantee->loss(&findings->chosen->confinement) : "nothing runs";
}

static const char *fix_of(const struct findings *findings, const struct guarantee *guarantee)
{
    const struct attempt *full = &findings->tiers[TIER_STRONGEST];
    if (findings->chosen && guarantee->kernel)
        return guarantee_fix(findings->arena, guarantee, &findings->chosen->confinement);
    return *full->fix || full->cause ? full->fix : "leave out --isolation";
}

static json_t *limits_json(const struct limiter_survey *survey)
{
    json_t *limits = json_object();
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        const struct limit_means *means = &survey->of[kind];
        json_object_set_new(limits, limit_name(kind),
                            json_pack("{ss ss ss}", "value", means->value, "mechanism",
                                      means->mechanism, "overshoot", means->overshoot));
    }
    json_object_set_new(limits, "cgroup",
                        json_pack("{sb so}", "works", !survey->why_no_cgroup, "cause",
                                  json_text(survey->why_no_cgroup ? survey->why_no_cgroup : "")));
    return limits;
}

static json_t *boundary_json(const struct boundary_standing *standing)
{
    return json_pack("{ss sb sb so}", "name", standing->name, "set", standing->is_set, "works",
                     !standing->cause, "detail",
                     json_text(standing->cause ? standing->cause : standing->detail));
}

static void print_json(const struct findings *findings)
{
    json_t *tiers = json_array(), *guarantees = json_array();
    for (enum tier tier = TIER_STRONGEST; tier < TIER_END; tier++) {
        const struct attempt *attempt = &findings->tiers[tier];
        json_array_append_new(tiers, json_pack("{ss sb so so}", "name", tier_name(tier), "works",
                                               !attempt->cause, "cause",
                                               json_text(attempt->cause ? attempt->cause : ""),
                                               "fix", json_text(attempt->fix)));
    }
    const struct guarantee *guarantee;
    for (size_t i = 0; (guarantee = guarantee_at(i)); i++) {
        const char *loss = loss_of(findings, guarantee);
        json_array_append_new(guarantees,
                              json_pack("{ss sb ss so}", "name", guarantee->name, "held", !loss,
                                        "detail", loss ? loss : guarantee->promise, "fix",
                                        json_text(loss ? fix_of(findings, guarantee) : "")));
    }
    json_t *boundaries =
        json_pack("[oo]", boundary_json(&findings->image), boundary_json(&findings->vm));
    const char *tier = findings->chosen ? tier_name(findings->chosen->confinement.tier) : "none";
    screen_json(json_pack("{ss so so si so so so so}", "isolation", tier, "guarantees", guarantees,
                          "tiers", tiers, "landlock_abi", landlock_abi(), "limits",
                          limits_json(&findings->limits), "boundaries", boundaries, "agents",
                          hook_standings_json(&findings->agents), "problems",
                          json_texts(&findings->problems)));
}

static void start_row(struct screen *screen, const char *name, enum style style, const char *mark)
{
    screen_put(screen, PLAIN, "  %s", name);
    screen_tab(screen, MARK_COLUMN);
    screen_put(screen, style, "%s", mark);
}

static void print_row(struct screen *screen, const char *name, enum style style, const char *mark,
                      const char *text)
{
    start_row(screen, name, style, mark);
    if (*text) {
        screen_tab(screen, TEXT_COLUMN);
        screen_wrap(screen, PLAIN, "%s", text);
    }
    screen_end(screen);
}

static void print_tiers(struct screen *screen, const struct findings *findings)
{
    screen_heading(screen, "Tiers");
    for (enum tier tier = TIER_STRONGEST; tier < TIER_END; tier++) {
        const struct attempt *attempt = &findings->tiers[tier];
        if (attempt->cause)
            print_row(screen, tier_name(tier), YELLOW, "no", attempt->cause);
        else
            print_row(screen, tier_name(tier), GREEN, "yes",
                      attempt == findings->chosen ? "in use" : "");
        if (*attempt->fix &&
            (tier == TIER_STRONGEST || attempt->fix != findings->tiers[TIER_STRONGEST].fix))
            print_row(screen, "", DIM, "fix", attempt->fix);
    }
}

static void print_limits(struct screen *screen, const struct limiter_survey *survey)
{
    screen_end(screen);
    screen_heading(screen, "Limits");
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        const struct limit_means *means = &survey->of[kind];
        start_row(screen, limit_name(kind), PLAIN, means->value);
        screen_tab(screen, LIMIT_TEXT_COLUMN);
        screen_wrap(screen, PLAIN, "held by the %s; a command can overshoot by %s",
                    means->mechanism, means->overshoot);
        screen_end(screen);
    }
    if (!survey->why_no_cgroup)
        return;
    start_row(screen, "cgroup", YELLOW, "no");
    screen_tab(screen, LIMIT_TEXT_COLUMN);
    screen_wrap(screen, PLAIN, "%s. To get one " CGROUP_FIX, survey->why_no_cgroup);
    screen_end(screen);
}

static void print_boundary(struct screen *screen, const struct boundary_standing *standing)
{
    if (standing->cause)
        print_row(screen, standing->name, YELLOW, "no", standing->cause);
    else
        print_row(screen, standing->name, GREEN, "yes", standing->detail);
}

static void print_text(const struct findings *findings)
{
    struct screen screen = { 0 };
    struct utsname system = { 0 };
    uname(&system);
    screen_put(&screen, DIM, "Linux %s, Landlock ABI %d", system.release, landlock_abi());
    screen_end(&screen);
    screen_end(&screen);
    print_tiers(&screen, findings);
    const char *why = findings->chosen ? findings->chosen->confinement.why_brokered : NULL;
    if (why)
        print_row(&screen, "reads", YELLOW, "slow", why);

    const struct guarantee *guarantee;
    for (size_t i = 0; findings->chosen && (guarantee = guarantee_at(i)); i++) {
        const char *loss = loss_of(findings, guarantee);
        if (i == 0) {
            screen_end(&screen);
            screen_heading(&screen, "Guarantees");
        }
        print_row(&screen, guarantee->name, loss ? YELLOW : GREEN, loss ? "no" : "yes",
                  loss ? loss : guarantee->promise);
        if (loss && guarantee->kernel)
            print_row(&screen, "", DIM, "fix", fix_of(findings, guarantee));
    }
    if (findings->chosen)
        print_limits(&screen, &findings->limits);
    screen_end(&screen);
    screen_heading(&screen, "Boundaries");
    print_boundary(&screen, &findings->image);
    print_boundary(&screen, &findings->vm);
    if (findings->agents.len > 0) {
        screen_end(&screen);
        screen_heading(&screen, "Agents");
        hook_standings_print(&findings->agents);
    }
    vec_each (problem, &findings->problems) {
        screen_end(&screen);
        screen_put(&screen, RED, "error: ");
        screen_wrap(&screen, PLAIN, "%s", *problem);
        screen_end(&screen);
    }
}

int command_doctor(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "doctor takes no arguments");
    struct findings findings = { .arena = arena };
    const struct settings *settings;
    enum tier asked;
    if (tier_parse(options->isolation, &asked, err) < 0 ||
        load(&findings, options, &settings, err) < 0)
        return err_result(err);
    examine(&findings, &settings->policy, asked);
    findings.agents = hook_standings(settings);
    vec_each (agent, &findings.agents)
        if (agent->cause)
            vec_push(arena, &findings.problems,
                     arena_printf(arena, "%s's hook would not run here: %s", agent->agent->title,
                                  agent->cause));
    if (options->json)
        print_json(&findings);
    else
        print_text(&findings);
    return findings.problems.len > 0;
}
