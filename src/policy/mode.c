#include "policy/mode.h"

#include "base/mem.h"
#include "base/text.h"

static const char *const names[] = {
    [MODE_DEFAULT] = "default",  [MODE_ACCEPT_EDITS] = "acceptEdits",
    [MODE_PLAN] = "plan",        [MODE_AUTO] = "auto",
    [MODE_DONT_ASK] = "dontAsk", [MODE_BYPASS] = "bypassPermissions",
};

const char *mode_name(enum mode mode)
{
    return names[mode];
}

bool mode_parse(const char *name, enum mode *out)
{
    if (text_is(name, "manual"))
        name = names[MODE_DEFAULT];
    for (size_t i = 0; i < COUNT(names); i++)
        if (text_is(name, names[i])) {
            *out = (enum mode)i;
            return true;
        }
    return false;
}
