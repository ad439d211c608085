/* cordon --version */
#include "cli/commands.h"

#include <errno.h>
#include <stdio.h>

int command_version(struct arena *arena, const struct options *options, struct err *err)
{
    (void)arena;
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "--version takes no arguments");
    puts(options->json ? "{\"version\": \"" CORDON_VERSION "\"}" : "cordon " CORDON_VERSION);
    return 0;
}
