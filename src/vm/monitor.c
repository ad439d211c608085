#include "vm/monitor.h"

#include "base/arena.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "bridge/carrier.h"
#include "bridge/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BOOT_SECONDS = 300,
    ASK_AGAIN_US = 20000,
    TIMING_US = 50000,
};

struct qemu {
    struct arena arena;
    struct strings argv;
    pid_t pid;
    int port, control;
};

#define AUTO_QEMU __attribute__((cleanup(end_qemu)))

static void end_qemu(struct qemu *qemu)
{
    if (qemu->pid > 0 && kill(qemu->pid, SIGKILL) == 0)
        waitpid(qemu->pid, NULL, 0);
    arena_free(&qemu->arena);
}

static void add(struct qemu *qemu, const char *option, const char *value)
{
    vec_push(&qemu->arena, &qemu->argv, option);
    if (value)
        vec_push(&qemu->arena, &qemu->argv, value);
}

/* In the value of an option, qemu takes two commas for one. */
static const char *escape(struct arena *arena, const char *path)
{
    AUTO_BUF struct buf text = { 0 };
    for (; *path; path++)
        buf_printf(&text, *path == ',' ? ",," : "%c", *path);
    return arena_strdup(arena, buf_str(&text));
}

static void describe(struct qemu *qemu, char **machine)
{
    bool emulates = text_is(machine[MACHINE_ACCELERATOR], "tcg");
    add(qemu, machine[MACHINE_QEMU], NULL);
    add(qemu, "-nodefaults", NULL);
    add(qemu, "-no-user-config", NULL);
    add(qemu, "-no-reboot", NULL);
    add(qemu, "-display", "none");
    add(qemu, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny");
    add(qemu, "-machine", "microvm,rtc=on");
    add(qemu, "-accel", machine[MACHINE_ACCELERATOR]);
    add(qemu, "-cpu", emulates ? "Nehalem-v1" : "host");
    add(qemu, "-smp", machine[MACHINE_CPUS]);
    add(qemu, "-m", machine[MACHINE_MEBIBYTES]);
    add(qemu, "-kernel", machine[MACHINE_KERNEL]);
    add(qemu, "-initrd", machine[MACHINE_INITRD]);
    add(qemu, "-device", "virtio-serial-device,max_ports=2");
    add(qemu, "-device", "virtserialport,chardev=port,nr=1");
    add(qemu, "-fsdev",
        arena_printf(&qemu->arena,
                     "local,id=usr,security_model=none,readonly=on,multidevs=remap,path=%s",
                     escape(&qemu->arena, machine[MACHINE_USR])));
    add(qemu, "-device", "virtio-9p-device,fsdev=usr,mount_tag=usr");
    add(qemu, "-mon", "chardev=control,mode=control");
}

/* Returns qemu's end. */
static int add_socket(struct qemu *qemu, const char *id, int *ours)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return -1;
    fcntl(*ours = ends[0], F_SETFD, FD_CLOEXEC);
    add(qemu, "-chardev", arena_printf(&qemu->arena, "socket,id=%s,fd=%d", id, ends[1]));
    return ends[1];
}

static int start(struct qemu *qemu, struct err *err)
{
    AUTO_FD int port = add_socket(qemu, "port", &qemu->port);
    AUTO_FD int control = add_socket(qemu, "control", &qemu->control);
    if (port < 0 || control < 0)
        return err_sys(err, "make qemu's sockets");
    add(qemu, NULL, NULL);
    char *const *argv = (char *const *)qemu->argv.items;
    errno = posix_spawn(&qemu->pid, argv[0], NULL, NULL, argv, (char *[]){ NULL });
    return errno ? err_sys(err, "run %s", argv[0]) : 0;
}

/* Gives the line of qemu's answer. Its greeting and its events are passed over. */
static int command(const struct qemu *qemu, const char *text, int fd, struct buf *answer,
                   struct err *err)
{
    stream_send(qemu->control, text, strlen(text), fd);
    buf_truncate(answer, 0);
    for (char byte; stream_read(qemu->control, &byte, 1);) {
        if (byte != '\n')
            buf_putc(answer, byte);
        else if (text_after(buf_str(answer), "{\"return\""))
            return 0;
        else if (text_after(buf_str(answer), "{\"error\""))
            return err_set(err, EIO, "qemu: %s", answer->data);
        else
            buf_truncate(answer, 0);
    }
    return err_set(err, EPIPE, "qemu has ended");
}

static int save(const struct qemu *qemu, struct err *err)
{
    static const char *const steps[] = {
        "{\"execute\": \"qmp_capabilities\"}",
        "{\"execute\": \"migrate-set-parameters\", \"arguments\": {\"max-bandwidth\": 9000000000}}",
        "{\"execute\": \"getfd\", \"arguments\": {\"fdname\": \"out\"}}",
        "{\"execute\": \"migrate\", \"arguments\": {\"uri\": \"fd:out\"}}",
    };
    AUTO_BUF struct buf answer = { 0 };
    for (size_t i = 0; i < COUNT(steps); i++)
        if (command(qemu, steps[i], strstr(steps[i], "getfd") ? STDOUT_FILENO : -1, &answer, err) <
            0)
            return err_result(err);
    while (!strstr(buf_str(&answer), "\"completed\"")) {
        usleep(ASK_AGAIN_US);
        if (command(qemu, "{\"execute\": \"query-migrate\"}", -1, &answer, err) < 0)
            return err_result(err);
        if (strstr(buf_str(&answer), "\"failed\""))
            return err_set(err, EIO, "qemu could not write the snapshot: %s", answer.data);
    }
    return 0;
}

/* An emulated guest has the host's cycle counter. On a busy host it cannot time that itself, and
 * hangs. */
static uint64_t cycles_a_millisecond(void)
{
#ifdef __x86_64__
    uint64_t first = __builtin_ia32_rdtsc();
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    usleep(TIMING_US);
    uint64_t cycles = __builtin_ia32_rdtsc() - first;
    clock_gettime(CLOCK_MONOTONIC, &end);
    return cycles * 1000000 /
           (uint64_t)((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
#else
    return 0; /* no machine is started there */
#endif
}

static const char *kernel_options(struct arena *arena, char **machine)
{
    static const char usual[] = "console=ttyS0 quiet panic=-1 reboot=t cryptomgr.notests";
    if (!text_is(machine[MACHINE_ACCELERATOR], "tcg"))
        return usual;
    /* With fixed addresses the emulator can reuse the code that it has translated. */
    return arena_printf(arena,
                        "%s mitigations=off norandmaps init_on_alloc=0 no_timer_check "
                        "tsc=reliable tsc_early_khz=%" PRIu64,
                        usual, cycles_a_millisecond());
}

int monitor_boot(char **machine, struct err *err)
{
    AUTO_QEMU struct qemu qemu = { 0 };
    describe(&qemu, machine);
    add(&qemu, "-append", kernel_options(&qemu.arena, machine));
    add(&qemu, "-chardev", "file,id=console,path=/dev/stderr,append=on");
    add(&qemu, "-serial", "chardev:console");
    if (start(&qemu, err) < 0)
        return err_result(err);
    char ready;
    if (poll(&(struct pollfd){ qemu.port, POLLIN, 0 }, 1, BOOT_SECONDS * 1000) <= 0)
        return err_set(err, ETIMEDOUT, "the guest has not booted in %d seconds", BOOT_SECONDS);
    if (!stream_read(qemu.port, &ready, 1))
        return err_set(err, EIO, "the guest did not boot");
    return save(&qemu, err);
}

int monitor_keep(char **machine, const char *snapshot, int door, int idle_ms, struct err *err)
{
    AUTO_QEMU struct qemu qemu = { 0 };
    AUTO_FD int state = open(snapshot, O_RDONLY);
    if (state < 0 || fcntl(door, F_SETFD, FD_CLOEXEC) < 0)
        return err_sys(err, "open %s", snapshot);
    describe(&qemu, machine);
    add(&qemu, "-serial", "null");
    add(&qemu, "-incoming", arena_printf(&qemu.arena, "fd:%d", state));
    if (start(&qemu, err) < 0)
        return err_result(err);

    /* What reaches the port while the guest is being restored is lost. */
    AUTO_BUF struct buf answer = { 0 };
    int result = command(&qemu, "{\"execute\": \"qmp_capabilities\"}", -1, &answer, err);
    for (; result == 0 && !strstr(buf_str(&answer), "\"status\": \"running\""); usleep(2000))
        result = command(&qemu, "{\"execute\": \"query-status\"}", -1, &answer, err);
    if (result < 0)
        return result;
    return carrier_run(&(struct carrier_ends){ qemu.port, door, .idle_ms = idle_ms }, err);
}
