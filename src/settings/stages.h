/* stages: the steps of settings_load, in their order, and what they share. Private to this
 * folder. */
#pragma once

#include "settings/settings.h"

#include <jansson.h>

#define UNUSED __attribute__((unused))

/* places.c: the project, the home directory, cordon's own directories and the repository. */
int places_find(struct settings *s, const struct settings_request *request, struct err *err);
/* sources.c: finds and reads every file. */
int sources_load(struct settings *s, const struct settings_request *request, struct err *err);
/* boundary.c: adds the entries that its flags stand for. */
int boundary_add_flags(struct settings *s, const struct settings_request *request, struct err *err);
/* collect.c: turns one file's JSON into entries. */
int collect_entries(struct settings *s, const struct source *source, json_t *root, struct err *err);
/* locks.c: drops what a scope may not set. */
void locks_apply_scopes(struct settings *s);
/* paths.c: gives each path entry its rules. */
void paths_resolve(struct settings *s);
/* preset.c: finds the credential stores, and drops a repository's entries that reopen one. */
void preset_find(struct settings *s);
/* locks.c: drops what locks remove, what waits for trust, and scalars that are outranked. */
void locks_apply(struct settings *s, bool trust_project);
/* paths.c: drops grants that lead through a link in a writable tree. */
void paths_check_links(struct settings *s);
/* build.c: makes the policy from the entries in force. */
int build_policy(struct settings *s, const struct settings_request *request, struct err *err);
/* network.c, masks.c and limits.c add the settings that are whole objects, or name a program. */
void termination_build(struct settings *s);
void request_rules_build(struct settings *s);
void asking_build(struct settings *s);
void masks_build(struct settings *s);
void undo_build(struct settings *s);
/* read_block.c, preset.c, places.c and protect.c add the built-in rules. */
void read_block_apply(struct settings *s);
void preset_apply(struct settings *s);
void places_grant_scratch(struct settings *s);
int protect_paths(struct settings *s, struct err *err);
/* boundary.c: the image and the virtual machine. */
int boundary_apply(struct settings *s, const struct settings_request *request, struct err *err);

/* trust.c: drops a repository's entries that wait for trust. */
void trust_apply(struct settings *s);

/* shadows.c */
/* Whether it is one of the entries that a repository loses while admin-required. */
bool entry_widens_sandbox(const struct settings *s, const struct entry *entry);
bool shadows_rule(const struct path_rule *deny, const struct path_rule *allow);
void shadows_index(struct settings *s);
/* Whether the entry names, or might name, something that `scopes` deny reading. */
bool shadows_cover(const struct settings *s, const struct entry *entry, unsigned scopes);

/* collect.c: adds a working directory and the write access that comes with it. */
void collect_directory(struct settings *s, struct entry entry);
/* rules.c: adds the entries that one permission rule stands for. Returns NULL, or its fault. */
const char *rules_add(struct settings *s, struct entry entry);

/* request_rules.c: the same for one item of a list of request rules. */
const char *request_rules_add(struct settings *s, struct entry entry, const json_t *value);

/* boundary.c: the same for cordon.boundary. */
const char *boundary_read(struct settings *s, struct entry entry, const json_t *value);

/* unknown.c: notes a key that cordon does not read. `word` is its last part. */
void unknown_key(struct settings *s, const struct dialect *dialect, const struct origin *origin,
                 const char *word, const json_t *value);
/* JSON has no comments, so people write "_comment", "$schema" or "//". */
bool unknown_is_comment(const char *word);

/* limits.c: adds the entries of cordon.limits, and those of --limit; then picks the strictest. */
int limits_collect(struct settings *s, struct entry entry, json_t *object, struct err *err);
int limits_collect_flags(struct settings *s, const struct source *source,
                         const struct strings *flags, struct err *err);
void limits_build(struct settings *s);

/* paths.c: whether a sandboxed command could have put one of these links there. Returns it. */
const char *paths_planted_link(const struct settings *s, const struct strings *links);

/* network.c: reads a list of host patterns. Returns NULL, or its fault. */
const char *host_patterns_read(struct settings *s, const struct entry *entry, const json_t *list,
                               struct text_rules *out);

/* path_resolve, on the disk as this load has seen it. */
const char *settings_resolve(const struct settings *s, const char *dir, const char *path,
                             struct strings *links);

void entry_drop(struct entry *entry, enum drop drop, const char *reason, const struct origin *by);
void note_add(struct settings *s, struct note note);
/* Notes a fault inside an entry that otherwise stays in force. */
void note_faulty_part(struct settings *s, const struct entry *entry, const char *message);
