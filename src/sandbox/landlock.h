/* landlock: the two layers of kernel rules. The broker's allows changes in the writable roots;
 * the command's, inside it, allows none. */
#pragma once

#include "sandbox/plan.h"

/* The versions of Landlock that brought what cordon uses. */
enum {
    LANDLOCK_ABI_REFER = 2,    /* Linux 5.19 */
    LANDLOCK_ABI_TRUNCATE = 3, /* 6.2 */
    LANDLOCK_ABI_TCP = 4,      /* 6.7 */
    LANDLOCK_ABI_SCOPES = 6,   /* 6.12 */
    LANDLOCK_ABI_UNIX = 9,     /* 7.1 */
};

/* 0 if the kernel has none. CORDON_LANDLOCK_ABI lowers it, to try an older kernel's ways. */
int landlock_abi(void);

/* These restrict the calling thread, and do nothing where the plan has no use for the layer. */
int landlock_confine_broker(const struct plan *plan, struct err *err);
int landlock_confine_command(const struct plan *plan, struct err *err);
