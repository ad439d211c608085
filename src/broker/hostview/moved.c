#include "broker/hostview/moved.h"

#include "base/mem.h"
#include "base/text.h"
#include "broker/newcomers.h"
#include "policy/files.h"
#include "policy/links.h"
#include "survey/held.h"

/* A directory that lies in none that is held. A move, or a new directory, changes the time. */
struct outsider {
    struct inode inode;
    struct timespec changed;
};

struct moved {
    struct held_files held;
    struct outsider outsiders[256]; /* by the remainder of the number */
};

struct moved *moved_start(const struct policy *policy, const struct strings *paths)
{
    struct moved *moved = mem_alloc(sizeof *moved);
    vec_each (path, paths)
        held_add(&moved->held, policy, *path);
    return moved;
}

void moved_hold(struct broker *broker, const char *path)
{
    struct moved *moved = broker->config.moved;
    if (!moved)
        return;
    pthread_mutex_lock(&broker->busy);
    if (held_add(&moved->held, broker->config.policy, path)) {
        held_release_removed(&moved->held);
        memset(moved->outsiders, 0, sizeof moved->outsiders);
    }
    pthread_mutex_unlock(&broker->busy);
}

/* Cuts `path` short, to the directory that is found. Mostly the first look settles it. */
static const struct held_file *find_above(struct moved *moved, char *path)
{
    struct outsider first = { 0 };
    for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
        *slash = '\0';
        struct stat st;
        if (lstat(path, &st) < 0)
            continue;
        const struct held_file *held = held_find(&moved->held, &st);
        if (held)
            return held;
        const struct outsider now = { { st.st_dev, st.st_ino }, st.st_ctim };
        if (!first.inode.number)
            first = now;
        if (memcmp(&moved->outsiders[st.st_ino % COUNT(moved->outsiders)], &now, sizeof now) == 0)
            break;
    }
    moved->outsiders[first.inode.number % COUNT(moved->outsiders)] = first;
    return NULL;
}

void moved_follow(const struct call *call, const struct place *place)
{
    const struct broker_config *config = &call->broker->config;
    if (!config->moved || place->path.data[0] != '/')
        return;
    char *path = arena_strdup(call->arena, place->path.data);
    const struct held_file *held =
        place->exists ? held_find(&config->moved->held, &place->st) : NULL;
    /* The judge refuses these, with a cause of their own. */
    if (held && place->st.st_nlink > 1 && hard_links_find(config->linked, &place->st))
        return;
    if (!held)
        held = find_above(config->moved, path);
    if (!held || text_is(held->path, path))
        return;
    if (policy_decide_read(call->policy, path).verdict != VERDICT_DENY ||
        newcomers_cover(call->broker, call->policy, path))
        policy_follow_link(call->arena, call->policy, held->path, path);
}

void moved_follow_pinned(const struct call *call, const struct place *place)
{
    if (call->broker->config.moved && held_find(&call->broker->config.moved->held, &place->st))
        moved_follow(call, place);
}
