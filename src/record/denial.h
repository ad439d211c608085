/* denial: one thing that the sandbox blocked, in words, and a run's bounded list of them. */
#pragma once

#include "base/arena.h"
#include "policy/hosts.h"
#include "record/blocked.h"

#include <stdint.h>

#define DENIAL_NAME_A_PROJECT "start in a project's directory, or name one with --project DIR"

#define DENIAL_ALLOW_WRITE "cordon allow write "

enum source_kind {
    SOURCE_NONE,
    SOURCE_BUILT_IN,
    SOURCE_SETTINGS,
    SOURCE_MANAGED,
    SOURCE_END,
};

enum fix_kind {
    FIX_ADVICE, /* only words, or none */
    FIX_REMOVE_RULE,
    FIX_USE_TMPDIR,
    FIX_NOT_NEEDED,        /* the user may not write there either */
    FIX_ADVICE_OR_COMMAND, /* words that end in a `cordon allow` */
    /* The rest are such a command, and nothing else. */
    FIX_COMMAND,
    FIX_GRANT_WRITE,
    FIX_GRANT_GLOB, /* the same, with --glob */
    FIX_END,
};

/* The texts are for people, and the kinds for code. No text is NULL; one that does not apply is "".
 */
struct denial {
    const char *operation; /* "write", "read", "connect", ... */
    const char *target;    /* an absolute path, or HOST:PORT */
    const char *rule;      /* the entry as written, or the reason if no entry spoke */
    const char *source;    /* ".claude/settings.json (sandbox.network.deniedDomains)" */
    const char *fix;       /* the narrowest command that lifts it, or what to do instead */
    uint64_t count;
    uint64_t git_command; /* a hash of the one that this took back, or 0 */
    enum denial_cause cause;
    enum source_kind source_kind;
    enum fix_kind fix_kind;
    bool fix_names_file; /* its command needs no project */
};

static inline bool denial_has_command(const struct denial *denial)
{
    return denial->fix_kind >= FIX_COMMAND;
}

static inline bool denial_grants_write(const struct denial *denial)
{
    return denial->fix_kind >= FIX_GRANT_WRITE;
}

static inline void denial_set_fix(struct denial *denial, enum fix_kind kind, const char *fix)
{
    denial->fix_kind = kind;
    denial->fix = fix;
}

/* The words for what the broker has refused. */
struct denial denial_for_blocked(struct arena *arena, const struct places *places,
                                 const struct blocked *blocked);

/* Puts a decision into words. `kind` and `value` make the fix, `cordon allow KIND VALUE`. */
struct denial denial_describe(struct arena *arena, const struct places *places,
                              const char *operation, const char *target,
                              const struct decision *decision, const char *kind, const char *value);

/* The same for "read" or "write" of a path, or "connect" to a Unix socket. Picks the narrowest
 * path to allow. */
struct denial denial_for_path(struct arena *arena, const struct places *places,
                              const char *operation, const char *path,
                              const struct decision *decision);

/* The same for a write that lacks only a grant. */
struct denial denial_for_ungranted(struct arena *arena, const struct places *places,
                                   const char *path);

/* The same for the removal of a whole directory. */
struct denial denial_for_removal(struct arena *arena, const struct places *places, const char *dir);

/* The words for "connect" to a host. Port 0 is a name lookup. */
struct denial denial_for_host(struct arena *arena, const struct places *places,
                              const struct host *host, uint16_t port,
                              const struct decision *decision);

/* Fills in the kinds of one that was read from a record, which keeps only the words. */
void denial_recognise(struct denial *denial);

enum {
    DENIALS_MAX = 1000
};

struct denials {
    struct VEC(struct denial) list;
    uint64_t unlisted; /* how many came after DENIALS_MAX different ones */
    uint16_t slots[2 * DENIALS_MAX];
};

/* Whether any has a fix that only the user can apply. */
bool denials_need_user(const struct denials *denials);

struct denial denial_copy(struct arena *arena, const struct denial *denial);

/* Copies the denial into `arena`, or counts a repeat. Python's bytecode is left out. */
void denials_add(struct arena *arena, struct denials *denials, const struct denial *denial);
