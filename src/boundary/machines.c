#include "boundary/machines.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define QEMU "/usr/bin/qemu-system-x86_64"
#define KVM "/dev/kvm"

enum {
    UNUSED_SECONDS_MAX = 30 * 24 * 3600,
    PROGRESS_SECONDS = 5,
    CPUS_USUAL_MAX = 4,
};

static bool has_9p(struct arena *arena, const char *modules)
{
    AUTO_BUF struct buf built_in = { 0 };
    file_read(AT_FDCWD, path_join(arena, modules, "modules.builtin"), 1 << 20, &built_in);
    return access(path_join(arena, modules, "kernel/fs/9p"), F_OK) == 0 ||
           strstr(buf_str(&built_in), "/9p.ko");
}

static int find_kernel(struct arena *arena, const char *top, struct machine *out, struct err *err)
{
    const char *shelf = path_resolve(arena, top, "lib/modules", NULL), *newest = NULL;
    const char *cause = "no kernel";
    if (access(shelf, F_OK) < 0)
        shelf = path_resolve(arena, top, "usr/lib/modules", NULL);
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, shelf);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        const char *release = arena_strdup(arena, entry->d_name);
        const char *modules = path_resolve(arena, shelf, release, NULL);
        const char *kernel =
            path_resolve(arena, top, arena_printf(arena, "boot/vmlinuz-%s", release), NULL);
        if (access(kernel, R_OK) < 0) {
            cause = errno == EACCES ? "no kernel that this user may read" : cause;
        } else if (!has_9p(arena, modules)) {
            cause = "no kernel with 9p, which cloud kernels lack,";
        } else if (!newest || strverscmp(release, newest) > 0) {
            newest = release;
            out->words[MACHINE_KERNEL] = kernel;
            out->modules = modules;
        }
    }
    if (newest)
        return 0;
    return err_set(err, ENOENT,
                   "there is %s in %s. To fix: sudo apt install linux-image-amd64, or unpack that "
                   "package with dpkg-deb -x and name the directory in cordon.vm.kernel",
                   cause, path_join(arena, top, "boot"));
}

static int choose_accelerator(const struct vm_policy *vm, struct machine *out, struct err *err)
{
    out->words[MACHINE_ACCELERATOR] = vm->emulate ? "tcg" : "kvm";
    out->device = vm->emulate ? NULL : KVM;
    if (vm->emulate || access(KVM, R_OK | W_OK) == 0)
        return 0;
    return err_set(err, errno,
                   KVM ": %s. To fix: %s; or set cordon.vm.emulate to true, which is far slower",
                   strerror(errno),
                   errno == EACCES ? "sudo adduser $USER kvm, and log in again"
                                   : "turn on virtualisation for this machine");
}

/* Under emulation, a second processor makes every short command slower. */
static unsigned count_cpus(const struct vm_policy *vm)
{
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (vm->cpus)
        return vm->cpus;
    if (vm->emulate || online < 1)
        return 1;
    return online < CPUS_USUAL_MAX ? (unsigned)online : CPUS_USUAL_MAX;
}

static void add_stamp(struct buf *facts, const char *path)
{
    struct stat st = { 0 };
    stat(path, &st);
    buf_printf(facts, "%s %jd %jd.%ld\n", path, (intmax_t)st.st_size, (intmax_t)st.st_mtim.tv_sec,
               st.st_mtim.tv_nsec);
}

/* The guest knows its speed and its features, and a home directory can move to another. */
static void add_processor(struct buf *facts)
{
    char text[1024] = "";
    AUTO_FD int file = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    const char *speed = read(file, text, sizeof text - 1) > 0 ? strstr(text, "cpu MHz") : NULL;
    buf_add(facts, text, speed ? (size_t)(speed - text) : 0);
}

static void name_files(struct arena *arena, const struct places *places, const char *helper,
                       struct machine *machine)
{
    const char **words = machine->words;
    AUTO_BUF struct buf facts = { 0 };
    add_stamp(&facts, words[MACHINE_QEMU]);
    add_stamp(&facts, words[MACHINE_KERNEL]);
    add_stamp(&facts, machine->init);
    add_stamp(&facts, helper);
    buf_printf(&facts, "%s %s %s\n", words[MACHINE_ACCELERATOR], words[MACHINE_CPUS],
               words[MACHINE_MEBIBYTES]);
    add_processor(&facts);
    machine->store = path_join(arena, places->state, MACHINES_STORE);
    machine->dir =
        arena_printf(arena, "%s/%016" PRIx64, machine->store, text_hash(facts.data, facts.len));
    machine->snapshot = path_join(arena, machine->dir, "snapshot");
    words[MACHINE_INITRD] = path_join(arena, machine->dir, "initrd");
    words[MACHINE_USR] = path_join(arena, machine->dir, "empty");
}

int machine_find(struct arena *arena, const struct policy *policy, struct machine *out,
                 struct err *err)
{
    const struct vm_policy *vm = &policy->boundary.vm;
    struct utsname system;
    const char *helper;
    *out = (struct machine){ .words = {
                                 [MACHINE_QEMU] = QEMU,
                                 [MACHINE_CPUS] = arena_printf(arena, "%u", count_cpus(vm)),
                                 [MACHINE_MEBIBYTES] =
                                     arena_printf(arena, "%" PRIu64, vm->memory >> 20),
                             } };
    if (uname(&system) < 0 || !text_is(system.machine, "x86_64"))
        return err_set(err, EOPNOTSUPP, "cordon has a virtual machine only for x86-64");
    if (access(QEMU, X_OK) < 0)
        return err_set(err, ENOENT, QEMU " is missing. To fix: sudo apt install qemu-system-x86");
    if (find_kernel(arena, vm->kernel, out, err) < 0 || choose_accelerator(vm, out, err) < 0 ||
        errand_find(arena, "cordon-guest", &out->init, err) < 0 ||
        errand_find(arena, "cordon-vm", &helper, err) < 0)
        return err_result(err);
    name_files(arena, &policy->places, helper, out);
    return 0;
}

/* The file appears whole, or not at all. */
static int make_file(const struct sandbox_request *request, struct errand *errand, const char *path,
                     struct err *err)
{
    AUTO_BUF struct buf draft = { 0 };
    buf_printf(&draft, "%s.draft", path);
    AUTO_FD int file = errand->output =
        open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result =
        file < 0 ? err_sys(err, "create %s", draft.data) : errand_run(request, errand, NULL, err);
    if (result == 0 && (fsync(file) < 0 || rename(draft.data, path) < 0))
        result = err_sys(err, "write %s", path);
    unlink(draft.data);
    return result;
}

static int boot(const struct sandbox_request *request, const struct machine *machine,
                struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct errand packing = { .helper = "cordon-image" };
    vec_push(&arena, &packing.arguments, "initrd");
    vec_push(&arena, &packing.arguments, machine->modules);
    vec_push(&arena, &packing.arguments, machine->init);
    vec_push(&arena, &packing.readable, machine->modules);
    struct errand booting = machine_errand(&arena, machine, "boot");
    if (dir_create(machine->words[MACHINE_USR], 0700, err) < 0 ||
        make_file(request, &packing, machine->words[MACHINE_INITRD], err) < 0)
        return err_result(err);
    return make_file(request, &booting, machine->snapshot, err);
}

struct errand machine_errand(struct arena *arena, const struct machine *machine, const char *job)
{
    struct errand errand = { "cordon-vm", .device = machine->device };
    vec_push(arena, &errand.arguments, job);
    for (size_t i = 0; i < MACHINE_WORDS; i++)
        vec_push(arena, &errand.arguments, machine->words[i]);
    vec_push(arena, &errand.readable, machine->dir);
    vec_push(arena, &errand.readable, machine->words[MACHINE_KERNEL]);
    vec_push(arena, &errand.readable, machine->words[MACHINE_USR]);
    return errand;
}

/* Returns the process that tells how long it has been. */
static pid_t show_progress(const struct machine *machine)
{
    text_warn("booting %s, once; later starts use a snapshot", machine->words[MACHINE_KERNEL]);
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    for (int seconds = PROGRESS_SECONDS;; seconds += PROGRESS_SECONDS) {
        sleep(PROGRESS_SECONDS);
        text_warn("still booting (%d s)", seconds);
    }
}

int machine_prepare(const struct sandbox_request *request, const struct machine *machine,
                    struct err *err)
{
    utimensat(AT_FDCWD, machine->dir, NULL, 0);
    if (access(machine->snapshot, F_OK) == 0)
        return 0;
    if (dir_create(machine->store, 0700, err) < 0)
        return err_result(err);
    AUTO_DIR DIR *store = dir_open(AT_FDCWD, machine->store);
    if (!store || TEMP_FAILURE_RETRY(flock(dirfd(store), LOCK_EX)) < 0)
        return err_sys(err, "lock %s", machine->store);
    if (access(machine->snapshot, F_OK) == 0)
        return 0;
    tree_remove_older(dirfd(store), ".", time(NULL) - UNUSED_SECONDS_MAX);
    pid_t progress = request->tells_tier ? show_progress(machine) : -1;
    int result = boot(request, machine, err);
    if (progress > 0 && kill(progress, SIGKILL) == 0)
        waitpid(progress, NULL, 0);
    if (result < 0)
        tree_remove(AT_FDCWD, machine->dir);
    return result;
}
