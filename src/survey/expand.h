/* expand: the paths that some rules name now. Globs that share a base share one pruned walk. */
#pragma once

#include "base/path.h"
#include "policy/path_rule.h"

enum {
    EXPAND_BUDGET = 20000 /* about ten milliseconds */
};

struct expansion {
    /* `path` is canonical, exists, and lasts only for the call. */
    void (*found)(void *context, const struct path_rule *rule, const char *path);
    void *context;
    size_t budget;                /* directory entries that may still be read */
    const char *unmetered;        /* optional: a walk that starts in here costs no budget */
    const struct strings *within; /* optional: globs are matched only in these directories */
    const char *from;             /* optional: and only below this one */
    void (*listing)(void *context, const char *dir); /* optional: comes before each is read */
    /* Optional: a pattern goes on from `state` at `target`, a link's, which may not exist yet. */
    void (*crossing)(void *context, const struct path_rule *rule, glob_state state,
                     const char *target);
    const struct path_memo *memo; /* optional */
    bool follows_links;
    bool reports_links; /* a link that matches is itself found */
    /* `found` also gets, with a NULL rule, each directory that hides its names from this walk and
     * not from a command, which could chmod it or guess them. A path that an I/O error leaves in
     * doubt counts as existing. */
    bool reports_shut;
    const struct stat *seen; /* during `found`: what path_may_exist gave for the path, or NULL */
};

/* Returns false if the budget ran out. */
bool expand_rules(const struct path_rules *rules, struct expansion *expansion);
