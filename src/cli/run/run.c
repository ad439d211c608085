/* cordon run: a program in the sandbox, with its arguments untouched and no command rules. */
#include "agents/codex.h"
#include "agents/profile.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/run/bulletin.h"
#include "cli/run/cwd.h"
#include "cli/run/launch.h"
#include "policy/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Has the agent run its shell lines through cordon-shell, which adds their denials to their
 * output. A prefix of the user's own stays. */
static void set_prefix(const struct settings *settings, const struct agent *agent)
{
    const char *variable = agent->profile.prefix_variable, *cordon;
    if (!variable || process_binary(settings->arena, &cordon, &(struct err){ 0 }) < 0)
        return;
    const char *shell = path_join(settings->arena, cordon, "../cordon-shell");
    if (!strchr(shell, ' ') && access(shell, X_OK) == 0 &&
        policy_decide_read(&settings->policy, shell).verdict == VERDICT_ALLOW &&
        policy_decide_read(&settings->policy, cordon).verdict == VERDICT_ALLOW)
        setenv(variable, shell, 0);
}

/* Claude Code's own sandbox cannot start inside cordon's, which enforces the same settings. */
static int turn_inner_sandbox_off(const struct settings *settings, struct strings *argv,
                                  struct err *err)
{
    const struct entry *on = settings_find_true(settings, KEY_ENABLED, SCOPES_ALL);
    if (!on || settings->policy.user_namespaces)
        return 0;
    if (on->origin.scope == SCOPE_MANAGED)
        return err_set(
            err, EPERM,
            "%s: sandbox.enabled keeps Claude Code's own sandbox on, and that cannot "
            "start inside cordon's. Run `cordon hook install claude` and start the agent "
            "by itself, or have your administrator remove the key",
            on->origin.file);
    if (!argv->items || !text_is(path_leaf(argv->items[0]), "claude"))
        return 0;
    /* A later flag of the user's replaces this one. */
    struct strings words = { 0 };
    vec_push(settings->arena, &words, argv->items[0]);
    vec_push(settings->arena, &words, "--settings={\"sandbox\":{\"enabled\":false}}");
    for (size_t i = 1; i < argv->len; i++)
        vec_push(settings->arena, &words, argv->items[i]);
    *argv = words;
    return 0;
}

int command_run(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len == 0)
        return err_set(err, EINVAL, "usage: cordon run [OPTIONS] -- PROGRAM ARG...");
    AUTO_BUF struct buf line = { 0 };
    struct strings argv = options->operands;
    argv.cap = 0; /* a push makes a copy */
    text_shell_words(&line, &argv);

    const struct settings *settings;
    struct launch launch;
    const struct agent *agent = NULL;
    struct settings_request request = cli_request(options);
    if (options->agent && agent_find(options->agent, &agent, err) < 0)
        return err_result(err);
    const char *socket = agent ? arena_printf(arena, ".report-%s", cwd_link_name(arena)) : NULL;
    request.profile = agent ? profile_for_agent(arena, agent, socket) : NULL;
    if (cli_load_request(arena, &request, &settings, err) < 0 ||
        (agent && agent->id == AGENT_CLAUDE && turn_inner_sandbox_off(settings, &argv, err) < 0) ||
        (agent && profile_prepare(settings, agent, err) < 0) ||
        launch_begin(&launch, settings, options, line.data, err) < 0)
        return err_result(err);
    launch.steering.request = &request;
    if (agent && agent->id == AGENT_CODEX)
        codex_add_flags(settings, &argv);
    vec_push(arena, &argv, NULL);
    AUTO_BULLETIN struct bulletin bulletin = { 0 };
    if (agent) {
        set_prefix(settings, agent);
        bulletin_open(&bulletin, &launch, socket);
    }
    launch.follower = bulletin.path ? &bulletin.follower : NULL;
    int status = launch_sandboxed(&launch, argv.items, err);
    bulletin_conclude(&bulletin);
    return status < 0 ? status : launch_end(&launch, status);
}
