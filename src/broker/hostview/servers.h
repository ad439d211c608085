/* servers: finds the processes that a pid file of any name is likely to mean, and asks for their
 * doubles (see liveness.h). Those are the ones that listen, and those that a command leaves behind.
 *
 * Trust: runs in init, with or without a broker. The command chooses its processes and sockets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The first two are the caller's to set; the rest starts as zero. */
struct servers {
    int proc, reports;

    bool has_command_ended;
    int64_t due;
    int pause;
    pid_t doubled[256]; /* the latest, in a ring */
    size_t count;
};

/* Looks if it is time. Returns the milliseconds until it next is. */
int servers_watch(struct servers *servers);

/* For when the command has ended and its processes stay. Waits for a new listener's double. */
void servers_keep(struct servers *servers);
