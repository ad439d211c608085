#include "git/redirects.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/pointer.h"
#include "git/url.h"
#include "policy/git_paths.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CONFIG_MAX = 16 << 20,
    INCLUDE_DEPTH_MAX = 10, /* git's own limit */
    SEEN_MAX = 1 << 16,     /* slots; when they fill up, everything is read again */
};

/* From githooks(5). */
static const char *const hook_patterns[] = {
    "applypatch-msg",
    "commit-msg",
    "fsmonitor-watchman",
    "p4-*",
    "post-*",
    "pre-*",
    "prepare-commit-msg",
    "proc-receive",
    "push-to-checkout",
    "reference-transaction",
    "sendemail-validate",
    "update",
};

/* One repository's configuration files, or the user's and the system's. */
struct reading {
    struct git_redirects *redirects;
    const char *root; /* where hooks run; NULL for the files that every repository reads */
    bool in_git_dir;  /* `root` is one, whose own control files are guarded by name */
    struct strings files;
    struct git_config entries; /* of all the files */
};

static void deny(struct git_redirects *r, const char *base, const char *pattern, const char *what)
{
    vec_push(&r->arena, &r->rules,
             { base,
               pattern ? glob_compile(&r->arena, pattern) : NULL,
               RULE_PROTECTED,
               { SCOPE_BUILT_IN, NULL, "protected path", what } });
}

static enum git_role role_of(const struct git_redirects *r, const char *path, bool with_bare)
{
    struct write_query query = { .context = r->context };
    if (with_bare)
        query.is_bare = r->is_bare ? r->is_bare : git_pointer_is_bare;
    return git_paths_role_for(r->policy, &query, path);
}

/* Where `path` lands. The links on the way are pinned. */
static const char *follow(struct git_redirects *r, const char *dir, const char *path,
                          const char *what)
{
    struct strings links = { 0 };
    const char *target = path_resolve(&r->arena, dir, path, &links);
    vec_each (link, &links)
        deny(r, *link, NULL, what);
    return target;
}

/* A hook is often a link to a script in the checkout. */
static void protect_linked_hooks(struct git_redirects *r, const char *dir, const char *what)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, dir);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
            continue;
        const char *target = follow(r, dir, entry->d_name, what);
        if (!path_below(target, dir) && !path_below(r->policy->places.project, target))
            deny(r, target, NULL, what);
    }
}

static void protect_hooks(struct git_redirects *r, const char *root, const char *path)
{
    const char *what = "git hooks, by core.hooksPath";
    const char *dir = follow(r, root, path, what);
    if (!path_below(root, dir) && !path_below(r->policy->places.project, dir)) {
        deny(r, dir, NULL, what);
        protect_linked_hooks(r, dir, what);
        if (text_is(path_leaf(dir), GIT_GENERATED_HOOKS) && access(dir, F_OK) == 0)
            protect_hooks(r, root, path_parent(&r->arena, dir));
        return;
    }
    /* The hooks lie among the work itself, which has to stay writable. */
    for (size_t i = 0; i < COUNT(hook_patterns); i++)
        deny(r, dir, hook_patterns[i], what);
}

/* Git's expansions at the start of a path. */
static const char *expand(struct arena *arena, const struct policy *policy, const char *value)
{
    const char *installed = text_after(value, "%(prefix)/");
    if (installed)
        return path_join(arena, "/usr", installed);
    if (value[0] != '~')
        return value;
    size_t len = strcspn(value + 1, "/");
    const struct passwd *user = len ? getpwnam(arena_strndup(arena, value + 1, len)) : NULL;
    return arena_printf(arena, "%s%s", user ? user->pw_dir : policy->places.home, value + 1 + len);
}

/* Newer versions of git let a path be marked as optional, though not an include's. */
static const char *expand_setting(struct git_redirects *r, const char *value)
{
    const char *optional = text_after(value, ":(optional)");
    return expand(&r->arena, r->policy, optional ? optional : value);
}

const char *git_redirects_root(const struct policy *policy)
{
    return policy->places.git_root ? policy->places.git_root : policy->places.project;
}

const char *git_redirects_remote(struct arena *arena, const struct policy *policy, const char *root,
                                 const char *path)
{
    const struct places *places = &policy->places;
    struct strings links = { 0 };
    const char *dir = path_resolve(arena, root, expand(arena, policy, path), &links);
    bool guarded = git_paths_role(policy, dir, false) == GIT_DOT && links.len == 0;
    return guarded || path_below(places->project, dir) ? NULL : dir;
}

static void follow_hooks_path(struct reading *reading, const char *path)
{
    struct git_redirects *r = reading->redirects;
    if (!reading->in_git_dir || !text_is(path, "hooks"))
        protect_hooks(r, reading->root ? reading->root : r->policy->places.project, path);
}

static void read_config(struct reading *reading, const char *dir, const char *path, int depth);

/* An include's condition is not tested: the command could make it true, by switching branch. */
static void apply(struct reading *reading, const char *file, const struct git_entry *entry,
                  int depth)
{
    struct git_redirects *r = reading->redirects;
    if (git_entry_includes(entry)) {
        /* It starts from where the file was named, not from where a link to it leads. */
        const char *dir = path_resolve(&r->arena, "/", path_parent(&r->arena, file), NULL);
        if (depth < INCLUDE_DEPTH_MAX)
            read_config(reading, dir, expand(&r->arena, r->policy, entry->value), depth + 1);
    } else if (text_is(entry->key, "core.hookspath")) {
        const char *path = expand_setting(r, entry->value);
        if (reading->root || path[0] == '/')
            follow_hooks_path(reading, path);
        else
            vec_push(&r->arena, &r->shared_hooks, path);
    } else if (text_after(entry->key, "filter.lfs.") && !reading->root) {
        r->user_has_lfs = true;
    } else if (text_is(entry->key, "init.templatedir") && !reading->root) {
        const char *path = expand_setting(r, entry->value),
                   *what = "git's template for new repositories";
        if (path[0] == '/')
            deny(r, follow(r, "/", path, what), NULL, what);
    }
}

static void read_config(struct reading *reading, const char *dir, const char *path, int depth)
{
    struct git_redirects *r = reading->redirects;
    const char *what = depth ? "a file that git's configuration includes"
                             : "git configuration, which can run programs";
    const char *named = path[0] == '/' ? path : arena_printf(&r->arena, "%s/%s", dir, path);
    vec_each (earlier, &reading->files)
        if (text_is(*earlier, named))
            return;
    vec_push(&r->arena, &reading->files, named);

    const char *file = follow(r, dir, path, what);
    if (role_of(r, file, reading->in_git_dir) != GIT_CONFIG &&
        !path_below(r->policy->places.project, file))
        deny(r, file, NULL, what);

    /* Git stops at a fault, so whatever follows one has no effect. */
    AUTO_BUF struct buf text = { 0 };
    struct git_config config = { 0 };
    if (file_read(AT_FDCWD, file, CONFIG_MAX, &text) == 0)
        git_config_parse(&r->arena, &text, &config);
    vec_each (entry, &config) {
        vec_push(&r->arena, &reading->entries, *entry);
        if (entry->value && *entry->value)
            apply(reading, named, entry, depth);
    }
}

static bool is_git_dir(struct git_redirects *r, const char *dir)
{
    return access(path_join(&r->arena, dir, "HEAD"), F_OK) == 0;
}

static void protect_control_files(struct git_redirects *r, const char *common)
{
    static const char *const patterns[] = { "commondir", "worktrees/*/commondir",
                                            "worktrees/*/config.worktree", "modules/**/config",
                                            "modules/**/hooks" };
    for (size_t i = 0; i < COUNT(patterns); i++)
        deny(r, common, patterns[i], "git's configuration and hooks");
}

/* Returns its configuration. */
static struct git_config read_repository(struct git_redirects *r, const char *root,
                                         const char *git_dir, const char *common)
{
    struct reading reading = { .redirects = r, .root = root, .in_git_dir = text_is(root, git_dir) };
    read_config(&reading, common, "config", 0);
    read_config(&reading, git_dir, "config.worktree", 0);
    vec_each (path, &r->shared_hooks)
        follow_hooks_path(&reading, *path);

    struct strings links = { 0 };
    const char *hooks = path_resolve(&r->arena, common, "hooks", &links);
    /* A git directory of another name, as `git init --separate-git-dir` makes, has no guard. */
    bool is_unguarded = !reading.in_git_dir && git_paths_guarded(r->policy, common) &&
                        is_git_dir(r, common) &&
                        git_paths_role(r->policy, common, false) == GIT_UNRELATED;
    if (is_unguarded)
        protect_control_files(r, common);
    if (links.len > 0 || is_unguarded)
        protect_hooks(r, root, path_join(&r->arena, common, "hooks"));
    else
        protect_linked_hooks(r, hooks, "git hooks");
    return reading.entries;
}

/* Hooks run in the git directory if it is bare, and in any that takes a push. */
static void look_for_git_dir(struct git_redirects *r, const char *dir)
{
    AUTO_BUF struct buf config = { 0 };
    buf_printf(&config, "%s/config", dir);
    /* By its name alone, any directory below `modules` could be one. */
    if (role_of(r, config.data, false) == GIT_CONFIG ? access(config.data, F_OK) == 0
                                                     : role_of(r, config.data, true) == GIT_CONFIG)
        read_repository(r, dir, dir, git_pointer_dirs(&r->arena, dir).common);
}

static void protect_remotes(struct git_redirects *r, const char *root,
                            const struct git_config *config)
{
    static const char *const names[] = { GIT_CONTROL_NAMES };
    const char *what = "it belongs to a remote, and a push would obey it";
    struct strings written = git_url_push_dirs(&r->arena, config);
    vec_each (path, &written) {
        const char *named = expand(&r->arena, r->policy, *path);
        look_for_git_dir(r, path_resolve(&r->arena, root, named, NULL));
        const char *dir = git_redirects_remote(&r->arena, r->policy, root, *path);
        if (!dir)
            continue;
        vec_push(&r->arena, &r->rules,
                 { follow(r, root, named, what), NULL, RULE_PROTECTED | RULE_NOT_A_DIR,
                   origin_built_in("protected path", what) });
        for (size_t i = 0; i < COUNT(names); i++)
            deny(r, follow(r, dir, names[i], what), NULL, what);
        protect_linked_hooks(r, path_resolve(&r->arena, dir, "hooks", NULL), what);
    }
}

static void read_shared(struct git_redirects *r)
{
    const char *home = r->policy->places.home;
    const char *xdg = getenv("XDG_CONFIG_HOME");
    const char *const files[] = {
        "/etc/gitconfig",
        ".gitconfig",
        ".config/git/config",
        xdg && xdg[0] == '/' ? path_join(&r->arena, xdg, "git/config") : NULL,
        getenv("GIT_CONFIG_SYSTEM"),
        getenv("GIT_CONFIG_GLOBAL"),
    };
    if (r->earlier) {
        r->user_has_lfs = r->earlier->user_has_lfs;
        vec_each (rule, &r->earlier->rules)
            vec_push(&r->arena, &r->rules, *rule);
        vec_each (path, &r->earlier->shared_hooks)
            vec_push(&r->arena, &r->shared_hooks, *path);
    }
    struct reading reading = { .redirects = r };
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i] && *files[i])
            read_config(&reading, home, files[i], 0);
}

static const char **find_slot(const char **slots, size_t cap, const char *dir, size_t len)
{
    size_t i = text_hash(dir, len) % cap;
    while (slots[i] && (strncmp(slots[i], dir, len) != 0 || slots[i][len]))
        i = (i + 1) % cap;
    return &slots[i];
}

static void grow_seen(struct git_redirects *r)
{
    size_t cap = r->seen.cap ? 2 * r->seen.cap : 64;
    const char **slots = arena_alloc(&r->arena, cap * sizeof *slots);
    for (size_t i = 0; i < r->seen.cap; i++)
        if (r->seen.slots[i])
            *find_slot(slots, cap, r->seen.slots[i], strlen(r->seen.slots[i])) = r->seen.slots[i];
    r->seen.slots = slots;
    r->seen.cap = cap;
}

/* Returns a copy of the directory's path, or NULL if it has been seen before. */
static const char *first_sight(struct git_redirects *r, const char *dir, size_t len)
{
    if (2 * r->seen.len >= r->seen.cap)
        grow_seen(r);
    const char **slot = find_slot(r->seen.slots, r->seen.cap, dir, len);
    if (*slot)
        return NULL;
    r->seen.len++;
    return *slot = arena_strndup(&r->arena, dir, len);
}

static void look_for_repository(struct git_redirects *r, const char *root)
{
    if (text_is(root, git_redirects_root(r->policy)) || text_is(root, r->policy->places.project))
        return;
    struct git_dirs dirs = git_pointer_follow(&r->arena, root);
    if (!dirs.own)
        return;
    size_t before = r->rules.len;
    read_repository(r, root, dirs.own, dirs.common);
    /* Without its `.git` file or link, the next run would not know this for a checkout. */
    const char *dot = path_join(&r->arena, root, ".git");
    if (r->rules.len > before && !text_is(dot, dirs.own))
        deny(r, dot, NULL, "it leads to configuration that names hooks or includes");
}

static void read_with_remotes(struct git_redirects *r, const char *root, struct git_dirs dirs)
{
    if (!dirs.own)
        return;
    struct git_config config = read_repository(r, root, dirs.own, dirs.common);
    protect_remotes(r, root, &config);
}

/* The repository that the run started in, and one that has since been made in the project. */
static void read_own(struct git_redirects *r)
{
    const struct places *places = &r->policy->places;
    const char *root = git_redirects_root(r->policy);
    read_with_remotes(r, root,
                      places->git_common ? (struct git_dirs){ places->git_dir, places->git_common }
                                         : git_pointer_follow(&r->arena, root));
    if (!text_is(root, places->project))
        read_with_remotes(r, places->project, git_pointer_follow(&r->arena, places->project));
}

const struct git_redirects *git_redirects_keep(struct arena *arena, const struct policy *policy)
{
    struct git_redirects *r = arena_new(arena, struct git_redirects);
    *r = (struct git_redirects){ .policy = policy, .arena = *arena };
    read_shared(r);
    read_own(r);
    *arena = r->arena;
    return r;
}

const struct path_rules *git_redirects_of(struct git_redirects *r, const char *root,
                                          const char *git_dir)
{
    read_shared(r);
    r->rules.len = 0;
    read_repository(r, root, git_dir, git_pointer_dirs(&r->arena, git_dir).common);
    return &r->rules;
}

const struct path_rules *git_redirects_for(struct git_redirects *r, const char *path)
{
    if (r->seen.cap > SEEN_MAX)
        git_redirects_forget(r);
    if (!r->loaded) {
        r->loaded = true;
        read_shared(r);
        read_own(r);
    }
    if (!git_paths_guarded(r->policy, path))
        return &r->rules;
    /* A directory that has been seen was seen with all that are above it. */
    for (size_t len = strlen(path); len > 0;) {
        len = (size_t)((const char *)memrchr(path, '/', len) - path);
        const char *dir = first_sight(r, path, len ? len : 1);
        if (!dir)
            break;
        look_for_git_dir(r, dir);
        look_for_repository(r, dir);
    }
    return &r->rules;
}

void git_redirects_forget(struct git_redirects *redirects)
{
    arena_free(&redirects->arena);
    *redirects = (struct git_redirects){ .policy = redirects->policy,
                                         .earlier = redirects->earlier,
                                         .is_bare = redirects->is_bare,
                                         .context = redirects->context };
}
