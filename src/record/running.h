/* running: the record of a run that has begun, so that it can be seen while it lasts, and still has
 * a record if it is killed.
 *
 * One file has a slot for each run at a time. A run locks the first free one, writes its record
 * there, and clears it once the log has the final one. So a record without a lock is that of a run
 * that was killed, and the next run that takes the slot moves it to the log. */
#pragma once

#include "record/report.h"

enum {
    RUNNING_MAX = 40 /* a whole agent's supervisor has one for each call in progress */
};

/* What another terminal needs in order to list, steer or stop a run. */
struct whereabouts {
    pid_t root; /* its init or its session's holder; 0 until it is known */
    bool is_holder;
    int64_t looked; /* when it last read the settings on request, by clock_real_ns */
    bool steers;    /* whether it then took them in */
};

/* The slots of one process. Zero has none. */
struct running {
    int file;
    bool is_open;
    struct whereabouts where;
    struct held {
        uint64_t id;
        off_t slot;
    } held[RUNNING_MAX];
    size_t count;
};

/* Writes the report's record, in a new slot or over its earlier one. A run does without a slot that
 * it cannot have. The log says so at the end, for the same cause. */
void running_put(struct running *running, const struct policy *policy, const struct report *report);
void running_drop(struct running *running, uint64_t id);
/* Drops them all. */
void running_end(struct running *running);
/* In a child: the slots stay the parent's. */
void running_disown(struct running *running);

struct begun {
    const char *json;
    bool is_alive;
    pid_t pid; /* of its supervisor; 0 if that is out of sight, and then `where` has no root */
    struct whereabouts where;
};

struct begun_runs VEC(struct begun);

/* Not from a process that has a slot: closing the file would drop its lock. */
struct begun_runs running_list(struct arena *arena, const struct places *places);
