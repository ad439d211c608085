#include "cli/run/watch.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/run/processes.h"
#include "machine/traits.h"
#include "record/audit.h"
#include "record/news.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    REST_MS_PER_PROCESS = 30,
    PORT_LOOK_STEP_MS = 200, /* by which the pause between two looks grows */
    PORT_LOOK_MS_MAX = 8000,
};

static bool can_steer(const struct launch *launch)
{
    return launch->steering.request && launch->confinement.traits & TRAIT_BROKER;
}

const struct policy *watch_latest(void *context, bool sure)
{
    struct launch *launch = context;
    struct steering *steering = &launch->steering;
    int64_t now = clock_real_ns();
    if (can_steer(launch))
        steering_look(steering, sure);
    if (sure) {
        launch->running.where.looked = now;
        launch->running.where.steers = can_steer(launch) && !steering->has_failed;
    }
    return steering->latest ? &steering->latest->policy : NULL;
}

/* Servers. */

static bool has_port(const struct ports *ports, uint16_t port)
{
    return vec_find(each, ports, *each == port);
}

/* The supervisor must neither wait for a reader nor die of SIGPIPE. */
static bool can_say_at_once(void)
{
    struct pollfd stream = { STDERR_FILENO, POLLOUT, 0 };
    return poll(&stream, 1, 0) > 0 && stream.revents == POLLOUT;
}

/* The report of a command that serves comes when the server is gone, so this one is said at once,
 * where a person or a model is reading. */
static void tell_port(struct launch *launch, uint16_t port)
{
    const struct options *options = launch->options;
    struct report *report = launch->report;
    const char *text =
        arena_printf(report->arena,
                     WATCH_SERVER_HINT
                     "%u answers only inside the sandbox. To open its URL on "
                     "the host, set sandbox.network.allowLocalBinding to true, and start %s again",
                     port, options->agent ? "the agent" : "it");
    bool is_terminal = isatty(STDERR_FILENO);
    vec_push(report->arena, &launch->ports_told, port);
    if (report->is_background || options->agent || options->json)
        report_notice(report, "%s", text);
    else if (!options->quiet && (is_terminal || launch->is_agents) && can_say_at_once())
        dprintf(STDERR_FILENO, "cordon: %s%s", text, is_terminal ? "\r\n" : "\n");
}

static void look_for_servers(struct launch *launch, const struct moment *moment)
{
    /* The kernel takes tens of milliseconds to list TCP's sockets, which a short run would feel. */
    if (moment->is_early && !launch->report->is_background)
        return;
    if (launch->confinement.traits & (TRAIT_PUBLISH | TRAIT_HOST_VIEW) ||
        launch->settings->is_bare || moment->proc < 0 || clock_ms() < launch->next_port_look)
        return;
    launch->port_look_ms += launch->port_look_ms < PORT_LOOK_MS_MAX ? PORT_LOOK_STEP_MS : 0;

    AUTO_ARENA struct arena arena = { 0 };
    struct inventory now = { 0 };
    inventory_add(&arena, &now, moment->proc, moment->init, false);
    launch->next_port_look =
        clock_ms() + launch->port_look_ms + (int64_t)now.processes.len * REST_MS_PER_PROCESS;
    /* A test's server is gone by the next look. */
    vec_each (port, &now.ports)
        if (!has_port(&launch->ports_told, *port) &&
            (launch->report->is_background || has_port(&launch->ports_seen, *port)))
            tell_port(launch, *port);
    launch->ports_seen.len = 0;
    vec_each (port, &now.ports)
        vec_push(launch->report->arena, &launch->ports_seen, *port);
}

/* The background. */

/* The report, less what has been passed on. */
static struct report untold(const struct launch *launch)
{
    struct report rest = *launch->report;
    if (launch->denials_logged) {
        rest.denials.list.items += launch->denials_logged;
        rest.denials.list.len -= launch->denials_logged;
    }
    if (launch->notices_posted) {
        rest.notices.items += launch->notices_posted;
        rest.notices.len -= launch->notices_posted;
    }
    return rest;
}

static void log_record(const struct launch *launch, const struct report *report)
{
    audit_write(&launch->settings->policy, report, &(struct err){ 0 });
}

/* A server may last for days, so each new denial is logged at once, in a record of its own. */
static void pass_on(struct launch *launch)
{
    struct report news = untold(launch);
    news.id = report_new_id();
    news.started = 0;
    news.changed = (struct changed){ 0 };
    if (news.denials.list.len > 0 || news.notices.len > 0)
        news_post(&launch->settings->policy.places, &news);
    if (news.denials.list.len > 0)
        log_record(launch, &news);
    launch->denials_logged = launch->report->denials.list.len;
    launch->notices_posted = launch->report->notices.len;
}

static void take_over(struct launch *launch)
{
    struct report *report = launch->report;
    uint64_t id = launch->recorder.link.control ? launch->recorder.run.id : report_new_id();
    running_disown(&launch->running);
    launch->next_port_look = launch->port_look_ms = 0;
    *report = (struct report){ .arena = report->arena,
                               .id = id,
                               .session = report->session,
                               .parent = report->id,
                               .started = time(NULL),
                               .line = report->line,
                               .placement = report->placement,
                               .isolation = tier_name(launch->confinement.tier),
                               .boundary = report->boundary,
                               .image = report->image,
                               .lacks_status = true,
                               .is_background = true,
                               .is_learning = report->is_learning };
}

static void conclude(struct launch *launch)
{
    const struct changed *changed = &launch->report->changed;
    recorder_finish(&launch->recorder);
    pass_on(launch);
    struct report last = untold(launch);
    if (changed->created || changed->modified || changed->removed || last.hosts.len > 0 ||
        last.learned.len > 0)
        log_record(launch, &last);
    running_end(&launch->running);
}

void watch_background(void *context, enum background_stage stage)
{
    struct launch *launch = context;
    launch->report->part = NULL; /* a whole agent has ended, and its calls with it */
    if (stage == BACKGROUND_BEGINS)
        recorder_cut(&launch->recorder);
    else if (stage == BACKGROUND_HANDED_OVER)
        recorder_close(&launch->recorder);
    else if (stage == BACKGROUND_TAKEN_OVER)
        take_over(launch);
    else
        conclude(launch);
}

void watch_tick(void *context, const struct moment *moment)
{
    struct launch *launch = context;
    const struct policy *policy = &launch->settings->policy;
    const struct report *report = launch->report, *part = report->part;
    struct whereabouts *where = &launch->running.where;
    bool is_stale = moment->was_asked || where->root != moment->root ||
                    launch->news_recorded != report->news || launch->running.count == 0;
    look_for_servers(launch, moment);
    if (report->is_background)
        pass_on(launch);
    if (!is_stale || launch->is_unlogged)
        return;
    where->root = moment->root;
    where->is_holder = moment->is_holder;
    launch->news_recorded = report->news;
    struct report record = untold(launch);
    record.isolation = tier_name(launch->confinement.tier);
    running_put(&launch->running, policy, &record);
    if (part && report->calls > 0 && (part->denials.list.len > 0 || part->started))
        running_put(&launch->running, policy, part);
}
