#include "broker/links.h"

#include "base/path.h"
#include "broker/newcomers.h"
#include "policy/links.h"

bool links_pass(const struct call *call, const char *dir, const char *name)
{
    const char *link = path_join(call->arena, dir, name);
    if (policy_decide_link(call->policy, link).verdict != VERDICT_ALLOW &&
        !newcomers_cover(call, dir))
        return false;
    if (!policy_heeds_link(call->policy, link))
        return true;
    /* A read deny covers only what was there at the start, and so only such links. */
    struct path_rules hidden = call->policy->files.deny_read;
    bool is_new = path_rules_find(&hidden, link) && newcomers_cover(call, link);
    policy_follow_link(call->arena, call->policy, link, path_resolve(call->arena, dir, name, NULL));
    if (is_new)
        call->policy->files.deny_read = hidden;
    return true;
}
