/* traps: which system calls the seccomp filter sends to the broker. */
#pragma once

#include "machine/traits.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
#define ARG_IS_NOT_NEGATIVE(arg) ARG_HAS_NONE(arg, 1U << 31)
/* `count` is a power of two, and `first` a multiple of it. */
#define ARG_IS_AMONG(arg, first, count) { arg, true, ~((count) - 1U), first }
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
    return traits_fit(traits, match->with, match->without);
}

/* NULL past the last one. */
const struct syscall_match *broker_trap(size_t index);
