/* keys: every setting that cordon reads, its type, and who may set it.
 *
 * A new setting is a row in keys.def, and a line in build.c that puts it to use. */
#pragma once

#include "base/arena.h"
#include "settings/dialect.h"

#include <stdbool.h>

enum key {
#define KEY(key, ...) key,
#include "settings/keys.def"
#undef KEY
    KEY_COUNT,
};

enum key_type {
    TYPE_BOOL,
    TYPE_PORT,
    TYPE_DEPTH,
    TYPE_SECONDS,
    TYPE_STRING,
    TYPE_MODE,
    TYPE_BOUNDARY,
    TYPE_PRESET,
    TYPE_ANY,    /* of a key that has no effect */
    TYPE_OBJECT, /* kept whole, as JSON text */
    /* Lists from here on: every scope adds to them. */
    TYPE_STRINGS,
    TYPE_PATHS,
    TYPE_FILE_RULES, /* a path, or an object with "path" and "access" */
    TYPE_HOSTS,
    TYPE_REQUEST_RULES, /* a host, or an object that is kept whole */
    TYPE_ADDRESSES,
    TYPE_RULES,
    TYPE_CREDENTIALS,
    TYPE_OBJECTS,
    TYPE_STRING_MAP,
    TYPE_LIMITS, /* an entry for each member */
};

enum key_flag {
    /* Who may set it; with neither, any scope. */
    KEY_TRUSTED = 1 << 0,
    KEY_MANAGED = 1 << 1,
    /* An entry, or `true`, widens the sandbox: a repository's waits for trust and obeys locks. */
    KEY_LOOSENS = 1 << 2,
    /* An entry, or `true`, narrows it. A faulty boolean is read as true, any other as false. */
    KEY_RESTRICTS = 1 << 3,
    KEY_NO_EFFECT = 1 << 4, /* accepted, but means nothing to cordon */
    KEY_CLAUDE_ONLY = 1 << 5,
    KEY_BARE_ONLY = 1 << 6,
    KEY_NEEDS_TRUST = 1 << 7, /* as KEY_LOOSENS, but locks go by the key that an entry feeds */
};

struct key_info {
    const char *name; /* dotted */
    enum key_type type;
    unsigned flags;
};

const struct key_info *key_info(enum key key);
bool key_is_list(enum key key);
/* The key's name in a kind of file; NULL if that has no such key. */
const char *key_name(enum key key, const struct dialect *dialect);

const char *key_last_word(const char *name);

/* These return KEY_COUNT if there is none. */
enum key key_find(const char *name, const struct dialect *dialect);
/* The key that was most likely meant: the same last word elsewhere, or one `slips` edits away. */
enum key key_nearest(const char *name, const struct dialect *dialect, size_t slips);

/* Whether `name` is an object that holds keys, such as "sandbox.network". */
bool key_is_section(const char *name, const struct dialect *dialect);
/* The same as key_nearest, for sections. NULL if there is none. */
const char *key_nearest_section(const char *name, size_t slips);
