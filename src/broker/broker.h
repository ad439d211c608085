/* broker: performs, for the sandboxed command, the changes that the policy allows.
 *
 * Landlock refuses the command every change to a file, and seccomp sends the attempt here. The
 * broker copies the arguments once, resolves the path itself, asks the policy and makes the call.
 * If it misses a call, or dies, the change fails.
 *
 * Trust: a thread of the sandbox's init, with the command's own user, mounts and network. Every
 * argument is hostile, and the command's other threads keep running while a call is handled. */
#pragma once

#include "base/err.h"
#include "broker/hostview/old_sockets.h"
#include "broker/traps.h"
#include "journal/control.h"
#include "policy/policy.h"
#include "survey/hard_links.h"

struct broker_config {
    const struct policy *policy;
    const struct strings *roots;       /* the tops of the writable trees; may be NULL */
    const struct git_redirects *git;   /* for git_redirects.earlier; may be NULL */
    const struct linked_files *linked; /* hidden files that have other names; may be NULL */
    struct moved *moved;               /* with TRAIT_READS: see hostview/moved.h */
    const struct strings
        *ways; /* with TRAIT_READ_GRANTS: what Landlock cannot let a command list */
    unsigned traits;
    int reports;     /* takes MSG_BLOCKED and MSG_NOTICE */
    int proxy;       /* takes MSG_CONNECT */
    int proc;        /* the command's /proc */
    int host_root;   /* "/" as the host mounts it, for moves between writable roots; or -1 */
    int lock;        /* a file that all runs of this user share: see claims.h */
    int planted;     /* see record/planted.h; or -1 */
    int own_sockets; /* a memory file, which a session's commands share; or -1 */
    struct old_sockets old_sockets;
    struct journal_link journal;
    uint16_t dns_port; /* with TRAIT_HOST_VIEW, where the DNS stub is on the loopback */
};

struct broker;

/* Starts the thread, which waits for broker_attach. The standard streams of the calling process
 * must be the command's. From then on the umask and the current directory are the broker's. */
int broker_start(const struct broker_config *config, struct broker **out, struct err *err);

/* Hands over the seccomp listener. Safe in a child that shares the caller's memory. */
void broker_attach(struct broker *broker, int listener);

/* Whether the hidden `path` is the command's own work, which it may read. For any thread. */
bool broker_has_made(struct broker *broker, const char *path);

/* For when the command's processes are gone: installs the files that they closed last, ends
 * the journal, and removes what they left in the host's IPC space. */
void broker_finish(struct broker *broker);
