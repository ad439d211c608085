/* plan: everything that set-up will do, as plain data. */
#pragma once

#include "git/redirects.h"
#include "journal/control.h"
#include "machine/tier.h"
#include "machine/traits.h"
#include "policy/searched.h"
#include "survey/readable.h"

#include <sched.h>

enum mount_kind {
    MOUNT_HIDE,      /* covered by something that cannot be opened */
    MOUNT_REOPEN,    /* shown again inside a hidden directory */
    MOUNT_WAY,       /* an empty directory inside a hidden one */
    MOUNT_LINK,      /* a symlink inside a hidden directory; `text` is its target */
    MOUNT_STAND_IN,  /* covered by a read-only file that holds `text` */
    MOUNT_OTHER,     /* covered by the file that `text` names */
    MOUNT_READ_ONLY, /* a read-only mount of itself */
    MOUNT_PIN,       /* made a mount point, so that it cannot be moved */
};

struct mount_step {
    enum mount_kind kind;
    const char *path;
    bool is_dir;
    ptrdiff_t within; /* for a step inside a hidden directory, the index of its cover; or -1 */
    const char *text;
};

/* What keeps a command from reading what is hidden. */
enum read_means {
    READS_FREE,     /* nothing is hidden, and there are no namespaces */
    READS_COVERED,  /* mounts, which the supervisor renews: see supervisor/mender.h */
    READS_GRANTED,  /* Landlock grants everything else */
    READS_BROKERED, /* the broker opens every file */
};

/* A server on the host's loopback, to which connections are redirected. */
struct host_port {
    bool is_v4;
    uint16_t port;
};

/* Variables that are still being made while the sandbox is set up. Init keeps `fds` open, and
 * calls `finish` last. */
struct late_variables {
    int fds[2];
    int (*finish)(void *context, struct strings *env, struct err *err);
    void *context;
};

struct plan {
    struct arena *arena;
    /* The request's, with the read denies that links and mount aliases add. */
    struct policy policy;
    /* What git's configuration names, if the broker may not be able to read it; else NULL. */
    const struct git_redirects *git;
    enum tier tier;
    unsigned traits;
    int landlock_abi; /* 0: none */

    const char *program;
    const char *const *argv;
    struct strings env;
    const char *cwd;
    int vault;             /* the real credentials, for the proxy; or -1 */
    const char *trust_dir; /* the bundles of a run that terminates TLS; or NULL */
    struct late_variables masked;
    struct journal_link journal; /* zero without a broker */

    bool traces, holds_reads, learns;
    struct searched searched;
    enum read_means reads;
    const char *why_brokered;
    struct readable readable;       /* for READS_GRANTED */
    struct mount_table host_mounts; /* empty if file rules are disabled */
    struct linked_files linked;     /* hidden files that have other names */
    struct strings hidden;          /* what the denies name now, those by a pattern last */
    bool has_too_many_hidden;       /* for the search to have found them all */

    struct strings roots;                 /* exist; every writable path is below one of them */
    struct strings held;                  /* granted directories that init keeps open */
    struct strings devices;               /* granted beyond the basic ones */
    struct VEC(struct mount_step) mounts; /* made in this order */
    struct strings shown;                 /* with an image: all that is seen of the host */

    /* Only without a broker: */
    struct strings guarded;                                   /* see guarded.h; in path order */
    struct strings checkouts, bare_repositories, local_files; /* the same */
    struct git_redirects *redirects;
    struct VEC(struct host_port) host_ports;
};

void plan_free(const struct plan *plan);

/* The CLONE_NEW* flags. In a session, all but PLAN_OWN_NAMESPACES are shared. */
unsigned long plan_namespaces(const struct plan *plan);
#define PLAN_OWN_NAMESPACES ((unsigned long)(CLONE_NEWNS | CLONE_NEWUTS))

/* The caller's value, for a variable that cordon adds to. NULL if it is unset, denied or masked. */
const char *environment_inherited(const struct policy *policy, const char *name);

/* Whether the command's arguments have one of these short words. It is a guess at what it needs. */
bool plan_mentions(const struct plan *plan, const char *words);

/* The writable root that holds `path`, or NULL. */
const char *plan_root_of(const struct plan *plan, const char *path);

/* The descriptor of the directory in which the broker records, or a negative number. */
static inline int plan_desk(const struct plan *plan)
{
    return plan->journal.control && plan->journal.desk >= 0 ? plan->journal.desk : -1;
}

static inline bool plan_has(const struct plan *plan, unsigned traits)
{
    return plan->traits & traits;
}

/* Whether the broker keeps the right to read any process of its user namespace. */
static inline bool plan_traces_by_capability(const struct plan *plan)
{
    return plan->tier == TIER_FULL;
}

static inline struct confinement plan_confinement(const struct plan *plan)
{
    return (struct confinement){ plan->tier, plan->traits, .landlock_abi = plan->landlock_abi,
                                 .why_brokered = plan->why_brokered };
}
