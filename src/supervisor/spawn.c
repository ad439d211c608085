#include "supervisor/spawn.h"

#include "base/child.h"
#include "base/fd.h"
#include "enter/extras/id_maps.h"
#include "enter/init.h"
#include "enter/netns.h"
#include "ipc/message.h"
#include "limits/oom.h"
#include "record/planted.h"
#include "supervisor/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void links_drop(struct init_links *links)
{
    fd_drop(&links->supervisor);
    fd_drop(&links->proxy);
    fd_drop(&links->lock);
    fd_drop(&links->planted);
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
    if (!plan_has(plan, TRAIT_HOST_VIEW))
        links->host_root = open("/", O_PATH | O_CLOEXEC);
    if (!plan_has(plan, TRAIT_BROKER))
        return 0;
    links->planted = planted_open(&plan->policy.places);
    links->lock = scratch_open_lock(runtime, "names.lock", err);
    if (links->lock < 0)
        return links->lock;
    return open_channel(&out->proxy_channel, &links->proxy, err);
}

static pid_t clone_with(unsigned long namespaces)
{
    return (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
}

static struct {
    pid_t pid;
    int view;
} ending = { .view = -1 };

/* Whoever lets go of a mount namespace last waits for the kernel to take it down. */
static void reap_ending_init(void)
{
    if (ending.pid > 0)
        TEMP_FAILURE_RETRY(waitpid(ending.pid, NULL, 0));
    ending.pid = 0;
    message_abandon(&ending.view);
}

void spawn_reap(struct spawned *init, bool has_finished)
{
    static bool reaps_at_exit;
    reap_ending_init();
    ending.pid = init->pid;
    ending.view = fd_move(&init->view);
    reaps_at_exit = reaps_at_exit || atexit(reap_ending_init) == 0;
    if (!has_finished || !reaps_at_exit)
        reap_ending_init();
}

static int open_namespace(pid_t pid, const char *kind)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* `users` is set to the new user namespace, if there is one. */
static int start_afresh(const struct plan *plan, const struct init_links *links,
                        struct spawned *out, int *users, struct err *err)
{
    /* These two are made afterwards, side by side. */
    unsigned long later = CLONE_NEWNET | CLONE_NEWIPC;
    unsigned long namespaces = plan_namespaces(plan) & ~later;
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0); /* an earlier attempt has turned it off */
    out->pid = clone_with(namespaces);
    if (out->pid == 0)
        init_main(plan, links);
    if (out->pid < 0)
        return err_sys(err, namespaces ? "create a user namespace" : "start init");
    if (!namespaces)
        return 0;
    child_send_away(out->pid);
    out->view = open_namespace(out->pid, "mnt");
    *users = open_namespace(out->pid, "user");
    if (*users < 0)
        return err_sys(err, "open init's user namespace");
    return id_maps_write(out->pid, err);
}

/* Returns the child's exit status, which is an errno. */
static int await(pid_t child)
{
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

/* The supervisor has to stay outside, so a child enters. Init is left an orphan in there, which
 * makes the holder its parent: a parent outside could keep the session from ever ending. */
static int start_in_session(const struct plan *plan, const struct init_links *links,
                            struct spawned *out, struct err *err)
{
    unsigned long shared = plan_namespaces(plan) & ~PLAN_OWN_NAMESPACES;
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    pid_t outer = clone_with(0);
    if (outer == 0) {
        pid_t inner = setns(out->session.holder, (int)shared) < 0 ? -1 : clone_with(0);
        if (inner != 0)
            _exit(await(inner));
        pid_t init = clone_with(PLAN_OWN_NAMESPACES);
        if (init == 0)
            init_main(plan, links);
        _exit(init < 0 ? errno : 0);
    }
    errno = await(outer);
    return errno ? err_sys(err, "enter the session's namespaces") : 0;
}

int spawn_init(const struct plan *plan, const struct sandbox_request *request, int runtime,
               const struct terminal *terminal, struct ceilings ceilings, struct spawned *out,
               unsigned *lack, struct err *err)
{
    reap_ending_init();
    __attribute__((cleanup(links_drop))) struct init_links links = {
        .supervisor = -1,
        .proxy = -1,
        .lock = -1,
        .planted = -1,
        .host_root = -1,
        .own_sockets = -1,
        .streams = request->streams,
        .null_fd = request->null_fd ? request->null_fd : -1,
        .terminal = *terminal,
        .ceilings = ceilings,
    };
    if (open_links(plan, runtime, &links, out, err) < 0)
        return err_result(err);
    if (plan_has(plan, TRAIT_HOST_PROCESSES))
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    else
        links.numbering = numbering_of_host();

    int result =
        request->session ? session_join(plan, request->session, runtime, &out->session, err) : 0;
    links.own_sockets = fd_move(&out->session.sockets);
    AUTO_FD int users = -1;
    struct oom_rank rank =
        oom_rank_raise(plan->policy.limits.is_whole_agent ? OOM_SECOND : OOM_FIRST);
    if (result == 0)
        result = request->session && plan_namespaces(plan)
                     ? start_in_session(plan, &links, out, err)
                     : start_afresh(plan, &links, out, &users, err);
    oom_rank_restore(&rank);
    if (result < 0) {
        *lack = plan_namespaces(plan) && tier_error_is_lack(-result) ? LACK_NAMESPACES : 0;
        return result;
    }
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    spawn_release(out); /* the first of two: see MSG_GO */
    if (users >= 0)
        netns_send(users, out->channel);
    return 0;
}

void spawn_release(const struct spawned *init)
{
    /* If init has failed already, its message says why. If not, it must not be left waiting. */
    if (message_send(init->channel, &(struct message){ .type = MSG_GO }) < 0)
        shutdown(init->channel, SHUT_WR);
}
