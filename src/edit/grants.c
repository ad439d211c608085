#include "edit/grants.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/hosts.h"
#include "record/json.h"

#include <strings.h>

#define NPM_HOSTS "registry.npmjs.org registry.yarnpkg.com"
#define MAVEN_HOSTS "repo.maven.apache.org repo1.maven.org"
#define GIT_HOSTS "github.com gitlab.com"

static const struct {
    const char *name, *hosts;
} sets[] = {
    { "npm", NPM_HOSTS },
    { "pypi", "pypi.org files.pythonhosted.org" },
    { "crates", "index.crates.io static.crates.io crates.io" },
    { "go", "proxy.golang.org sum.golang.org" },
    { "maven", MAVEN_HOSTS },
    { "gradle",
      MAVEN_HOSTS " plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org" },
    { "rubygems", "rubygems.org index.rubygems.org" },
    { "github", "github.com api.github.com codeload.github.com raw.githubusercontent.com "
                "objects.githubusercontent.com release-assets.githubusercontent.com" },
    { "gitlab", "gitlab.com" },
};

struct strings grant_set_hosts(struct arena *arena, const char *name)
{
    struct strings hosts = { 0 };
    for (size_t i = 0; i < COUNT(sets); i++) {
        char *rest =
            strcasecmp(sets[i].name, name) == 0 ? arena_strdup(arena, sets[i].hosts) : NULL;
        while (rest)
            vec_push(arena, &hosts, strsep(&rest, " "));
    }
    return hosts;
}

/* Any host may be a git server, unless it is known to be something else. */
static bool may_serve_git(const char *host)
{
    for (size_t i = 0; i < COUNT(sets); i++)
        if (text_among(host, sets[i].hosts))
            return text_among(host, GIT_HOSTS);
    return true;
}

static void add(struct arena *arena, struct edits *edits, struct edit edit)
{
    vec_each (known, edits)
        if (known->key == edit.key && (!edit.item || text_is(known->item, edit.item)))
            return;
    vec_push(arena, edits, edit);
}

struct rule {
    const char *host, *path, *when;
    bool reads;
};

static struct edit rule_edit(const struct settings *s, const struct rule *rule)
{
    const char *joined = arena_printf(s->arena, "%s%s", rule->host, rule->path ? rule->path : "");
    enum key bare_key = rule->reads ? KEY_ALLOW_GETS : KEY_ALLOW_REQUESTS;
    struct edit edit = { .key = s->is_bare ? bare_key : KEY_NETWORK_ALLOW, .item = joined };
    if (!rule->when && (s->is_bare || (!rule->path && !rule->reads)))
        return edit;
    AUTO_JSON json_t *object =
        s->is_bare ? json_pack("{ss ss}", "path", joined, "when", rule->when)
                   : json_pack("{ss ss* ss* ss*}", "domain", rule->host, "access",
                               rule->reads ? "read" : NULL, "path", rule->path, "when", rule->when);
    AUTO_MEM char *compact = json_dumps(object, JSON_COMPACT), *spaced = json_dumps(object, 0);
    if (compact && spaced) { /* otherwise it is not UTF-8, which the edit will report */
        edit.item = arena_strdup(s->arena, compact);
        edit.json = arena_strdup(s->arena, spaced);
    }
    return edit;
}

static void add_reading_posts(const struct settings *s, const struct grant *grant,
                              struct edits *out)
{
    const char *below = grant->path ? grant->path : "";
    /* Deeper paths on GitHub are the forms that edit a repository's files. */
    const char *repository = !grant->path && text_is(grant->host, "github.com") ? "*/*" : "**";
    const struct rule fetch = {
        .host = grant->host,
        .path = arena_printf(s->arena, "%s%s%s/git-upload-pack", below,
                             text_ends(below, "/") ? "" : "/", repository),
        .when = "request_method == 'POST'",
    };
    const struct rule audit = { grant->host, "/-/npm/v1/security", .when = fetch.when };
    if (may_serve_git(grant->host))
        add(s->arena, out, rule_edit(s, &fetch));
    else if (!grant->path && text_among(grant->host, NPM_HOSTS))
        add(s->arena, out, rule_edit(s, &audit));
}

/* Whether allowedDomains would change nothing, because a narrower allow names the host. */
static bool is_narrowed(const struct policy *policy, const struct host_entry *entry)
{
    vec_each (rule, &policy->net.requests)
        if (rule->verdict == VERDICT_ALLOW && request_rule_names(rule, &entry->host, entry->port))
            return entry->kind == HOST_EXACT;
    return false;
}

/* A rule on some requests closes its host unless cordon can read them. */
static void add_termination(const struct settings *s, struct edits *out)
{
    if (!s->policy.net.tls.terminate)
        add(s->arena, out,
            (struct edit){ .key = KEY_TLS_TERMINATE,
                           .json = s->is_bare ? "{}" : "{\"onlyWhereNeeded\": true}" });
}

void grant_edits(const struct settings *s, const struct grant *grant, struct edits *out)
{
    struct host_entry entry;
    host_entry_parse(grant->host, VERDICT_ALLOW, &entry);
    bool is_narrow = grant->path || grant->read_only;
    bool needs_rule = is_narrow || is_narrowed(&s->policy, &entry);
    const struct rule rule = { grant->host, grant->path, .reads = grant->read_only };
    if (needs_rule)
        add(s->arena, out, rule_edit(s, &rule));
    if (grant->read_only)
        add_reading_posts(s, grant, out);
    /* After the rules, so that a failure cannot leave the host wholly open. */
    if (!needs_rule || host_is_loopback(&entry.host))
        add(s->arena, out, (struct edit){ .key = KEY_ALLOWED_DOMAINS, .item = grant->host });
    if (is_narrow)
        add_termination(s, out);
}

void grant_opposite_edits(const struct settings *s, const struct grant *grant, struct edits *out)
{
    if (!grant->path) {
        add(s->arena, out, (struct edit){ .key = KEY_DENIED_DOMAINS, .item = grant->host });
        return;
    }
    struct edit edit = rule_edit(s, &(struct rule){ .host = grant->host, .path = grant->path });
    edit.key = s->is_bare ? KEY_DENY_REQUESTS : KEY_NETWORK_DENY;
    add(s->arena, out, edit);
    add_termination(s, out);
}

const char *grant_path_entry(const struct settings *settings, const char *path, bool glob)
{
    const char *home = settings->policy.places.home;
    const char *in_home = text_is(home, "/") ? NULL : path_below(path, home);
    const char *rest = in_home ? in_home : path;
    AUTO_BUF struct buf entry = { 0 };
    buf_puts(&entry, in_home ? "~/" : "");
    bool in_pattern = false, literal = true;
    for (const char *at = rest; *at; at++) {
        uint32_t point;
        size_t size = text_decode(at, strlen(at), &point);
        if (at == rest || at[-1] == '/') {
            size_t len = strcspn(at, "/");
            /* A backslash quotes from the first component that has a wildcard. */
            in_pattern |= strcspn(at, "*?[") < len;
            /* The way to the project was not typed as a pattern. */
            literal = !glob ||
                      path_below(settings->policy.places.project,
                                 arena_strndup(settings->arena, path, (size_t)(at - path) + len));
        }
        if (size != 1) {
            /* JSON cannot hold a byte that is not UTF-8, but a wildcard matches one. */
            buf_add(&entry, size ? at : "?", size ? size : 1);
            at += size ? size - 1 : 0;
        } else if (literal && strchr("*?[", *at))
            buf_printf(&entry, "[%c]", *at);
        else
            buf_add(&entry, *at == '\\' ? "\\\\" : at,
                    *at == '\\' && in_pattern && literal ? 2 : 1);
    }
    return arena_strdup(settings->arena, buf_str(&entry));
}
