/* blocked: what the broker has refused, as facts, and the one table of words for their causes.
 *
 * Trust: the command chose the target and the flaw's names, and may have shaped the rest. The
 * supervisor takes one only through message_blocked. */
#pragma once

#include "policy/flaw.h"
#include "policy/origin.h"

enum access_kind {
    ACCESS_OTHER, /* the policy was not asked */
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_CONNECT,
    ACCESS_END,
};

/* What was to be made or removed at a path, where a grant of that path is not the fix. */
enum entry_kind {
    ENTRY_PLAIN,
    ENTRY_LINK,    /* a grant of its name would be one of its target */
    ENTRY_PRIVATE, /* made afresh for its owner alone, as temporary files are */
    ENTRY_DIR,
    ENTRY_PRIVATE_DIR,
    ENTRY_END,
};

/* The larger piece of work that the refusal has stopped. */
enum occasion {
    DURING_NOTHING,
    DURING_GIT,
    DURING_HOOK_INSTALL,
    DURING_END,
};

struct blocked {
    enum denial_cause cause;
    enum access_kind access;
    enum entry_kind entry;
    enum occasion during;
    bool liftable;
    const char *target; /* a path; for CAUSE_USER_NAMESPACE, a program's name */
    /* Not an index: the broker derives rules from links and from git's configuration. */
    const struct origin *rule; /* if the cause has one */
    struct flaw flaw;          /* if it has none: what git's guard came across */
    const char *git_line;      /* for DURING_GIT, optional */
};

struct blocked blocked_copy(struct arena *arena, const struct blocked *blocked);
/* Whether a built-in rule or guard spoke. */
bool blocked_is_built_in(const struct blocked *blocked);

#define NO_SETTING_LIFTS "no setting lifts this; make the change outside the sandbox"

struct wording {
    const char *reason;    /* NULL if a rule is shown instead. The flaw follows it */
    const char *operation; /* NULL if the policy was asked, and the access names it */
    const char *fix;       /* NULL if the policy's decision gives it, or there is none */
    bool is_built_in;
};

const struct wording *blocked_wording(enum denial_cause cause);
