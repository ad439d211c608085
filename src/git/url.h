/* url: what git would do with a remote's URL. Does no I/O. */
#pragma once

#include "git/config.h"

/* Whether git reaches it by itself or with ssh, and passes no part of it on as an option. */
bool git_url_is_plain(const char *url);

/* The git directories on this machine that a push could go to, as written. A push runs the hooks
 * of the repository that receives it. */
struct strings git_url_push_dirs(struct arena *arena, const struct git_config *config);
