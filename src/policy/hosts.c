#include "policy/hosts.h"

#include "base/glob.h"
#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

static const char no_host[] = "it is not a host name or an address";
static const char misplaced_star[] = "a wildcard can only stand first, as in *.example.org";

struct host host_from_address(const struct address *address)
{
    struct host host = { .is_address = true, .address = *address };
    address_format(address, host.text);
    return host;
}

static bool is_name(const char *text)
{
    if (text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789._-")])
        return false;
    return text[0] && text[0] != '.' && !text_ends(text, ".") && !strstr(text, "..");
}

bool host_parse(const char *text, size_t len, struct host *out)
{
    bool bracketed = len > 2 && text[0] == '[' && text[len - 1] == ']';
    if (bracketed) {
        text++;
        len -= 2;
    } else if (len > 0 && text[len - 1] == '.') {
        len--;
    }
    if (len >= HOST_TEXT_SIZE || memchr(text, '\0', len) || (bracketed && !memchr(text, ':', len)))
        return false;

    *out = (struct host){ 0 };
    for (size_t i = 0; i < len; i++)
        out->text[i] = (char)tolower((unsigned char)text[i]);
    struct address address;
    if (!address_parse(out->text, &address))
        return is_name(out->text);
    *out = host_from_address(&address);
    return true;
}

static bool parse_port(const char *text, size_t len, uint16_t *out)
{
    uint32_t port = 0;
    for (size_t i = 0; i < len; i++) {
        if (text[i] < '0' || text[i] > '9' || port > UINT16_MAX)
            return false;
        port = port * 10 + (uint32_t)(text[i] - '0');
    }
    if (port == 0 || port > UINT16_MAX)
        return false;
    *out = (uint16_t)port;
    return true;
}

static bool is_bare_v6(const char *text, size_t len)
{
    return len > 0 && text[0] != '[' && memchr(text, ':', len) != memrchr(text, ':', len);
}

/* The length of what stands before ":PORT", or `len`. */
static size_t host_length(const char *text, size_t len)
{
    const char *colon = memrchr(text, ':', len);
    return colon && text[len - 1] != ']' ? (size_t)(colon - text) : len;
}

bool host_port_parse(const char *text, size_t len, struct host *host, uint16_t *port)
{
    size_t host_len = host_length(text, len);
    if (is_bare_v6(text, len) || !host_parse(text, host_len, host))
        return false;
    return host_len == len || parse_port(text + host_len + 1, len - host_len - 1, port);
}

void host_port_format(const struct host *host, uint16_t port, char out[HOST_PORT_TEXT_SIZE])
{
    int len =
        snprintf(out, HOST_PORT_TEXT_SIZE, strchr(host->text, ':') ? "[%s]" : "%s", host->text);
    if (port)
        snprintf(out + len, (size_t)(HOST_PORT_TEXT_SIZE - len), ":%u", port);
}

bool host_is_loopback(const struct host *host)
{
    if (host->is_address)
        return address_is_loopback(&host->address);
    return text_is(host->text, "localhost") || text_ends(host->text, ".localhost");
}

/* "2001:db8::7:443" is an address, and also an address and a port. Both readings are kept. */
static const char *parse_bare_v6(const char *text, enum verdict list, struct host_entry *out)
{
    size_t len = strlen(text), host_len = host_length(text, len);
    struct host whole;
    bool as_whole = host_parse(text, len, &whole);
    bool as_pair = host_parse(text, host_len, &out->host) &&
                   parse_port(text + host_len + 1, len - host_len - 1, &out->port);
    if (!as_whole && !as_pair)
        return no_host;
    if (list == VERDICT_ALLOW)
        return "an IPv6 address needs brackets, as in [2001:db8::7] or [2001:db8::7]:443";
    if (!as_pair)
        out->host = whole;
    out->ambiguous = as_whole && as_pair;
    if (out->ambiguous)
        out->whole = whole.address;
    return NULL;
}

static const char *parse_range(const char *text, enum verdict list, struct host_entry *out)
{
    out->kind = HOST_RANGE;
    if (!address_range_parse(text, &out->range))
        return "it has a path; write the host name alone";
    if (list == VERDICT_ALLOW)
        return "address ranges are not supported, except to deny";
    return NULL;
}

const char *host_entry_parse(const char *text, enum verdict list, struct host_entry *out)
{
    *out = (struct host_entry){ .kind = HOST_EXACT };
    if (strstr(text, "://"))
        return "it is a URL; write the host name alone";
    if (strchr(text, '/'))
        return parse_range(text, list, out);
    if (is_bare_v6(text, strlen(text)))
        return parse_bare_v6(text, list, out);

    size_t len = host_length(text, strlen(text));
    if (text[len] && !parse_port(text + len + 1, strlen(text + len + 1), &out->port))
        return "the port is not a number from 1 to 65535";
    if (len == 1 && text[0] == '*') {
        out->kind = HOST_ANY;
        return NULL;
    }
    if (text_after(text, "*.")) {
        out->kind = HOST_SUBDOMAINS;
        text += 2;
        len -= 2;
    }
    if (memchr(text, '*', len))
        return misplaced_star;
    for (size_t i = 0; i < len; i++)
        if (!isascii(text[i]))
            return "it is not ASCII; write an international name in its xn-- form";
    if (!host_parse(text, len, &out->host))
        return no_host;
    if (out->kind == HOST_SUBDOMAINS && out->host.is_address)
        return "a wildcard cannot stand before an address";
    return NULL;
}

const char *host_pattern_parse(const char *text, enum verdict list, struct host_entry *out)
{
    const char *fault = host_entry_parse(text, list, out);
    if (fault != misplaced_star || list == VERDICT_ALLOW)
        return fault;
    /* It must be a name once each star is a letter. */
    char name[HOST_TEXT_SIZE];
    size_t len = host_length(text, strlen(text));
    for (size_t i = 0; i < len && i < sizeof name; i++)
        name[i] = (char)(text[i] == '*' ? 'z' : text[i]);
    if (len > sizeof name || !host_parse(name, len, &out->host))
        return no_host;
    for (size_t i = 0; i < len; i++)
        if (text[i] == '*')
            out->host.text[i] = '*';
    out->kind = HOST_PATTERN;
    return NULL;
}

/* Whether the host is one of the spellings that a program gets or uses for `localhost`. */
static bool means_localhost(const struct host *host)
{
    return host_is_loopback(host) &&
           (!host->is_address || text_among(host->text, "127.0.0.1 ::1 0.0.0.0 ::"));
}

/* A plain socket shows only the address, so `localhost` and its addresses must agree. */
static bool same_host(const struct host *entry, const struct host *host)
{
    if (text_is(entry->text, host->text))
        return true;
    if (!means_localhost(entry) || !means_localhost(host))
        return false;
    if (!entry->is_address)
        return text_is(entry->text, "localhost");
    return !host->is_address || address_is_v4(&entry->address) == address_is_v4(&host->address);
}

bool host_entry_matches(const struct host_entry *entry, const struct host *host, uint16_t port)
{
    if (entry->ambiguous && host->is_address && address_equal(&entry->whole, &host->address))
        return true;
    if (entry->port && port && entry->port != port)
        return false;
    if (entry->kind == HOST_RANGE)
        return host->is_address && address_in_range(&host->address, &entry->range);
    if (entry->kind == HOST_PATTERN)
        return glob_match_name(entry->host.text, host->text, strlen(host->text), false);
    if (entry->kind != HOST_SUBDOMAINS)
        return entry->kind == HOST_ANY || same_host(&entry->host, host);
    size_t len = strlen(host->text), suffix = strlen(entry->host.text);
    return !host->is_address && len > suffix && host->text[len - suffix - 1] == '.' &&
           text_ends(host->text, entry->host.text);
}

/* Whether an entry that is a lone `*` takes part. */
enum star {
    STAR_COUNTS,
    STAR_IGNORED
};

/* Only an entry that names the host's loopback opens it. */
static enum star star_in(enum verdict list, const struct host *host)
{
    return list != VERDICT_DENY && host_is_loopback(host) ? STAR_IGNORED : STAR_COUNTS;
}

static bool covers(const char *text, const struct host *host, uint16_t port, enum star star)
{
    struct host_entry entry;
    return !host_pattern_parse(text, VERDICT_DENY, &entry) &&
           (star == STAR_COUNTS || entry.kind != HOST_ANY) &&
           host_entry_matches(&entry, host, port);
}

static const struct text_rule *find(const struct text_rules *rules, const struct host *host,
                                    uint16_t port, enum star star)
{
    return vec_find(rule, rules, covers(rule->value, host, port, star));
}

const struct text_rule *host_rules_find(const struct text_rules *rules, const struct host *host,
                                        uint16_t port)
{
    return find(rules, host, port, STAR_COUNTS);
}

bool request_scope_names(const struct request_scope *scope, enum verdict list,
                         const struct host *host, uint16_t port)
{
    return vec_find(text, &scope->hosts, covers(*text, host, port, star_in(list, host)));
}

bool request_rule_names(const struct request_rule *rule, const struct host *host, uint16_t port)
{
    if (!request_scope_names(&rule->scope, rule->verdict, host, port))
        return false;
    vec_each (exception, &rule->unless) {
        const struct request_scope *scope = &exception->scope;
        if (scope->paths.len == 0 && !scope->when && !exception->is_graphql &&
            request_scope_names(scope, VERDICT_ALLOW, host, port))
            return false;
    }
    return true;
}

const struct request_rule *policy_find_request_rule(const struct policy *policy,
                                                    const struct host *host, uint16_t port)
{
    const struct request_rule *strictest = NULL;
    vec_each (rule, &policy->net.requests)
        if ((!strictest || rule->verdict < strictest->verdict) &&
            request_rule_names(rule, host, port))
            strictest = rule;
    if (strictest && strictest->verdict == VERDICT_ALLOW &&
        host_rules_find(&policy->net.allow_whole, host, port))
        return NULL;
    return strictest;
}

bool policy_can_terminate(const struct policy *policy, const struct host *host, uint16_t port)
{
    return policy->net.tls.terminate && !host_rules_find(&policy->net.tls.exclude, host, port);
}

static struct decision by_rule(enum verdict verdict, const struct origin *rule, const char *reason)
{
    return (struct decision){ .verdict = verdict, .rule = rule, .reason = reason };
}

static struct decision closed_until_listed(const char *reason)
{
    return (struct decision){ .verdict = VERDICT_DENY, .reason = reason, .liftable = true };
}

struct decision policy_decide_asked(const struct policy *policy, const struct host *host,
                                    const struct origin *rule, const char *reason)
{
    if (host_is_loopback(host) || policy->net.strict || policy->mode == MODE_DONT_ASK)
        return by_rule(VERDICT_DENY, rule, reason);
    return by_rule(VERDICT_ASK, rule, reason);
}

/* bypassPermissions skips the question, and not the boundary. */
struct decision policy_decide_unlisted(const struct policy *policy, const struct host *host,
                                       const char *reason)
{
    struct decision decision = policy_decide_asked(policy, host, NULL, reason);
    if (policy->mode == MODE_AUTO || policy->mode == MODE_BYPASS)
        decision.verdict = VERDICT_DENY;
    decision.liftable = !policy->net.strict || policy->net.strict->scope != SCOPE_MANAGED;
    return decision;
}

const char host_needs_termination[] = "its requests cannot be read";

/* An IPv6 address can wrap an IPv4 one, to which it is then delivered. */
static const struct text_rule *find_deny(const struct net_policy *net, const struct host *host,
                                         uint16_t port, enum star star)
{
    const struct text_rule *rule = find(&net->deny, host, port, star);
    if (rule || !host->is_address)
        return rule;
    struct address inner = address_unwrap(&host->address);
    struct host delivered = host_from_address(&inner);
    return find(&net->deny, &delivered, port, star);
}

struct decision policy_decide_host(const struct policy *policy, const struct host *host,
                                   uint16_t port)
{
    const struct net_policy *net = &policy->net;
    const struct text_rule *rule = find_deny(net, host, port, STAR_COUNTS);
    if (rule)
        return by_rule(VERDICT_DENY, &rule->origin, "a denied host");
    const struct request_rule *narrow = policy_find_request_rule(policy, host, port);
    if (narrow && !policy_can_terminate(policy, host, port))
        return by_rule(VERDICT_DENY, &narrow->origin, host_needs_termination);

    rule = find(&net->ask, host, port, star_in(VERDICT_ASK, host));
    if (rule)
        return policy_decide_asked(policy, host, &rule->origin, "a host that needs approval");
    rule = find(&net->allow, host, port, star_in(VERDICT_ALLOW, host));
    if (rule)
        return by_rule(VERDICT_ALLOW, &rule->origin, "an allowed host");
    if (host_is_loopback(host))
        return closed_until_listed("the host's loopback is closed");
    if (net->strict)
        return policy_decide_unlisted(policy, host, "not in the strict list of allowed hosts");
    return policy_decide_unlisted(policy, host, "not an allowed host");
}

bool policy_opens_some_port(const struct policy *policy, const struct host *host,
                            enum verdict least)
{
    /* Entries tell ports apart only by naming them, so these stand for all the others. */
    static const uint16_t unnamed[] = { 443, UINT16_MAX };
    for (size_t i = 0; i < COUNT(unnamed); i++)
        if (policy_decide_host(policy, host, unnamed[i]).verdict >= least)
            return true;
    const struct text_rules *lists[] = { &policy->net.allow, &policy->net.ask };
    for (size_t i = 0; i < COUNT(lists); i++) {
        vec_each (rule, lists[i]) {
            struct host_entry entry;
            if (!host_pattern_parse(rule->value, VERDICT_DENY, &entry) && entry.port &&
                host_entry_matches(&entry, host, 0) &&
                policy_decide_host(policy, host, entry.port).verdict >= least)
                return true;
        }
    }
    return false;
}

static const struct text_rule *find_range(const struct text_rules *rules,
                                          const struct address *address)
{
    vec_each (rule, rules) {
        struct address_range range;
        if (address_range_parse(rule->value, &range) && address_in_range(address, &range))
            return rule;
    }
    return NULL;
}

/* Why the name should not lead to such an address, or NULL. */
static const char *why_suspect(const struct host *name, const struct address *address, bool own)
{
    if (host_is_loopback(name))
        return address_is_loopback(address) ? NULL : "an address that is not loopback";
    if (own && !address_special_kind(address))
        return "an address of this machine";
    return address_special_kind(address);
}

struct decision policy_decide_resolved(const struct policy *policy, const struct host *name,
                                       const struct address *address, uint16_t port, bool own)
{
    const struct net_policy *net = &policy->net;
    const struct host host = host_from_address(address);
    const struct text_rule *rule = find_deny(net, &host, port, STAR_IGNORED);
    if (rule)
        return by_rule(VERDICT_DENY, &rule->origin, "a denied address");

    /* `localhost` opens the host's loopback to any program, so to any allowed name as well.
     * But by another name, the address's request rules would not hold. */
    rule = find(&net->allow, &host, port, STAR_IGNORED);
    if (rule && !policy_find_request_rule(policy, &host, port))
        return by_rule(VERDICT_ALLOW, &rule->origin, "an allowed address");

    struct address inner = address_unwrap(address);
    rule = find_range(&net->deny_resolved, address);
    if (!rule)
        rule = find_range(&net->deny_resolved, &inner);
    if (rule)
        return by_rule(VERDICT_DENY, &rule->origin, "a denied address");
    const char *suspect = why_suspect(name, address, own);
    if (suspect)
        return closed_until_listed(suspect);
    return by_rule(VERDICT_ALLOW, NULL, "an ordinary address");
}
