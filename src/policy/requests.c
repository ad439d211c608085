#include "policy/requests.h"

#include "base/text.h"
#include "policy/url_path.h"

#include <ctype.h>
#include <strings.h>

/* With these, many frameworks act on another method or path than the request line's. */
#define METHOD_FIELDS "x-http-method-override x-http-method x-method-override"
#define PATH_FIELDS "x-original-url x-rewrite-url"

struct trial {
    struct arena *arena;
    const struct net_request *request;
    struct url_path path;
    const char *method; /* in capitals; NULL if it is overridden */
    bool is_read;
    bool needs_graphql;
};

/* CGI and its heirs read '_' in a name as '-'. */
static bool has_field(const struct trial *trial, const char *names)
{
    vec_each (field, &trial->request->fields) {
        char *name = arena_strdup(trial->arena, field->name);
        for (char *at = name; *at; at++)
            *at = (char)(*at == '_' ? '-' : tolower((uint8_t)*at));
        if (text_among(name, names))
            return true;
    }
    return false;
}

static const char *query_of(const struct net_request *request)
{
    const char *mark = strchr(request->target, '?');
    return mark ? mark + 1 : "";
}

/* Returns NULL, or what is ambiguous. */
static const char *read_request(struct trial *trial)
{
    const struct net_request *request = trial->request;
    char *method = arena_strdup(trial->arena, request->method);
    for (char *at = method; *at; at++)
        *at = (char)toupper((uint8_t)*at);
    trial->method = has_field(trial, METHOD_FIELDS) ? NULL : method;
    trial->is_read = trial->method && text_among(request->method, "GET HEAD") && !request->has_body;
    if (has_field(trial, PATH_FIELDS))
        return "a header names another path";
    return url_path_read(trial->arena, text_is(request->target, "*") ? "/" : request->target,
                         &trial->path);
}

static bool path_fits(const struct trial *trial, const struct request_scope *scope, bool permits)
{
    vec_each (pattern, &scope->paths)
        if ((permits ? url_path_permitted : url_path_restricted)(trial->arena, &trial->path,
                                                                 *pattern))
            return true;
    return scope->paths.len == 0;
}

static enum truth condition_fits(const struct trial *trial, const char *when, bool permits)
{
    const struct net_request *request = trial->request;
    struct condition_input input = {
        .method = trial->method,
        .host = request->host.text,
        .port = request->port,
        .query = query_of(request),
        .headers = &request->fields,
    };
    size_t readings = 0, holding = 0;
    for (size_t i = 0; i < URL_READINGS; i++) {
        input.path = trial->path.readings[i];
        if (!input.path)
            continue;
        enum truth truth = condition_holds(trial->arena, when, &input);
        if (truth == TRUTH_UNKNOWN)
            return truth;
        readings++;
        holding += truth == TRUTH_YES;
    }
    return holding >= (permits ? readings : 1) ? TRUTH_YES : TRUTH_NO;
}

static enum truth scope_fits(const struct trial *trial, const struct request_scope *scope,
                             bool permits)
{
    if (!path_fits(trial, scope, permits))
        return TRUTH_NO;
    return scope->when ? condition_fits(trial, scope->when, permits) : TRUTH_YES;
}

static enum truth mutations_fit(struct trial *trial, const struct strings *listed)
{
    const struct net_request *request = trial->request;
    if (!text_is(request->method, "POST"))
        return TRUTH_NO;
    trial->needs_graphql = request->graphql == GRAPHQL_UNREAD;
    if (request->graphql != GRAPHQL_PLAIN || !trial->method || *query_of(request))
        return TRUTH_UNKNOWN;
    vec_each (name, &request->mutations)
        if (!strings_have(listed, *name))
            return TRUTH_NO;
    return TRUTH_YES;
}

static enum truth exception_fits(struct trial *trial, const struct request_exception *exception)
{
    const struct request_scope *scope = &exception->scope;
    if (scope->hosts.len > 0 &&
        !request_scope_names(scope, VERDICT_ALLOW, &trial->request->host, trial->request->port))
        return TRUTH_NO;
    enum truth fits = scope_fits(trial, scope, true);
    return fits == TRUTH_YES && exception->is_graphql ? mutations_fit(trial, &exception->mutations)
                                                      : fits;
}

static enum truth rule_fits(struct trial *trial, const struct request_rule *rule)
{
    if (rule->access == (trial->is_read ? ACCESS_WRITES : ACCESS_READS))
        return TRUTH_NO;
    enum truth fits = scope_fits(trial, &rule->scope, rule->verdict == VERDICT_ALLOW);
    if (fits != TRUTH_YES)
        return fits;
    vec_each (exception, &rule->unless) {
        enum truth excepted = exception_fits(trial, exception);
        if (excepted == TRUTH_YES)
            return TRUTH_NO;
        if (excepted == TRUTH_UNKNOWN)
            fits = TRUTH_UNKNOWN;
    }
    return fits;
}

bool request_from_url(struct arena *arena, const char *method, const char *url,
                      struct net_request *out)
{
    *out = (struct net_request){ .method = method, .secure = strncasecmp(url, "https://", 8) == 0 };
    if (!out->secure && strncasecmp(url, "http://", 7) != 0)
        return false;
    const char *start = strstr(url, "//") + 2, *path = start + strcspn(start, "/?#");
    const char *login_end = memrchr(start, '@', (size_t)(path - start));
    start = login_end ? login_end + 1 : start;
    out->port = out->secure ? 443 : 80;
    out->target =
        arena_printf(arena, "%s%.*s", *path == '/' ? "" : "/", (int)strcspn(path, "#"), path);
    return host_port_parse(start, (size_t)(path - start), &out->host, &out->port);
}

const char *request_origin(struct arena *arena, const struct net_request *request)
{
    char place[HOST_PORT_TEXT_SIZE];
    bool usual = request->port == (request->secure ? 443 : 80);
    host_port_format(&request->host, usual ? 0 : request->port, place);
    return arena_printf(arena, "%s://%s", request->secure ? "https" : "http", place);
}

/* `sole` is the one rule that asks, or NULL. */
static const char *find_subject(const struct trial *trial, const struct request_rule *sole)
{
    const struct net_request *request = trial->request;
    if (!trial->method || request->graphql != GRAPHQL_UNREAD)
        return NULL;
    const char *longest = NULL;
    for (size_t i = 0; sole && request->secure && i < sole->yes_covers.len; i++) {
        const char *start = url_path_start(trial->arena, &trial->path, sole->yes_covers.items[i]);
        if (start && (!longest || strlen(start) > strlen(longest)))
            longest = start;
    }
    return arena_printf(trial->arena, "%s %s%s%s", request->method,
                        request_origin(trial->arena, request), longest ? " below " : "",
                        longest ? longest : request->target);
}

/* What the rules that name the host say about one request. */
struct tally {
    const struct request_rule *denies, *fails, *asks, *allows;
    const struct request_rule *narrows; /* an allow that does not fit */
    unsigned asking;
    bool yes_is_single;
};

static void count_rule(struct tally *tally, const struct request_rule *rule, enum truth fits)
{
    if (fits == TRUTH_UNKNOWN) {
        tally->fails = rule;
    } else if (rule->verdict == VERDICT_ALLOW) {
        *(fits == TRUTH_YES ? &tally->allows : &tally->narrows) = rule;
    } else if (fits == TRUTH_YES && rule->verdict == VERDICT_DENY) {
        tally->denies = rule;
    } else if (fits == TRUTH_YES) {
        if (!tally->asks || rule->origin.scope <= tally->asks->origin.scope)
            tally->asks = rule;
        tally->asking++;
        tally->yes_is_single |= rule->yes_is_single;
    }
}

static struct decision beyond_allowed(const struct policy *policy, const struct host *host,
                                      const struct request_rule *narrows, const char *reason)
{
    struct decision decision = policy_decide_unlisted(policy, host, reason);
    decision.rule = &narrows->origin;
    return decision;
}

static struct decision conclude(const struct policy *policy, const struct net_request *request,
                                const struct tally *tally)
{
    const struct host *host = &request->host;
    if (tally->denies)
        return (struct decision){ VERDICT_DENY, &tally->denies->origin, "a denied request",
                                  .liftable = false };
    if (tally->fails)
        return (struct decision){ VERDICT_DENY, &tally->fails->origin,
                                  "the rule's condition cannot be evaluated for it",
                                  .liftable = false };
    if (tally->asks)
        return policy_decide_asked(policy, host, &tally->asks->origin,
                                   "a request that needs approval");
    if (tally->allows)
        return (struct decision){ VERDICT_ALLOW, &tally->allows->origin, "an allowed request",
                                  .liftable = false };
    if (tally->narrows && !host_rules_find(&policy->net.allow_whole, host, request->port))
        return beyond_allowed(policy, host, tally->narrows, "only other requests are allowed");
    return (struct decision){ VERDICT_ALLOW, NULL, "no rule restricts it", .liftable = false };
}

struct request_ruling policy_decide_request(struct arena *arena, const struct policy *policy,
                                            const struct net_request *request)
{
    struct trial trial = { .arena = arena, .request = request };
    struct tally tally = { 0 };
    bool is_ruled = policy_find_request_rule(policy, &request->host, request->port);
    const char *fault = is_ruled ? read_request(&trial) : NULL;
    if (fault)
        return (struct request_ruling){
            .decision = { VERDICT_DENY, NULL, arena_printf(arena, "an ambiguous path: %s", fault),
                          .liftable = false },
            .is_ambiguous = true,
        };
    vec_each (rule, &policy->net.requests)
        if (is_ruled && request_rule_names(rule, &request->host, request->port))
            count_rule(&tally, rule, rule_fits(&trial, rule));

    struct request_ruling ruling = { .decision = conclude(policy, request, &tally) };
    ruling.needs_graphql = trial.needs_graphql && tally.fails && !tally.denies;
    if (ruling.decision.verdict == VERDICT_ASK && !tally.yes_is_single)
        ruling.subject = find_subject(&trial, tally.asking == 1 ? tally.asks : NULL);
    return ruling;
}

struct decision policy_decide_unread(const struct policy *policy, const struct host *host,
                                     uint16_t port)
{
    static const char reason[] = "a stream whose requests cannot be read";
    const struct request_rule *rule = policy_find_request_rule(policy, host, port);
    if (policy->net.read_all)
        return (struct decision){ VERDICT_DENY, policy->net.read_all, reason, .liftable = false };
    if (!rule)
        return (struct decision){ VERDICT_ALLOW, NULL, "no rule has to read it",
                                  .liftable = false };
    if (rule->verdict == VERDICT_DENY)
        return (struct decision){ VERDICT_DENY, &rule->origin, reason, .liftable = false };
    return rule->verdict == VERDICT_ASK ? policy_decide_asked(policy, host, &rule->origin, reason)
                                        : beyond_allowed(policy, host, rule, reason);
}
