#include "broker/newcomers.h"

#include "base/mem.h"

#include <errno.h>
#include <search.h>
#include <string.h>

enum {
    NEWCOMERS_MAX = 100000 /* later ones count as having been there */
};

struct newcomers {
    void *tree;
    size_t count;
};

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static char *prefix(const char *path, size_t len)
{
    return memcpy(mem_alloc(len + 1), path, len);
}

static bool is_known(const struct broker *broker, const char *path)
{
    return broker->newcomers && tfind(path, &broker->newcomers->tree, compare);
}

bool newcomers_existed(void *context, const char *path, size_t len)
{
    struct broker *broker = context;
    AUTO_MEM char *name = prefix(path, len ? len : 1);
    struct stat st;
    if (is_known(broker, name))
        return false;
    if (lstat(name, &st) == 0 || (errno != ENOENT && errno != ENOTDIR))
        return true;
    if (!broker->newcomers)
        broker->newcomers = arena_new(&broker->arena, struct newcomers);
    if (broker->newcomers->count++ < NEWCOMERS_MAX)
        tsearch(mem_move(&name), &broker->newcomers->tree, compare);
    return false;
}

bool newcomers_cover(const struct call *call, const char *path)
{
    vec_each (rule, &call_policy(call)->files.deny_read) {
        ssize_t len = path_rule_match(rule, path, false);
        AUTO_MEM char *name = len < 0 ? NULL : prefix(path, (size_t)len);
        if (name && !is_known(call->broker, name))
            return false;
    }
    return true;
}
