#include "cli/run/launch.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "boundary/boundary.h"
#include "cli/load.h"
#include "cli/run/approve.h"
#include "cli/run/decide.h"
#include "cli/run/processes.h"
#include "cli/run/watch.h"
#include "edit/edit.h"
#include "line/search.h"
#include "machine/traits.h"
#include "record/audit.h"
#include "record/news.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An earlier command may have left a link in the report's place, or on the way to it. */
static int open_report(const struct settings *settings, const char *name, struct err *err)
{
    const struct policy *policy = &settings->policy;
    struct strings links = { 0 };
    char cwd[PATH_MAX] = "/";
    if (*name != '/' && !getcwd(cwd, sizeof cwd))
        return err_sys(err, "--report %s: find the current directory", name);
    const char *path = path_resolve(settings->arena, cwd, name, &links);
    if (strlen(path) >= PATH_MAX)
        return err_set(err, ENAMETOOLONG, "--report: the path is too long to be checked for links");
    vec_each (link, &links)
        if (path_rules_find(&policy->files.allow_write, *link) && !path_below(*link, "/dev") &&
            !path_below(*link, "/proc") &&
            !path_below(policy->places.project, path_resolve(settings->arena, "/", *link, NULL)))
            return err_set(err, ELOOP,
                           "--report %s: %s is a symlink that a sandboxed command could have made",
                           name, *link);
    /* A command that is running could make one now. Only the kernel can follow /dev/fd/N. */
    struct open_how how = { O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666,
                            RESOLVE_NO_SYMLINKS };
    bool via_proc = vec_find(link, &links, path_below(*link, "/proc"));
    int fd = via_proc ? open(name, (int)how.flags, how.mode)
                      : (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    return fd < 0 ? err_sys(err, "--report %s", name) : fd;
}

static int check_learning(const struct settings *settings, struct err *err)
{
    const struct entry *ban = settings_find_true(settings, KEY_DISABLE_LEARNING, SCOPES_ALL);
    const char *contact = settings->policy.contact;
    if (!ban)
        return 0;
    return err_set(err, EPERM, "--learn is forbidden by %s%s%s",
                   settings_show_origin(settings, &ban->origin), contact ? "; ask " : "",
                   contact ? contact : "");
}

int launch_begin(struct launch *launch, const struct settings *settings,
                 const struct options *options, const char *line, struct err *err)
{
    struct report *report = arena_new(settings->arena, struct report);
    report->arena = settings->arena;
    report->id = report_new_id();
    report->session = options->session;
    report->started = time(NULL);
    report->is_learning = options->learn;
    report->line = line;
    report->placement = "sandbox";
    *launch = (struct launch){ .settings = settings,
                               .options = options,
                               .report = report,
                               .report_file = -1,
                               .steering.first = settings };
    if (tier_parse(options->isolation, &launch->tier, err) < 0 ||
        (options->learn && check_learning(settings, err) < 0))
        return err_result(err);
    if (options->report && (launch->report_file = open_report(settings, options->report, err)) < 0)
        return err_result(err);
    if (!options->quiet)
        cli_print_warnings(settings);
    return 0;
}

/* The user has said yes, so a rule that cannot be saved does not stop the connection. */
static void save_host(void *context, const char *host)
{
    const struct launch *launch = context;
    const struct settings *settings = launch->settings;
    struct settings_request request = cli_request(launch->options);
    struct edit edit = { KEY_ALLOW,
                         .item = arena_printf(settings->arena, "WebFetch(domain:%s)", host) };
    struct edit_result result;
    struct err err;
    if (settings_edit(settings->arena, &request, &edit, &result, &err) < 0)
        report_notice(launch->report, "%s is not saved: %s", edit.item, err.text);
    else
        report_notice(launch->report, "saved %s in %s", edit.item,
                      settings_show_path(settings, result.file));
}

static int save_path(void *context, const char *path, bool only_tried)
{
    const struct launch *launch = context;
    return approve_save_path(launch->settings, launch->options, launch->report, path, only_tried);
}

static void on_opened(void *context, const char *tree)
{
    recorder_add_root(&((struct launch *)context)->recorder, tree);
}

static void finish_recording(struct launch *launch)
{
    struct report *report = launch->report;
    if (report->isolation && launch->confinement.traits & TRAIT_BROKER) {
        recorder_finish(&launch->recorder);
        return;
    }
    recorder_close(&launch->recorder);
    report->changed = (struct changed){ 0 };
}

void launch_announce(struct launch *launch)
{
    if (!launch->is_unlogged)
        running_put(&launch->running, &launch->settings->policy, launch->report);
}

int launch_sandboxed(struct launch *launch, const char *const *argv, struct err *err)
{
    AUTO_FD int conversation =
        launch->is_agents && launch->options->session ? processes_open_agent() : -1;
    launch_announce(launch);
    const struct settings *settings = launch->settings;
    recorder_open(&launch->recorder, &settings->policy, launch->report);
    struct line_request line = cli_line_request(settings->arena, launch->report->line, false);
    struct sandbox_request request = {
        .policy = &settings->policy,
        .argv = argv,
        .program = launch->program,
        .tier = launch->tier,
        .trace = launch->options->trace,
        .session = launch->options->session,
        .tells_tier = !launch->options->quiet,
        .null_fd = launch->null_fd,
        .follower = launch->follower,
        .confinement = &launch->confinement,
        .learns = launch->options->learn,
        .searched = search_find(settings->arena, &settings->policy, &line),
        .conversation = conversation,
        .on_tick = watch_tick,
        .latest = watch_latest,
        .journal = launch->recorder.link,
        .on_background = watch_background,
        .save_host = save_host,
        .on_opened = settings->is_bare ? NULL : on_opened,
        /* A whole agent's housekeeping would be asked about at every start. */
        .save_path = launch->options->agent && !launch->options->learn ? NULL : save_path,
        .context = launch,
    };
    int status = boundary_run(&request, launch->report, err);
    finish_recording(launch);
    if (status < 0)
        running_end(&launch->running);
    return status;
}

static void write_json(const struct report *report, int fd)
{
    AUTO_JSON json_t *record = report_json(report);
    resources_add_json(record, &report->used);
    AUTO_BUF struct buf line = { 0 };
    json_line(&line, record);
    int result = fd_write_waiting(fd, line.data, line.len);
    if (result < 0)
        text_warn("write the report: %s", strerror(-result));
}

static void note_if_unrecorded(const struct policy *policy, const struct report *report)
{
    if (report->changed.is_known ||
        (report->approval != APPROVAL_UNNEEDED && report->approval != APPROVAL_GIVEN))
        return;
    if (text_is(report->placement, "host"))
        recorder_note_unrecorded(policy, report, RUN_ON_HOST);
    else if (policy->undo.enabled)
        recorder_note_unrecorded(policy, report, RUN_WITHOUT_BROKER);
    else
        recorder_note_unrecorded(policy, report, RUN_SWITCHED_OFF);
}

static void name_contact(const struct policy *policy, struct report *report)
{
    bool locks_hosts = policy->net.strict && policy->net.strict->scope == SCOPE_MANAGED;
    vec_each (denial, &report->denials.list)
        if (policy->contact &&
            (denial->source_kind == SOURCE_MANAGED ||
             (locks_hosts && text_is(denial->operation, "connect") && !*denial->fix)))
            report_notice(report, "only your administrator can lift a managed rule: %s",
                          policy->contact);
}

static void tell_of_learning(const struct launch *launch)
{
    struct report *report = launch->report;
    size_t count = report->learned.len;
    report_notice(
        report,
        "this run was learning: it let through %zu thing%s that the settings do not allow%s", count,
        count == 1 ? "" : "s", count ? ". To propose grants: cordon init" : "");
    if (report->isolation && (!(launch->confinement.traits & TRAIT_BROKER) || report->image))
        report_notice(report, "no file is let through in an image or in the no-broker tier");
}

int launch_end(struct launch *launch, int status)
{
    const struct policy *policy = &launch->settings->policy;
    struct report *report = launch->report;
    struct err err;
    if (status == 0 && launch->options->fail_on_denial && report->denials.list.len > 0)
        status = 1;
    report->status = status;
    name_contact(policy, report);
    settings_redirect_fixes(launch->settings, &report->denials);
    /* A closed stderr must not change the status. */
    signal(SIGPIPE, SIG_IGN);

    note_if_unrecorded(policy, report);
    if (report->is_learning)
        tell_of_learning(launch);
    if (audit_write(policy, report, &err) < 0)
        report_notice(report, "this run is not in the log: %s", err.text);
    running_end(&launch->running);
    /* It is in the log already. */
    if (launch->options->session && (!launch->options->quiet || launch->report_file >= 0))
        news_take(&policy->places, report);
    AUTO_FD int file = fd_move(&launch->report_file);
    if (file >= 0)
        write_json(report, file);
    if (launch->options->json) {
        write_json(report, STDERR_FILENO);
    } else if (!launch->options->quiet) {
        AUTO_BUF struct buf text = { 0 };
        report_text(&text, report, &policy->places);
        fd_write_waiting(STDERR_FILENO, text.data, text.len);
    } else if (report->is_learning) {
        text_warn("this run was learning");
    }
    return status;
}
