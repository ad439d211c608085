/* newcomers: which names the command made itself.
 *
 * Some rules cover only what was there when the command started. Nothing is listed at the start:
 * every change is judged before it is made, so the first question about a name still finds it as
 * it was. After the change the file under that name is noted, and one that the host later puts
 * there is not the command's. */
#pragma once

#include "broker/call.h"
#include "policy/files.h"

#include <string.h>

/* A number alone is given out again at once. Zero is a file that is absent. */
struct identity {
    uint64_t inode;
    int64_t born_seconds;
    uint64_t born_nanoseconds;
};

static inline bool identity_is(const struct identity *first, const struct identity *second)
{
    return memcmp(first, second, sizeof *first) == 0;
}

/* Returns false if it is in doubt. */
bool newcomers_identify(const char *path, struct identity *out);

/* For write_query; `broker` is its context. When in doubt, it existed. */
bool newcomers_existed(void *broker, const char *path, size_t len);
bool newcomers_is_own(const struct broker *broker, const char *path);

/* After each call. */
void newcomers_settle(struct broker *broker);

/* Whether each deny of `policy` that hides `path` names something that the command made. */
bool newcomers_cover(const struct broker *broker, const struct policy *policy, const char *path);
