#include "plan/environment.h"

#include "base/arena.h"
#include "base/mem.h"
#include "ipc/proxy_config.h"
#include "plan/caches.h"
#include "policy/files.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The proxy variables that a sandboxed command sees. */

#define QUOTED(number) #number
#define DIGITS(number) QUOTED(number)
#define HTTP_PLACE PROXY_ADDRESS ":" DIGITS(PROXY_HTTP_PORT)
#define SOCKS_PLACE PROXY_ADDRESS ":" DIGITS(PROXY_SOCKS_PORT)
#define DIRECT                                                                                     \
    "localhost,127.0.0.1,::1,0.0.0.0,::,127.0.0.0/8,169.254.0.0/16,10.0.0.0/8,172.16.0.0/"         \
    "12,192.168.0.0/16"

/* A name without a value is only dropped. */
static const char *const variables[] = {
    "HTTP_PROXY=http://" HTTP_PLACE,
    "http_proxy=http://" HTTP_PLACE,
    "HTTPS_PROXY=http://" HTTP_PLACE,
    "https_proxy=http://" HTTP_PLACE,
    "ALL_PROXY=http://" HTTP_PLACE,
    "all_proxy=http://" HTTP_PLACE,
    "GRPC_PROXY=http://" HTTP_PLACE,
    "grpc_proxy=http://" HTTP_PLACE,
    "DOCKER_HTTP_PROXY=http://" HTTP_PLACE,
    "DOCKER_HTTPS_PROXY=http://" HTTP_PLACE,
    "FTP_PROXY=socks5h://" SOCKS_PLACE,
    "ftp_proxy=socks5h://" SOCKS_PLACE,
    "RSYNC_PROXY=" HTTP_PLACE, /* rsync speaks CONNECT */
    "NO_PROXY=" DIRECT,
    "no_proxy=" DIRECT,
    "CLOUDSDK_PROXY_TYPE=http",
    "CLOUDSDK_PROXY_ADDRESS=" PROXY_ADDRESS,
    "CLOUDSDK_PROXY_PORT=" DIGITS(PROXY_HTTP_PORT),
    "CLOUDSDK_PROXY_USERNAME",
    "CLOUDSDK_PROXY_PASSWORD",
    "CARGO_HTTP_PROXY",
    "GLOBAL_AGENT_HTTP_PROXY",
    "GLOBAL_AGENT_HTTPS_PROXY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTP_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "PIP_PROXY",
    "SOCKS_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
};

/* Whether the caller's variable NAME=VALUE must stay outside: it points at a proxy that the
 * command cannot reach, and may hold that proxy's password. */
static bool proxy_env_drops(const char *assignment)
{
    size_t len = strcspn(assignment, "=");
    for (size_t i = 0; i < COUNT(variables); i++)
        if (strncasecmp(variables[i], assignment, len) == 0 && strcspn(variables[i], "=") == len)
            return true;
    return false;
}

/* Appends the NAME=VALUE pairs to set inside. */
static void proxy_env_add(struct arena *arena, struct strings *env)
{
    for (size_t i = 0; i < COUNT(variables); i++)
        if (strchr(variables[i], '='))
            vec_push(arena, env, variables[i]);
}

/* The whole environment. */

static bool is_set_in(const struct strings *env, size_t count, const char *assignment)
{
    size_t len = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < count; i++)
        if (strncmp(env->items[i], assignment, len) == 0)
            return true;
    return false;
}

static bool is_denied(const struct plan *plan, const char *assignment)
{
    const char *name = arena_strndup(plan->arena, assignment, strcspn(assignment, "="));
    return policy_decide_env(&plan->policy, name).verdict != VERDICT_ALLOW;
}

void environment_build(struct plan *plan)
{
    struct arena *arena = plan->arena;
    const struct places *places = &plan->policy.places;
    struct strings *env = &plan->env;
    vec_push(arena, env, "SANDBOX_RUNTIME=1");
    if (!plan->policy.files.disabled)
        vec_push(arena, env,
                 arena_printf(arena, "TMPDIR=%s",
                              places->temp_named ? places->temp_named : places->temp));
    /* There, a reply by UDP shows no sender, which c-ares insists on. This makes it use TCP. */
    if (plan_has(plan, TRAIT_HOST_VIEW)) {
        const char *options = environment_inherited(&plan->policy, "RES_OPTIONS");
        vec_push(arena, env, arena_printf(arena, "RES_OPTIONS=use-vc %s", options ? options : ""));
    }
    proxy_env_add(arena, env);
    caches_plan(plan);

    size_t ours = env->len;
    for (char **variable = environ; *variable; variable++)
        if (!is_set_in(env, ours, *variable) && !proxy_env_drops(*variable) &&
            !is_denied(plan, *variable))
            vec_push(arena, env, *variable);
    vec_push(arena, env, NULL);
}

void environment_scrub(const struct plan *plan)
{
    for (char **variable = environ; *variable; variable++) {
        const char **kept = plan->env.items;
        while (*kept && *kept != *variable)
            kept++;
        if (!*kept)
            explicit_bzero(*variable, strlen(*variable));
    }
    /* The program is looked for on the command's own PATH. */
    for (const char **kept = plan->env.items; *kept; kept++)
        if (strncmp(*kept, "PATH=", strlen("PATH=")) == 0)
            putenv((char *)*kept);
}
