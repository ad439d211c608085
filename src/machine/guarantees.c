#include "machine/guarantees.h"

#include "base/mem.h"
#include "machine/features.h"
#include "machine/traits.h"

static bool has(const struct confinement *c, unsigned traits)
{
    return c->traits & traits;
}

static const char *never(const struct confinement *c)
{
    (void)c;
    return NULL;
}

static const char *absent_names(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) ? NULL
                                : "a protected name or a match of a write glob that did not exist "
                                  "can be made; it is moved aside and reported after the command";
}

static const char *git_config(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) ? NULL
                                : "git's configuration is read-only, so remote add and push -u "
                                  "cannot record anything";
}

static const char *whole_git(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) ? NULL
                                : "it is refused before it starts, unless it names a git other "
                                  "than /usr/bin/git by its path";
}

static const char *pid_files(const struct confinement *c)
{
    return has(c, TRAIT_BROKER)
               ? NULL
               : "a server that starts outside during a command looks dead to it, and "
                 "one inside is known outside only once it listens";
}

static const char *file_reports(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) ? NULL : "a refused file or Unix socket gives an error, no report";
}

static const char *undo(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) ? NULL : "no change is recorded, so none can be shown or undone";
}

static const char *cross_root_links(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) ? NULL
                                : "each writable path is a mount of its own, so these give EXDEV";
}

static const char *plain_tcp(const struct confinement *c)
{
    return has(c, TRAIT_BROKER | TRAIT_REDIRECT)
               ? NULL
               : "without nftables, only tools that obey the proxy variables get out";
}

static const char *connect_errors(const struct confinement *c)
{
    return has(c, TRAIT_BROKER)
               ? NULL
               : "a refused connection opens and is then reset; of the host's loopback, only "
                 "allowed servers that were listening at the start show, and refusals have no "
                 "report";
}

static const char *unix_sockets(const struct confinement *c)
{
    if (has(c, TRAIT_BROKER))
        return NULL;
    return c->landlock_abi < LANDLOCK_ABI_UNIX
               ? "no Unix socket can be opened, short of allowAllUnixSockets"
               : "the command's own work only in $TMPDIR, and allowUnixSockets takes no globs";
}

static const char *unix_datagrams(const struct confinement *c)
{
    /* Without pidfd_getfd the broker makes the sockets, and Landlock takes them for its own. */
    return c->landlock_abi < LANDLOCK_ABI_UNIX || has(c, TRAIT_NO_GETFD)
               ? "a Unix datagram socket cannot send to an address, short of allowAllUnixSockets"
               : NULL;
}

static const char *private_processes(const struct confinement *c)
{
    return has(c, TRAIT_HOST_PROCESSES)
               ? "the host's process numbers and command lines show; they cannot be signalled, "
                 "traced or read"
               : NULL;
}

static const char *private_loopback(const struct confinement *c)
{
    return has(c, TRAIT_HOST_VIEW) ? "the command's servers take ports on the host's loopback, "
                                     "where the host can reach them, and UDP carries only DNS"
                                   : NULL;
}

static const char *private_devices(const struct confinement *c)
{
    return has(c, TRAIT_HOST_VIEW) ? "the host's devices are listed, though shut; its /dev/shm is "
                                     "readable, and there are no POSIX message queues"
                                   : NULL;
}

static const char *confined_broker(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) && c->landlock_abi < LANDLOCK_ABI_REFER
               ? "Landlock does not bind the broker"
               : NULL;
}

static const char *steady_calls(const struct confinement *c)
{
    return has(c, TRAIT_BROKER) && !seccomp_is_steady()
               ? "a signal can interrupt a call that the broker has begun, which is then made again"
               : NULL;
}

static const struct guarantee guarantees[] = {
    { "write-rules", "writes stay in the writable paths, less what is denied or protected", never,
      NULL },
    { "read-denies", "denied files and variables cannot be read", never, NULL },
    { "domain-allowlist", "only allowed hosts can be reached", never, NULL },
    { "host-services", "the host's loopback, sockets and processes are out of reach", never, NULL },
    { "no-leftovers", "nothing outlives the command or its session", never, NULL },
    { "absent-names", "protected names and write globs hold for files that do not exist yet",
      absent_names, NULL },
    { "git-config", "harmless changes to git's configuration go through", git_config, NULL },
    { "whole-git", "a git command that is refused a file is taken back whole", whole_git, NULL },
    { "pid-files", "a live server's pid file is true inside and outside", pid_files, NULL },
    { "file-reports", "refused files and sockets are reported", file_reports, NULL },
    { "undo", "cordon diff shows what a command changed, and cordon undo takes it back", undo,
      NULL },
    { "cross-root-links", "hard links and renames work between writable paths", cross_root_links,
      NULL },
    { "plain-tcp", "DNS and plain TCP work for allowed hosts", plain_tcp, NULL },
    { "connect-errors", "a refused connection fails in connect(), and is reported", connect_errors,
      NULL },
    { "unix-sockets", "the command's own Unix sockets work, and those in allowUnixSockets",
      unix_sockets, NULL },
    { "unix-datagrams", "Unix datagram sockets work", unix_datagrams, "7.1" },
    { "private-processes", "only the command's own processes show", private_processes, NULL },
    { "private-loopback", "the command has a loopback of its own", private_loopback, NULL },
    { "private-devices", "the command has a /dev, shared memory and IPC of its own",
      private_devices, NULL },
    { "confined-broker", "the kernel keeps cordon's own broker to the writable paths",
      confined_broker, "5.19" },
    { "steady-calls", "a signal never repeats a call that the broker has begun", steady_calls,
      "6.18" },
};

const char *guarantee_fix(struct arena *arena, const struct guarantee *guarantee,
                          const struct confinement *confinement)
{
    static const char allow[] =
        "let the container call pidfd_getfd, as Docker does with --cap-add SYS_PTRACE";
    if (guarantee->loss != unix_datagrams || !has(confinement, TRAIT_NO_GETFD))
        return arena_printf(arena, "use Linux %s or later", guarantee->kernel);
    return confinement->landlock_abi >= LANDLOCK_ABI_UNIX
               ? allow
               : arena_printf(arena, "use Linux %s or later, and %s", guarantee->kernel, allow);
}

const struct guarantee *guarantee_at(size_t index)
{
    return index < COUNT(guarantees) ? &guarantees[index] : NULL;
}
