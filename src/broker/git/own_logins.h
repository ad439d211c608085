/* own_logins: tells a login that the command put in git's configuration from one of the host's.
 *
 * Without namespaces, only the second has to end the command. */
#pragma once

#include "base/buf.h"
#include "broker/state.h"

/* Before `text` replaces the git configuration at `path`. */
void own_logins_note(struct broker *broker, const char *path, const struct buf *text);
/* Whether `path` is a file of settings, and holds no secret but the command's own. */
bool own_logins_only(struct broker *broker, const char *path);
