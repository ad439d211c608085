#include "sandbox/spawn.h"

#include "base/fd.h"
#include "ipc/message.h"
#include "sandbox/init.h"
#include "sandbox/privileges.h"
#include "sandbox/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void links_drop(struct init_links *links)
{
    fd_drop(&links->supervisor);
    fd_drop(&links->proxy);
    fd_drop(&links->lock);
    fd_drop(&links->host_root);
    fd_drop(&links->own_sockets);
}

static int open_channel(int *ours, int *theirs, struct err *err)
{
    int ends[2];
    if (message_pair(ends, err) < 0)
        return err_result(err);
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

static int open_links(const struct plan *plan, int runtime, struct init_links *links,
                      struct spawned *out, struct err *err)
{
    if (open_channel(&out->channel, &links->supervisor, err) < 0)
        return err_result(err);
    if (!plan_has(plan, TRAIT_BROKER))
        return 0;
    links->lock = scratch_open_lock(runtime, "names.lock", err);
    if (links->lock < 0)
        return links->lock;
    if (!plan_has(plan, TRAIT_HOST_VIEW))
        links->host_root = open("/", O_PATH | O_CLOEXEC);
    return open_channel(&out->proxy_channel, &links->proxy, err);
}

static unsigned long namespaces_of(const struct plan *plan)
{
    if (plan_has(plan, TRAIT_HOST_VIEW))
        return 0;
    return CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |
           (plan_has(plan, TRAIT_HOST_PROCESSES) ? 0 : CLONE_NEWPID);
}

int spawn_init(const struct plan *plan, const struct sandbox_request *request, int runtime,
               const struct terminal *terminal, struct spawned *out, unsigned *lack,
               struct err *err)
{
    __attribute__((cleanup(links_drop))) struct init_links links = { -1,
                                                                     -1,
                                                                     -1,
                                                                     -1,
                                                                     -1,
                                                                     .streams = request->streams,
                                                                     .null_fd = request->null_fd,
                                                                     .terminal = *terminal };
    if (open_links(plan, runtime, &links, out, err) < 0)
        return err_result(err);
    if (plan_has(plan, TRAIT_HOST_PROCESSES))
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

    unsigned long namespaces = namespaces_of(plan);
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0); /* an earlier attempt has turned it off */
    out->pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
    if (out->pid == 0)
        init_main(plan, &links);
    int result = out->pid < 0 ? err_sys(err, namespaces ? "create a user namespace" : "start init")
                 : namespaces ? privileges_map_ids(out->pid, err)
                              : 0;
    if (result < 0) {
        *lack = namespaces && tier_error_is_lack(-result) ? LACK_NAMESPACES : 0;
        return result;
    }
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    /* If init has failed already, its message says why. */
    message_send(out->channel, &(struct message){ .type = MSG_GO });
    return 0;
}
