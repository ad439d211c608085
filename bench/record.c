/* Prints what the record that is put by before a command starts adds to a run. Each round is a new
 * process, so that it pays for its page faults. Rounds with the final record alone take turns with
 * those that have both. */
#include "base/clock.h"
#include "record/audit.h"
#include "record/running.h"
#include "settings/settings.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 1001
};

#define TARGET_MS 0.1

static double time_round(bool is_early)
{
    struct arena arena = { 0 };
    struct running running = { 0 };
    const struct settings *settings;
    struct err err;
    if (settings_load(&arena, &(struct settings_request){ 0 }, &settings, &err) < 0)
        abort();
    struct report *report = arena_new(&arena, struct report);
    report->id = report_new_id();
    report->line = "make -j8 test 2>&1 | tail -20";
    report->placement = "sandbox";

    int64_t began = clock_real_ns();
    if (is_early)
        running_put(&running, &settings->policy, report);
    if (running.count != is_early || audit_write(&settings->policy, report, &err) < 0)
        abort();
    running_end(&running);
    return (double)(clock_real_ns() - began) / 1e6;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *place)
{
    (void)st, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    char home[] = "/var/tmp/cordon-bench-XXXXXX";
    double *added = mmap(NULL, ROUNDS * sizeof *added, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!mkdtemp(home) || chdir(home) < 0 || setenv("HOME", home, true) < 0 ||
        setenv("XDG_STATE_HOME", home, true) < 0)
        return EXIT_FAILURE;
    for (int turn = 0, status; turn < 2 * ROUNDS; turn++) {
        bool is_early = turn % 2;
        if (fork() == 0) {
            added[turn / 2] += is_early ? time_round(true) : -time_round(false);
            _exit(0);
        }
        if (wait(&status) < 0 || status != 0)
            return EXIT_FAILURE;
    }
    nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    qsort(added, ROUNDS, sizeof *added, ascending);
    printf("the early record adds %.3f ms to a run (quartiles %.3f and %.3f; target %.1f)\n",
           added[ROUNDS / 2], added[ROUNDS / 4], added[3 * ROUNDS / 4], TARGET_MS);
    return added[ROUNDS / 2] > TARGET_MS;
}
