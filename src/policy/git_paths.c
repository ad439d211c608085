#include "policy/git_paths.h"

#include "base/path.h"
#include "base/text.h"

/* A place in a path, at the start of a component. */
struct cursor {
    const char *at;
    bool folds;
};

static bool is(struct cursor cursor, const char *names)
{
    return path_starts(cursor.at, names, cursor.folds);
}

static struct cursor next(struct cursor cursor)
{
    cursor.at += strcspn(cursor.at, "/");
    cursor.at += *cursor.at == '/';
    return cursor;
}

static bool holds_git_dirs(struct cursor name)
{
    return is(name, "modules") || is(name, "worktrees");
}

static enum git_role control_role(struct cursor name)
{
    struct cursor below = next(name);
    if (!*below.at && (is(name, "config") || is(name, "config.worktree")))
        return GIT_CONFIG;
    if (!*below.at && is(name, "commondir"))
        return GIT_COMMONDIR;
    if (!is(name, "hooks"))
        return GIT_DATA;
    if (!*below.at)
        return GIT_HOOKS;
    bool is_inert = text_ends(below.at, ".sample") || is(below, "docs.url") || is(below, "README");
    if (is_inert && !*next(below).at)
        return GIT_SAMPLE;
    return GIT_HOOK;
}

/* A submodule's name could lead here too, but without one of these it is no git directory. */
static enum git_role role_among_refs(struct cursor name)
{
    for (; *name.at; name = next(name))
        if (is(name, "objects") || is(name, "commondir"))
            return GIT_COMMONDIR;
    return GIT_DATA;
}

static enum git_role role_in_git_dir(struct cursor name)
{
    if (!*name.at)
        return GIT_DOT;
    if (is(name, "remotes") || is(name, "branches"))
        return *next(name).at ? GIT_OLD_REMOTE : GIT_NESTED;
    if (!holds_git_dirs(name))
        return control_role(name);
    /* A submodule's name can hold slashes, so any level could be a git directory, up to the
     * refs, where a branch may be called "config". */
    for (name = next(next(name)); *name.at; name = next(name)) {
        if (is(name, "refs/heads") || is(name, "refs/tags") || is(name, "refs/remotes"))
            return role_among_refs(name);
        enum git_role role = control_role(name);
        if (role != GIT_DATA)
            return role;
    }
    return GIT_NESTED;
}

static bool is_in_home_cache(const struct places *places, const char *path)
{
    const char *in_home = path_below(path, places->home);
    return in_home && text_after(in_home, ".cache/");
}

bool git_paths_guarded(const struct policy *policy, const char *path)
{
    const struct places *places = &policy->places;
    return !policy->files.disabled &&
           (!path_below(path, "/dev/shm") || path_below(places->project, "/dev/shm")) &&
           !(places->cache && path_below(path, places->cache)) &&
           (!is_in_home_cache(places, path) || is_in_home_cache(places, places->project)) &&
           (!path_below(path, places->temp) || path_below(places->project, places->temp));
}

/* The shared directory of a worktree can have any name. */
static const char *below_common(const struct places *places, const char *path)
{
    return places->git_common ? path_below(path, places->git_common) : NULL;
}

enum git_role git_paths_role(const struct policy *policy, const char *path, bool folds)
{
    enum git_role role = GIT_UNRELATED;
    const char *inside = below_common(&policy->places, path);
    if (inside)
        role = role_in_git_dir((struct cursor){ inside, folds });
    for (struct cursor name = { path + 1, folds }; *name.at; name = next(name))
        if (is(name, ".git") && role < GIT_CONFIG)
            role = role_in_git_dir(next(name));
    if (role == GIT_UNRELATED || !git_paths_guarded(policy, path))
        return GIT_UNRELATED;
    return role;
}

enum git_role git_paths_role_for(const struct policy *policy, const struct write_query *query,
                                 const char *path)
{
    enum git_role role = git_paths_role(policy, path, query->folds);
    if (role != GIT_UNRELATED || !query->is_bare)
        return role;
    /* Packages ship repositories for their tests, and must stay removable. */
    for (struct cursor name = { path + 1, query->folds };
         *name.at && role < GIT_CONFIG && !path_starts(name.at, "node_modules", false);
         name = next(name)) {
        enum git_role if_bare = is(name, "worktrees") ? role_in_git_dir(name) : control_role(name);
        if (if_bare != GIT_DATA && git_paths_guarded(policy, path) &&
            query->is_bare(query->context, path, (size_t)(name.at - 1 - path)))
            role = if_bare;
    }
    return role;
}

bool git_paths_is_own(const struct policy *policy, const char *path)
{
    const struct places *places = &policy->places;
    const char *in_root = path_below(path, places->git_root ? places->git_root : places->project);
    if (in_root && strcasecmp(in_root, ".git") == 0)
        return true;
    if (places->git_dir && !text_is(places->git_dir, places->git_common) &&
        path_below(path, places->git_dir))
        return true;
    const char *inside = below_common(places, path);
    return inside && !holds_git_dirs((struct cursor){ inside, .folds = true });
}

static const struct origin config_rule = { SCOPE_BUILT_IN, NULL, "protected path",
                                           "git configuration, which can run programs" };
static const struct origin hook_rule = { SCOPE_BUILT_IN, NULL, "protected path", "git hooks" };
static const struct origin pointer_rule = { SCOPE_BUILT_IN, NULL, "protected path",
                                            "it tells git where its directory is" };

static bool may_change(const struct policy *policy, const struct write_query *query,
                       const char *path, enum git_role role)
{
    /* `git init` tries a link to "testing" to learn whether the filesystem has links. */
    if (query->change == CHANGE_SYMLINK)
        return role == GIT_NESTED && query->link_target && text_is(query->link_target, "testing");
    bool removes_nested = query->change == CHANGE_REMOVE && !git_paths_is_own(policy, path);
    switch (role) {
    case GIT_NESTED:
        return true;
    case GIT_DOT:
        return query->is_dir || removes_nested;
    case GIT_CONFIG:
        /* A submodule may be called "config". */
        return policy->files.open_git_config || (query->is_dir && strstr(path, "/modules/"));
    case GIT_OLD_REMOTE:
    case GIT_COMMONDIR:
        return removes_nested;
    case GIT_HOOKS:
        return query->change == CHANGE_MAKE_DIR ||
               (query->is_dir && !git_paths_is_own(policy, path));
    case GIT_SAMPLE:
        return removes_nested || !query->existed(query->context, path, strlen(path));
    default:
        return false;
    }
}

const struct origin *git_paths_forbid(const struct policy *policy, const struct write_query *query,
                                      const char *path)
{
    if (query->git_vetted)
        return NULL;
    enum git_role role = git_paths_role_for(policy, query, path);
    if (role == GIT_UNRELATED || role == GIT_DATA || may_change(policy, query, path, role))
        return NULL;
    if (role == GIT_CONFIG)
        return &config_rule;
    return role >= GIT_HOOKS ? &hook_rule : &pointer_rule;
}
