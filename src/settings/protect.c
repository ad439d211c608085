/* protect: the paths that no setting makes writable, because something outside the sandbox would
 * later run them or take its policy from them. Git's control files are in policy/git_paths. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "git/redirects.h"
#include "policy/names.h"
#include "record/states.h"
#include "settings/stages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEARCH_DEPTH = 3
};

static void deny(struct settings *s, const char *base, const struct glob *glob, unsigned flags,
                 const char *name)
{
    vec_push(s->arena, &s->policy.files.deny_write,
             { base, glob, RULE_PROTECTED | flags, origin_built_in("protected path", name) });
}

/* Protects where `path` lands, and pins the links on the way. Returns the canonical path. */
static const char *protect(struct settings *s, const char *dir, const char *path, unsigned flags,
                           const char *name)
{
    struct strings links = { 0 };
    const char *target = settings_resolve(s, dir, path, &links);
    vec_each (link, &links)
        deny(s, *link, NULL, 0, name);
    if (links.len == 0 || !path_below(s->policy.places.project, target)) {
        deny(s, target, NULL, flags, name);
        return target;
    }
    /* A skill under development is often linked in whole. Protecting it would stop all work. */
    const char *message = arena_printf(s->arena, "%s leads to the project, which stays writable",
                                       settings_show_path(s, path_join(s->arena, dir, path)));
    note_add(s,
             (struct note){ "protected-link", false, true, origin_built_in("protected path", name),
                            message, "link to a copy instead" });
    return NULL;
}

static bool is_link(DIR *listing, const struct dirent *entry)
{
    char byte;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_LNK;
    return readlinkat(dirfd(listing), entry->d_name, &byte, 1) > 0;
}

static void protect_links_in(struct settings *s, const char *dir, const char *name)
{
    AUTO_DIR DIR *listing =
        dir && !path_known_absent(s->memo, dir) ? dir_open(AT_FDCWD, dir) : NULL;
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (is_link(listing, entry))
            protect(s, dir, entry->d_name, 0, name);
}

/* The symlinks in a directory are followed too. */
static void protect_name(struct settings *s, const char *dir, const char *name, bool is_dir)
{
    const char *target = protect(s, dir, name, 0, name);
    if (is_dir)
        protect_links_in(s, target, name);
}

static bool exists(struct settings *s, const char *dir, const char *name)
{
    const char *path = path_join(s->arena, dir, name);
    return !path_known_absent(s->memo, path) &&
           faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Those with one of the `wanted` places and none of the `unwanted`; all, if none is wanted. */
static void protect_names(struct settings *s, const char *dir, unsigned wanted, unsigned unwanted)
{
    const struct protected_name *name;
    for (size_t i = 0; (name = names_at(i)); i++)
        if ((!wanted || name->places & wanted) && !(name->places & unwanted))
            protect_name(s, dir, name->path, name->is_dir);
}

static void protect_names_below(struct settings *s)
{
    const struct entry *setting = settings_find(s, KEY_SEARCH_DEPTH, SCOPES_ALL);
    int depth = setting ? (int)setting->number : SEARCH_DEPTH;
    const struct protected_name *name;
    for (size_t i = 0; (name = names_at(i)); i++) {
        const char *pattern = name->path;
        /* An agent that starts in a package of a monorepo takes its policy from there. */
        bool is_settings = !s->is_bare && text_after(pattern, ".claude/settings.");
        for (int level = 1; level < depth && (name->places & NAME_BASIC || is_settings); level++) {
            pattern = arena_printf(s->arena, "*/%s", pattern);
            deny(s, s->policy.places.project, glob_compile(s->arena, pattern), RULE_IF_EXISTING,
                 name->path);
        }
    }
}

/* With these, git would take the project for a bare repository and obey its `config`.
 * Without a HEAD it never does. */
static void protect_bare_names(struct settings *s)
{
    const char *project = s->policy.places.project;
    protect_name(s, project, "HEAD", false);
    bool has_head = exists(s, project, "HEAD");
    if (has_head) {
        protect_name(s, project, "objects", false);
        protect_name(s, project, "refs", false);
    }
    if (has_head && exists(s, project, "hooks"))
        protect_name(s, project, "hooks", true);
    if (has_head && exists(s, project, "config"))
        protect_name(s, project, "config", false);
    else
        deny(s, path_join(s->arena, project, "config"), NULL, RULE_NOT_A_DIR, "config");
}

static void protect_project(struct settings *s)
{
    const struct places *places = &s->policy.places;
    s->policy.files.guards_checkouts = true;
    protect_names(s, places->project, 0, NAME_BASIC);
    protect_names(s, places->home, NAME_IN_HOME, 0);
    protect_bare_names(s);
    for (const char *dir = places->project; !text_is(dir, "/");) {
        dir = path_parent(s->arena, dir);
        protect_names(s, dir, NAME_IN_ANCESTORS, 0);
    }
}

static void protect_user_files(struct settings *s)
{
    const char *name = settings_show_path(s, s->config_dir);
    const char *config = protect(s, "/", s->config_dir, 0, name);
    protect_links_in(s, config, name);
    /* Those in an ancestor's .claude have been seen already. */
    bool seen = config && text_is(path_leaf(config), ".claude") &&
                path_below(s->policy.places.project, path_parent(s->arena, config));
    const struct protected_name *inner;
    for (size_t i = 0; config && !seen && (inner = names_at(i)); i++)
        if (inner->is_dir && text_after(inner->path, ".claude/"))
            protect_links_in(s, settings_resolve(s, config, path_leaf(inner->path), NULL), name);
    protect(s, "/", s->claude_state, 0, ".claude.json");
    /* A run without CLAUDE_CONFIG_DIR would read these. */
    if (!text_is(s->config_dir, path_join(s->arena, s->policy.places.home, ".claude"))) {
        protect(s, s->policy.places.home, ".claude", 0, "~/.claude");
        protect(s, s->policy.places.home, ".claude.json", 0, ".claude.json");
    }
}

/* Git's control files are guarded by name, which says nothing about where a link leads. */
static void protect_git_links(struct settings *s, const char *dir, const char *prefix)
{
    static const char *const names[] = { GIT_CONTROL_NAMES };
    for (size_t i = 0; i < COUNT(names); i++) {
        if (text_is(names[i], "config") && s->policy.files.open_git_config)
            continue;
        struct strings links = { 0 };
        const char *path = arena_printf(s->arena, "%s%s", prefix, names[i]);
        const char *target = settings_resolve(s, dir, path, &links);
        const char *name = arena_printf(s->arena, ".git/%s", names[i]);
        if (links.len > 0)
            target = protect(s, dir, path, 0, name);
        if (text_is(names[i], "hooks"))
            protect_links_in(s, target, name);
    }
}

static void protect_git(struct settings *s)
{
    const struct places *places = &s->policy.places;
    if (!places->git_common)
        return;
    if (text_is(places->git_common, settings_resolve(s, places->git_root, ".git", NULL)))
        protect_git_links(s, places->git_root, ".git/");
    else
        protect_git_links(s, places->git_common, "");
}

/* It has the command lines and the old files of every project, so it is hidden as well. */
static void protect_state(struct settings *s, const char *dir)
{
    const char *name = "cordon's trust records and log";
    const char *path = protect(s, "/", dir, RULE_STATE, name);
    if (path)
        vec_push(
            s->arena, &s->policy.files.deny_read,
            { path, NULL, RULE_PROTECTED | RULE_STATE, origin_built_in("protected path", name) });
}

/* Runs with another XDG_STATE_HOME, or none, keep theirs elsewhere. */
static void protect_states(struct settings *s)
{
    const struct places *places = &s->policy.places;
    const char *usual = path_join(s->arena, places->home, ".local/state/cordon");
    protect_state(s, s->state_dir);
    if (!text_is(usual, s->state_dir))
        protect_state(s, usual);
    struct strings others =
        states_meet(s->arena, settings_resolve(s, "/", usual, NULL), places->state);
    vec_each (other, &others)
        if (!path_below(places->project, *other))
            protect_state(s, *other);
}

/* Only the running copy, so that another one can still be built in its checkout. */
static int protect_cordon(struct settings *s, struct err *err)
{
    const char *self;
    if (process_binary(s->arena, &self, err) < 0)
        return err_result(err);
    deny(s, self, NULL, 0, "cordon's binary");
    protect(s, path_parent(s->arena, self), CORDON_LIBEXEC, 0, "cordon's proxy");
    protect_states(s);
    deny(s, s->policy.places.runtime, NULL, 0, "cordon's locks and sockets");
    protect(s, "/", SETTINGS_MANAGED_DIR, 0, SETTINGS_MANAGED_DIR);
    return 0;
}

/* The names above cover the usual files; this adds the rest. */
static void protect_sources(struct settings *s)
{
    vec_each (item, &s->sources) {
        const struct source *source = *item;
        bool covered = source->scope == SCOPE_USER || source->scope == SCOPE_PROJECT ||
                       (source->scope == SCOPE_MANAGED && !source->exists);
        /* A pipe, as in --settings <(...), is no file that anyone could change. */
        bool is_stream = text_after(source->file, "/dev/fd/") ||
                         text_after(source->file, "/proc/") || text_is(source->file, "/dev/stdin");
        if (source->file[0] == '/' && !covered && !is_stream)
            protect(s, "/", source->file, 0, settings_show_path(s, source->file));
    }
}

int protect_paths(struct settings *s, struct err *err)
{
    protect_names(s, s->policy.places.project, NAME_BASIC, 0);
    protect_names_below(s);
    if (!s->is_bare) {
        protect_project(s);
        protect_user_files(s);
    }
    protect_git(s);
    protect_sources(s);
    return protect_cordon(s, err);
}
