#include "sandbox/tier.h"

#include "base/mem.h"
#include "base/text.h"

#include <errno.h>

static const char *const names[] = {
    [TIER_AUTO] = "auto",
    [TIER_FULL] = "full",
    [TIER_NO_NAMESPACES] = "no-namespaces",
    [TIER_NO_BROKER] = "no-broker",
};

const char *tier_name(enum tier tier)
{
    return names[tier];
}

bool tier_parse(const char *name, enum tier *out)
{
    for (size_t i = 0; i < COUNT(names); i++)
        if (text_is(name, names[i])) {
            *out = (enum tier)i;
            return true;
        }
    return false;
}

bool tier_error_is_lack(int error)
{
    /* ENOSPC is a namespace limit of zero, and EBUSY someone else's listener. */
    return error == EPERM || error == EACCES || error == ENOSYS || error == EINVAL ||
           error == EOPNOTSUPP || error == ENOSPC || error == EBUSY;
}
