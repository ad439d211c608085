/* traits: what sets one run apart from another. The plan chooses them, and the set-up, the filter
 * and the broker follow them. */
#pragma once

#include <stdbool.h>

enum trait {
    TRAIT_BROKER = 1 << 0,
    TRAIT_READS = 1 << 1,           /* the broker performs read-only opens too */
    TRAIT_HOST_VIEW = 1 << 2,       /* the host's mounts, network and IPC: no namespaces */
    TRAIT_HOST_PROCESSES = 1 << 3,  /* the host's processes have numbers in here */
    TRAIT_OPEN_SIGNALS = 1 << 4,    /* and Landlock does not keep signals from them */
    TRAIT_OPEN_TRUNCATE = 1 << 5,   /* Landlock does not cover truncation */
    TRAIT_OPEN_SOCKETS = 1 << 6,    /* nor the host's Unix sockets, and the policy limits those */
    TRAIT_NO_GETFD = 1 << 7,        /* pidfd_getfd is refused */
    TRAIT_SESSION = 1 << 8,         /* other commands share the loopback and the processes */
    TRAIT_USER_NAMESPACES = 1 << 9, /* the command may make namespaces of its own */
    TRAIT_PUBLISH = 1 << 10,        /* its listeners appear on the host's loopback */
    TRAIT_HOST_SOCKET = 1 << 11,    /* a standard stream is a TCP connection of the host's */
    TRAIT_REDIRECT = 1 << 12,       /* nftables turns its connections to the proxy */
    TRAIT_READ_GRANTS = 1 << 13, /* Landlock grants reads, and the broker lists some directories */
    TRAIT_OLD_SOCKETS = 1 << 14, /* the command may ask whose the session's sockets are */
    TRAIT_STAND_INS = 1 << 15,   /* no mount shows a file's stand-in, so the broker hands it out */
    TRAIT_END = 1 << 16,
};

static inline bool traits_fit(unsigned traits, unsigned with, unsigned without)
{
    return (traits & with) == with && !(traits & without);
}
