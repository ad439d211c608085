#include "limits/limiter.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/size.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The most that a command is taken to write or allocate in a millisecond. */
#define BYTES_PER_MS SIZE_MIB(4)

enum {
    LOOK_MS = 100,
    CLOSE_LOOK_MS = 10,
    FIRST_CENSUS_MS = 50, /* most commands are over by then */
    CENSUS_MS = 250,
    TERMINATE_MS = 1000,
    STOP_NEWS_MS = 5000, /* within which init tells of a pause */

    /* A look is followed by this many times its cost in rest: */
    REST_UNDER_LIMIT = 10,
    REST_FOR_RECORD = 400,

    FREEZE_ROUNDS = 10,
    SWAMPED = 256, /* tasks that want a processor */
    CROWDED = 16,  /* the same, beyond two for each processor */
    WRAPPED_SHRINKAGE = 0xc000,
    /* The kernel's ceiling lies above the limit, so that a look finds the command past it. */
    OWN_CEILING_GAP = 32,
    SHARED_CEILING_GAP = 4096,
};

static uint64_t value_of(const struct limiter *limiter, enum limit_kind kind)
{
    return limiter->plan->policy.limits.of[kind].value;
}

static bool is_set(const struct limiter *limiter, enum limit_kind kind)
{
    return limit_is_set(&limiter->plan->policy.limits.of[kind]);
}

static bool is_ending(const struct limiter *limiter)
{
    return limiter->used.breach.happened;
}

static uint16_t machine_tasks(void)
{
    struct sysinfo machine = { 0 };
    sysinfo(&machine);
    return machine.procs;
}

/* RLIMIT_NPROC counts a user's tasks in one user namespace. */
static bool is_counted_alone(unsigned traits)
{
    return !(traits & (TRAIT_HOST_VIEW | TRAIT_SESSION));
}

struct load {
    uint64_t running, all; /* 0 if unknown */
};

static struct load machine_load(void)
{
    AUTO_BUF struct buf text = { 0 };
    file_read(AT_FDCWD, "/proc/loadavg", 256, &text);
    const char *slash = strchr(buf_str(&text), '/');
    const char *space = slash ? memrchr(text.data, ' ', (size_t)(slash - text.data)) : NULL;
    if (!space)
        return (struct load){ 0 };
    return (struct load){ strtoull(space, NULL, 10), strtoull(slash + 1, NULL, 10) };
}

static uint64_t task_ceiling(uint64_t limit, unsigned traits)
{
    if (is_counted_alone(traits))
        return limit + OWN_CEILING_GAP;
    uint64_t others = machine_load().all;
    return others ? limit + others + SHARED_CEILING_GAP : UINT64_MAX;
}

/* Joining one can take milliseconds, so the defaults do without. */
static bool wants_cgroup(const struct limits *limits)
{
    return limit_is_set(&limits->of[LIMIT_MEMORY]) || limit_is_set(&limits->of[LIMIT_PROCESSES]);
}

struct ceilings limiter_open(struct limiter *limiter, const struct plan *plan)
{
    const struct limits *limits = &plan->policy.limits;
    *limiter = (struct limiter){
        .plan = plan,
        .cgroup = CGROUP_NONE,
        .census = { .proc = -1 },
        .disks = { .arena = plan->arena, .limits = limits, .since = time(NULL) },
        .shm = -1,
    };
    if (wants_cgroup(limits))
        cgroup_make(plan->arena, limits, &limiter->cgroup);
    return (struct ceilings){ limiter->cgroup.entrance,
                              task_ceiling(value_of(limiter, LIMIT_PROCESSES), plan->traits) };
}

void limiter_find_disks(struct limiter *limiter, const int *streams)
{
    const struct plan *plan = limiter->plan;
    vec_each (root, &plan->roots)
        disks_add(&limiter->disks, open(*root, O_PATH | O_CLOEXEC), *root);
    /* Other disks below a root are found only at the first census. */
    const char *project = plan->policy.places.project, *above = plan_root_of(plan, project);
    if (above && strcmp(above, project) != 0)
        disks_add(&limiter->disks, open(project, O_PATH | O_CLOEXEC), project);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        int fd = streams ? streams[stream] : stream;
        struct stat st;
        if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
            disks_add(&limiter->disks, fcntl(fd, F_DUPFD_CLOEXEC, 0), "its output");
    }
}

/* The time in which `room` bytes could be used up, but no less than `soonest`. */
static int64_t time_to_fill(uint64_t room, int64_t soonest)
{
    int64_t time = (int64_t)(room / BYTES_PER_MS);
    return time > soonest ? time : soonest;
}

static void look_by(struct limiter *limiter, int64_t time)
{
    if (time < limiter->next_look)
        limiter->next_look = time;
}

static int64_t deadline(const struct limiter *limiter)
{
    uint64_t seconds = value_of(limiter, LIMIT_SECONDS);
    return seconds ? limiter->began + (int64_t)seconds * 1000 : INT64_MAX;
}

static void plan_next_look(struct limiter *limiter, int64_t now)
{
    bool is_close = limiter->cgroup.path || is_set(limiter, LIMIT_PROCESSES);
    limiter->next_look = now + (is_close ? CLOSE_LOOK_MS : LOOK_MS);
    look_by(limiter, limiter->next_census);
    look_by(limiter, deadline(limiter));
    vec_each (disk, &limiter->disks.list)
        if (disk->floor > 0)
            look_by(limiter, now + time_to_fill(disk->free - disk->floor,
                                                disk->is_falling ? 1 : CLOSE_LOOK_MS));
}

/* The machine's count costs one call, and the command's has hardly grown by more. */
static bool may_have_too_many(const struct limiter *limiter)
{
    uint16_t growth = (uint16_t)(machine_tasks() - limiter->machine_tasks);
    return growth < WRAPPED_SHRINKAGE &&
           limiter->tasks + growth > value_of(limiter, LIMIT_PROCESSES);
}

static void signal_group(const struct limiter *limiter, int signal)
{
    message_send(limiter->init,
                 &(struct message){ MSG_SIGNAL, .signal = { (uint64_t)signal, true } });
}

/* Among thousands of busy processes, this one would take minutes to count them. */
static void pause_if_swamped(void *context)
{
    struct limiter *limiter = context;
    if (limiter->is_paused || is_ending(limiter) || !may_have_too_many(limiter) ||
        machine_load().running < SWAMPED)
        return;
    signal_group(limiter, SIGSTOP);
    limiter->is_paused = true;
}

static void resume(struct limiter *limiter)
{
    if (!limiter->is_paused)
        return;
    signal_group(limiter, SIGCONT);
    limiter->is_paused = false;
    limiter->own_stops_until = clock_ms() + STOP_NEWS_MS;
}

void limiter_begin(struct limiter *limiter, const struct message *view, int init)
{
    limiter->census = (struct census){ .proc = view->fds[0],
                                       .init = (pid_t)view->init_pid,
                                       .on_many = pause_if_swamped,
                                       .context = limiter };
    limiter->init = init;
    disks_add(&limiter->disks, fcntl(view->fds[1], F_DUPFD_CLOEXEC, 0), "/dev/shm");
    limiter->shm = view->fds[1];
    if (plan_has(limiter->plan, TRAIT_HOST_VIEW))
        fd_drop(&limiter->shm);

    limiter->began = clock_ms();
    limiter->machine_tasks = machine_tasks();
    limiter->next_census =
        limiter->began + (is_set(limiter, LIMIT_MEMORY) ? CLOSE_LOOK_MS : FIRST_CENSUS_MS);
    plan_next_look(limiter, limiter->began);
}

bool limiter_has_stopped_it(const struct limiter *limiter)
{
    return is_ending(limiter) || clock_ms() < limiter->own_stops_until;
}

int limiter_timeout(const struct limiter *limiter, int timeout)
{
    if (limiter->census.proc < 0)
        return timeout;
    return clock_timeout_by(limiter->next_look, timeout);
}

static void note_breach(struct limiter *limiter, enum limit_kind kind, uint64_t peak)
{
    if (!is_ending(limiter))
        limiter->used.breach = (struct breach){ .happened = true,
                                                .kind = kind,
                                                .limit = limiter->plan->policy.limits.of[kind],
                                                .peak = peak };
}

static void note_memory(struct limiter *limiter, uint64_t memory)
{
    if (memory > limiter->used.peak_memory)
        limiter->used.peak_memory = memory;
}

static int64_t cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

/* The time at which work that began at `began_us` of processor time may be done again. */
static int64_t rested(int64_t began_us, int rest)
{
    return clock_ms() + (cpu_us() - began_us) * rest / 1000;
}

static uint64_t used_in_shm(const struct limiter *limiter)
{
    struct statvfs space;
    return fstatvfs(limiter->shm, &space) == 0 ? (space.f_blocks - space.f_bfree) * space.f_frsize
                                               : 0;
}

/* Processes that end meanwhile leave their shares to the rest, so a sum can come out too high. */
static uint64_t weigh(struct limiter *limiter, uint64_t doubted_above)
{
    uint64_t first = census_weigh_memory(&limiter->census, used_in_shm(limiter));
    if (first <= doubted_above)
        return first;
    census_take(&limiter->census);
    uint64_t second = census_weigh_memory(&limiter->census, used_in_shm(limiter));
    return second < first ? second : first;
}

/* A process that is forking has to get a processor before it can be weighed. */
static bool is_crowded(void)
{
    return machine_load().running > CROWDED + 2 * (uint64_t)get_nprocs();
}

/* Weighs only where the bounds leave open the verdict, or a new peak. Returns the room left. */
static uint64_t check_memory(struct limiter *limiter, int64_t now)
{
    uint64_t limit = is_set(limiter, LIMIT_MEMORY) ? value_of(limiter, LIMIT_MEMORY) : UINT64_MAX;
    struct memory_bounds bounds = census_bound_memory(&limiter->census, used_in_shm(limiter));
    note_memory(limiter, bounds.least);
    uint64_t peak = limiter->used.peak_memory;
    if (bounds.least <= limit && bounds.most > limit) {
        bounds.least = bounds.most = weigh(limiter, limit);
    } else if (bounds.most > peak + peak / 8 && now >= limiter->next_weighing && !is_crowded()) {
        int64_t began = cpu_us();
        bounds.least = bounds.most = weigh(limiter, limit);
        limiter->next_weighing = rested(began, REST_FOR_RECORD);
    }
    note_memory(limiter, bounds.least);
    if (bounds.least > limit)
        note_breach(limiter, LIMIT_MEMORY, bounds.least);
    return bounds.most < limit ? limit - bounds.most : 0;
}

static void take_census(struct limiter *limiter, int64_t now)
{
    int64_t began = cpu_us();
    uint16_t on_machine = machine_tasks();
    limiter->tasks = census_take(&limiter->census);
    limiter->machine_tasks = on_machine;
    if (limiter->tasks > value_of(limiter, LIMIT_PROCESSES)) {
        note_breach(limiter, LIMIT_PROCESSES, limiter->tasks);
        return;
    }
    bool has_limit = is_set(limiter, LIMIT_MEMORY) && !limiter->cgroup.path;
    int64_t earliest = rested(began, REST_FOR_RECORD);
    int64_t wait = time_to_fill(check_memory(limiter, now), CLOSE_LOOK_MS);
    if (has_limit)
        earliest = rested(began, REST_UNDER_LIMIT);
    int64_t due = now + (has_limit && wait < CENSUS_MS ? wait : CENSUS_MS);
    limiter->next_census = due > earliest ? due : earliest;
}

static void check_cgroup(struct limiter *limiter)
{
    enum limit_kind kind = cgroup_limit_met(&limiter->cgroup);
    if (kind == LIMIT_MEMORY)
        note_memory(limiter, value_of(limiter, kind));
    if (kind != LIMIT_COUNT)
        note_breach(limiter, kind, value_of(limiter, kind));
}

static void check_disks(struct limiter *limiter, int64_t now)
{
    if (!limiter->knows_mounts && now >= limiter->next_census) {
        disks_add_mounts(&limiter->disks, &limiter->plan->roots);
        limiter->knows_mounts = true;
    }
    const struct disk *disk = disks_look(&limiter->disks, &limiter->census);
    if (disk)
        limiter->used.breach = (struct breach){ .happened = true,
                                                .kind = LIMIT_DISK_RESERVE,
                                                .limit = disk->reserve,
                                                .peak = disk->free,
                                                .disk = disk->path };
}

/* A command that is only late gets the chance to clear up. */
static void terminate(struct limiter *limiter, int64_t now)
{
    note_breach(limiter, LIMIT_SECONDS, (uint64_t)(now - limiter->began) / 1000);
    census_take(&limiter->census);
    census_signal(&limiter->census, SIGTERM);
    census_signal(&limiter->census, SIGCONT);
    limiter->kill_at = clock_ms() + TERMINATE_MS;
}

/* Init kills the command's group at one stroke. Those that have left it are stopped before they
 * are killed, or each death would make room for another fork. */
static void kill_all(struct limiter *limiter)
{
    if (!limiter->has_killed)
        signal_group(limiter, SIGKILL);
    limiter->has_killed = true;
    uint64_t before = 0, count = census_take(&limiter->census);
    for (int round = 0; round < FREEZE_ROUNDS && count > before; round++) {
        census_signal(&limiter->census, SIGSTOP);
        before = count;
        count = census_take(&limiter->census);
    }
    census_signal(&limiter->census, SIGKILL);
    census_signal_init(&limiter->census, SIGCONT);
}

static void check_all(struct limiter *limiter, int64_t now)
{
    check_disks(limiter, now);
    check_cgroup(limiter);
    if (!is_ending(limiter) && (now >= limiter->next_census || may_have_too_many(limiter)))
        take_census(limiter, now);
    if (!is_ending(limiter) && now >= deadline(limiter))
        terminate(limiter, now);
}

void limiter_look(struct limiter *limiter)
{
    int64_t now = clock_ms();
    if (limiter->census.proc < 0 || now < limiter->next_look)
        return;
    if (!is_ending(limiter))
        check_all(limiter, now);
    if (!is_ending(limiter)) {
        resume(limiter);
        plan_next_look(limiter, clock_ms());
        return;
    }
    if (now >= limiter->kill_at)
        kill_all(limiter);
    limiter->next_look = clock_ms() + CLOSE_LOOK_MS;
}

int limiter_conclude(struct limiter *limiter, const struct message *exited, int status,
                     struct report *report)
{
    struct resources *used = &limiter->used;
    const struct places *places = &limiter->plan->policy.places;
    check_cgroup(limiter);
    if (exited) {
        used->is_known = true;
        used->cpu_ms = exited->exit.cpu_us / 1000;
        note_memory(limiter, exited->exit.peak_bytes);
    }
    report->used = *used;
    struct breach *breach = &report->used.breach;
    if (!breach->happened)
        return status;
    breach->disk = arena_copy(report->arena, breach->disk);
    breach->fix = breach_fix(report->arena, places, breach);
    return breach->kind == LIMIT_SECONDS ? LIMITER_EXIT_TIMEOUT : LIMITER_EXIT_KILLED;
}

void limiter_close(struct limiter *limiter)
{
    cgroup_remove(&limiter->cgroup);
    census_free(&limiter->census);
    disks_close(&limiter->disks);
    fd_drop(&limiter->shm);
}

void limiter_tell_unheld(const struct limits *limits, struct report *report)
{
    AUTO_BUF struct buf unheld = { 0 };
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++)
        if (limit_is_set(&limits->of[kind]) && limits->of[kind].value)
            buf_printf(&unheld, "%s%s", unheld.len ? ", " : "", limits->of[kind].origin.text);
    if (unheld.len > 0)
        report_notice(report, "the line ran on the host, where no limit holds (%s)", unheld.data);
}

static const char *overshoot_of_processes(struct arena *arena, unsigned traits)
{
    const char *between_looks = "what it starts in 10 ms; under the default, in 100 ms";
    /* The kernel exempts root from RLIMIT_NPROC. */
    if (getuid() == 0)
        return between_looks;
    if (is_counted_alone(traits))
        return arena_printf(arena, "%d processes", OWN_CEILING_GAP);
    return arena_printf(arena, "%s; at most %d more than the machine had", between_looks,
                        SHARED_CEILING_GAP);
}

static const char *show_value(struct arena *arena, const struct limits *limits,
                              enum limit_kind kind)
{
    uint64_t value = limits->of[kind].value;
    if (kind == LIMIT_DISK_RESERVE)
        value = limits_reserve(limits, UINT64_MAX).value;
    return value ? limit_show(arena, kind, value) : "none";
}

struct limiter_survey limiter_survey(struct arena *arena, const struct limits *limits,
                                     unsigned traits)
{
    static const struct limit_means by_cgroup = { .mechanism = "cgroup", .overshoot = "nothing" };
    struct limiter_survey survey = { 0 };
    struct limit_means *of = survey.of;
    of[LIMIT_MEMORY].overshoot = "what it allocates in 10 ms, or longer if it has many processes; "
                                 "and memory that no process maps";
    of[LIMIT_SECONDS].overshoot = "1 s, if it ignores SIGTERM";
    of[LIMIT_DISK_RESERVE].overshoot = "what it writes in 10 ms, or sets aside in one call";
    of[LIMIT_PROCESSES].overshoot = overshoot_of_processes(arena, traits);

    struct cgroup trial;
    survey.why_no_cgroup = cgroup_make(arena, limits, &trial);
    cgroup_remove(&trial);
    if (!survey.why_no_cgroup)
        of[LIMIT_MEMORY] = by_cgroup;
    if (!survey.why_no_cgroup && wants_cgroup(limits))
        of[LIMIT_PROCESSES] = by_cgroup;
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        of[kind].value = show_value(arena, limits, kind);
        if (!of[kind].mechanism)
            of[kind].mechanism = "watcher";
    }
    return survey;
}
