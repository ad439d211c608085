/* cordon run: a program in the sandbox, with its arguments untouched and no command rules. */
#include "agents/profile.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/load.h"

#include <errno.h>

int command_run(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len == 0)
        return err_set(err, EINVAL, "usage: cordon run [OPTIONS] -- PROGRAM ARG...");
    AUTO_BUF struct buf line = { 0 };
    struct strings argv = { 0 };
    vec_each (word, &options->operands) {
        vec_push(arena, &argv, *word);
        buf_puts(&line, line.len ? " " : "");
        text_shell_quote(&line, *word);
    }
    vec_push(arena, &argv, NULL);

    struct settings settings;
    struct launch launch;
    const struct agent *agent = NULL;
    if ((options->agent && agent_find(options->agent, &agent, err) < 0) ||
        cli_load(arena, options, &settings, err) < 0 ||
        (agent && profile_apply(&settings, agent, err) < 0) ||
        launch_begin(&launch, &settings, options, line.data, err) < 0)
        return err_result(err);
    int status = launch_sandboxed(&launch, argv.items, err);
    return status < 0 ? status : launch_end(&launch, status);
}
