/* arguments: a trapped call's registers, by name. traps.c says which each call has.
 *
 * Those that it lacks are zero. An address is in the caller's memory: see call_read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* clang-format off */
#define EACH_ARGUMENT(_)                                                                           \
    _(int, fd) _(uint64_t, path)         /* a descriptor, or a directory and a path from there */  \
    _(int, new_fd) _(uint64_t, new_path) /* the second name of a link or a rename */               \
    _(bool, has_no_path)                 /* as in fchmod */                                        \
    _(int, flags) _(mode_t, mode) _(uid_t, user) _(gid_t, group) _(uint32_t, device)               \
    _(uint64_t, text)                    /* a link's target, or an attribute's name */             \
    _(uint64_t, data) _(uint64_t, size)  /* any other memory, and a size or a length */            \
    _(int, xattr_flags) _(uint32_t, request) /* the second is an ioctl's */                        \
    _(int, time_format)                  /* an enum time_format */                                 \
    _(int, domain) _(int, type) _(int, protocol) _(int, backlog)                                   \
    _(pid_t, pid) _(int, signal)                                                                   \
    _(int, kind) _(int, id)              /* an enum sysv_kind; the object's id, or its key */
/* clang-format on */

struct arguments {
#define DECLARE(type, name) type name;
    EACH_ARGUMENT(DECLARE)
#undef DECLARE
};
