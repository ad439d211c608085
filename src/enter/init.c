#include "enter/init.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/title.h"
#include "broker/hostview/moved.h"
#include "enter/command.h"
#include "enter/extras/doorway.h"
#include "enter/extras/input.h"
#include "enter/landlock.h"
#include "enter/mounts.h"
#include "enter/netns.h"
#include "enter/privileges.h"
#include "enter/watch.h"
#include "ipc/message.h"
#include "plan/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    YAMA_DESCENDANTS = 1,
    YAMA_BY_CAPABILITY = 2,
};

struct init {
    const struct plan *plan;
    const struct init_links *links;
    int proc;
    int terminal_ends[TERMINAL_ENDS];
    struct doorway doorway;
    struct command command;
    struct input_swap input;
    struct old_sockets old_sockets;
    struct moved *moved;
};

static int close_descriptors(struct init *init, struct err *err)
{
    const struct init_links *links = init->links;
    for (int stream = 0; links->streams && stream <= STDERR_FILENO; stream++)
        if (dup2(links->streams[stream], stream) < 0)
            return err_sys(err, "set up descriptor %d", stream);
    const int kept[] = { links->supervisor,         links->proxy,       links->lock,
                         links->host_root,          links->own_sockets, links->ceilings.cgroup,
                         plan_desk(init->plan),     links->null_fd,     init->plan->masked.fds[0],
                         init->plan->masked.fds[1], links->planted };
    if (fd_close_others(kept, COUNT(kept)) < 0)
        return err_sys(err, "close the caller's descriptors");
    return 0;
}

static int hold_hidden(struct init *init, struct err *err)
{
    (void)err;
    init->moved = moved_start(&init->plan->policy, &init->plan->hidden);
    return 0;
}

static int leave_supervisor(struct init *init, struct err *err)
{
    sigset_t all;
    sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0)
        return err_sys(err, "block signals");
    umask_restore();
    init->command.umask = umask(0);
    environment_scrub(init->plan);
    title_set("cordon (init)");
    /* The end of process 1 ends them all. Any other init stays, to end them itself. If the
     * supervisor has gone already, its channel says so. */
    bool is_first = getpid() == 1;
    if (setsid() < 0 || (is_first && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0) ||
        (!is_first && prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0))
        return err_sys(err, "start a session");
    return 0;
}

static int make_ipc(struct init *init, struct err *err)
{
    (void)init;
    if (unshare(CLONE_NEWIPC) < 0)
        return err_sys(err, "create an IPC namespace");
    return 0;
}

static int detach_mounts(struct init *init, struct err *err)
{
    (void)init;
    return mounts_detach(err);
}

static int build_filter(struct init *init, struct err *err)
{
    (void)err;
    filter_build(init->plan->traits, &init->command.filter);
    return 0;
}

static int enter_network(struct init *init, struct err *err)
{
    return netns_enter(init->links->supervisor, err);
}

static int send_sockets(struct init *init, struct err *err)
{
    return doorway_send(&init->doorway, init->links->supervisor, err);
}

static int await_go(struct init *init, struct err *err)
{
    struct message message;
    static struct message_space space; /* on the stack, each of its pages would be touched */
    if (message_receive(init->links->supervisor, &message, &space) <= 0)
        return err_set(err, EPIPE, "the supervisor has gone");
    return 0;
}

/* The supervisor writes the id maps, which it can do only while init is dumpable. */
static int await_ids(struct init *init, struct err *err)
{
    if (await_go(init, err) < 0)
        return err_result(err);
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return err_sys(err, "close init to the command");
    return 0;
}

static int mount_proc(struct init *init, struct err *err)
{
    struct host_pids *host = &init->command.host_pids;
    if (!plan_has(init->plan, TRAIT_BROKER))
        host_pids_find(init->links->host_root, host);
    numbering_begin(init->links->host_root, init->links->numbering, &host->living);
    return mounts_fresh_proc(err);
}

static int build_mounts(struct init *init, struct err *err)
{
    return mounts_build(init->plan, err);
}

static int swap_streams(struct init *init, struct err *err)
{
    return input_swap(init->plan, &init->input, err);
}

static int make_terminal(struct init *init, struct err *err)
{
    if (init->links->terminal.fd < 0)
        return 0;
    if (terminal_create(&init->links->terminal, init->terminal_ends, err) < 0)
        return err_result(err);
    init->command.terminal = init->terminal_ends[TERMINAL_PROBE];
    return 0;
}

static int limit_privileges(struct init *init, struct err *err)
{
    init->proc = open("/proc", O_PATH | O_CLOEXEC);
    if (init->proc < 0)
        return err_sys(err, "open /proc");
    return privileges_limit(err);
}

static int send_view(struct init *init, struct err *err)
{
    AUTO_FD int shm = open("/dev/shm", O_PATH | O_CLOEXEC);
    struct message view = { .type = MSG_VIEW,
                            .init_pid = (uint64_t)getpid(),
                            .fds = { init->proc, shm },
                            .fd_count = 1 + (shm >= 0) };
    errno = -message_send(init->links->supervisor, &view);
    return errno ? err_set(err, errno, "the supervisor has gone") : 0;
}

static int drop_privileges(struct init *init, struct err *err)
{
    return privileges_drop(plan_traces_by_capability(init->plan), err);
}

static int apply_landlock(struct init *init, struct err *err)
{
    if (plan_has(init->plan, TRAIT_OLD_SOCKETS))
        init->old_sockets = old_sockets_find(init->plan->arena, init->proc);
    return landlock_confine_broker(init->plan, err);
}

/* Yama can forbid the broker to read a call's arguments, and then every change would fail. */
static int check_tracing(struct init *init, struct err *err)
{
    long highest = plan_traces_by_capability(init->plan) ? YAMA_BY_CAPABILITY : YAMA_DESCENDANTS;
    long scope = tier_sysctl("kernel/yama/ptrace_scope");
    if (scope > highest)
        return err_set(err, EPERM, "kernel.yama.ptrace_scope is %ld", scope);
    return 0;
}

static int start_broker(struct init *init, struct err *err)
{
    const struct init_links *links = init->links;
    struct broker_config config = {
        .policy = &init->plan->policy,
        .roots = &init->plan->roots,
        .git = init->plan->git,
        .linked = &init->plan->linked,
        .moved = init->moved,
        .ways = &init->plan->readable.ways,
        .traits = init->plan->traits,
        .reports = links->supervisor,
        .proxy = links->proxy,
        .proc = init->proc,
        .host_root = links->host_root,
        .lock = links->lock,
        .planted = links->planted,
        .own_sockets = links->own_sockets,
        .old_sockets = init->old_sockets,
        .journal = init->plan->journal,
        .dns_port = init->doorway.dns_port,
    };
    return broker_start(&config, &init->command.broker, err);
}

static int redirect(struct init *init, struct err *err)
{
    return doorway_redirect(&init->doorway, err);
}

static int lend_sockets(struct init *init, struct err *err)
{
    return doorway_lend_sockets(&init->doorway, err);
}

static int finish_masks(struct init *init, struct err *err)
{
    const struct late_variables *masked = &init->plan->masked;
    return masked->finish(masked->context, &init->command.env, err);
}

static const struct step {
    int (*apply)(struct init *, struct err *);
    unsigned with, without; /* traits: the step is for runs with all of these, and none of those */
    enum lack lack;         /* what a refusal of this step shows */
} steps[] = {
    { .apply = close_descriptors },
    { .apply = hold_hidden, .with = TRAIT_READS },
    /* A session has its network and IPC already. */
    { .apply = make_ipc, .without = TRAIT_HOST_VIEW | TRAIT_SESSION, .lack = LACK_NAMESPACES },
    { .apply = leave_supervisor },
    { .apply = detach_mounts, .without = TRAIT_HOST_VIEW, .lack = LACK_NAMESPACES },
    { .apply = check_tracing, .with = TRAIT_BROKER, .lack = LACK_BROKER },
    { .apply = await_ids },
    { .apply = mount_proc, .without = TRAIT_HOST_PROCESSES, .lack = LACK_FRESH_PROC },
    { .apply = build_mounts, .without = TRAIT_HOST_VIEW },
    { .apply = swap_streams },
    { .apply = make_terminal },
    /* These two and drop_privileges bind only the calling thread, and those that it starts. */
    { .apply = limit_privileges },
    { .apply = apply_landlock, .with = TRAIT_BROKER, .lack = LACK_BROKER },
    { .apply = send_view },
    { .apply = build_filter },
    /* As late as can be: until here the supervisor is making the network. */
    { .apply = enter_network, .without = TRAIT_HOST_VIEW | TRAIT_SESSION, .lack = LACK_NAMESPACES },
    { .apply = send_sockets },
    { .apply = redirect, .with = TRAIT_REDIRECT, .lack = LACK_REDIRECT },
    { .apply = drop_privileges },
    { .apply = start_broker, .with = TRAIT_BROKER },
    { .apply = lend_sockets },
    { .apply = finish_masks },
    { .apply = await_go },
};

_Noreturn static void fail(const struct init *init, const struct err *err, int status,
                           unsigned lack)
{
    struct message failed = {
        .type = MSG_FAILED,
        .text = err->text,
        .failure = { .error = (uint64_t)err->code, .status = (uint64_t)status, .lack = lack }
    };
    message_send(init->links->supervisor, &failed);
    _exit(status);
}

void init_main(const struct plan *plan, const struct init_links *links)
{
    struct init init = {
        .plan = plan,
        .links = links,
        .doorway.plan = plan,
        .command = { .plan = plan, .env = plan->env, .terminal = -1, .ceilings = links->ceilings },
    };
    struct command *command = &init.command;
    struct err err;
    for (const struct step *step = steps; step < steps + COUNT(steps); step++)
        if (traits_fit(plan->traits, step->with, step->without) && step->apply(&init, &err) < 0)
            fail(&init, &err, EXIT_CANNOT_START, step->lack);

    pid_t pid = command_start(command);
    if (pid < 0)
        fail(&init, &command->err, command->status, command->lack);
    struct message started = { .type = MSG_STARTED,
                               .fds = { init.terminal_ends[0], init.terminal_ends[1] },
                               .fd_count = command->terminal < 0 ? 0 : TERMINAL_ENDS };
    if (message_send(links->supervisor, &started) < 0)
        shutdown(links->supervisor, SHUT_RDWR); /* which ends the run */
    if (command->terminal >= 0)
        close(init.terminal_ends[TERMINAL_MASTER]);
    fd_release_streams(STDERR_FILENO);

    watch_command(&(struct watch){ .plan = plan,
                                   .supervisor = links->supervisor,
                                   .proc = init.proc,
                                   .terminal = command->terminal,
                                   .command = pid,
                                   .broker = command->broker,
                                   .input = init.input });
    _exit(0);
}
