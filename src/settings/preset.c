#include "settings/preset.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "git/config.h"
#include "policy/files.h"
#include "policy/git_paths.h"
#include "policy/mixed.h"
#include "policy/stores.h"
#include "settings/stages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define GIT_FILE "a login in git's configuration"

enum {
    SUBMODULE_DEPTH_MAX = 32,
    LINK_DEPTH_MAX = 2, /* deeper ones are a tool's own, such as a virtual environment's */
};

/* One place of one store. */
struct site {
    const struct store *store;
    struct path_rule rule;
    struct strings links;
};

struct sites VEC(struct site);

/* `path` is normal. */
static void add_site(const struct settings *s, struct sites *sites, const struct store *store,
                     const char *name, const char *path)
{
    const char *purpose = store->kind == STORE_MIXED ? "its secret is hidden" : "hidden by default";
    struct site site = { store, .rule = { .flags = RULE_SECRET } };
    site.rule.base =
        path_is_unlisted(s->memo, path) ? path : settings_resolve(s, "/", path, &site.links);
    site.rule.origin = origin_built_in(purpose, name);
    /* A history is often a link to /dev/null. */
    if (!path_below(site.rule.base, "/dev") && !path_below(s->policy.places.home, site.rule.base))
        vec_push(s->arena, sites, site);
}

/* A variable that points into the work names something of the work's own, such as a test's keys. */
static bool is_elsewhere(const struct places *places, const char *path)
{
    bool is_work = path_below(path, places->project) && !path_below(places->home, places->project);
    return !is_work && !path_below(places->project, path) && !path_below(path, places->temp) &&
           !path_below(places->temp, path);
}

struct move {
    const char *from, *to;
};

struct moves VEC(struct move);

static struct moves find_moves(const struct settings *s)
{
    struct moves moves = { 0 };
    const struct store_move *move;
    for (size_t i = 0; (move = store_move_at(i)); i++) {
        const char *value = getenv(move->variable);
        const char *between = value && text_is(move->variable, "KUBECONFIG") ? ":" : "";
        for (char *rest = value ? arena_strdup(s->arena, value) : NULL; rest;) {
            const char *to = strsep(&rest, between), *in_home = text_after(to, "~/");
            const char *start = in_home ? s->policy.places.home : s->policy.places.project;
            if (*to)
                vec_push(
                    s->arena, &moves,
                    { move->path, path_join(s->arena, start,
                                            arena_printf(s->arena, "%s%s", in_home ? in_home : to,
                                                         move->below)) });
        }
    }
    return moves;
}

static void add_store(const struct settings *s, struct sites *sites, const struct store *store,
                      const struct moves *moves)
{
    const struct places *places = &s->policy.places;
    for (const char *word = store->paths; *word; word += strspn(word, " ")) {
        size_t len = strcspn(word, " ");
        char *name = arena_alloc(s->arena, len + sizeof "~/");
        const char *path = memcpy(stpcpy(name, "~/"), word, len);
        char *usual = arena_alloc(s->arena, strlen(places->home) + len + sizeof "/");
        stpcpy(stpcpy(usual, places->home[1] ? places->home : ""), name + 1);
        word += len;
        add_site(s, sites, store, name, usual);
        vec_each (move, moves) {
            const char *below = text_after(path, move->from);
            if (!below || (*below && *below != '/'))
                continue;
            const char *moved = path_join(s->arena, move->to, below + (*below == '/'));
            if (is_elsewhere(places, moved) && !text_is(moved, usual))
                add_site(s, sites, store, name, moved);
        }
    }
}

/* A submodule's name may have slashes, and it may have submodules of its own. */
static void add_submodules(const struct settings *s, struct sites *sites, const char *dir,
                           size_t depth_max)
{
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, dir, dir);
    walk.depth_max = depth_max;
    while (walk_next(&walk)) {
        const char *config = path_join(s->arena, walk_path(&walk), "config");
        struct stat st;
        if (walk.depth == 0 || lstat(config, &st) < 0 || !S_ISREG(st.st_mode)) {
            walk_enter(&walk);
            continue;
        }
        add_site(s, sites, store_named("~/.gitconfig"), GIT_FILE, config);
        add_submodules(s, sites, path_join(s->arena, walk_path(&walk), "modules"),
                       depth_max - walk.depth);
    }
}

static struct sites find_sites(const struct settings *s)
{
    struct sites sites = { 0 };
    struct moves moves = find_moves(s);
    const struct store *store;
    path_memo_list(s->memo, settings_resolve(s, s->policy.places.home, ".config", NULL));
    for (size_t i = 0; (store = store_at(i)); i++)
        add_store(s, &sites, store, &moves);
    /* With CLAUDE_CONFIG_DIR, this one moves into the directory. */
    if (!text_is(s->claude_state, path_join(s->arena, s->policy.places.home, ".claude.json")))
        add_site(s, &sites, store_named("~/.claude.json"), "~/.claude.json", s->claude_state);
    vec_each (source, &s->sources)
        if ((*source)->scope == SCOPE_USER && (*source)->sets_variables)
            add_site(s, &sites, store_named("~/.codex/config.toml"),
                     "a login in Claude Code's settings", (*source)->file);
    /* A CI job's checkout has its token there. */
    const char *git = s->policy.places.git_common;
    if (git) {
        add_site(s, &sites, store_named("~/.gitconfig"), GIT_FILE,
                 path_join(s->arena, git, "config"));
        add_submodules(s, &sites, path_join(s->arena, git, "modules"), SUBMODULE_DEPTH_MAX);
    }
    return sites;
}

void preset_find(struct settings *s)
{
    const struct entry *setting = settings_find(s, KEY_PRESET, SCOPES_ALL);
    s->sites = arena_new(s->arena, struct sites);
    if (setting ? setting->number : !s->is_bare)
        *s->sites = find_sites(s);

    vec_each (entry, &s->entries) {
        if (entry->feeds != KEY_ALLOW_READ || !entry_in(entry, SCOPES_REPO))
            continue;
        vec_each (allow, &entry->rules)
            vec_each (site, s->sites)
                if (shadows_rule(&site->rule, allow))
                    entry_drop(entry, DROP_SCOPE,
                               "a project's settings may not reopen a credential store", NULL);
    }
}

static bool names(const struct path_rule *rule, const char *path)
{
    return path_rule_match(rule, path, false) == (ssize_t)strlen(path);
}

static bool is_masked(const struct settings *s, const char *path)
{
    return vec_find(mask, &s->policy.credentials.masks, mask->path && text_is(mask->path, path));
}

/* Whether the user's own entries speak for the whole store. */
static bool is_taken_over(const struct settings *s, const struct site *site)
{
    if (is_masked(s, site->rule.base))
        return true;
    vec_each (allow, &s->policy.files.allow_read) {
        if (!(SCOPE_BIT(allow->origin.scope) & SCOPES_TRUSTED) ||
            !text_ends(allow->origin.key, ".allowRead"))
            continue;
        if (names(allow, site->rule.base))
            return true;
        vec_each (link, &site->links)
            if (names(allow, *link) &&
                text_is(settings_resolve(s, "/", *link, NULL), site->rule.base))
                return true;
    }
    return false;
}

static void hide(struct settings *s, const struct site *site)
{
    struct file_policy *files = &s->policy.files;
    vec_push(s->arena, &files->deny_read, site->rule);
    /* If a link on the way could be replaced, the next run would hide some other place. */
    vec_each (link, &site->links)
        vec_push(s->arena, &files->deny_write, { *link, NULL, RULE_SECRET, site->rule.origin });
}

static bool is_socket(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 && S_ISSOCK(st.st_mode);
}

static void reopen_harmless(struct settings *s, const struct site *site)
{
    const char *dir = site->rule.base, *agent = s->policy.places.ssh_agent;
    struct path_rules *allowed = &s->policy.files.allow_read;
    struct origin origin = origin_built_in("holds no secret", site->rule.origin.text);
    for (char *rest = arena_strdup(s->arena, site->store->open); rest;)
        vec_push(s->arena, allowed,
                 { dir, glob_compile(s->arena, strsep(&rest, " ")), RULE_SECRET, origin });
    /* Who may connect to it is for allowUnixSockets to say. */
    if (agent && path_below(agent, dir) && is_socket(agent))
        vec_push(s->arena, allowed, { agent, NULL, RULE_SECRET, origin });
}

static void follow_link(struct settings *s, const struct site *site, const char *link)
{
    struct site target = { site->store, .rule = site->rule };
    target.rule.base = settings_resolve(s, "/", link, &target.links);
    if (policy_decide_read(&s->policy, link).verdict == VERDICT_ALLOW ||
        is_masked(s, target.rule.base) || is_socket(target.rule.base))
        vec_push(s->arena, &s->policy.files.kept_links, link);
    else if (!path_below(target.rule.base, "/dev") && !path_below(target.rule.base, "/usr/bin") &&
             !path_below(s->policy.places.project, target.rule.base))
        hide(s, &target);
}

/* Those who keep their dotfiles in a repository link them into the store one by one. */
static void follow_links(struct settings *s, const struct site *site)
{
    if (path_known_absent(s->memo, site->rule.base))
        return;
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, site->rule.base, site->rule.base);
    walk.depth_max = LINK_DEPTH_MAX;
    while (walk_next(&walk))
        if (walk.depth > 0 && S_ISLNK(walk_type(&walk)))
            follow_link(s, site, arena_strdup(s->arena, walk_path(&walk)));
        else if (walk.depth == 0 ||
                 (S_ISDIR(walk_type(&walk)) &&
                  policy_decide_read(&s->policy, walk_path(&walk)).verdict != VERDICT_ALLOW))
            walk_enter(&walk);
}

static void add_git_file(struct settings *s, const struct site *site, const char *dir,
                         const char *name)
{
    const char *path = settings_resolve(s, dir, name, NULL);
    bool is_known = vec_find(other, s->sites, text_is(other->rule.base, path));
    if (!is_known)
        add_site(s, s->sites, site->store, GIT_FILE, path);
}

/* Each checkout of the repository in `dir` has a file of its own. */
static void add_worktrees(struct settings *s, const struct site *site, const char *dir)
{
    add_git_file(s, site, dir, "config.worktree");
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, path_join(s->arena, dir, "worktrees"));
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        add_git_file(s, site, dir,
                     arena_printf(s->arena, "worktrees/%s/config.worktree", entry->d_name));
}

/* Git follows includes, and a login can be in any of them. */
static void add_includes(struct settings *s, const struct site *site, const struct buf *text)
{
    struct git_config config = { 0 };
    if (s->sites->len > SETTINGS_ENTRIES_MAX)
        return;
    if (strcasestr(buf_str(text), "worktreeConfig"))
        add_worktrees(s, site, path_parent(s->arena, site->rule.base));
    if (!strcasestr(buf_str(text), "[include"))
        return;
    git_config_parse(s->arena, text, &config);
    vec_each (entry, &config) {
        if (!git_entry_includes(entry))
            continue;
        const char *in_home = text_after(entry->value, "~/");
        add_git_file(s, site,
                     in_home ? s->policy.places.home : path_parent(s->arena, site->rule.base),
                     in_home ? in_home : entry->value);
    }
}

static void blank_secrets(struct settings *s, const struct site *site)
{
    struct credential_policy *credentials = &s->policy.credentials;
    const char *path = site->rule.base;
    AUTO_BUF struct buf text = { 0 }, blank = { 0 };
    int result = path_known_absent(s->memo, path)
                     ? -ENOENT
                     : file_read(AT_FDCWD, path, MIXED_BYTES_MAX, &text);
    add_includes(s, site, &text);
    /* What cannot be searched for secrets is hidden whole. */
    if (result == -EFBIG || memchr(buf_str(&text), '\0', text.len)) {
        hide(s, site);
        return;
    }
    vec_push(s->arena, &credentials->mixed, path);
    if (!mixed_blank(buf_str(&text), &blank))
        return;
    hide(s, site);
    vec_push(s->arena, &credentials->stand_ins, { path, arena_strdup(s->arena, blank.data) });
    /* The broker replaces git's configuration by way of a draft beside it. */
    if (git_paths_role(&s->policy, path, false) == GIT_CONFIG)
        vec_push(s->arena, &s->policy.files.deny_read,
                 { path_parent(s->arena, path), glob_compile(s->arena, FILE_DRAFT_PREFIX "*"),
                   RULE_SECRET, site->rule.origin });
}

void preset_apply(struct settings *s)
{
    if (s->policy.files.disabled)
        return;
    /* What the settings hide stays hidden, with no part reopened. */
    const struct policy stated = s->policy;
    for (size_t i = 0; i < s->sites->len; i++) {
        struct site site = s->sites->items[i];
        if (is_taken_over(s, &site) ||
            policy_decide_read(&stated, site.rule.base).verdict != VERDICT_ALLOW)
            continue;
        if (site.store->kind == STORE_MIXED) {
            blank_secrets(s, &site);
            continue;
        }
        hide(s, &site);
        if (site.store->open)
            reopen_harmless(s, &site);
        if (site.store->kind != STORE_PRIVATE)
            follow_links(s, &site);
    }
}

static bool lies_in(const struct site *site, const char *dir)
{
    bool found = path_below(site->rule.base, dir);
    vec_each (link, &site->links)
        found |= path_below(*link, dir) != NULL;
    return found;
}

static void reopen_site(struct settings *s, const char *path)
{
    struct credential_policy *credentials = &s->policy.credentials;
    struct path_rules denies = { 0 };
    __typeof__(credentials->stand_ins) stand_ins = { 0 };
    struct strings mixed = { 0 };
    vec_each (rule, &s->policy.files.deny_read)
        if (!(rule->flags & RULE_SECRET) || !text_is(rule->base, path))
            vec_push(s->arena, &denies, *rule);
    vec_each (file, &credentials->stand_ins)
        if (!text_is(file->path, path))
            vec_push(s->arena, &stand_ins, *file);
    vec_each (file, &credentials->mixed)
        if (!text_is(*file, path))
            vec_push(s->arena, &mixed, *file);
    s->policy.files.deny_read = denies;
    credentials->stand_ins = stand_ins;
    credentials->mixed = mixed;
}

void preset_reopen(struct settings *s, const char *path)
{
    vec_each (site, s->sites)
        if (lies_in(site, path))
            reopen_site(s, site->rule.base);
}

static bool is_exposed(const struct settings *s, const struct site *site)
{
    const char *path = site->rule.base;
    AUTO_BUF struct buf text = { 0 }, blank = { 0 };
    if (access(path, R_OK) < 0 || policy_decide_read(&s->policy, path).verdict != VERDICT_ALLOW)
        return false;
    vec_each (listed, &s->policy.credentials.files)
        if (path_below(listed->base, path) && !s->policy.files.disabled)
            return false;
    return site->store->kind != STORE_MIXED ||
           (file_read(AT_FDCWD, path, MIXED_BYTES_MAX, &text) == 0 &&
            mixed_blank(buf_str(&text), &blank));
}

struct strings preset_exposed(const struct settings *s)
{
    struct strings found = { 0 };
    struct sites sites = find_sites(s);
    vec_each (site, &sites) {
        AUTO_BUF struct buf shown = { 0 };
        path_abbreviate(&shown, site->rule.base, NULL, s->policy.places.home);
        if (is_exposed(s, site))
            vec_push(s->arena, &found, arena_strdup(s->arena, shown.data));
    }
    return found;
}
