/* cordon -c: decide about a shell line, then run it. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/decide.h"
#include "cli/host.h"
#include "cli/launch.h"
#include "cli/load.h"

#include <errno.h>

int command_line(struct arena *arena, const struct options *options, struct err *err)
{
    if (!options->line || options->operands.len > 0)
        return err_set(err, EINVAL, "usage: cordon [OPTIONS] -c LINE");
    struct settings settings;
    struct launch launch;
    if (cli_load(arena, options, &settings, err) < 0 ||
        launch_begin(&launch, &settings, options, options->line, err) < 0)
        return err_result(err);

    struct line_request request = cli_line_request(arena, options->line, options->unsandboxed);
    struct line_decision decision = policy_decide_line(arena, &settings.policy, &request);
    if (decision.permission == VERDICT_DENY ||
        (decision.permission == VERDICT_ASK && !options->yes)) {
        text_warn("refused: %s", cli_show_permission(&settings, &decision));
        return launch_end(&launch, EXIT_REFUSED);
    }
    launch.program = HOST_SHELL;
    int status =
        launch_sandboxed(&launch, (const char *[]){ "bash", "-c", "--", options->line, NULL }, err);
    return status < 0 ? status : launch_end(&launch, status);
}
