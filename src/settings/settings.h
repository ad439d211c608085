/* settings: from the files of every scope to one policy, and a record of how it came about.
 *
 * Each file becomes a flat list of entries. Scopes, trust and locks mark entries as dropped, never
 * remove them, and what is left becomes the policy. Loading writes nothing and starts nothing.
 *
 * Trust: the project's files, its .git and every symlink in a writable tree may be hostile. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"
#include "record/denial.h"
#include "settings/keys.h"

#define SETTINGS_MANAGED_DIR "/etc/claude-code"

enum {
    SETTINGS_ENTRIES_MAX = 20000 /* some locks compare every grant with every deny */
};

struct settings;

/* What one agent's needs add to the policy. It is the last step of loading. */
struct settings_profile {
    int (*apply)(const struct settings_profile *profile, struct settings *settings,
                 struct err *err);
};

/* Only `project` has a default: the current directory. */
struct settings_request {
    const char *project;
    struct strings settings; /* files or inline JSON; later ones rank higher */
    const char *setting_sources;
    struct strings add_dirs;
    struct strings limits; /* NAME=VALUE */
    const char *permission_mode;
    const char *image, *boundary;
    const char *bare_policy; /* a file or inline JSON, in place of every scope but the managed */
    const struct dialect *bare_dialect;
    bool trust_project;
    const char *managed_dir;                /* for unit tests; no flag sets it */
    const struct settings_profile *profile; /* optional */
    bool reads_nothing; /* the defaults alone, for what must work while a file is broken */
    /* Reads these bytes in place of that file, to try an edit before it is made. */
    const char *draft_path;
    const struct buf *draft;
};

/* One file, or one flag's value. */
struct source {
    enum scope scope;
    const struct dialect *dialect;
    const char *file;     /* an absolute path, or the flag */
    const char *dir;      /* the canonical directory that holds it; NULL for a flag */
    const char *checkout; /* local scope: the directory that holds its .claude */
    const char *forgiven; /* what it has that strict JSON does not allow, or NULL */
    const char *anchor;   /* for a file above the project, where its relative denies start */
    bool exists;
    bool sets_variables;   /* it has an `env` */
    bool denies_only;      /* it is no scope's own file, and is not among the `sources` */
    bool credentials_only; /* a user file that --setting-sources leaves out */
};

enum drop {
    DROP_NONE,
    DROP_FAULT,     /* it cannot be used, or a fault in a deny list withholds it */
    DROP_SCOPE,     /* its scope may not set it */
    DROP_LOCK,      /* a lock removes it */
    DROP_UNTRUSTED, /* it waits for `cordon trust` */
    DROP_OVERRIDDEN,
    DROP_LINK, /* it leads through a symlink that a sandboxed command could have made */
};

/* One scalar or list item. An item with two effects, such as an Edit rule, is two entries in a
 * row that share their `origin.text`. */
struct entry {
    enum key key;   /* where it was written */
    enum key feeds; /* what it sets: an Edit allow rule feeds KEY_ALLOW_WRITE */
    const struct source *source;
    struct origin origin;

    const char *value; /* the string, less any Tool(...) around it */
    const char *group; /* in a map, the key that it is listed under */
    const char *json;  /* an object, whole */
    unsigned number;   /* also a boolean */
    bool literal;      /* a path that is never a glob */
    bool spares_git;   /* for the patterns being added: see struct glob */
    bool mask;         /* a credential whose mode is "mask" */
    bool asks_again;   /* a file entry whose yesLasts is "request" */
    bool second;       /* the second effect of the entry before it */

    struct path_rules rules; /* what a path stands for */
    struct strings links;    /* the symlinks on the way there */

    enum drop drop;
    const char *drop_reason;
    const struct origin *dropped_by; /* the setting responsible, or NULL */
};

/* Something that was repaired, not understood, or not done as written. */
struct note {
    const char *code; /* stable, such as "unknown-key" */
    bool is_error;    /* the policy is not what its author meant */
    bool on_every_run;
    struct origin origin;
    const char *message, *fix;
};

struct settings {
    struct policy policy;

    struct arena *arena;
    struct path_memo *memo;
    struct shadows *shadows;
    struct sites *sites; /* of the preset */
    /* These three are as the user names them, symlinks and all. */
    const char *config_dir;    /* ~/.claude */
    const char *state_dir;     /* places.state */
    const char *claude_state;  /* ~/.claude.json */
    const char *main_checkout; /* the git root, or a worktree's main one; NULL without git */
    /* One file is the whole policy: the project, the preset and the tool caches are not built in,
     * and of the managed settings only denies and locks count. */
    bool is_bare;
    const struct dialect *dialect; /* of that file, or else Claude Code's */
    bool trust_is_settled;         /* loading has read the record, and there is nothing to pin */
    bool scrubbed;                 /* CLAUDE_CODE_SUBPROCESS_ENV_SCRUB is set */
    struct VEC(struct source *) sources; /* highest rank first; absent files too */
    struct VEC(struct entry) entries;    /* in the order of the sources, then of each file */
    struct VEC(struct note) notes;
    unsigned unreadable[KEY_COUNT]; /* the scopes in which a list cannot be read whole */
};

/* The one maker of a policy. Nothing changes it afterwards. After a failure `*out` has what was
 * found until then, which serves to word the error. */
int settings_load(struct arena *arena, const struct settings_request *request,
                  const struct settings **out, struct err *err);

/* Only the places, for the current directory. No settings are read. */
int settings_locate(struct arena *arena, struct places *out, struct err *err);
/* The same for another project, unless that is NULL. */
int settings_locate_at(struct arena *arena, const char *project, struct places *out,
                       struct err *err);

#define SCOPE_BIT(scope) (1U << (scope))

enum {
    SCOPES_REPO = SCOPE_BIT(SCOPE_LOCAL) | SCOPE_BIT(SCOPE_PROJECT),
    SCOPES_ADMIN = SCOPE_BIT(SCOPE_MANAGED) | SCOPE_BIT(SCOPE_CLI),
    SCOPES_TRUSTED = SCOPES_ADMIN | SCOPE_BIT(SCOPE_USER) | SCOPE_BIT(SCOPE_BARE),
    SCOPES_ALL = SCOPES_TRUSTED | SCOPES_REPO,
};

static inline bool entry_in(const struct entry *entry, unsigned scopes)
{
    return SCOPE_BIT(entry->origin.scope) & scopes;
}

/* The highest-ranking entry in force that feeds `key` from one of `scopes`, or NULL. */
const struct entry *settings_find(const struct settings *settings, enum key key, unsigned scopes);
/* The same, but only if it is a boolean that is true. */
const struct entry *settings_find_true(const struct settings *settings, enum key key,
                                       unsigned scopes);

static inline bool entry_is_rule(const struct entry *entry)
{
    return key_info(entry->key)->type == TYPE_RULES;
}

/* Whether the entry widens what a command can do. */
bool entry_loosens(const struct entry *entry);
/* Whether it is the second effect of an item, and shares the fate of the first. */
bool entry_repeats(const struct entry *entry);

/* Points the fixes of a run at the file that its policy came from. */
void settings_redirect_fixes(const struct settings *settings, struct denials *denials);

/* A path as a person would write it; "FILE (KEY)" for an origin. */
const char *settings_show_path(const struct settings *settings, const char *path);
const char *settings_show_origin(const struct settings *settings, const struct origin *origin);
/* Why a dropped entry does not count. */
const char *settings_show_drop(const struct settings *settings, const struct entry *entry);
