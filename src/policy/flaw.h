/* flaw: what git's guard has found wrong with a file. record/notice.c has the words for each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum flaw_kind {
    FLAW_NONE,
    FLAW_UNREADABLE, /* number: an errno */
    FLAW_IRREGULAR,

    /* The text of a configuration. */
    FLAW_BAD_SECTION, /* these three: number is the line */
    FLAW_LONG_SECTION,
    FLAW_BAD_ENTRY,
    FLAW_TOO_LARGE,
    FLAW_NUL,
    FLAW_KEY,
    FLAW_VALUE,
    FLAW_MANY_PATHS,
    FLAW_WORKTREE_ASTRAY,

    /* A remote on this machine. */
    FLAW_NO_DIRECTORY,
    FLAW_ENTRY_UNSEEN,
    FLAW_HOOKS_UNSEEN,
    FLAW_HOOK,
    FLAW_ODD_CONFIG,
    FLAW_SETS_WORKTREE,
    FLAW_HAS_COMMONDIR,

    /* A pointer to a git directory. */
    FLAW_ODD_POINTER,
    FLAW_OTHER_REPOSITORY,
    FLAW_NO_INNER_DIRECTORY,
    FLAW_LOOSE_WAY,
    FLAW_PLANTED,
    FLAW_POINTS_OUT,
    FLAW_COMMONDIR_ASTRAY,

    FLAW_END,
};

struct flaw {
    enum flaw_kind kind;
    uint32_t number;      /* a line, a limit or an errno */
    const char *name;     /* a key, a path or a file's name */
    const char *remote;   /* optional: it lies in this repository, which a push would obey */
    bool in_present_file; /* not in the new one */
};

#define FLAWLESS ((struct flaw){ 0 })
