#include "supervisor/hints.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/stores.h"
#include "record/fix.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

#define BETWEEN_WORDS " \t\n;&|<>()`'\"=,"

enum {
    WORDS_MAX = 200,
    KILLED_BY = 128, /* a shell's status, with the signal added */
};

static bool describe(struct arena *arena, const struct policy *policy, const char *path,
                     struct denial *out)
{
    struct decision decision = policy_decide_read(policy, path);
    if (decision.verdict == VERDICT_ALLOW || access(path, F_OK) < 0 ||
        policy_find_stand_in(policy, path))
        return false;
    *out = denial_for_path(arena, &policy->places, "read", path, &decision);
    return true;
}

static const char *in_home(const char *word)
{
    const char *rest = text_after(word, "~/");
    if (!rest)
        rest = text_after(word, "$HOME/");
    return rest ? rest : text_after(word, "${HOME}/");
}

static void hint_path(struct report *report, const struct policy *policy, const char *cwd,
                      const char *word)
{
    const char *path = in_home(word) ? path_join(report->arena, policy->places.home, in_home(word))
                                     : path_join(report->arena, cwd, word);
    struct denial denial;
    if (!describe(report->arena, policy, path_resolve(report->arena, "/", path, NULL), &denial))
        return;
    vec_each (known, &report->denials.list)
        if (text_is(known->target, denial.target))
            return;
    report_denial(report, policy, &denial);
}

/* Work on a tree, as by `rm -r`, is refused at its leaves, and would need a round for each level.
 * The nearest name that the line has says how far up it goes, but not past a repository's hooks. */
static void widen_to_named(struct arena *arena, const struct places *places,
                           const struct strings *names, struct denial *denial)
{
    const char *top = denial->target;
    while (top[1] && !strings_have(names, path_leaf(top)) &&
           access(path_join(arena, top, "HEAD"), F_OK) < 0)
        top = path_parent(arena, top);
    if (top == denial->target || !fix_may_grow_to(arena, places, top))
        return;
    struct denial wider = denial_for_ungranted(arena, places, top);
    denial_set_fix(denial, wider.fix_kind, wider.fix);
}

static void hint_trees(struct report *report, const struct places *places,
                       const struct strings *words)
{
    struct arena *arena = report->arena;
    struct strings names = { 0 };
    vec_each (word, words)
        vec_push(
            arena, &names,
            path_leaf(path_join(arena, "/", arena_strndup(arena, *word, strcspn(*word, "*")))));
    vec_each (denial, &report->denials.list)
        if (denial->cause == CAUSE_UNGRANTED && denial->fix_kind == FIX_GRANT_WRITE)
            widen_to_named(arena, places, &names, denial);
}

static void hint_program(struct report *report, const struct policy *policy, const char *program)
{
    vec_each (rule, &policy->files.deny_read) {
        const struct store *store =
            rule->flags & RULE_SECRET ? store_named(rule->origin.text) : NULL;
        struct denial denial;
        if (store && store->programs && text_among(program, store->programs) &&
            describe(report->arena, policy, rule->base, &denial)) {
            report_notice(report, "%s is hidden by default. If %s needed it, %s", rule->origin.text,
                          program, denial.fix);
            return;
        }
    }
}

/* A broker says this with each denial. */
static void hint_project(struct report *report, const struct plan *plan)
{
    const struct places *places = &plan->policy.places;
    if (!plan_has(plan, TRAIT_BROKER) && path_below(places->home, places->project) &&
        !plan_root_of(plan, places->project))
        report_notice(report, "the home directory is no project, and is read-only: %s",
                      DENIAL_NAME_A_PROJECT);
}

/* The kernel refuses these without a word to cordon. */
static void hint_refused_program(struct report *report, const struct plan *plan, const char *name)
{
    static const struct {
        const char *programs, *cause;
    } refused[] = {
        { "sudo su doas pkexec", "no program can gain privileges in the sandbox" },
        { "ping ping6 traceroute mtr",
          "the sandbox carries TCP alone, and no ICMP; try the host with curl or nc -z" },
        { "perf bpftrace", "the sandbox refuses perf_event_open and bpf" },
    };
    for (size_t i = 0; i < COUNT(refused); i++)
        if (text_among(name, refused[i].programs))
            report_notice(report, "%s cannot work here: %s", name, refused[i].cause);
    if (plan_has(plan, TRAIT_SESSION) && !plan_has(plan, TRAIT_BROKER) &&
        text_among(name, "lsof fuser"))
        report_notice(report,
                      "%s cannot see the files and ports of an earlier command; find its process "
                      "with pgrep or ps",
                      name);
}

static void hint_limits(struct report *report, const struct plan *plan, int status)
{
    if (status == KILLED_BY + SIGSYS)
        report_notice(report, "a program was ended by SIGSYS, as every 32-bit one is: the sandbox "
                              "filters only this machine's own kind of system calls");
    if (plan->policy.files.shared_tmp && !plan_root_of(plan, POLICY_SHARED_TMP))
        report_notice(
            report,
            "sharedTmp has no effect in an image or in the no-broker tier; write in $TMPDIR");
}

void hints_add(struct report *report, const struct plan *plan, int status)
{
    const struct policy *policy = &plan->policy;
    hint_project(report, plan);
    hint_limits(report, plan, status);
    struct strings words = { 0 };
    char *rest = arena_strdup(report->arena, report->line ? report->line : "");
    for (char *word; words.len < WORDS_MAX && (word = strsep(&rest, BETWEEN_WORDS));)
        if (*word && strlen(word) < PATH_MAX)
            vec_push(report->arena, &words, word);
    hint_trees(report, &policy->places, &words);
    vec_each (word, &words) {
        hint_path(report, policy, plan->cwd, *word);
        hint_refused_program(report, plan, path_leaf(*word));
    }
    /* Another denial is the likelier cause. */
    bool is_git = false;
    vec_each (word, &words) {
        is_git |= text_is(*word, "git");
        if (report->denials.list.len > 0)
            return;
        if (is_git && text_among(*word, "clone fetch pull push ls-remote"))
            hint_program(report, policy, "ssh");
        hint_program(report, policy, *word);
    }
}
