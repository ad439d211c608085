/* The agent's own file and fetch tools get the verdicts that a shell command would.
 *
 * Trust: the model chooses every path, pattern and URL. These tools run outside the sandbox, so a
 * verdict holds for the files as they are at this moment. */
#include "agents/profile.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "cli/hook/hook.h"
#include "cli/rules/access.h"
#include "survey/expand.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

enum {
    WALK_BUDGET = 2000000, /* directory entries: a second or two */
    EXCLUSIONS_MAX = 200,
};

struct check {
    struct hook_job *job;
    struct arena *arena;
    const struct policy *policy;
    const struct hidden_survey *survey; /* not for a fetch */
};

static bool is_settled(const struct check *c)
{
    return c->job->reply.decides && c->job->reply.verdict == VERDICT_DENY;
}

static void settle(struct check *c, enum verdict verdict, const struct denial *denial,
                   const char *advice)
{
    struct hook_job *job = c->job;
    if (is_settled(c))
        return;
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "%s %s %s: %s", denial->operation,
               settings_show_path(job->settings, denial->target),
               verdict == VERDICT_DENY ? "is denied" : "needs approval", denial->rule);
    if (*denial->source)
        buf_printf(&text, ", in %s", denial->source);
    if (verdict == VERDICT_DENY && advice)
        buf_printf(&text, ". %s", advice);
    else if (verdict == VERDICT_DENY)
        buf_printf(&text, ". Do not look for a way around it; tell the user what you need%s%s",
                   *denial->fix ? ". Their fix: " : "", denial->fix);
    job->reply.decides = true;
    job->reply.verdict = verdict;
    job->reply.reason = arena_strdup(c->arena, text.data);
    if (verdict == VERDICT_DENY)
        job->reply.value = NULL;

    job->report = arena_new(c->arena, struct report);
    job->report->arena = c->arena;
    job->report->line = arena_printf(c->arena, "%s %s", job->call->tool->name, denial->target);
    job->report->placement = "host";
    job->report->approval = verdict == VERDICT_DENY ? APPROVAL_FORBIDDEN : APPROVAL_PENDING;
    report_denial(job->report, c->policy, denial);
}

static struct answer refusal(const char *operation, const char *target, const char *reason)
{
    return (struct answer){ { VERDICT_DENY, .reason = reason },
                            { operation, target, reason, "", "", .count = 1 } };
}

/* A command gets a stand-in for a masked file, and sees no process of the host's. The tool would
 * get the real thing. */
static struct answer ask_read(const struct check *c, const char *path)
{
    struct answer answer = access_surveyed(c->arena, c->survey, "read", path);
    const char *target = answer.words.target, *process = path_below(target, "/proc");
    if (answer.decision.verdict != VERDICT_ALLOW)
        return answer;
    if (process && isdigit((unsigned char)*process))
        return refusal("read", target, "a process outside the sandbox");
    vec_each (mask, &c->policy->credentials.masks)
        if (mask->path && text_is(mask->path, target))
            return refusal("read", target,
                           "a masked credential, which only shell commands can read");
    return answer;
}

/* The agent's plans and memories lie among its settings, which are protected as a whole. */
static bool is_excused(const struct check *c, const struct answer *answer)
{
    const struct origin *rule = answer->decision.rule;
    return rule && (!rule->file || text_is(rule->key, key_name(KEY_READ_BLOCK, &claude_dialect))) &&
           profile_is_notebook(c->job->settings, c->job->call->agent, answer->words.target);
}

static void heed(struct check *c, const struct answer *answer)
{
    enum verdict verdict = answer->decision.verdict;
    if (verdict == VERDICT_ALLOW || is_excused(c, answer))
        return;
    settle(c, verdict == VERDICT_ASK && hook_can_ask(c->job) ? VERDICT_ASK : VERDICT_DENY,
           &answer->words, NULL);
}

static void check_read(struct check *c, const char *path)
{
    struct answer answer = ask_read(c, path);
    heed(c, &answer);
}

/* An edit reads the file too. One that is merely outside the writable paths is left to the agent.
 */
static void check_write(struct check *c, const char *path)
{
    struct answer answer = access_surveyed(c->arena, c->survey, "write", path);
    if (answer.decision.rule || !answer.decision.liftable)
        heed(c, &answer);
    check_read(c, path);
}

/* A glob that matches at least what the agent's pattern does, whose syntax is richer. */
static const struct glob *widen(struct arena *arena, const char *pattern, bool at_any_depth)
{
    AUTO_BUF struct buf wide = { 0 };
    if (at_any_depth && (*pattern == '!' || strchr(pattern, ' ') ||
                         (strchr(pattern, ',') && !strchr(pattern, '{')) || strstr(pattern, "},")))
        pattern = "**";
    buf_puts(&wide, at_any_depth ? "**" : ".");
    for (char *rest = arena_strdup(arena, pattern), *part; (part = strsep(&rest, "/"));) {
        bool is_rich = strpbrk(part, "{(\\[!");
        bool spans = is_rich && rest && (strpbrk(rest, "})") || strstr(part, "**"));
        buf_printf(&wide, "/%s", spans ? "**" : is_rich ? "*" : part);
        if (spans)
            break;
    }
    const struct glob *glob = glob_compile(arena, path_join(arena, "/", wide.data) + 1);
    return glob ? glob : glob_compile(arena, "**");
}

struct search {
    const struct check *check;
    const char *dir;
    struct strings found;
};

static void collect(void *context, const struct path_rule *rule, const char *path)
{
    struct search *search = context;
    (void)rule;
    if (path_below(path, search->dir))
        vec_push(search->check->arena, &search->found, arena_strdup(search->check->arena, path));
}

static int expand_in(const struct check *c, const struct path_rules *rules, const char *dir,
                     bool follows_links, struct strings *out, struct err *err)
{
    struct search search = { c, follows_links ? "/" : dir, { 0 } };
    struct strings within = { .items = &dir, .len = 1 };
    struct expansion expansion = { collect, &search, WALK_BUDGET,
                                   .within = follows_links ? NULL : &within,
                                   .follows_links = follows_links };
    if (!expand_rules(rules, &expansion))
        return err_set(err, E2BIG,
                       "%s has too many files to check for hidden ones; name a directory below it, "
                       "or search with a shell command",
                       dir);
    paths_sort(&search.found);
    *out = search.found;
    return 0;
}

/* The files and trees below `dir` that a command could not read. */
static int find_hidden(const struct check *c, const char *dir, struct strings *out, struct err *err)
{
    struct path_rules rules = { 0 };
    struct strings named;
    vec_each (rule, &c->survey->policy.files.deny_read)
        if (path_rule_reaches_below(rule, dir, false))
            vec_push(c->arena, &rules, *rule);
    vec_each (mask, &c->policy->credentials.masks)
        if (mask->path)
            vec_push(c->arena, &rules, { .base = mask->path });
    /* A hidden file with several names may have one anywhere. */
    if (c->survey->linked.len > 0)
        vec_push(c->arena, &rules, { .base = dir, .glob = glob_compile(c->arena, "**/*") });
    if (expand_in(c, &rules, dir, false, &named, err) < 0)
        return err_result(err);
    if (path_below("/proc", dir))
        vec_push(c->arena, out, "/proc/self");
    const char *last = NULL;
    vec_each (path, &named) {
        if (text_is(*path, dir) || (last && path_below(*path, last)))
            continue;
        struct answer answer = ask_read(c, *path);
        if (answer.decision.verdict != VERDICT_ALLOW && !is_excused(c, &answer))
            vec_push(c->arena, out, last = *path);
    }
    return 0;
}

/* Whether the glob, now in `state`, matches the directory's contents, or they are too deep to tell.
 */
static bool matches_inside(const struct glob *glob, glob_state state, const char *dir)
{
    glob_state states[WALK_DEPTH_MAX + 1] = { state };
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, dir, dir);
    while (walk_next(&walk)) {
        glob_state *now = &states[walk.depth];
        if (walk.depth > 0)
            *now = glob_step(glob, now[-1], walk.name, strlen(walk.name), true);
        if ((walk.depth > 0 && glob_matched(glob, *now)) ||
            (glob_can_go_on(glob, *now) && walk_enter(&walk) == -EMFILE))
            return true;
    }
    return false;
}

/* Whether a search of `dir` would show something of `hidden`, besides its name. */
static bool reaches(const struct check *c, const char *dir, const struct glob *glob,
                    const char *hidden)
{
    struct path_rule filter = { dir, glob, 0, { 0 } };
    if (c->job->call->tool->kind != TOOL_LIST && path_rule_match(&filter, hidden, true) >= 0)
        return true;
    glob_state state = glob_start(glob);
    for (char *rest = arena_strdup(c->arena, path_below(hidden, dir)), *name;
         (name = strsep(&rest, "/"));)
        state = glob_step(glob, state, name, strlen(name), true);
    return matches_inside(glob, state, hidden);
}

/* Claude Code hands each word of the filter to ripgrep, where the last that matches decides. */
static void exclude(struct check *c, const char *dir, const struct strings *hidden)
{
    const struct hook_call *call = c->job->call;
    struct hook_reply *reply = &c->job->reply;
    AUTO_BUF struct buf filter = { 0 };
    if (reply->value || call->filters.len > 0)
        buf_puts(&filter, reply->value ? reply->value : call->filters.items[0]);
    vec_each (path, hidden) {
        buf_puts(&filter, filter.len ? " !/" : "!/");
        for (const char *at = path_below(*path, dir); *at; at++) {
            bool is_plain = isalnum((unsigned char)*at) || strchr("/._-+@=", *at);
            if (is_plain || filter.data[filter.len - 1] != '*')
                buf_putc(&filter, (char)(is_plain ? *at : '*'));
        }
    }
    reply->field = call->tool->filter;
    reply->value = arena_strdup(c->arena, filter.data);
}

static int check_below(struct check *c, const char *dir, const struct glob *glob, struct err *err)
{
    const struct hook_call *call = c->job->call;
    struct strings hidden = { 0 }, reached = { 0 };
    check_read(c, dir);
    dir = path_resolve(c->arena, "/", dir, NULL);
    if (is_settled(c))
        return 0;
    if (find_hidden(c, dir, &hidden, err) < 0)
        return err_result(err);
    vec_each (path, &hidden)
        if (reaches(c, dir, glob, *path))
            vec_push(c->arena, &reached, *path);
    if (reached.len == 0)
        return 0;
    if (call->agent->id == AGENT_CLAUDE && call->tool->kind == TOOL_SEARCH &&
        reached.len <= EXCLUSIONS_MAX && !text_is(dir, "/")) {
        exclude(c, dir, &reached);
        return 0;
    }
    struct answer answer = ask_read(c, reached.items[0]);
    settle(c, VERDICT_DENY, &answer.words,
           "This call would reach it. Name a narrower directory or pattern, or search with a shell "
           "command, which skips it");
    return 0;
}

/* A file that the pattern matches may be a link to a hidden one. */
static int check_matches(struct check *c, const char *dir, const struct glob *glob, struct err *err)
{
    struct path_rule rule = { path_resolve(c->arena, "/", dir, NULL), glob, 0, { 0 } };
    struct path_rules rules = { .items = &rule, .len = 1 };
    struct strings matches;
    if (expand_in(c, &rules, rule.base, true, &matches, err) < 0)
        return err_result(err);
    vec_each (path, &matches)
        check_read(c, *path);
    return 0;
}

/* The part of a pattern before its first wildcard is a path, and may lead anywhere. */
static int check_pattern(struct check *c, const char *dir, const char *pattern, struct err *err)
{
    const struct hook_call *call = c->job->call;
    size_t fixed = strcspn(pattern, "*?[{(!\\");
    while (pattern[fixed] && fixed > 0 && pattern[fixed - 1] != '/')
        fixed--;
    if (strstr(pattern + fixed, "..") || strstr(pattern, "{/") || strstr(pattern, ",/"))
        return err_set(err, EINVAL,
                       "cannot tell where the pattern %s leads; put the directory before its first "
                       "wildcard",
                       pattern);
    const char *start = arena_strndup(c->arena, pattern, fixed);
    bool is_whole = *start == '/' || text_after(start, "~/");
    struct strings starts =
        hook_spellings(c->arena, call, c->policy->places.home,
                       is_whole ? start : arena_printf(c->arena, "%s/%s", dir, start));
    bool is_name = !pattern[fixed];
    const struct glob *glob = widen(c->arena, is_name ? "**" : pattern + fixed, false);
    vec_each (path, &starts) {
        /* Claude Code's Glob finds a pattern without a slash at any depth. */
        if (call->tool->kind == TOOL_LIST && !strchr(pattern, '/'))
            return check_below(c, dir, widen(c->arena, pattern, true), err);
        if (check_below(c, *path, glob, err) < 0 ||
            (call->tool->kind == TOOL_GATHER && check_matches(c, *path, glob, err) < 0))
            return err_result(err);
    }
    return 0;
}

static int check_search(struct check *c, const char *dir, struct err *err)
{
    const struct hook_call *call = c->job->call;
    const struct strings *filters = &call->filters;
    if (call->tool->kind == TOOL_SEARCH || filters->len == 0) {
        const char *filter = filters->len == 1 && *filters->items[0] ? filters->items[0] : "**";
        /* For git grep, which Gemini CLI may use, a star crosses slashes. */
        return check_below(c, dir, widen(c->arena, strchr(filter, '/') ? "**" : filter, true), err);
    }
    vec_each (pattern, filters)
        if (check_pattern(c, dir, *pattern, err) < 0)
            return err_result(err);
    return 0;
}

/* The agents read a URL as browsers do: a backslash is a slash, and some blanks are dropped. */
static int check_url(struct check *c, const char *url, struct err *err)
{
    struct net_request request;
    if (strpbrk(url, "\\\t\r\n") || !request_from_url(c->arena, "GET", url, &request))
        return err_set(err, EINVAL, "%.200s is not a plain http or https URL", url);
    /* Claude Code fetches over https whatever the URL says. */
    if (c->job->call->agent->id == AGENT_CLAUDE && !request.secure) {
        request.secure = true;
        request.port = request.port == 80 ? 443 : request.port;
    }
    struct answer answer = access_request(c->arena, c->policy, &request);
    heed(c, &answer);
    return 0;
}

static int check_target(struct check *c, const char *target, struct err *err)
{
    enum tool_kind kind = c->job->call->tool->kind;
    struct strings paths = hook_spellings(c->arena, c->job->call, c->policy->places.home, target);
    vec_each (path, &paths) {
        if (kind == TOOL_READ)
            check_read(c, *path);
        else if (tool_writes(c->job->call->tool))
            check_write(c, *path);
        else if (check_search(c, *path, err) < 0)
            return err_result(err);
    }
    return 0;
}

int hook_judge_tool(struct hook_job *job, struct err *err)
{
    const struct hook_call *call = job->call;
    struct check check = { job, job->settings->arena, &job->settings->policy, NULL };
    if (call->tool->kind == TOOL_OTHER_SHELL)
        return err_set(err, EPERM, "cordon cannot confine %s; use the %s tool", call->tool->name,
                       call->agent->hook.tools[0].name);
    if (call->tool->kind == TOOL_FETCH) {
        vec_each (url, &call->targets)
            if (check_url(&check, *url, err) < 0)
                return err_result(err);
        return 0;
    }
    check.survey = access_survey(check.arena, check.policy);
    vec_each (target, &call->targets)
        if (!is_settled(&check) && check_target(&check, *target, err) < 0)
            return err_result(err);
    /* Given a relative name that is not there, Gemini CLI would edit any file that ends so. */
    if (!is_settled(&check) && text_is(call->tool->name, "replace") &&
        call->targets.items[0][0] != '/') {
        job->reply.field = call->tool->fields;
        job->reply.value = path_join(check.arena, call->request.cwd, call->targets.items[0]);
    }
    return 0;
}
