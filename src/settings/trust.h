/* trust: has the user accepted this project's settings?
 *
 * A record is one small file in cordon's state directory, which no sandboxed command can write. */
#pragma once

#include "settings/settings.h"

/* What a record is about: the repository's main checkout, or else the project. */
const char *trust_subject(const struct settings *settings);

bool trust_recorded_by_cordon(const struct settings *settings);
bool trust_recorded_by_claude(const struct settings *settings);

/* Makes or removes cordon's own record. */
int trust_set(const struct settings *settings, bool trusted, struct err *err);

/* Whether a local file may have come with the repository, and so needs trust like the project's. */
bool trust_local_is_shared(const struct settings *settings, const struct source *local);
