/* lint: settings that load, but do not do what their author is likely to have meant. */
#pragma once

#include "settings/settings.h"

/* One mistake. When a file repeats it, the first entry stands for the others. */
struct finding {
    const char *code; /* stable, such as "exact-exclusion" */
    bool is_error;    /* the boundary is not what the file says, or not there at all */
    struct origin origin;
    const char *message, *fix;
    struct strings others;
};

struct findings VEC(struct finding);

/* Errors first. `settings` is what is in force; `trusted` is the same as if the project were
 * trusted, since a mistake is best found before that. */
struct findings lint_settings(const struct settings *settings, const struct settings *trusted);
/* What is wrong with one entry as an exclusion or a Bash rule. */
struct findings lint_command_entry(const struct settings *settings, const struct entry *entry);
