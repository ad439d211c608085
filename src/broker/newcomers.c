#include "broker/newcomers.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/pointer.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <strings.h>

enum {
    NEWCOMERS_MAX = 100000 /* later ones count as having been there */
};

/* A number alone is given out again at once. Zero is a file that is absent. */
struct identity {
    uint64_t inode;
    int64_t born_seconds;
    uint64_t born_nanoseconds;
};

struct newcomer {
    const char *path;
    struct identity identity;
    struct newcomer *next_pending;
    bool is_pending; /* the call in hand may change it */
};

/* A checkout whose `.git` the command has touched. It stays one, even if that is removed. */
struct known_checkout {
    struct identity dir;
    enum checkout kind;
};

struct newcomers {
    void *tree;
    size_t count;
    struct newcomer *pending;
    struct VEC(struct known_checkout) checkouts;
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

/* Returns false if it is in doubt. */
static bool identify(const char *path, struct identity *out)
{
    struct statx st = { 0 };
    int result = statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st);
    *out = (struct identity){ st.stx_ino, st.stx_btime.tv_sec, st.stx_btime.tv_nsec };
    return result == 0 || errno == ENOENT || errno == ENOTDIR;
}

static bool is_same(const struct identity *first, const struct identity *second)
{
    return memcmp(first, second, sizeof *first) == 0;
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
    return known->is_pending || is_same(now, &known->identity);
}

static bool is_own(const struct broker *broker, const char *path)
{
    const struct newcomer *known = find(broker, path);
    struct identity now;
    return known && identify(path, &now) && is_as_left(known, &now);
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
    if (!identify(name, &now) || (now.inode && !(known && is_as_left(known, &now))))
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
        identify(all->pending->path, &all->pending->identity);
        all->pending->is_pending = false;
    }
}

static enum checkout recall(const struct broker *broker, const struct identity *dir)
{
    if (broker->newcomers)
        vec_each (known, &broker->newcomers->checkouts)
            if (is_same(&known->dir, dir))
                return known->kind;
    return CHECKOUT_NONE;
}

enum checkout newcomers_checkout(void *context, const char *path, size_t len)
{
    const struct broker *broker = context;
    AUTO_MEM char *dir = prefix(path, len);
    AUTO_BUF struct buf dot = { 0 };
    struct identity identity;
    if (identify(dir, &identity) && recall(broker, &identity) != CHECKOUT_NONE)
        return recall(broker, &identity);
    buf_printf(&dot, "%.*s/.git", (int)len, path);
    return is_own(broker, dot.data) ? CHECKOUT_NONE : git_pointer_checkout(NULL, path, len);
}

void newcomers_note_git(struct broker *broker, const char *path)
{
    const char *leaf = path_leaf(path);
    if (strcasecmp(leaf, ".git") != 0 || !newcomers_existed(broker, path, strlen(path)))
        return;
    size_t len = (size_t)(leaf - 1 - path);
    AUTO_MEM char *dir = prefix(path, len);
    struct known_checkout checkout = { .kind = git_pointer_checkout(NULL, path, len) };
    if (identify(dir, &checkout.dir) && recall(broker, &checkout.dir) == CHECKOUT_NONE)
        vec_push(&broker->arena, &state(broker)->checkouts, checkout);
}

bool newcomers_cover(const struct broker *broker, const struct policy *policy, const char *path)
{
    vec_each (rule, &policy->files.deny_read) {
        ssize_t len = path_rule_match(rule, path, false);
        AUTO_MEM char *name = len < 0 ? NULL : prefix(path, (size_t)len);
        if (name && !is_own(broker, name))
            return false;
    }
    return true;
}
