#include "plan/caches.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "survey/twins.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct tool {
    const char *variable;
    const char *dir;      /* under places.cache */
    const char *usual;    /* the tool's own default, under the home directory */
    const char *option;   /* the variable holds options, and this one takes the path */
    const char *filled;   /* if this is in the real cache, it can serve a build while read-only */
    const char *settings; /* what the tool also keeps there, and must go on finding */
    const char *warm;     /* the directories in it that start from the real cache's; "." for all */
    const char *beside;   /* it stands for the home directory, where these settings lie */
    const char *unless;   /* a file in the project with which the variable means something else */
} tools[] = {
    /* clang-format off */
    { "npm_config_cache",      "npm",        .usual = ".npm", .warm = "." },
    { "PNPM_HOME",             "pnpm",       .usual = ".local/share/pnpm" },
    { "pnpm_config_cache_dir", "pnpm-cache", .usual = ".cache/pnpm" },
    { "YARN_CACHE_FOLDER",     "yarn",       .usual = ".cache/yarn", .unless = ".yarnrc.yml" },
    { "YARN_GLOBAL_FOLDER",    "yarn-berry", .usual = ".yarn/berry" },
    { "BUN_INSTALL_CACHE_DIR", "bun",        .usual = ".bun/install/cache", .warm = "." },
    { "PIP_CACHE_DIR",         "pip",        .usual = ".cache/pip" },
    { "UV_CACHE_DIR",          "uv",         .usual = ".cache/uv" },
    { "CARGO_HOME",            "cargo",      .usual = ".cargo", .filled = "registry/cache",
                                             .settings = "config.toml credentials.toml", .warm = "registry git" },
    { "GOCACHE",               "go-build",   .usual = ".cache/go-build" },
    { "GOPATH",                "go",         .usual = "go", .filled = "pkg/mod/cache/download" },
    { "GOMODCACHE",            "go-mod",     .usual = "go/pkg/mod", .filled = "cache/download", .warm = "." },
    { "MAVEN_OPTS",            "maven",      .usual = ".m2/repository", .filled = "org/apache/maven",
                                             .option = "-Dmaven.repo.local=", .warm = "." },
    { "GRADLE_USER_HOME",      "gradle",     .usual = ".gradle",
                                             .settings = "gradle.properties init.gradle init.d" },
    { "DOTNET_CLI_HOME",       "dotnet",     .usual = ".dotnet", .beside = ".nuget" },
    { "NUGET_PACKAGES",        "nuget",      .usual = ".nuget/packages", .warm = "." },
    { "CCACHE_DIR",            "ccache",     .usual = ".cache/ccache" },
    { "CCACHE_TEMPDIR",        "ccache/tmp", .usual = ".cache/ccache/tmp" },
    { "CHROME_CONFIG_HOME",    "chromium",   .usual = ".config" },
    /* clang-format on */
};

/* In the host's ~/.cache: names that mean something else in the table, and tools that record the
 * real path of what they find. */
#define NOT_WARMED "cordon npm pnpm bun cargo go maven gradle dotnet nuget chromium bazel uv"

#define OWN_SETTINGS "cordon-config"

static bool exists(struct arena *arena, const char *dir, const char *name)
{
    return access(path_join(arena, dir, name), F_OK) == 0;
}

/* Launch scripts split such variables into words, and expand them. */
static bool fits_in_options(const char *path)
{
    return !strpbrk(path, " \t\n*?['\"");
}

static const char *real_shelf(struct arena *arena, const struct places *places)
{
    return path_join(arena, places->home, process_cache_dir());
}

/* Where the tool would keep its cache outside the sandbox. */
static const char *real_cache(struct arena *arena, const struct places *places,
                              const struct tool *tool)
{
    const char *set = getenv(tool->variable);
    if (!set && text_is(tool->variable, "npm_config_cache"))
        set = getenv("NPM_CONFIG_CACHE");
    if (set && tool->option) {
        set = strstr(set, tool->option);
        set = set ? set + strlen(tool->option) : NULL;
        set = set ? arena_strndup(arena, set, strcspn(set, " ")) : NULL;
    }
    if (set && *set)
        return path_join(arena, places->project, set);
    const char *in_cache = text_after(tool->usual, ".cache/");
    return in_cache ? path_join(arena, real_shelf(arena, places), in_cache)
                    : path_join(arena, places->home, tool->usual);
}

/* A cache is often a link to another disk. A rule's base is where that leads, and `real` is not. */
static bool is_written_as(struct arena *arena, const struct places *places, const char *text,
                          const char *real)
{
    const char *in_home = text ? text_after(text, "~/") : NULL;
    const char *path = in_home ? path_join(arena, places->home, in_home) : text;
    return path && path[0] == '/' &&
           (path_below(real, path) ||
            (path_below(path, real) && !path_below(places->project, real)));
}

static bool names(struct arena *arena, const struct policy *policy, const struct path_rule *rule,
                  const char *real)
{
    return path_rule_match(rule, real, false) >= 0 ||
           (path_below(rule->base, real) && !path_below(policy->places.project, real)) ||
           is_written_as(arena, &policy->places, rule->origin.text, real);
}

/* A grant of one part, such as ~/.cargo/registry, is also a choice of the real cache. */
static bool is_granted(struct arena *arena, const struct policy *policy, const char *real)
{
    return vec_find(rule, &policy->files.allow_write,
                    !(rule->flags & RULE_OWN_NAMES) && !text_is(rule->base, policy->places.cache) &&
                        names(arena, policy, rule, real));
}

static bool keeps_real_cache(struct arena *arena, const struct policy *policy,
                             const struct tool *tool, const char *real)
{
    /* With no host to download from, an empty cache would stay empty. */
    bool offline = policy->net.allow.len == 0 && policy->net.ask.len == 0;
    return is_granted(arena, policy, real) ||
           (offline && tool->filled && exists(arena, real, tool->filled)) ||
           (tool->unless && exists(arena, policy->places.project, tool->unless)) ||
           (tool->option && !fits_in_options(policy->places.cache));
}

/* Earlier commands could write here, so no link is followed. */
static int open_tool_dir(struct arena *arena, const char *cache, const char *path)
{
    struct err ignored;
    if (dir_create(cache, 0700, &ignored) < 0)
        return -1;
    AUTO_FD int dir = fd_open_resolve(AT_FDCWD, cache, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    for (char *rest = arena_strdup(arena, path), *name; dir >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_FD int above = dir;
        mkdirat(above, name, 0700);
        dir = fd_open_resolve(above, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    }
    return fd_move(&dir);
}

/* Makes `own` a directory of links to what is in `real`, apart from one name. */
static void link_all(struct arena *arena, const char *cache, const char *own, const char *real,
                     const char *left_out)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, path_resolve(arena, "/", real, NULL));
    AUTO_FD int dir = listing ? open_tool_dir(arena, cache, own) : -1;
    for (struct dirent *entry; dir >= 0 && (entry = dir_next(listing));)
        if (!text_is(entry->d_name, left_out) &&
            symlinkat(path_join(arena, real, entry->d_name), dir, entry->d_name) < 0 &&
            errno != EEXIST)
            return;
}

/* A link grants nothing: the read rules apply where it leads. */
static void link_settings(struct arena *arena, const char *cache, const struct tool *tool,
                          const char *real)
{
    if (!tool->settings || access(real, F_OK) < 0)
        return;
    for (char *rest = arena_strdup(arena, tool->settings), *name; (name = strsep(&rest, " "));) {
        if (!exists(arena, real, name) || exists(arena, path_join(arena, cache, tool->dir), name))
            continue;
        AUTO_FD int dir = open_tool_dir(arena, cache, tool->dir);
        if (dir < 0 || symlinkat(path_join(arena, real, name), dir, name) < 0)
            return;
    }
}

/* Java ignores TMPDIR, and /tmp is read-only. The caller's own options come later, and so win. */
static void add_java_options(struct arena *arena, const struct policy *policy, struct strings *env)
{
    const char *temp = policy->places.temp;
    const char *others = environment_inherited(policy, "JAVA_TOOL_OPTIONS");
    if (fits_in_options(temp))
        vec_push(arena, env,
                 arena_printf(arena,
                              "JAVA_TOOL_OPTIONS=-Djava.io.tmpdir=%s -XX:+PerfDisableSharedMem%s%s",
                              temp, others ? " " : "", others ? others : ""));
}

/* Unless the user has opened something in the directory that it names now. */
static void move_to_temp(struct plan *plan, const char *variable)
{
    const struct policy *policy = &plan->policy;
    const char *set = environment_inherited(policy, variable);
    const char *real = set && set[0] == '/' ? path_join(plan->arena, "/", set) : NULL;
    bool is_open = real && !path_below(policy->places.temp, real) &&
                   (is_granted(plan->arena, policy, real) || policy->net.all_unix_sockets);
    vec_each (rule, &policy->net.unix_sockets)
        is_open |= real && names(plan->arena, policy, rule, real);
    if (!is_open)
        vec_push(plan->arena, &plan->env,
                 arena_printf(plan->arena, "%s=%s", variable, policy->places.temp));
}

static void want_twins(struct plan *plan, const struct tool *tool, const char *real)
{
    struct arena *arena = plan->arena;
    const char *own = path_join(arena, plan->policy.places.cache, tool->dir);
    for (char *rest = arena_strdup(arena, tool->warm), *name; (name = strsep(&rest, " "));)
        vec_push(arena, &plan->policy.files.twins,
                 { .own = path_join(arena, own, name), .host = path_join(arena, real, name) });
}

static void add_tool(struct plan *plan, const struct tool *tool, const char *cache, bool can_warm)
{
    struct arena *arena = plan->arena;
    const struct policy *policy = &plan->policy;
    const char *real = real_cache(arena, &policy->places, tool);
    if (keeps_real_cache(arena, policy, tool, real))
        return;
    link_settings(arena, cache, tool, real);
    if (tool->beside && exists(arena, policy->places.home, tool->beside))
        link_all(arena, cache, arena_printf(arena, "%s/%s", tool->dir, tool->beside),
                 path_join(arena, policy->places.home, tool->beside), "packages");
    if (can_warm && tool->warm)
        want_twins(plan, tool, real);
    const char *own = path_join(arena, cache, tool->dir), *others = NULL;
    if (tool->option)
        others = environment_inherited(policy, tool->variable);
    vec_push(arena, &plan->env,
             arena_printf(arena, "%s=%s%s%s%s", tool->variable, others ? others : "",
                          others ? " " : "", tool->option ? tool->option : "", own));
    if (!text_is(tool->variable, "npm_config_cache"))
        return;
    /* Its cache says when it last looked for a newer npm. A refused look would head each report. */
    vec_push(arena, &plan->env, "npm_config_update_notifier=false");
    /* npm takes either spelling. */
    if (getenv("NPM_CONFIG_CACHE"))
        vec_push(arena, &plan->env, arena_printf(arena, "NPM_CONFIG_CACHE=%s", own));
}

/* Tools that nobody listed go by this. Many only read what the user has put there, such as
 * browsers and models, so it moves only where the links can show that. */
static void move_shelf(struct plan *plan)
{
    const struct policy *policy = &plan->policy;
    const char *real = real_shelf(plan->arena, &policy->places);
    vec_each (rule, &policy->files.allow_write)
        if (rule->origin.file && !(rule->flags & RULE_OWN_NAMES) &&
            names(plan->arena, policy, rule, real))
            return;
    vec_push(plan->arena, &plan->env,
             arena_printf(plan->arena, "XDG_CACHE_HOME=%s", policy->places.cache));
    vec_push(plan->arena, &plan->policy.files.twins, { policy->places.cache, real, NOT_WARMED });
}

/* These two keep state among the user's settings, which the host obeys. Other tools go by the same
 * variables, so those change only for a command that names the program. */

static const char *real_settings(const struct plan *plan)
{
    const char *xdg = getenv("XDG_CONFIG_HOME");
    return path_join(plan->arena, plan->policy.places.home, xdg && xdg[0] == '/' ? xdg : ".config");
}

/* Jujutsu has a directory there for each repository. */
static void move_jj_repos(struct plan *plan, const char *cache)
{
    struct arena *arena = plan->arena;
    const char *real = real_settings(plan), *repos = path_join(arena, real, "jj/repos");
    if (is_granted(arena, &plan->policy, repos))
        return;
    link_all(arena, cache, OWN_SETTINGS, real, "jj");
    link_all(arena, cache, OWN_SETTINGS "/jj", path_parent(arena, repos), "repos");
    link_all(arena, cache, OWN_SETTINGS "/jj/repos", repos, "");
    vec_push(arena, &plan->env, arena_printf(arena, "XDG_CONFIG_HOME=%s/" OWN_SETTINGS, cache));
}

static void include(struct buf *config, const char *path)
{
    buf_puts(config, "[include]\n\tpath = \"");
    for (; *path; path++)
        buf_printf(config, strchr("\"\\", *path) ? "\\%c" : "%c", *path);
    buf_puts(config, "\"\n");
}

/* Scalar lists its repositories in git's global configuration. */
static void move_scalar_list(struct plan *plan, const char *cache)
{
    struct arena *arena = plan->arena;
    const char *set = getenv("GIT_CONFIG_GLOBAL");
    const char *real = path_join(arena, plan->policy.places.home, set ? set : ".gitconfig");
    if (is_granted(arena, &plan->policy, real))
        return;
    AUTO_BUF struct buf config = { 0 };
    if (!set)
        include(&config, path_join(arena, real_settings(plan), "git/config"));
    include(&config, real);
    AUTO_FD int dir = open_tool_dir(arena, cache, "scalar");
    if (dir >= 0 && file_replace(dir, "gitconfig", 0600, config.data, config.len) == 0)
        vec_push(arena, &plan->env,
                 arena_printf(arena, "GIT_CONFIG_GLOBAL=%s/scalar/gitconfig", cache));
}

void caches_plan(struct plan *plan)
{
    struct arena *arena = plan->arena;
    const struct policy *policy = &plan->policy;
    const char *cache = policy->places.cache;
    if (!cache)
        return;
    add_java_options(arena, policy, &plan->env);
    /* These also ignore TMPDIR. The first is for zsh's here-documents. */
    vec_push(arena, &plan->env, arena_printf(arena, "TMPPREFIX=%s/zsh", policy->places.temp));
    move_to_temp(plan, "TMUX_TMPDIR");
    if (getenv("XDG_RUNTIME_DIR"))
        move_to_temp(plan, "XDG_RUNTIME_DIR");

    /* Only a broker can make a link give way, and an image shows nothing for it to lead to. */
    bool can_warm = plan_has(plan, TRAIT_BROKER) && !policy->boundary.image.root;
    if (!can_warm && exists(arena, cache, TWINS_MARK))
        cache = path_join(arena, cache, "cordon-cold");
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++)
        add_tool(plan, tool, cache, can_warm);
    if (can_warm)
        move_shelf(plan);
    if (plan_mentions(plan, "jj"))
        move_jj_repos(plan, cache);
    if (plan_mentions(plan, "scalar") && plan_mentions(plan, "clone register"))
        move_scalar_list(plan, cache);
}
