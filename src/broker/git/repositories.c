#include "broker/git/repositories.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "broker/newcomers.h"
#include "git/pointer.h"

#include <fcntl.h>
#include <time.h>

/* The name that shows who made a repository. A directory can have both. */
static const char *const checkout_mark = ".git", *const bare_mark = "HEAD";

struct repository {
    const char *mark;
    struct identity dir;
    const char *place;  /* NULL if another may take it */
    enum checkout kind; /* a bare one is a clone; none, for one of the command's that has moved */
};

struct repositories {
    struct VEC(struct repository) known;
    struct timespec start; /* just before the first change */
    bool has_strayed;      /* one of them may have been where nothing is guarded */
};

static struct repositories *state(struct broker *broker)
{
    if (!broker->repositories) {
        broker->repositories = arena_new(&broker->arena, struct repositories);
        clock_gettime(CLOCK_REALTIME_COARSE, &broker->repositories->start);
    }
    return broker->repositories;
}

/* Also where the filesystem does not say. */
static bool is_old(const struct repositories *all, const struct identity *dir)
{
    return dir->born_seconds < all->start.tv_sec ||
           (dir->born_seconds == all->start.tv_sec &&
            dir->born_nanoseconds < (uint64_t)all->start.tv_nsec);
}

static const struct repository *recall(const struct repositories *all, const char *mark,
                                       const char *dir)
{
    const struct repository *placed = vec_find(
        known, &all->known, known->mark == mark && known->place && !strcasecmp(known->place, dir));
    struct identity now;
    if (placed || all->known.len == 0 || !newcomers_identify(dir, &now))
        return placed;
    return vec_find(known, &all->known, known->mark == mark && identity_is(&known->dir, &now));
}

static enum checkout kind_now(const char *mark, const char *path, size_t len)
{
    if (mark == checkout_mark)
        return git_pointer_checkout(NULL, path, len);
    return git_pointer_is_bare(NULL, path, len) ? CHECKOUT_CLONE : CHECKOUT_NONE;
}

static const char *dir_of(struct arena *arena, const char *path, size_t len)
{
    return arena_strndup(arena, path, len ? len : 1);
}

static enum checkout kind_of(struct broker *broker, const char *mark, const char *path, size_t len)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *dir = dir_of(&arena, path, len);
    const struct repository *known = recall(state(broker), mark, dir);
    if (known)
        return known->kind;
    if (newcomers_is_own(broker, path_join(&arena, dir, mark)))
        return CHECKOUT_NONE;
    return kind_now(mark, path, len);
}

enum checkout repositories_checkout(void *broker, const char *path, size_t len)
{
    return kind_of(broker, checkout_mark, path, len);
}

bool repositories_is_bare(void *broker, const char *path, size_t len)
{
    return kind_of(broker, bare_mark, path, len) != CHECKOUT_NONE;
}

enum git_role repositories_role(const struct call *call, const char *path, bool folds)
{
    struct write_query query = { .folds = folds,
                                 .is_bare = repositories_is_bare,
                                 .context = call->broker };
    return git_paths_role_for(call_policy(call), &query, path);
}

static bool guards_below(const struct policy *policy, const char *dir)
{
    AUTO_BUF struct buf inside = { 0 };
    buf_printf(&inside, "%s/", dir);
    return git_paths_guarded(policy, inside.data) && !strstr(inside.data, "/node_modules/") &&
           git_paths_role(policy, dir, true) == GIT_UNRELATED;
}

static void remember(struct broker *broker, const char *mark, const char *dir, enum checkout kind)
{
    struct repositories *all = state(broker);
    struct repository found = { .mark = mark, .kind = kind };
    if (recall(all, mark, dir) || !newcomers_identify(dir, &found.dir))
        return;
    /* Git removes a worktree and adds it again, with the protected names that it tracks. */
    if (kind == CHECKOUT_CLONE && is_old(all, &found.dir) &&
        guards_below(broker->config.policy, dir))
        found.place = arena_strdup(&broker->arena, dir);
    vec_push(&broker->arena, &all->known, found);
}

/* The mark of the repository that would be none without `path`, or NULL. */
static const char *mark_at(const struct policy *policy, const char *path)
{
    const char *leaf = path_leaf(path);
    if (!strcasecmp(leaf, checkout_mark))
        return checkout_mark;
    if (strcasecmp(leaf, bare_mark) != 0 && strcasecmp(leaf, "objects") != 0 &&
        strcasecmp(leaf, "refs") != 0)
        return NULL;
    return guards_below(policy, path) ? bare_mark : NULL;
}

void repositories_note(struct broker *broker, const char *path)
{
    state(broker);
    const char *mark = mark_at(broker->config.policy, path);
    if (!mark || !newcomers_existed(broker, path, strlen(path)))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    size_t len = (size_t)(path_leaf(path) - 1 - path);
    enum checkout kind = kind_of(broker, mark, path, len);
    if (kind != CHECKOUT_NONE)
        remember(broker, mark, dir_of(&arena, path, len), kind);
}

static void note_tree(struct broker *broker, const char *top)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, top, top);
    while (walk_next(&walk)) {
        repositories_note(broker, walk_path(&walk));
        if ((!walk.type || S_ISDIR(walk.type)) && !text_among(walk.name, ".git node_modules"))
            walk_enter(&walk);
    }
}

void repositories_note_move(const struct call *call, const struct place *moved, const char *to)
{
    const char *from = moved->path.data;
    const char *const marks[] = { checkout_mark, bare_mark };
    struct broker *broker = call->broker;
    struct repositories *all = state(broker);
    if (!S_ISDIR(moved->st.st_mode) || !guards_below(call_policy(call), from))
        return;
    for (size_t i = 0; i < COUNT(marks); i++)
        if (newcomers_is_own(broker, path_join(call->arena, from, marks[i])))
            remember(broker, marks[i], from, CHECKOUT_NONE);
    /* What a new directory holds was noted on its way in. */
    struct identity dir;
    if (!newcomers_identify(from, &dir) || is_old(all, &dir))
        note_tree(broker, from);
    all->has_strayed |= all->known.len > 0 && !guards_below(call_policy(call), to);
}

bool repositories_would_displace(const struct call *call, const char *from, const char *to)
{
    const struct repositories *all = state(call->broker);
    vec_each (known, &all->known) {
        if (!known->place || !path_starts(known->place, to, true))
            continue;
        struct identity coming;
        if (!from || all->has_strayed ||
            !newcomers_identify(arena_printf(call->arena, "%s%s", from, known->place + strlen(to)),
                                &coming) ||
            !identity_is(&coming, &known->dir))
            return true;
    }
    return false;
}
