#include "supervisor/file_ask.h"

#include "ask/memory.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "ipc/message.h"
#include "policy/files.h"
#include "record/fix.h"
#include "supervisor/deputy.h"
#include "supervisor/proxy_ask.h"

#include <unistd.h>

#define TOOL_SHELVES ".cache .local/share .local/state"

enum {
    QUESTIONS_MAX = 32, /* in one run, so that a command cannot wear the user down */
    LEARNED_TREES_MAX = 200,
    UNASKED_MAX = 64, /* beyond these the broker comes only once a second */
};

static bool can_open(const struct sandbox_request *request)
{
    return request->on_opened && !request->policy->boundary.image.root;
}

static bool may_ask(const struct sandbox_request *request)
{
    return can_open(request) && request->policy->mode != MODE_DONT_ASK;
}

bool file_ask_holds_reads(const struct sandbox_request *request)
{
    vec_each (rule, &request->policy->files.deny_read)
        if (rule->flags & RULE_ASK)
            return may_ask(request) && (request->learns || question_has_person(request->policy));
    return false;
}

/* What a yes would open. */

/* Too much for one yes: what holds the home directory, the project or a writable path, or every
 * tool's files. */
static bool is_shared(const struct policy *policy, const char *dir)
{
    const struct places *places = &policy->places;
    vec_each (grant, &policy->files.allow_write)
        if (path_below(grant->base, dir))
            return true;
    return fix_is_shared(places, dir) || path_below(places->project, dir) || path_depth(dir) < 2;
}

/* Editors, pagers and shells write such files as they exit, and do well without. The others are
 * start-up files, which the host would run. */
static bool is_tools_own_file(struct arena *arena, const struct places *places, const char *path)
{
    const char *dir = path_below(path_parent(arena, path), places->home);
    return dir && (*dir ? text_among(dir, TOOL_SHELVES) : *path_leaf(path) == '.');
}

/* A command that writes one file in a directory goes on to others. NULL if nothing will do. */
static const char *tree_for(struct arena *arena, const struct policy *policy, const char *path,
                            bool makes_dir)
{
    const struct places *places = &policy->places;
    if (is_shared(policy, path) || (!makes_dir && is_tools_own_file(arena, places, path)))
        return NULL;
    for (const char *dir = path; path_below(dir, places->home); dir = path_parent(arena, dir)) {
        const char *shelf = path_below(path_parent(arena, dir), places->home);
        if (shelf && *shelf && text_among(shelf, TOOL_SHELVES) && !is_shared(policy, dir))
            return dir;
        if (!dir[1])
            break;
    }
    const char *parent = path_parent(arena, path);
    return makes_dir || is_shared(policy, parent) ? path : parent;
}

static struct decision judge(struct arena *arena, const struct policy *policy, const char *path,
                             const struct message *message)
{
    if (!message->access.writes)
        return policy_decide_read(policy, path);
    struct write_query query = { .path = path,
                                 .change = message->access.is_dir ? CHANGE_MAKE_DIR : CHANGE_FILE,
                                 .is_dir = message->access.is_dir,
                                 .git_vetted = true, /* the broker sees to that */
                                 .existed = path_exists_now,
                                 .context = arena };
    return policy_decide_write(policy, &query);
}

static bool user_could_write(struct arena *arena, const char *path)
{
    return access(path, W_OK) == 0 || access(path_parent(arena, path), W_OK) == 0;
}

/* As for a host, these modes skip the question and not the boundary. */
static bool asks_about_unlisted(const struct file_ask *ask)
{
    enum mode mode = ask->plan->policy.mode;
    return ask->request->save_path &&
           (ask->request->learns || (mode != MODE_AUTO && mode != MODE_BYPASS));
}

/* Returns false if no yes could let it through. `*rule` is the entry that asks, or NULL. */
static bool find_wanted(const struct file_ask *ask, struct arena *arena, const char *path,
                        const struct message *message, struct consent *out,
                        const struct origin **rule)
{
    struct policy policy = ask->plan->policy;
    vec_each (yes, &ask->given)
        consent_apply(arena, &policy.files, yes);
    *out = (struct consent){ .writes = message->access.writes, .entry = "", .tree = "" };
    struct decision decision = judge(arena, &policy, path, message);
    *rule = decision.verdict == VERDICT_ASK ? decision.rule : NULL;
    if (*rule) {
        out->entry = (*rule)->text;
        out->scope = (*rule)->scope;
        consent_apply(arena, &policy.files, out);
        decision = judge(arena, &policy, path, message);
    }
    if (decision.verdict != VERDICT_DENY)
        return *rule;
    if (decision.rule || !decision.liftable || path_below(path, "/dev") ||
        !asks_about_unlisted(ask) || !user_could_write(arena, path))
        return false;
    out->tree = tree_for(arena, &ask->plan->policy, path, message->access.is_dir);
    return out->tree;
}

/* What would not even be reported is not worth a question. */
static bool is_quiet(const struct file_ask *ask, struct arena *arena, const char *path)
{
    struct denial denial = denial_for_ungranted(arena, &ask->plan->policy.places, path);
    struct report trial = { .arena = arena, .line = ask->report->line };
    report_denial(&trial, &ask->plan->policy, &denial);
    return trial.denials.list.len == 0;
}

/* A yes gives no more than an entry in the user's own settings could. */
static bool is_locked(const struct file_ask *ask, const struct consent *wanted)
{
    return *wanted->tree && ask->request->save_path(ask->request->context, wanted->tree, true) < 0;
}

static bool is_single(const struct file_ask *ask, const struct consent *wanted)
{
    return vec_find(rule, &ask->plan->policy.files.deny_write,
                    rule->flags & RULE_ASK_AGAIN && rule->origin.scope == wanted->scope &&
                        text_is(rule->origin.text, wanted->entry));
}

/* A grant that was saved while the command ran. */

static bool has_rule(const struct path_rules *rules, const struct path_rule *wanted)
{
    return vec_find(rule, rules,
                    text_is(rule->base, wanted->base) &&
                        text_is(rule->origin.text, wanted->origin.text));
}

static bool denies_more(const struct path_rules *now, const struct path_rules *then,
                        const char *tree)
{
    return vec_find(rule, now, path_rule_reaches_below(rule, tree, false) && !has_rule(then, rule));
}

/* Returns the tree to open, or NULL. */
static const char *find_new_grant(const struct file_ask *ask, struct arena *arena, const char *path,
                                  const struct message *message)
{
    const struct sandbox_request *request = ask->request;
    const struct file_policy *then = &ask->plan->policy.files;
    const struct policy *now = request->latest ? request->latest(request->context, false) : NULL;
    if (!now || !message->access.writes || path_rules_find(&then->allow_write, path) ||
        judge(arena, now, path, message).verdict != VERDICT_ALLOW)
        return NULL;
    const struct path_rule *grant = path_rules_find(&now->files.allow_write, path);
    if (!grant || grant->glob || grant->flags || strings_have(&ask->trees, grant->base))
        return NULL;
    /* The broker knows only the denies that the command started with. */
    if (!denies_more(&now->files.deny_write, &then->deny_write, grant->base) &&
        !denies_more(&now->files.deny_read, &then->deny_read, grant->base))
        return grant->base;
    report_notice(ask->report, "the new grant of %s waits for the next start, as does a deny in it",
                  grant->base);
    return NULL;
}

/* Answering. */

static struct consent keep(struct arena *arena, struct consent consent)
{
    consent.entry = arena_strdup(arena, consent.entry);
    consent.tree = arena_strdup(arena, consent.tree);
    return consent;
}

static void refuse(const struct file_ask *ask, enum file_outcome outcome)
{
    message_send(ask->channel, &(struct message){ MSG_FILE_ANSWER, .granted.outcome = outcome });
}

static void grant(struct file_ask *ask, struct consent yes)
{
    struct arena *arena = ask->plan->arena;
    struct err err;
    AUTO_FD int deputy = -1;
    yes = keep(arena, yes);
    if (*yes.tree) {
        vec_push(arena, &ask->trees, yes.tree);
        ask->request->on_opened(ask->request->context, yes.tree);
        deputy = deputy_start(ask->plan, &ask->trees, &err);
    }
    if (*yes.tree && deputy < 0) {
        report_notice(ask->report, "%s was approved, but could not be opened: %s", yes.tree,
                      err.text);
        refuse(ask, FILE_NO);
        return;
    }
    /* A process's Landlock grants cannot be added to. */
    if (*yes.tree && ask->plan->reads == READS_GRANTED &&
        !readable_holds(&ask->plan->readable, yes.tree))
        report_notice(ask->report,
                      "%s can be written now, but what is made there cannot be read until the "
                      "next command",
                      yes.tree);
    bool once = is_single(ask, &yes);
    if (!once)
        vec_push(arena, &ask->given, yes);
    message_send(ask->channel,
                 &(struct message){ MSG_FILE_ANSWER,
                                    .granted = { FILE_YES, yes.writes, yes.scope, once },
                                    .opened = { yes.entry, yes.tree }, .fds = { deputy },
                                    .fd_count = deputy >= 0 });
}

static const char *show(const struct file_ask *ask, const char *path)
{
    return path_show(ask->plan->arena, path, NULL, ask->plan->policy.places.home);
}

static struct topic word(const struct file_ask *ask, const struct message *message,
                         const char *path, const struct origin *rule)
{
    struct arena *arena = ask->plan->arena;
    const struct consent *wanted = &ask->wanted;
    struct topic topic = question_topic(arena, &ask->plan->policy, ask->report->line);
    topic.question = arena_printf(arena, "let the command %s %s?",
                                  wanted->writes ? "write" : "read", show(ask, path));
    bool once = is_single(ask, wanted);
    /* A settings file could name any other tree only by a pattern, which opens more. */
    bool can_save = !rule && text_is_utf8(wanted->tree);
    topic.offered |= (ask->request->session && !once ? 1U << RESPONSE_SESSION : 0) |
                     (can_save ? 1U << RESPONSE_ALWAYS : 0);
    if (*message->wanted.program)
        vec_push(arena, &topic.facts, { "program", show(ask, message->wanted.program) });
    if (rule)
        vec_push(arena, &topic.facts,
                 { "rule", arena_printf(arena, "\"%.500s\" in %s; a yes covers %s", rule->text,
                                        show(ask, rule->file),
                                        once ? "this access alone" : "all that it names") });
    if (*wanted->tree)
        vec_push(arena, &topic.facts, { "opens", show(ask, wanted->tree) });
    return topic;
}

static const struct consent *recall(const struct file_ask *ask, struct arena *arena,
                                    const struct consent *wanted, const char *path)
{
    const char *session = ask->request->session;
    if (!session || is_single(ask, wanted))
        return NULL;
    struct consents given = memory_recall(arena, &ask->plan->policy.places, session);
    return consents_find(&given, wanted, path);
}

static void learn(struct file_ask *ask, struct arena *arena, const char *path,
                  const struct consent *wanted)
{
    if (ask->trees.len >= LEARNED_TREES_MAX || (!*wanted->entry && is_quiet(ask, arena, path)) ||
        is_locked(ask, wanted)) {
        refuse(ask, FILE_NO);
        return;
    }
    if (*wanted->entry)
        report_learned(ask->report, "ask", wanted->entry);
    if (*wanted->tree)
        report_learned(ask->report, "write", wanted->tree);
    grant(ask, *wanted);
}

bool file_ask_receive(struct file_ask *ask, struct topic *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct message message;
    struct message_space space;
    if (message_expect(ask->channel, MSG_ASK_FILE, &message, &space) <= 0 ||
        !can_open(ask->request)) {
        fd_drop(&ask->channel);
        return false;
    }
    message_close_fds(&message);
    const char *path = path_join(&arena, "/", message.wanted.path);
    const struct origin *rule;
    struct consent wanted;
    const char *granted = find_new_grant(ask, &arena, path, &message);
    if (granted) {
        grant(ask, (struct consent){ .writes = true, .entry = "", .tree = granted });
        return false;
    }
    if (!may_ask(ask->request) || !find_wanted(ask, &arena, path, &message, &wanted, &rule)) {
        refuse(ask, FILE_NO);
        return false;
    }
    if (ask->request->learns && origin_lets_learn(rule)) {
        learn(ask, &arena, path, &wanted);
        return false;
    }
    const struct consent *known = recall(ask, &arena, &wanted, path);
    if (known && !is_locked(ask, &wanted)) {
        struct consent yes = *known;
        yes.tree = *wanted.tree ? yes.tree : "";
        grant(ask, yes);
        return false;
    }
    if (ask->count == QUESTIONS_MAX || !question_has_person(&ask->plan->policy)) {
        /* The session may have an answer for the next path, and the settings a grant. */
        bool is_flood =
            !ask->request->session && !ask->request->follower && ++ask->unasked > UNASKED_MAX;
        refuse(ask, is_flood ? FILE_NOBODY : FILE_NO);
        return false;
    }
    if (consents_find(&ask->declined, &wanted, path) || (!rule && is_quiet(ask, &arena, path)) ||
        is_locked(ask, &wanted)) {
        refuse(ask, FILE_NO);
        return false;
    }
    ask->count++;
    ask->wanted = keep(ask->plan->arena, wanted);
    *out = word(ask, &message, path, rule);
    return true;
}

void file_ask_conclude(struct file_ask *ask, enum response response)
{
    const struct sandbox_request *request = ask->request;
    struct err err;
    /* Whoever let one question pass is not there for the next. */
    if (response == RESPONSE_NONE)
        ask->count = QUESTIONS_MAX;
    if (response >= RESPONSE_NO) {
        vec_push(ask->plan->arena, &ask->declined, ask->wanted);
        refuse(ask, FILE_NO);
        return;
    }
    if (response == RESPONSE_ALWAYS)
        request->save_path(request->context, ask->wanted.tree, false);
    if (response == RESPONSE_SESSION &&
        memory_keep(&ask->plan->policy.places, request->session, &ask->wanted, &err) < 0)
        report_notice(ask->report, "the yes holds only for this command: %s", err.text);
    grant(ask, ask->wanted);
}
