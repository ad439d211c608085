/* traps: which system calls the seccomp filter sends to the broker. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What sets one run apart from another. The filter and the broker both follow these. */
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
    TRAIT_END = 1 << 13,
};

/* Compares the low 32 bits of an argument, which is all that the kernel reads of an int. */
struct arg_test {
    uint8_t arg;
    bool equal;
    uint32_t mask, value; /* a mask of zero ends the list */
};

/* clang-format off */
#define ARG_IS(arg, value) { arg, true, UINT32_MAX, (uint32_t)(value) }
#define ARG_IS_NOT(arg, value) { arg, false, UINT32_MAX, (uint32_t)(value) }
#define ARG_HAS_ANY(arg, bits) { arg, false, bits, 0 }
#define ARG_HAS_NONE(arg, bits) { arg, true, bits, 0 }
#define ARG_SOCKET_TYPE(arg, type) { arg, true, 0xf, type }
/* clang-format on */

enum {
    ARG_TESTS_MAX = 4
};

/* A call whose arguments pass every test, in a run with all of `with` and none of `without`. */
struct syscall_match {
    int nr;
    unsigned with, without;
    struct arg_test tests[ARG_TESTS_MAX];
};

static inline bool syscall_match_applies(const struct syscall_match *match, unsigned traits)
{
    return (traits & match->with) == match->with && !(traits & match->without);
}

/* NULL past the last one. */
const struct syscall_match *broker_trap(size_t index);
