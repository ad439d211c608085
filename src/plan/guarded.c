#include "plan/guarded.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "git/pointer.h"
#include "git/redirects.h"
#include "policy/git_paths.h"
#include "policy/names.h"
#include "record/planted.h"
#include "survey/expand.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct finder {
    const struct guarded_search *search;
    const struct policy *policy;
    struct arena arena;
};

static bool existed(void *context, const char *path, size_t len)
{
    const struct guarded_search *search = ((struct finder *)context)->search;
    return search->existed(search->context, path, len);
}

static bool has_dir(const struct strings *dirs, const char *path, size_t len)
{
    return vec_find(dir, dirs, strlen(*dir) == len && strncmp(*dir, path, len) == 0);
}

/* Of one that the command made, git has just written the files. */
static enum checkout checkout(void *context, const char *path, size_t len)
{
    const struct finder *finder = context;
    if (!finder->search->is_afterwards)
        return git_pointer_checkout(NULL, path, len);
    return has_dir(finder->search->checkouts, path, len) ? CHECKOUT_CLONE : CHECKOUT_NONE;
}

static bool is_bare(void *context, const char *path, size_t len)
{
    return has_dir(&((struct finder *)context)->search->plan->bare_repositories, path, len);
}

enum git_role guarded_role(const struct plan *plan, const char *path)
{
    struct finder finder = { .search = &(struct guarded_search){ .plan = plan } };
    struct write_query query = { .is_bare = is_bare, .context = &finder };
    return git_paths_role_for(&plan->policy, &query, path);
}

static bool consider(struct finder *finder, const char *path)
{
    const struct guarded_search *search = finder->search;
    struct stat st;
    if (!plan_root_of(search->plan, path) || !path_may_exist(path, &st))
        return false;
    struct write_query query = { path,
                                 S_ISLNK(st.st_mode) ? CHANGE_SYMLINK : CHANGE_FILE,
                                 S_ISDIR(st.st_mode),
                                 .also_denied = &search->plan->redirects->rules,
                                 .existed = existed,
                                 .checkout = checkout,
                                 .is_bare = is_bare,
                                 .context = finder };
    struct decision decision = policy_decide_write(finder->policy, &query);
    /* A directory of hooks is judged by what could be put in it. */
    if (decision.verdict == VERDICT_ALLOW &&
        guarded_role(finder->search->plan, path) == GIT_HOOKS) {
        query.path = path_join(&finder->arena, path, "pre-commit");
        decision = policy_decide_write(finder->policy, &query);
    }
    if (decision.verdict != VERDICT_ALLOW)
        search->found(search->context, path, &decision);
    return decision.verdict != VERDICT_ALLOW;
}

/* Returns false if it is a directory that could hold something guarded, and cannot be searched. */
static bool search_entry(struct finder *finder, struct walk *walk)
{
    const char *path = walk_path(walk);
    enum git_role role = guarded_role(finder->search->plan, path);
    struct stat st;
    if (role == GIT_DATA || role == GIT_UNRELATED || consider(finder, path) ||
        !path_may_exist(path, &st) || (st.st_mode && !S_ISDIR(st.st_mode)))
        return true;
    return faccessat(walk->dir, walk->name, X_OK, 0) == 0 && walk_enter(walk) == 0;
}

static void search_git_dir(struct finder *finder, const char *path)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, path, path);
    while (walk_step(&walk))
        if (walk.is_back ? walk.error != 0 : !search_entry(finder, &walk))
            finder->search->found(finder->search->context, walk_path(&walk), NULL);
}

static void read_redirects(const struct guarded_search *search, const char *path)
{
    if (!search->is_afterwards)
        git_redirects_for(search->plan->redirects, path);
}

static void note_checkout(struct finder *finder, const char *dir)
{
    const struct guarded_search *search = finder->search;
    if (!search->is_afterwards)
        vec_push(search->plan->arena, search->checkouts, arena_strdup(search->plan->arena, dir));
}

static void note_if_bare(struct finder *finder, const char *dir)
{
    const struct guarded_search *search = finder->search;
    if (!search->is_afterwards && git_paths_role(finder->policy, dir, false) == GIT_UNRELATED &&
        git_pointer_is_bare(NULL, dir, strlen(dir)))
        vec_push(search->plan->arena, search->bare_repositories,
                 arena_strdup(search->plan->arena, dir));
}

static void search_bare(struct finder *finder, const char *dir)
{
    static const char *const names[] = { GIT_CONTROL_NAMES, "worktrees" };
    for (size_t i = 0; i < COUNT(names); i++)
        search_git_dir(finder, path_join(&finder->arena, dir, names[i]));
}

/* One that is as it was before the command, under its only name, is not the command's work. */
static void consider_local(struct finder *finder, const char *path)
{
    const struct guarded_search *search = finder->search;
    struct stat st = { 0 };
    if (consider(finder, path) || !plan_root_of(search->plan, path))
        return;
    bool is_plain = lstat(path, &st) == 0 && S_ISREG(st.st_mode) && st.st_nlink == 1;
    const char *state = arena_printf(search->plan->arena, "%lu %ld.%ld %s", st.st_ino,
                                     st.st_ctim.tv_sec, st.st_ctim.tv_nsec, path);
    if (!search->is_afterwards && is_plain)
        vec_push(search->plan->arena, search->local_files, state);
    else if (search->is_afterwards && !strings_have(search->local_files, state))
        search->unguarded(search->context, path_join(&finder->arena, path, "../.."));
}

static void on_match(void *context, const struct path_rule *rule, const char *path)
{
    struct finder *finder = context;
    if (!rule) {
        if (plan_root_of(finder->search->plan, path))
            finder->search->found(finder->search->context, path, NULL);
    } else if (text_ends(path, "/" LOCAL_FILE)) {
        consider_local(finder, path);
    } else if (rule->origin.text) {
        consider(finder, path);
    } else if (text_is(path_leaf(path), "HEAD")) {
        read_redirects(finder->search, path);
        note_if_bare(finder, path_parent(&finder->arena, path));
    } else {
        read_redirects(finder->search, path);
        note_checkout(finder, path_parent(&finder->arena, path));
        search_git_dir(finder, path);
    }
}

/* A rule's base had no link in it, so one that is there now was put in its way. */
static void search_way(struct finder *finder, const struct path_rule *rule)
{
    const char *root = plan_root_of(finder->search->plan, rule->base);
    struct stat st;
    for (const char *way = rule->base; root && strlen(way) > strlen(root);
         way = path_parent(&finder->arena, way))
        if (lstat(way, &st) == 0 && S_ISLNK(st.st_mode))
            consider(finder, way);
}

static void search_rules(struct finder *finder, const struct path_rules *rules)
{
    vec_each (rule, rules)
        search_way(finder, rule);
    expand_rules(rules, &(struct expansion){ on_match, finder, SIZE_MAX, .reports_shut = true,
                                             .reports_links = true,
                                             .within = &finder->search->plan->roots });
}

static void search_checkout(struct finder *finder, const char *dir)
{
    const struct protected_name *name;
    for (size_t i = 0; (name = names_at(i)); i++) {
        struct path_rule rule = { .base = path_join(&finder->arena, dir, name->path) };
        search_way(finder, &rule);
        consider(finder, rule.base);
    }
}

static void look_for_git(struct finder *finder, struct path_rules *rules, const char *dir,
                         const char *levels)
{
    static const char *const marks[] = { ".git", "HEAD", LOCAL_FILE };
    struct arena *arena = &finder->arena;
    for (size_t i = 0; git_paths_guarded(finder->policy, dir) && i < COUNT(marks); i++)
        vec_push(
            arena, rules,
            { dir, .glob = glob_compile(arena, arena_printf(arena, "%s%s", levels, marks[i])) });
}

void guarded_find(const struct guarded_search *search)
{
    /* Other writable paths are often caches with a million files. */
    static const char *const near_the_top[] = { "", "*/", "*/*/", "*/*/*/" };
    const struct policy *policy = &search->plan->policy;
    struct finder finder = { search, .policy = policy };
    struct path_rules rules = { 0 };
    vec_each (rule, &policy->files.deny_write)
        vec_push(&finder.arena, &rules, *rule);
    look_for_git(&finder, &rules, policy->places.project, "**/");
    vec_each (dir, &policy->commands.working_dirs)
        if (!path_below(*dir, policy->places.project))
            look_for_git(&finder, &rules, *dir, "**/");
    vec_each (root, &search->plan->roots)
        for (size_t i = 0; !text_is(*root, policy->places.project) && i < COUNT(near_the_top); i++)
            look_for_git(&finder, &rules, *root, near_the_top[i]);

    read_redirects(search, policy->places.project);
    search_rules(&finder, &rules);
    vec_each (dir, search->checkouts)
        if (!text_is(*dir, policy->places.project))
            search_checkout(&finder, *dir);
    vec_each (dir, search->bare_repositories)
        search_bare(&finder, *dir);
    if (policy->places.git_common)
        search_git_dir(&finder, policy->places.git_common);
    search_rules(&finder, &search->plan->redirects->rules);
    vec_each (grant, &policy->files.allow_write)
        search_way(&finder, grant);
    arena_free(&finder.arena);
}
