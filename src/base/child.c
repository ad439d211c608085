#include "base/child.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

pid_t child_run_shared(int (*run)(void *), void *argument)
{
    enum {
        STACK_SIZE = 8 << 20 /* execvpe copies the arguments there for a script with no #! line */
    };
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED)
        return -1;
    pid_t pid =
        clone(run, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, argument);
    munmap(stack, STACK_SIZE);
    return pid;
}

void child_send_away(pid_t child)
{
    cpu_set_t all;
    if (sched_getaffinity(0, sizeof all, &all) < 0)
        return;
    cpu_set_t others = all;
    CPU_CLR((size_t)sched_getcpu(), &others);
    if (sched_setaffinity(child, sizeof others, &others) == 0) /* refused if there is no other */
        sched_setaffinity(child, sizeof all, &all);
}
