#include "cli/rules/allow_hosts.h"

#include "base/text.h"
#include "cli/load.h"
#include "cli/rules/change.h"
#include "policy/url_path.h"
#include "record/request_denial.h"

#include <errno.h>

/* A request that the grant would cover, with this method. False if it names no single host. */
static bool make_sample(const struct grant *grant, const char *method, struct net_request *out)
{
    struct host_entry entry;
    if (host_entry_parse(grant->host, VERDICT_ALLOW, &entry) || entry.kind != HOST_EXACT)
        return false;
    *out = (struct net_request){
        .host = entry.host,
        .port = entry.port ? entry.port : 443,
        .secure = true,
        .method = method,
        .target = grant->path ? grant->path : "/",
    };
    return true;
}

/* With no rule in the way, a lock may be: the edit itself finds that out. */
static int check_grant(const struct settings *s, const struct grant *grant, struct err *err)
{
    const char *fault = host_entry_parse(grant->host, VERDICT_ALLOW, &(struct host_entry){ 0 });
    if (fault)
        return err_set(err, EINVAL, "\"%.300s\": %s%s", grant->host, fault,
                       text_ends(fault, "name alone") ? ", or use cordon allow url" : "");
    struct net_request sample;
    if (!make_sample(grant, "GET", &sample))
        return 0;
    struct policy policy = s->policy;
    policy.net.tls.terminate |= grant->path || grant->read_only;
    struct decision decision = policy_decide_host(&policy, &sample.host, sample.port);
    struct denial words =
        denial_for_host(s->arena, &policy.places, &sample.host, sample.port, &decision);
    if (grant->path && (decision.verdict == VERDICT_ALLOW || decision.liftable)) {
        decision = policy_decide_request(s->arena, &policy, &sample).decision;
        words = denial_for_request(s->arena, &policy.places, &sample, &decision);
    }
    if (decision.verdict == VERDICT_ALLOW || decision.liftable || !decision.rule)
        return 0;
    return err_set(err, EPERM, "nothing changed: no allow entry lifts this: %s; %s", words.rule,
                   words.fix);
}

static enum verdict verdict_of(const struct settings *s, const struct net_request *request)
{
    enum verdict host = policy_decide_host(&s->policy, &request->host, request->port).verdict;
    enum verdict own = policy_decide_request(s->arena, &s->policy, request).decision.verdict;
    return own < host ? own : host;
}

/* Other entries can make the outcome differ from what was asked for. */
static void warn_of_outcome(const struct settings *before, const struct settings *after,
                            const struct grant *grant)
{
    struct net_request write, other;
    if (!make_sample(grant, "PUT", &write) || (!grant->path && !grant->read_only))
        return;
    other = write;
    other.target = "/";
    if (!policy_can_terminate(&after->policy, &write.host, write.port))
        text_warn("%s is closed until it is taken out of tlsTerminate.excludeDomains", grant->host);
    else if (grant->read_only && verdict_of(after, &write) == VERDICT_ALLOW)
        text_warn("another entry of sandbox.network.allow still lets commands write to %s",
                  grant->host);
    else if (verdict_of(before, &other) == VERDICT_ALLOW &&
             verdict_of(after, &other) != VERDICT_ALLOW)
        text_warn("%s was wholly allowed; its other requests now need a yes", grant->host);
}

int allow_hosts(const struct settings *s, const struct options *options,
                const struct grants *grants, struct err *err)
{
    struct edits edits = { 0 };
    vec_each (grant, grants) {
        if (check_grant(s, grant, err) < 0)
            return err_result(err);
        grant_edits(s, grant, &edits);
    }
    if (change_apply_all(s, options, &edits, err) < 0)
        return err_result(err);

    const struct settings *after;
    if (cli_load(s->arena, options, &after, err) < 0)
        return err_result(err);
    vec_each (grant, grants)
        if (!options->quiet)
            warn_of_outcome(s, after, grant);
    return 0;
}

static int read_url(struct arena *arena, const char *url, struct grants *out, struct err *err)
{
    struct net_request request;
    if (!request_from_url(arena, "GET", url, &request))
        return err_set(err, EINVAL, "\"%.300s\" is not an http:// or https:// URL", url);
    struct grant grant = {
        .host = strstr(request_origin(arena, &request), "//") + 2,
        .path = arena_strndup(arena, request.target, strcspn(request.target, "?")),
    };
    const char *fault = url_pattern_fault(arena, grant.path);
    if (fault)
        return err_set(err, EINVAL, "\"%.300s\": %s", url, fault);
    vec_push(arena, out, grant);
    return 0;
}

int allow_hosts_read(struct arena *arena, const char *value, bool is_url, struct grants *out,
                     struct err *err)
{
    if (is_url)
        return read_url(arena, value, out, err);
    struct strings hosts = grant_set_hosts(arena, value);
    if (hosts.len == 0)
        vec_push(arena, &hosts, value);
    vec_each (host, &hosts)
        vec_push(arena, out, { .host = *host });
    return 0;
}
