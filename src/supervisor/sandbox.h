/* sandbox: runs one program confined by a policy, and reports what was blocked. */
#pragma once

#include "journal/control.h"
#include "machine/tier.h"
#include "policy/searched.h"
#include "record/report.h"
#include "supervisor/follower.h"

/* Of the processes that a session keeps after their command has ended. */
enum background_stage {
    BACKGROUND_BEGINS,
    BACKGROUND_HANDED_OVER, /* to a copy of this process */
    BACKGROUND_TAKEN_OVER,  /* in that copy, before that */
    BACKGROUND_HAS_ENDED,   /* in that copy, which then exits */
};

/* Another terminal queues this signal for a supervisor, with one of these values. A process that
 * does not expect it ignores it. */
#define SANDBOX_STEER_SIGNAL SIGURG

enum steer {
    STEER_READ_SETTINGS,
    STEER_STOP,
};

/* How a run stands, at a tick. */
struct moment {
    bool was_asked; /* by that signal; the settings have been looked at since */
    bool is_early;  /* in the command's first second */
    pid_t root;     /* its init, or its session's holder */
    bool is_holder;
    int proc;   /* the command's /proc */
    pid_t init; /* init's number there */
};

struct sandbox_request {
    const struct policy *policy;
    const char *const *argv;
    const char *program; /* NULL: argv[0], found on PATH */
    enum tier tier;
    bool trace;
    bool learns;              /* what would be asked about is let through, and put in the report */
    bool tells_tier;          /* the report will be read, so a lesser tier is named in it, once */
    struct searched searched; /* optional */
    struct confinement *confinement; /* optional; filled in, from the command's start */
    const char *session;             /* optional */
    /* The program's standard streams. NULL gives it this process's, which then lets go of its
     * input and output, so that the program alone decides when they close. */
    const int *streams;
    int null_fd;                 /* optional: a descriptor that the program inherits */
    struct follower *follower;   /* optional */
    struct journal_link journal; /* optional: where a broker records */
    void (*on_background)(void *context, enum background_stage stage); /* optional */
    int conversation; /* optional: a pidfd, with whose process the run ends */
    /* Optional: called each second, and soon after the report has news. */
    void (*on_tick)(void *context, const struct moment *moment);
    /* Optional: the policy as the settings are now, which lasts; NULL while they are as they were.
     * Unless it has to be `sure`, it may go by the files' times. */
    const struct policy *(*latest)(void *context, bool sure);
    /* Optional: the user has answered "always" about a host. */
    void (*save_host)(void *context, const char *host);
    /* Optional: a yes has made this tree writable. Without it, no file is asked about. */
    void (*on_opened)(void *context, const char *tree);
    /* Optional: "always" about a path. Without it, only filesystem.ask entries are asked about. */
    int (*save_path)(void *context, const char *path, bool only_tried);
    void *context;
};

/* Returns the program's status as a shell gives it, or a negative errno if nothing ran. */
int sandbox_run(const struct sandbox_request *request, struct report *report, struct err *err);

/* Whether the programs that a run may need are where cordon looks for them. */
int sandbox_check_installation(struct err *err);
