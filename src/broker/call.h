/* call: one trapped system call. Reads from the thread that made it, and answers it. */
#pragma once

#include "broker/arguments.h"
#include "broker/state.h"
#include "record/blocked.h"
#include "record/notice.h"

#include <limits.h>

struct call {
    struct broker *broker;
    struct arena *arena;   /* freed after the call */
    struct policy *policy; /* a copy, to which the links on the call's way add denies */
    uint64_t id;
    pid_t tid;
    int nr;
    struct arguments args;
};

/* A handler returns the call's result, a negative errno, or one of these. */
enum {
    /* The kernel runs the call, on arguments that the command may have changed meanwhile. */
    CALL_CONTINUE = INT_MIN,
    CALL_ANSWERED, /* by the handler, or later by another thread */
    CALL_AGAIN,    /* the file changed under the handler; start over */
};

static inline bool call_has(const struct call *call, unsigned traits)
{
    return call->broker->config.traits & traits;
}

static inline const struct policy *call_policy(const struct call *call)
{
    return call->policy;
}

/* All of these return a negative errno on failure. */
int call_read(const struct call *call, uint64_t address, void *out, size_t len);
int call_write(const struct call *call, uint64_t address, const void *bytes, size_t len);
/* -ENAMETOOLONG if the string and its NUL need more than `size` bytes. */
int call_read_string(const struct call *call, uint64_t address, char *out, size_t size);

/* A descriptor, perhaps an O_PATH one, for what the caller's `fd`, or AT_FDCWD, refers to. */
int call_pin_fd(const struct call *call, int fd);
/* The caller's own open file. */
int call_copy_fd(const struct call *call, int fd);
pid_t call_process(const struct call *call);
/* Any program can take that name, so it must decide nothing that matters. */
bool call_is_gits(const struct call *call);

/* Comes between the last read of the caller and acting: a thread that has died may have passed
 * its number on. The second form also adopts the caller's umask. */
int call_confirm(const struct call *call);
int call_confirm_creation(const struct call *call);

void call_answer(const struct broker *broker, uint64_t id, int result);
/* Gives the caller a copy of `fd` and returns its number there. `flags` may hold O_CLOEXEC. */
int call_give_fd(const struct call *call, int fd, int flags);
/* Answers with that number, in one step. Returns CALL_ANSWERED. */
int call_answer_fd(const struct call *call, int fd, int flags);
/* Puts `fd` in the place of the caller's descriptor `number`. */
int call_replace_fd(const struct call *call, int fd, int number, int flags);

/* The answer to "may this be done?". Zero is yes. */
struct refusal {
    int error;              /* the negative errno that the command gets, or CALL_AGAIN */
    struct blocked blocked; /* what to report, unless its `target` is NULL */
};

#define ALLOWED ((struct refusal){ 0 })

/* By one of the broker's own guards. `target` must last as long as the call. */
static inline struct refusal refusal_for(enum denial_cause cause, const char *target, int error)
{
    return (struct refusal){ .error = error, .blocked = { .cause = cause, .target = target } };
}

/* Reports what was blocked, if anything, and returns the error, which may be 0. */
int call_refuse(const struct call *call, struct refusal refusal);
void call_report(const struct call *call, const struct blocked *blocked);
void call_notice(const struct call *call, struct notice notice);

/* Ends init, and so the run, naming `what` failed and errno. */
_Noreturn void call_give_up(const char *what);
