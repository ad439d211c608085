/* nesting: a user namespace is always refused here. The call comes to the broker only so that the
 * report can say why a program's own sandbox did not start. */
#include "broker/handlers.h"
#include "broker/processes.h"

#include <errno.h>

int on_user_namespace(const struct call *call)
{
    struct process_status status = { .name = "a process" };
    process_status(call->broker->config.proc, call->tid, &status);
    return call_refuse(call, refusal_for(CAUSE_USER_NAMESPACE, status.name, -EPERM));
}
