/* floor KIND ARG...: see floor.h. */
#include "floor.h"

#include "base/mem.h"
#include "base/text.h"
#include "enter/filter.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *name;
    int (*run)(char **argv);
} kinds[] = {
    { "empty-broker", floor_empty_broker },
    { "passing-broker", floor_passing_broker },
    { "least-broker", floor_least_broker },
    { "confined-broker", floor_confined_broker },
    { "empty-reader", floor_empty_reader },
    { "empty-namespaces", floor_empty_namespaces },
    { "guards", floor_guards },
    { "relay", floor_relay },
    { "blind-proxy", floor_blind_proxy },
};

int floor_filter(unsigned traits)
{
    struct bpf_program program;
    struct err err;
    filter_build(traits, &program);
    int result =
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -1 : filter_load(&program, traits, &err);
    if (result < 0)
        _exit(1);
    return result;
}

int floor_run(char **argv, unsigned long namespaces, bool filtered)
{
    pid_t child = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        if (filtered)
            floor_filter(0);
        execvp(argv[0], argv);
        _exit(1);
    }
    int status = 1;
    return child < 0 || waitpid(child, &status, 0) < 0 || status != 0;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < COUNT(kinds); i++)
        if (text_is(argv[1], kinds[i].name))
            return kinds[i].run(argv + 2);
    return 2;
}
