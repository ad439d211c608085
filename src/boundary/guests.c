#include "boundary/guests.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/size.h"
#include "base/text.h"
#include "base/title.h"
#include "boundary/machines.h"
#include "bridge/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    IDLE_SECONDS = 10 * 60,
    WAKE_MS = 60000,
    END_MS = 5000,
};

struct guest {
    struct arena *arena;
    const struct sandbox_request *request;
    struct machine machine;
    struct line_terms terms;
    int channel;
    int keeper; /* if this run started the machine: a pipe on which its failure comes; or -1 */
};

/* Programs start many times faster from the guest's cache, which only the machine can fill. It
 * knows nothing of a line's rules, so it serves /usr only where those have nothing to say. */
static void choose_usr(struct guest *guest)
{
    const struct policy *policy = guest->request->policy;
    const struct file_policy *files = &policy->files;
    const char *root = policy->boundary.image.root;
    const char *usr = path_join(guest->arena, root ? root : "/", "usr");
    struct stat st;
    guest->terms.shares_usr = lstat(usr, &st) == 0 && S_ISDIR(st.st_mode) && !files->disabled &&
                              !path_rules_concern(&files->deny_read, "/usr") &&
                              !path_rules_concern(&files->allow_write, "/usr") &&
                              !(root && path_rules_concern(&files->allow_read, "/usr"));
    if (guest->terms.shares_usr)
        guest->machine.words[MACHINE_USR] = usr;
}

static bool grants_below(const struct path_rules *rules, const char *dir)
{
    return vec_find(rule, rules, path_below(rule->base, dir));
}

/* Installers write to /usr/local, and only what a line asks for itself can be reported. In an image
 * it holds the tools, which are better cached. */
static void choose_kept(const struct policy *policy, struct line_terms *terms)
{
    terms->keeps_run = grants_below(&policy->files.allow_write, "/run") ||
                       grants_below(&policy->net.unix_sockets, "/run") ||
                       policy->net.all_unix_sockets;
    terms->keeps_shm = grants_below(&policy->files.allow_write, "/dev/shm");
    terms->keeps_usr_local = !policy->boundary.image.root;
}

/* A machine serves one session of one project. The path to it may be too long for a socket. */
static struct sockaddr_un door_of(const struct guest *guest, int dir)
{
    const struct sandbox_request *request = guest->request;
    const char *image = request->policy->boundary.image.root;
    const char *facts = arena_printf(
        guest->arena, "%s\n%s\n%s\n%s", request->policy->places.project, image ? image : "",
        guest->machine.words[MACHINE_USR], request->session ? request->session : "");
    struct sockaddr_un door = { .sun_family = AF_UNIX };
    snprintf(door.sun_path, sizeof door.sun_path, "/proc/self/fd/%d/door-%016" PRIx64 "%s", dir,
             text_hash(facts, strlen(facts)), request->session ? "" : "-once");
    return door;
}

static int idle_ms(const struct sandbox_request *request)
{
    const char *given = getenv("CORDON_SESSION_IDLE");
    long seconds = given ? strtol(given, NULL, 10) : 0;
    if (!request->session)
        return 0;
    return 1000 * (seconds > 0 && seconds < INT32_MAX / 1000 ? (int)seconds : IDLE_SECONDS);
}

/* A copy of this process supervises the machine, which may outlast the run. */
_Noreturn static void keep(const struct guest *guest, int door, int failure)
{
    struct arena *arena = guest->arena;
    struct err err;
    title_set("cordon (vm)");
    fd_release_streams(STDERR_FILENO + 1);
    if (setsid() < 0 || chdir("/") < 0 || fd_close_others((int[]){ door, failure }, 2) < 0)
        _exit(1);
    struct errand errand = machine_errand(arena, &guest->machine, "keep");
    errand.session = guest->request->session;
    errand.inherited = door;
    vec_push(arena, &errand.arguments, guest->machine.snapshot);
    vec_push(arena, &errand.arguments, arena_printf(arena, "%d", door));
    vec_push(arena, &errand.arguments, arena_printf(arena, "%d", idle_ms(guest->request)));
    if (errand_run(guest->request, &errand, NULL, &err) < 0)
        fd_write_all(failure, err.text, strlen(err.text));
    _exit(0);
}

static int start_machine(struct guest *guest, const struct sockaddr_un *place, struct err *err)
{
    int ends[2];
    AUTO_FD int door = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    unlink(place->sun_path);
    if (bind(door, (const struct sockaddr *)place, sizeof *place) < 0 ||
        listen(door, SOMAXCONN) < 0 ||
        connect(guest->channel, (const struct sockaddr *)place, sizeof *place) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(err, "make its socket in %s", guest->machine.dir);
    if (!guest->request->session)
        unlink(place->sun_path);
    guest->keeper = ends[0];
    AUTO_FD int failure = ends[1];
    pid_t middle = fork();
    if (middle == 0 && fork() == 0)
        keep(guest, door, failure);
    if (middle == 0)
        _exit(0);
    if (middle < 0)
        return err_sys(err, "start its supervisor");
    waitpid(middle, NULL, 0);
    return 0;
}

static int connect_or_start(struct guest *guest, struct err *err)
{
    AUTO_FD int dir = open(guest->machine.dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fd_drop(&guest->channel);
    guest->channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (dir < 0 || guest->channel < 0 || TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)) < 0)
        return err_sys(err, "lock %s", guest->machine.dir);
    struct sockaddr_un door = door_of(guest, dir);
    if (connect(guest->channel, (struct sockaddr *)&door, sizeof door) == 0)
        return 0;
    return start_machine(guest, &door, err);
}

/* The guest speaks first. A kept machine can end just as it is called, so there is a second try. */
static int reach(struct guest *guest, struct err *err)
{
    char text[sizeof err->text] = "it ended as it started";
    for (int tries = 0; tries < 2 && guest->keeper < 0; tries++) {
        if (connect_or_start(guest, err) < 0)
            return err_result(err);
        if (poll(&(struct pollfd){ guest->channel, POLLIN, 0 }, 1, WAKE_MS) == 0)
            return err_set(err, ETIMEDOUT, "it does not answer; try cordon session stop");
        if (recv(guest->channel, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
            return 0;
    }
    ssize_t len = read(guest->keeper, text, sizeof text - 1);
    /* If it is the snapshot that is at fault, the next run makes a new one. */
    if (len > 0) {
        text[len] = '\0';
        unlink(guest->machine.snapshot);
    }
    return err_set(err, EIO, "%s", text);
}

static void take_use(const struct policy *policy, const struct note *note, struct report *report)
{
    struct resources *used = &report->used;
    struct line_use use;
    memcpy(&use, note->bytes, sizeof use);
    used->cpu_ms = use.cpu_ms & INT64_MAX;
    used->peak_memory = use.peak_memory & INT64_MAX;
    if (use.end == END_OF_GUESTS_MEMORY)
        report_notice(report, "the virtual machine has run out of its %s; raise cordon.vm.memory",
                      size_show(policy->boundary.vm.memory).text);
    enum limit_kind kind = use.end == END_AT_MEMORY_LIMIT ? LIMIT_MEMORY : LIMIT_PROCESSES;
    const struct limit *limit = &policy->limits.of[kind];
    if ((use.end != END_AT_MEMORY_LIMIT && use.end != END_AT_PROCESS_LIMIT) ||
        !limit_is_set(limit) || used->breach.happened)
        return;
    used->breach = (struct breach){ true, kind, *limit, .peak = limit->value };
    used->breach.fix = breach_fix(report->arena, &policy->places, &used->breach);
}

static void take_news(const struct policy *policy, int link, struct report *report)
{
    struct note note = { 0 };
    fcntl(link, F_SETFL, O_NONBLOCK);
    for (int stream; note_receive(link, &note, &stream); fd_drop(&stream))
        if (note.kind == RECORD_USE)
            take_use(policy, &note, report);
        else if (note.kind == RECORD_LEFTOVERS)
            report_notice(
                report, "ended what the command left running (%.*s); to keep it, use --session ID",
                (int)note.len, note.bytes);
}

/* The guest's kernel holds these two. Here they would count only cordon-vm, and its threads. */
static void move_limits(struct limits *limits, struct line_terms *terms)
{
    struct limit *memory = &limits->of[LIMIT_MEMORY], *processes = &limits->of[LIMIT_PROCESSES];
    terms->memory = memory->value;
    *memory = (struct limit){ 0 };
    if (!limit_is_set(processes))
        return;
    terms->processes = processes->value;
    *processes = (struct limit){ .value = ERRAND_THREADS_MAX };
}

static int run_line(struct guest *guest, struct report *report, struct err *err)
{
    struct arena *arena = guest->arena;
    struct sandbox_request request = *guest->request;
    const char *helper;
    int ends[2];
    if (errand_find(arena, "cordon-vm", &helper, err) < 0)
        return err_result(err);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return err_sys(err, "make a socket pair");
    AUTO_FD int ours = ends[0], theirs = ends[1];
    struct policy policy = *request.policy;
    move_limits(&policy.limits, &guest->terms);
    struct note terms = { .len = sizeof guest->terms };
    memcpy(terms.bytes, &guest->terms, terms.len);
    if ((errno = -note_send(ours, &terms, guest->channel)))
        return err_sys(err, "hand the line over");
    fd_drop(&guest->channel);

    struct path_rules *readable = &policy.files.allow_read;
    readable->cap = readable->len; /* the items are still the request's */
    vec_push(arena, readable, { helper, NULL, 0, { SCOPE_BUILT_IN, NULL, "vm", "cordon-vm" } });
    struct strings argv = { 0 };
    vec_push(arena, &argv, "cordon-vm");
    vec_push(arena, &argv, "line");
    vec_push(arena, &argv, arena_printf(arena, "%d", theirs));
    vec_push(arena, &argv, request.program ? request.program : request.argv[0]);
    for (const char *const *word = request.argv; *word; word++)
        vec_push(arena, &argv, *word);
    vec_push(arena, &argv, NULL);
    request.policy = &policy;
    request.program = helper;
    request.argv = argv.items;
    request.null_fd = theirs;
    request.searched = (struct searched){ 0 }; /* what runs here serves the guest's files */
    int status = sandbox_run(&request, report, err);
    bool was_ended = report->used.breach.happened;
    take_news(guest->request->policy, ours, report);
    return report->used.breach.happened && !was_ended ? 128 + SIGKILL : status;
}

static void leave(struct guest *guest)
{
    fd_drop(&guest->channel);
    if (guest->keeper >= 0 && !guest->request->session)
        poll(&(struct pollfd){ .fd = guest->keeper }, 1, END_MS);
    fd_drop(&guest->keeper);
}

int guests_run(const struct sandbox_request *request, struct report *report, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct policy *policy = request->policy;
    __attribute__((cleanup(leave))) struct guest guest = {
        &arena,
        request,
        .terms = { .in_session = request->session != NULL, .publishes = policy->net.local_binding },
        .channel = -1,
        .keeper = -1,
    };
    if (machine_find(&arena, policy, &guest.machine, err) < 0 ||
        machine_prepare(request, &guest.machine, err) < 0)
        return err_wrap(err, "virtual machine");
    choose_usr(&guest);
    choose_kept(policy, &guest.terms);
    return reach(&guest, err) < 0 ? err_wrap(err, "virtual machine")
                                  : run_line(&guest, report, err);
}
