#include "broker/warming.h"

#include "survey/twins.h"

bool warming_lifts(const struct call *call, const struct file_change *change,
                   const struct refusal *refusal)
{
    bool renames = change->kind == REMOVE_NAME || change->kind == MOVE_NAME;
    return refusal->blocked.target &&
           twins_take_over(call->arena, call_policy(call), refusal->blocked.target, !renames);
}

/* The host may have dropped what it leads to. If not, `mkdir -p` is about to enter it. */
bool warming_frees(const struct call *call, const struct place *place)
{
    const char *host = S_ISLNK(place->st.st_mode)
                           ? twins_host_path(call->arena, call_policy(call), place->path.data)
                           : NULL;
    return host && twins_take_over(call->arena, call_policy(call), host, true);
}
