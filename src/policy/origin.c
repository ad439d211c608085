#include "policy/origin.h"

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {
        [SCOPE_MANAGED] = "managed",   [SCOPE_CLI] = "cli",   [SCOPE_LOCAL] = "local",
        [SCOPE_PROJECT] = "project",   [SCOPE_USER] = "user", [SCOPE_BARE] = "srt",
        [SCOPE_BUILT_IN] = "built-in",
    };
    return names[scope];
}

const char *verdict_name(enum verdict verdict)
{
    return verdict == VERDICT_ALLOW ? "allow" : verdict == VERDICT_ASK ? "ask" : "deny";
}
