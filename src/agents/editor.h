/* editor: changes keys of an agent's JSON file, keeps every other byte, and lists what it did. */
#pragma once

#include "base/arena.h"
#include "settings/document.h"

struct editor {
    struct arena *arena;
    const char *path;
    struct strings *changes; /* optional */
    struct buf *bytes;
    struct document document;
};

/* Parses the bytes. The caller frees the document. */
int editor_load(struct editor *e, struct err *err);
json_t *editor_get(const struct editor *e, const char *key);
/* Sets a key or adds to a list. Takes the value. */
int editor_put(struct editor *e, const char *key, json_t *value, bool append, struct err *err);
/* The same for one value, unless the key has it already. */
int editor_set(struct editor *e, const char *key, json_t *value, struct err *err);
/* Removes `value`, which is at `path`, and tells of it as part of `key`. */
int editor_cut(struct editor *e, const char *path, const char *key, const json_t *value,
               struct err *err);
/* Leaves in a list what is `wanted`, and no other entry that `is_own` accepts. */
int editor_set_entries(struct editor *e, const char *key, bool (*is_own)(const char *entry),
                       const struct strings *wanted, struct err *err);
