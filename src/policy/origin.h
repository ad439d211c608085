/* origin: where a rule was written, and the answers that rules give. */
#pragma once

#include "base/arena.h"
#include "policy/cause.h"

#include <stdbool.h>

/* Highest rank first. */
enum scope {
    SCOPE_MANAGED,
    SCOPE_CLI,
    SCOPE_LOCAL,
    SCOPE_PROJECT,
    SCOPE_USER,
    SCOPE_BARE, /* one file that is the whole policy */
    SCOPE_BUILT_IN,
};

struct origin {
    enum scope scope;
    const char *file; /* an absolute path, a flag such as "--settings", or NULL if built in */
    const char *key;  /* "sandbox.filesystem.denyRead"; if built in, what the rule is for */
    const char *text; /* the entry as written */
};

/* An entry that is only text: `origin.text`, less any `Tool(...)` around it. */
struct text_rule {
    const char *value;
    struct origin origin;
};

struct text_rules VEC(struct text_rule);

static inline struct origin origin_built_in(const char *purpose, const char *text)
{
    return (struct origin){ SCOPE_BUILT_IN, NULL, purpose, text };
}

/* What an administrator wants asked, only a person answers. `rule` may be NULL. */
static inline bool origin_lets_learn(const struct origin *rule)
{
    return !rule || rule->scope != SCOPE_MANAGED;
}

enum verdict {
    VERDICT_DENY,
    VERDICT_ASK,
    VERDICT_ALLOW,
};

struct decision {
    enum verdict verdict;
    const struct origin *rule; /* NULL when no rule spoke and the default holds */
    const char *reason;        /* a fixed phrase; NULL where `cause` says why */
    bool liftable;             /* an allow entry would change the verdict */
    enum denial_cause cause;   /* of a file or a socket that is not allowed */
};

const char *scope_name(enum scope scope);
const char *verdict_name(enum verdict verdict);
