#include "cli/run/approve.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/prompt.h"
#include "base/text.h"
#include "cli/load.h"
#include "cli/rules/change.h"
#include "cli/run/decide.h"
#include "edit/grants.h"
#include "record/audit.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum choice {
    CHOICE_YES,
    CHOICE_NO,
    CHOICE_ALWAYS,
};

/* The user has said yes to this run, so a rule that cannot be saved does not stop it. */
static void save_rules(const struct settings *settings, const struct options *options,
                       const struct strings *rules)
{
    struct settings_request request = cli_request(options);
    vec_each (rule, rules) {
        struct edit edit = { .key = KEY_ALLOW, .item = *rule };
        struct edit_result result;
        struct err err;
        if (settings_edit(settings->arena, &request, &edit, &result, &err) < 0)
            text_warn("%s is not saved: %s", *rule, err.text);
        else
            text_warn("saved %s in %s", *rule, settings_show_path(settings, result.file));
    }
}

/* A signal that would end cordon at the question still does, once the line is in the log. */
static int ask_or_record(const struct policy *policy, struct report *report, struct prompt prompt)
{
    static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
    sigset_t held, before;
    sigemptyset(&held);
    sigprocmask(SIG_BLOCK, NULL, &before);
    for (size_t i = 0; i < COUNT(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&before, endings[i]))
            sigaddset(&held, endings[i]);
    }
    AUTO_FD int signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals >= 0)
        sigprocmask(SIG_BLOCK, &held, NULL);
    prompt.cancel = &signals;
    int choice = prompt_ask(&prompt);

    struct signalfd_siginfo caught;
    if (read(signals, &caught, sizeof caught) > 0) {
        struct err err;
        report->approval = APPROVAL_DECLINED;
        report->status = 128 + (int)caught.ssi_signo;
        if (audit_write(policy, report, &err) < 0)
            text_warn("this run is not in the log: %s", err.text);
        raise((int)caught.ssi_signo);
        choice = -ECANCELED;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return choice;
}

enum reply approve_line(const struct settings *settings, const struct options *options,
                        struct report *report, const struct line_decision *decision)
{
    struct arena *arena = settings->arena;
    struct prompt prompt = { .choices = decision->fixes.len ? "yes no always" : "yes no",
                             .seconds = settings->policy.net.ask_seconds };
    vec_push(arena, &prompt.lines, "cordon: run this line?");
    vec_push(arena, &prompt.lines, arena_printf(arena, "  line    %s", report->line));
    vec_push(arena, &prompt.lines,
             arena_printf(arena, "  where   %s", cli_show_placement(decision)));
    vec_push(arena, &prompt.lines,
             arena_printf(arena, "  why     %s", cli_show_permission(settings, decision)));
    vec_each (rule, &decision->fixes)
        vec_push(arena, &prompt.lines, arena_printf(arena, "  always  saves the rule %s", *rule));

    int choice = ask_or_record(&settings->policy, report, prompt);
    if (choice == CHOICE_ALWAYS)
        save_rules(settings, options, &decision->fixes);
    if (choice == CHOICE_YES || choice == CHOICE_ALWAYS)
        return REPLY_YES;
    return choice == -ENXIO ? REPLY_NOBODY : REPLY_NO;
}

/* A later run does not know that the tree was writable, so it would follow a link left there. */
static bool could_move_a_grant(const struct settings *settings, const char *tree)
{
    vec_each (entry, &settings->entries) {
        if (!entry_loosens(entry))
            continue;
        vec_each (link, &entry->links)
            if (path_below(*link, tree))
                return true;
        vec_each (rule, &entry->rules)
            if (path_below(rule->base, tree))
                return true;
    }
    return false;
}

int approve_save_path(const struct settings *settings, const struct options *options,
                      struct report *report, const char *path, bool only_tried)
{
    if (only_tried && could_move_a_grant(settings, path))
        return -EPERM;
    AUTO_ARENA struct arena arena = { 0 };
    struct settings_request request = cli_request(options);
    struct edit edit = { .key = KEY_ALLOW_WRITE,
                         .item = grant_path_entry(settings, path, false),
                         .only_tried = only_tried,
                         .check = only_tried ? NULL : change_check_roots };
    struct edit_result saved;
    struct err err;
    int result = settings_edit(&arena, &request, &edit, &saved, &err);
    if (only_tried)
        return result;
    if (result < 0)
        report_notice(report, "%s is not saved: %s", edit.item, err.text);
    else
        report_notice(report, "saved %s as writable in %s", edit.item,
                      settings_show_path(settings, saved.file));
    return result;
}
