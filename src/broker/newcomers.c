#include "broker/newcomers.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>

enum {
    NEWCOMERS_MAX = 100000 /* later ones count as having been there */
};

struct newcomer {
    const char *path;
    struct identity identity;
    struct newcomer *next_pending;
    bool is_pending; /* the call in hand may change it */
};

struct newcomers {
    void *tree;
    size_t count;
    struct newcomer *pending;
};

static int compare(const void *left, const void *right)
{
    const struct newcomer *first = left, *second = right;
    return strcmp(first->path, second->path);
}

static char *prefix(const char *path, size_t len)
{
    return memcpy(mem_alloc(len + 2), path, len ? len : 1);
}

bool newcomers_identify(const char *path, struct identity *out)
{
    struct statx st = { 0 };
    int result = statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st);
    *out = (struct identity){ st.stx_ino, st.stx_btime.tv_sec, st.stx_btime.tv_nsec };
    return result == 0 || errno == ENOENT || errno == ENOTDIR;
}

static struct newcomer *find(const struct broker *broker, const char *path)
{
    struct newcomer **found = broker->newcomers ? tfind(&(struct newcomer){ .path = path },
                                                        &broker->newcomers->tree, compare)
                                                : NULL;
    return found ? *found : NULL;
}

static bool is_as_left(const struct newcomer *known, const struct identity *now)
{
    return known->is_pending || identity_is(now, &known->identity);
}

bool newcomers_is_own(const struct broker *broker, const char *path)
{
    const struct newcomer *known = find(broker, path);
    struct identity now;
    return known && newcomers_identify(path, &now) && is_as_left(known, &now);
}

static struct newcomers *state(struct broker *broker)
{
    if (!broker->newcomers)
        broker->newcomers = arena_new(&broker->arena, struct newcomers);
    return broker->newcomers;
}

bool newcomers_existed(void *context, const char *path, size_t len)
{
    struct broker *broker = context;
    struct newcomers *all = state(broker);
    AUTO_MEM char *name = prefix(path, len);
    struct newcomer *known = find(broker, name);
    struct identity now;
    if (!newcomers_identify(name, &now) || (now.inode && !(known && is_as_left(known, &now))))
        return true;

    if (!known && all->count++ < NEWCOMERS_MAX) {
        known = arena_new(&broker->arena, struct newcomer);
        known->path = arena_strdup(&broker->arena, name);
        tsearch(known, &all->tree, compare);
    }
    if (known && !known->is_pending) {
        known->is_pending = true;
        known->next_pending = all->pending;
        all->pending = known;
    }
    return false;
}

void newcomers_settle(struct broker *broker)
{
    struct newcomers *all = broker->newcomers;
    for (; all && all->pending; all->pending = all->pending->next_pending) {
        newcomers_identify(all->pending->path, &all->pending->identity);
        all->pending->is_pending = false;
    }
}

bool newcomers_cover(const struct broker *broker, const struct policy *policy, const char *path)
{
    vec_each (rule, &policy->files.deny_read) {
        ssize_t len = path_rule_match(rule, path, false);
        AUTO_MEM char *name = len < 0 ? NULL : prefix(path, (size_t)len);
        if (name && !newcomers_is_own(broker, name))
            return false;
    }
    return true;
}
