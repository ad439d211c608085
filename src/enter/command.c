#include "enter/command.h"

#include "base/child.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "enter/extras/terminal.h"
#include "enter/landlock.h"
#include "enter/privileges.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

static int lead_group(struct command *command, struct err *err)
{
    if (command->terminal >= 0)
        return terminal_lead(command->terminal, err);
    if (setpgid(0, 0) < 0)
        return err_sys(err, "start a process group");
    return 0;
}

/* What the caller ignores stays ignored, as under nohup. The supervisor has seen to SIGCHLD. */
static int reset_process(struct command *command, struct err *err)
{
    sigset_t none;
    sigemptyset(&none);
    umask(command->umask);
    if (sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0)
        return err_sys(err, "reset signals and limits");
    return 0;
}

static int apply_ceilings(struct command *command, struct err *err)
{
    const struct ceilings *ceilings = &command->ceilings;
    if (ceilings->cgroup >= 0 && write(ceilings->cgroup, "0", 1) < 0)
        return err_sys(err, "join the command's cgroup");
    struct rlimit tasks;
    getrlimit(RLIMIT_NPROC, &tasks);
    if (tasks.rlim_max > ceilings->tasks)
        tasks.rlim_max = ceilings->tasks;
    if (tasks.rlim_cur > tasks.rlim_max)
        tasks.rlim_cur = tasks.rlim_max;
    if (setrlimit(RLIMIT_NPROC, &tasks) < 0)
        return err_sys(err, "limit processes");
    return 0;
}

static int drop_privileges(struct command *command, struct err *err)
{
    (void)command;
    return privileges_drop(false, err);
}

/* Until the exec this process holds the listener too, so a trapped exec would outwait init. */
static int end_with_init(struct command *command, struct err *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return err_sys(err, "tie the command to init");
    if (getppid() != command->init)
        return err_set(err, ESRCH, "init has gone");
    return 0;
}

static int apply_landlock(struct command *command, struct err *err)
{
    return landlock_confine_command(command->plan, err);
}

static int answer_probes(struct command *command, struct err *err)
{
    return host_pids_load(&command->host_pids, err);
}

static int load_seccomp(struct command *command, struct err *err)
{
    int listener = filter_load(&command->filter, command->plan->traits, err);
    if (listener >= 0 && command->broker)
        broker_attach(command->broker, listener);
    return listener;
}

static const struct step {
    int (*apply)(struct command *, struct err *);
    enum lack lack;
} steps[] = {
    { .apply = lead_group },
    { .apply = reset_process },
    { .apply = apply_ceilings },
    { .apply = drop_privileges },
    { .apply = end_with_init },
    { .apply = apply_landlock, .lack = LACK_BROKER },
    { .apply = answer_probes },
    /* Last, because the filter refuses calls that the steps above need. */
    { .apply = load_seccomp, .lack = LACK_BROKER },
};

static void execute(struct command *command)
{
    const struct plan *plan = command->plan;
    const char *program = plan->program;
    /* Until the exec this process is as closed as init, and the broker cannot see its directory. */
    if (plan_has(plan, TRAIT_HOST_VIEW) && plan_has(plan, TRAIT_READS) && program[0] != '/' &&
        strchr(program, '/'))
        program = arena_printf(plan->arena, "%s/%s", plan->cwd, program);
    execvpe(program, (char *const *)plan->argv, (char *const *)command->env.items);
    command->status = errno == ENOENT || errno == ENOTDIR ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    err_format_errno(&command->err, "%s", plan->program);
}

static int enter(void *argument)
{
    struct command *command = argument;
    for (size_t i = 0; i < COUNT(steps); i++)
        if (steps[i].apply(command, &command->err) < 0) {
            command->status = EXIT_CANNOT_START;
            command->lack = steps[i].lack;
            return command->status;
        }
    execute(command);
    return command->status;
}

pid_t command_start(struct command *command)
{
    command->init = getpid();
    /* Shared descriptors put the listener in init's hands, and it closes at the exec. */
    pid_t pid = child_run_shared(enter, command);
    if (pid < 0) {
        command->status = EXIT_CANNOT_START;
        return err_sys(&command->err, "start the command's process");
    }
    if (!command->status)
        return pid;
    waitpid(pid, NULL, 0);
    return err_result(&command->err);
}
