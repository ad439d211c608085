/* nesting: a user namespace is always refused here. The call comes to the broker only so that the
 * report can say why a program's own sandbox did not start. */
#include "broker/handlers.h"
#include "broker/processes.h"

#include <errno.h>

int on_user_namespace(const struct call *call)
{
    struct process_status status = { .name = "a process" };
    process_status(call->broker->config.proc, call->tid, &status);
    call_report(call, &(struct denial){ "unshare", status.name,
                                        "a user namespace, as for a sandbox of its own", "",
                                        "start Chromium or Electron with --no-sandbox; for other "
                                        "programs, set cordon.allowUserNamespaces",
                                        1 });
    return -EPERM;
}
