/* newcomers: which names the command made itself.
 *
 * Some rules cover only what was there when the command started. Nothing is listed at the start:
 * every change is judged before it is made, so the first question about a name still finds it as
 * it was, and an answer of "absent" is remembered. */
#pragma once

#include "broker/call.h"

/* For write_query.existed; `broker` is its context. When in doubt, the answer is yes. */
bool newcomers_existed(void *broker, const char *path, size_t len);

/* Whether each deny that hides `path` names something that the command made. */
bool newcomers_cover(const struct call *call, const char *path);
