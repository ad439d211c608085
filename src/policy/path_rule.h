/* path_rule: one entry of a path list, and what it covers. */
#pragma once

#include "base/arena.h"
#include "base/glob.h"
#include "policy/origin.h"

#include <sys/types.h>

enum path_rule_flag {
    RULE_PROTECTED = 1 << 0,   /* built in: no setting lifts it */
    RULE_NOT_A_DIR = 1 << 1,   /* covers the name itself, unless it is a directory */
    RULE_IF_EXISTING = 1 << 2, /* covers only what was there when the command started */
    RULE_NEGATED = 1 << 3,     /* a `!pattern` permission rule */
    RULE_ASK = 1 << 4,         /* closed until someone says yes */
    RULE_SECRET = 1 << 5,      /* from credentials.preset */
    RULE_SCRATCH = 1 << 6,     /* a grant whose changes are not recorded for undo */
    RULE_OWN_NAMES = 1 << 7,   /* grants only the names in it that commands make, or have made */
    RULE_ASK_AGAIN = 1 << 8,   /* with RULE_ASK: a yes covers one access */
    RULE_STATE = 1 << 9,       /* cordon's own, with hard links to what commands have removed */
};

/* Covers `base`, or what `glob` matches under it, and everything below that. */
struct path_rule {
    const char *base;        /* canonical */
    const struct glob *glob; /* may be NULL */
    unsigned flags;
    struct origin origin;
};

struct path_rules VEC(const struct path_rule);

/* The length of the longest prefix of the normal path `path` that the rule names, or -1.
 * Flags are the caller's to apply. With `fold`, ASCII letters match in either case. */
ssize_t path_rule_match(const struct path_rule *rule, const char *path, bool fold);

/* Whether the rule could name something strictly below `dir`. */
bool path_rule_reaches_below(const struct path_rule *rule, const char *dir, bool fold);

/* How far the rule's pattern has got at `path`; zero if it has none, or cannot match from there. */
glob_state path_rule_glob_state(const struct path_rule *rule, const char *path);

/* The first rule that covers `path`, or NULL. */
const struct path_rule *path_rules_find(const struct path_rules *rules, const char *path);
/* Whether one of them matches `dir`, or could match something below it. */
bool path_rules_concern(const struct path_rules *rules, const char *dir);
