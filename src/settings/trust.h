/* trust: which of a repository's loosening entries the user has accepted.
 *
 * A record lists them. It is one small file in cordon's state directory, which no sandboxed
 * command can write. Claude Code's trust dialog and a record of version 1 list nothing, so they
 * stand for the entries that cordon first sees under them. */
#pragma once

#include "settings/settings.h"

struct trusted_entry {
    const char *key, *value;
};

struct trusted_entries VEC(struct trusted_entry);

struct trust_change {
    struct trusted_entries added, removed;
};

/* What a record is about: the repository's main checkout, or else the project. */
const char *trust_subject(const struct settings *settings);
/* Whether `trust_add` accepts what the user adds to `source`. Its other entries may still wait. */
bool trust_covers_additions(const struct settings *settings, const struct source *source);

/* Records every entry that needs trust, and says how that differs from before. */
int trust_accept(const struct settings *settings, struct trust_change *out, struct err *err);
/* Adds to the record one entry that the user is writing to `source` just now. */
int trust_add(const struct settings *settings, const struct source *source,
              struct trusted_entry entry, struct err *err);
int trust_revoke(const struct settings *settings, struct err *err);
/* After loading: notes a local file that waits because git tracks it, and says whether the trust
 * lists nothing yet. */
bool trust_awaits_pin(const struct settings *settings);
/* Turns that trust into a record of the present entries. `top`: as loaded at the checkout's top. */
void trust_pin(const struct settings *settings, const struct settings *top);

/* Whether a local file may be the repository's or a command's, and so needs trust. */
bool trust_local_is_shared(const struct settings *settings, const struct source *local);
