#include "cli/rules/access.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/folding.h"
#include "git/pointer.h"
#include "git/redirects.h"
#include "policy/files.h"
#include "policy/hosts.h"
#include "policy/links.h"
#include "record/request_denial.h"
#include "record/tmp_names.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *resolve(struct arena *arena, const struct places *places, const char *typed,
                           struct strings *links)
{
    if (text_is(typed, "~") || text_after(typed, "~/"))
        return path_resolve(arena, places->home, typed + 1 + strspn(typed + 1, "/"), links);
    AUTO_MEM char *cwd = getcwd(NULL, 0);
    return path_resolve(arena, cwd ? cwd : places->project, typed, links);
}

const char *access_resolve(struct arena *arena, const struct places *places, const char *typed)
{
    return resolve(arena, places, typed, NULL);
}

static struct decision decide_write(struct arena *arena, const struct policy *policy,
                                    const char *path)
{
    struct stat st;
    AUTO_REDIRECTS struct git_redirects redirects = { .policy = policy };
    struct write_query query = {
        .path = path,
        .change = CHANGE_FILE,
        .is_dir = lstat(path, &st) == 0 && S_ISDIR(st.st_mode),
        .also_denied = git_redirects_for(&redirects, path),
        .existed = path_exists_now,
        .checkout = git_pointer_checkout,
        .is_bare = git_pointer_is_bare,
        .is_own_name = tmp_names_are_ours,
        .context = arena,
    };
    struct decision decision = folding_decide_write(policy, query);
    /* A rule that git's configuration gave goes away with `redirects`. */
    if (decision.rule)
        decision.rule =
            memcpy(arena_new(arena, struct origin), decision.rule, sizeof *decision.rule);
    return decision;
}

struct answer access_path(struct arena *arena, const struct policy *policy, const char *operation,
                          const char *path)
{
    struct decision decision = text_is(operation, "read")    ? policy_decide_read(policy, path)
                               : text_is(operation, "write") ? decide_write(arena, policy, path)
                                                             : policy_decide_socket(policy, path);
    return (struct answer){ decision,
                            denial_for_path(arena, &policy->places, operation, path, &decision) };
}

/* A file's other names count as the broker has them count. */
static const struct origin *guard_of(struct arena *arena, const struct hidden_survey *survey,
                                     const char *operation, const char *path)
{
    struct stat st;
    if (lstat(path, &st) < 0 || !S_ISREG(st.st_mode) || st.st_nlink == 1)
        return NULL;
    const struct origin *rule = hard_links_find(&survey->linked, &st);
    if (rule || !text_is(operation, "write"))
        return rule;
    struct linked_files read_only = hard_links_read_only(arena, &survey->policy);
    return hard_links_find(&read_only, &st);
}

const struct hidden_survey *access_survey(struct arena *arena, const struct policy *policy)
{
    struct hidden_survey *survey = arena_new(arena, struct hidden_survey);
    /* A failure here would stop a run. */
    hidden_survey(arena, policy, policy->places.project, SURVEY_QUICK, survey, &(struct err){ 0 });
    return survey;
}

struct answer access_surveyed(struct arena *arena, const struct hidden_survey *survey,
                              const char *operation, const char *typed)
{
    const struct policy *policy = &survey->policy;
    struct policy enforced = *policy;
    struct strings links = { 0 };
    const char *path = resolve(arena, &policy->places, typed, &links);
    vec_each (link, &links) {
        struct decision hidden = policy_decide_link(&enforced, *link);
        if (hidden.verdict != VERDICT_ALLOW)
            return (struct answer){ hidden, denial_for_path(arena, &policy->places, "read", *link,
                                                            &hidden) };
        policy_follow_link(arena, &enforced, *link, path_resolve(arena, "/", *link, NULL));
    }
    struct answer answer = access_path(arena, &enforced, operation, path);
    const struct origin *rule =
        answer.decision.verdict == VERDICT_ALLOW ? guard_of(arena, survey, operation, path) : NULL;
    if (rule) {
        answer.decision =
            (struct decision){ .verdict = VERDICT_DENY, .rule = rule, .cause = CAUSE_HARD_LINK };
        answer.words = denial_for_path(arena, &policy->places, operation, path, &answer.decision);
    }
    return answer;
}

static int ask_host(struct arena *arena, const struct policy *policy, const char *target,
                    struct answer *out, struct err *err)
{
    struct host host;
    uint16_t port = 443;
    if (!host_port_parse(target, strlen(target), &host, &port))
        return err_set(err, EINVAL,
                       "\"%.300s\" is not HOST:PORT, [IPV6]:PORT or the path of a socket", target);
    out->decision = policy_decide_host(policy, &host, port);
    out->words = denial_for_host(arena, &policy->places, &host, port, &out->decision);
    return 0;
}

struct answer access_request(struct arena *arena, const struct policy *policy,
                             const struct net_request *given)
{
    struct net_request request = *given;
    struct decision host = policy_decide_host(policy, &request.host, request.port);
    struct request_ruling ruling = policy_decide_request(arena, policy, &request);
    if (ruling.needs_graphql) {
        text_warn("the verdict depends on the body; this is for a GraphQL query with no mutation");
        request.graphql = GRAPHQL_PLAIN;
        ruling = policy_decide_request(arena, policy, &request);
    }
    bool is_silent = !ruling.decision.rule && !ruling.is_ambiguous;
    if (host.verdict == VERDICT_DENY || host.verdict < ruling.decision.verdict || is_silent)
        return (struct answer){ host, denial_for_host(arena, &policy->places, &request.host,
                                                      request.port, &host) };
    return (struct answer){ ruling.decision, denial_for_request(arena, &policy->places, &request,
                                                                &ruling.decision) };
}

int access_ask(struct arena *arena, const struct policy *policy, const char *operation,
               const char *target, struct answer *out, struct err *err)
{
    if (!text_among(operation, "read write connect env"))
        return err_set(err, EINVAL, "\"%s\" is not read, write, connect or env", operation);
    if (!*target)
        return err_set(err, EINVAL, "%s what? The argument is empty", operation);
    if (text_is(operation, "connect") && !strchr("/~.", target[0]))
        return ask_host(arena, policy, target, out, err);
    if (text_is(operation, "env")) {
        out->decision = policy_decide_env(policy, target);
        out->words =
            denial_describe(arena, &policy->places, operation, target, &out->decision, "", "");
    } else {
        *out = access_surveyed(arena, access_survey(arena, policy), operation, target);
    }
    return 0;
}
