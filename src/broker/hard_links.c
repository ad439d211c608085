#include "broker/hard_links.h"

#include "base/fd.h"
#include "base/path.h"
#include "policy/files.h"

#include <fcntl.h>

enum {
    ENTRIES_MAX = 2000 /* looked at under each rule */
};

struct guarded {
    struct inode inode;
    const struct origin *rule;
    bool hidden;
};

struct hard_links VEC(struct guarded);

struct search {
    struct broker *broker;
    const struct origin *rule;
    bool hidden;
    int budget;
};

static void visit(struct search *search, struct buf *path)
{
    struct broker *broker = search->broker;
    struct stat st;
    if (search->budget-- <= 0 || lstat(path->data, &st) < 0 ||
        (search->hidden &&
         policy_decide_read(broker->config.policy, path->data).verdict == VERDICT_ALLOW))
        return;
    if (S_ISREG(st.st_mode) && st.st_nlink > 1)
        vec_push(&broker->arena, broker->hard_links,
                 { { st.st_dev, st.st_ino }, search->rule, search->hidden });
    AUTO_DIR DIR *listing = S_ISDIR(st.st_mode) ? dir_open(AT_FDCWD, path->data) : NULL;
    size_t len = path->len;
    for (struct dirent *entry; listing && search->budget > 0 && (entry = dir_next(listing));) {
        path_push(path, entry->d_name);
        visit(search, path);
        buf_truncate(path, len);
    }
}

static void search_under(struct broker *broker, const char *base, const struct origin *rule,
                         bool hidden)
{
    AUTO_BUF struct buf path = { 0 };
    buf_puts(&path, base);
    visit(&(struct search){ broker, rule, hidden, ENTRIES_MAX }, &path);
}

static void search_all(struct broker *broker)
{
    static const struct origin git = { SCOPE_BUILT_IN, NULL, "protected path",
                                       "git's configuration and hooks" };
    const struct policy *policy = broker->config.policy;
    broker->hard_links = arena_new(&broker->arena, struct hard_links);
    if (policy->files.disabled)
        return;
    vec_each (rule, &policy->files.deny_read)
        if (!rule->glob)
            search_under(broker, rule->base, &rule->origin, true);
    vec_each (rule, &policy->files.deny_write)
        if (!rule->glob && !(rule->flags & RULE_NOT_A_DIR))
            search_under(broker, rule->base, &rule->origin, false);
    const char *common = policy->places.git_common;
    if (common) {
        search_under(broker, path_join(&broker->arena, common, "config"), &git, false);
        search_under(broker, path_join(&broker->arena, common, "hooks"), &git, false);
    }
}

const struct origin *hard_links_find(struct broker *broker, const struct stat *st, bool reading)
{
    if (!broker->hard_links)
        search_all(broker);
    vec_each (guarded, broker->hard_links)
        if (inode_is(guarded->inode, st) && (guarded->hidden || !reading))
            return guarded->rule;
    return NULL;
}
