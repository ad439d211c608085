#include "settings/inject_hosts.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#define OPEN_SUFFIXES                                                                              \
    "co.uk co.jp com.au com.br com.cn amazonaws.com s3.amazonaws.com cloudfront.net "              \
    "azurewebsites.net windows.net appspot.com run.app web.app github.io gitlab.io pages.dev "     \
    "workers.dev herokuapp.com netlify.app vercel.app fly.dev ngrok.io ngrok.app ngrok-free.app "  \
    "trycloudflare.com atlassian.net jfrog.io supabase.co onrender.com"
/* No public name ends in these. */
#define PRIVATE_SUFFIXES "localhost local internal test lan corp home invalid example"

/* Names are variables, or files from the home directory. */
static const struct issuer {
    const char *names, *hosts;
    bool has_peers; /* other services take the same variables, which are no use by themselves */
} issuers[] = {
    /* clang-format off */
    { "GH_TOKEN GITHUB_TOKEN GITHUB_PAT GITHUB_PERSONAL_ACCESS_TOKEN .config/gh/hosts.yml",
      .hosts = "github.com api.github.com uploads.github.com codeload.github.com ghcr.io "
               "raw.githubusercontent.com npm.pkg.github.com maven.pkg.github.com" },
    { "GITLAB_TOKEN GL_TOKEN GLAB_TOKEN", .hosts = "gitlab.com registry.gitlab.com" },
    { "ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN", .hosts = "api.anthropic.com" },
    { "OPENAI_API_KEY", .hosts = "api.openai.com" },
    { "GEMINI_API_KEY", .hosts = "generativelanguage.googleapis.com" },
    { "MISTRAL_API_KEY", .hosts = "api.mistral.ai" },
    { "GROQ_API_KEY", .hosts = "api.groq.com" },
    { "OPENROUTER_API_KEY", .hosts = "openrouter.ai" },
    { "HF_TOKEN HUGGING_FACE_HUB_TOKEN .cache/huggingface/token",
      .hosts = "huggingface.co router.huggingface.co" },
    { "STRIPE_API_KEY STRIPE_SECRET_KEY", .hosts = "api.stripe.com files.stripe.com" },
    { "SLACK_TOKEN SLACK_BOT_TOKEN", .hosts = "slack.com files.slack.com" },
    { "CLOUDFLARE_API_TOKEN", .hosts = "api.cloudflare.com" },
    { "DIGITALOCEAN_TOKEN DIGITALOCEAN_ACCESS_TOKEN", .hosts = "api.digitalocean.com" },
    { "VERCEL_TOKEN", .hosts = "api.vercel.com" },
    { "NETLIFY_AUTH_TOKEN", .hosts = "api.netlify.com" },
    { "HEROKU_API_KEY", .hosts = "api.heroku.com" },
    { "LINEAR_API_KEY", .hosts = "api.linear.app" },
    { "SENDGRID_API_KEY", .hosts = "api.sendgrid.com" },
    { "AWS_ACCESS_KEY_ID AWS_SESSION_TOKEN", "*.amazonaws.com *.amazonaws.com.cn *.api.aws", true },
    /* It signs, and is never sent. */
    { "AWS_SECRET_ACCESS_KEY .aws/credentials", .hosts = "" },
    /* clang-format on */
};

bool inject_hosts_is_open(const struct host_entry *entry)
{
    const char *suffix = entry->host.text;
    if (entry->kind != HOST_SUBDOMAINS)
        return entry->kind == HOST_ANY;
    return text_among(suffix, OPEN_SUFFIXES) ||
           (!strchr(suffix, '.') && !text_among(suffix, PRIVATE_SUFFIXES));
}

static const struct issuer *find_issuer(const struct settings *s, const struct mask_rule *rule)
{
    const char *name = rule->path ? path_below(rule->path, s->policy.places.home) : rule->variable;
    for (size_t i = 0; name && i < COUNT(issuers); i++)
        if (text_among(name, issuers[i].names))
            return &issuers[i];
    return NULL;
}

static bool is_trusted(const struct text_rule *allowed)
{
    return SCOPE_BIT(allowed->origin.scope) & SCOPES_TRUSTED;
}

/* The entries of trusted settings, if they are one domain on any number of ports. A repository
 * has no say in where a secret goes. */
static struct text_rules sole_domain(const struct settings *s)
{
    struct text_rules found = { 0 };
    struct host_entry first = { 0 }, entry;
    vec_each (allowed, &s->policy.net.allow) {
        if (!is_trusted(allowed) || host_entry_parse(allowed->value, VERDICT_ALLOW, &entry))
            continue;
        first = found.len ? first : entry;
        if (inject_hosts_is_open(&entry) || entry.kind != first.kind ||
            !text_is(entry.host.text, first.host.text))
            return (struct text_rules){ 0 };
        vec_push(s->arena, &found, *allowed);
    }
    return found;
}

static bool any_is_allowed(const struct settings *s, const struct text_rules *hosts)
{
    struct host host;
    return vec_find(name, hosts,
                    host_parse(name->value, strlen(name->value), &host) &&
                        host_rules_find(&s->policy.net.allow, &host, 0));
}

const char *inject_hosts_by_default(const struct settings *s, struct mask_rule *rule)
{
    const struct issuer *issuer = find_issuer(s, rule);
    if (!issuer || issuer->has_peers)
        rule->hosts = sole_domain(s);
    if (!issuer)
        return rule->hosts.len ? NULL : "no host gets its real value";
    char *names = arena_strdup(s->arena, issuer->hosts);
    for (const char *name; (name = strsep(&names, " ")) && *name;)
        vec_push(s->arena, &rule->hosts, { name, rule->origin });
    if (issuer->has_peers || !rule->hosts.len || !s->policy.net.allow.len ||
        any_is_allowed(s, &rule->hosts))
        return NULL;
    return arena_printf(s->arena, "only its issuer gets its real value, and %s is not allowed",
                        rule->hosts.items[0].value);
}
