/* notice: the words for what init and its broker tell as facts, other than a refusal's cause.
 *
 * Trust: the command chose each name. It is put in as text, and never read as a pattern. */
#pragma once

#include "base/arena.h"
#include "policy/flaw.h"

enum notice_kind {
    /* number: the limit */
    NOTICE_MANY_SOCKETS,
    NOTICE_MANY_WAITERS,
    NOTICE_MANY_DRAFTS,
    NOTICE_MANY_PID_FILES,

    NOTICE_NOT_DUMPABLE,
    NOTICE_GROUP_LOST,
    NOTICE_ACL_LOST,
    NOTICE_NOT_WRITTEN, /* number: an errno */
    NOTICE_TAKEN_BACK,  /* name, here and next: git's line, if it can be shown */
    NOTICE_PARTLY_TAKEN_BACK,
    NOTICE_LEFTOVERS, /* name: the list of them */

    NOTICE_END,
};

struct notice {
    enum notice_kind kind;
    uint32_t number;
    const char *name; /* a path, unless the kind says otherwise */
};

const char *notice_words(struct arena *arena, struct notice notice);

/* "" if there is none. */
const char *notice_of_flaw(struct arena *arena, const struct flaw *flaw);
