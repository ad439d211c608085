#include "agents/profile.h"

#include "agents/codex.h"
#include "agents/gemini.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo.h"
#include "policy/hosts.h"
#include "settings/preset.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ACTIVE_VARIABLE "CORDON_AGENT"

enum {
    SLUG_MAX = 200 /* Claude Code cuts a longer name here, and adds a hash */
};

struct profile {
    struct settings_profile base;
    const struct agent *agent;
    const char *session, *worktree, *socket;
    bool is_confined;
};

/* Protects where the path lands, and pins the links on the way. */
static void protect(struct settings *s, const char *dir, const char *name)
{
    struct strings paths = { 0 };
    const char *target = path_resolve(s->arena, dir, name, &paths);
    vec_push(s->arena, &paths, target);
    struct origin origin =
        origin_built_in("protected path", settings_show_path(s, path_join(s->arena, dir, name)));
    vec_each (path, &paths)
        vec_push(s->arena, &s->policy.files.deny_write, { *path, NULL, RULE_PROTECTED, origin });
}

static void protect_control(struct settings *s, const struct agent *agent, const char *dir)
{
    struct strings names = agent_list(s->arena, agent->profile.control);
    vec_each (name, &names)
        protect(s, dir, *name);
}

static void protect_agent(struct settings *s, const struct agent *agent)
{
    /* Every policy protects Claude Code's. */
    if (agent->id == AGENT_CLAUDE)
        return;
    const char *project = s->policy.places.project;
    protect_control(s, agent, path_resolve(s->arena, "/", agent_dir(agent, s), NULL));
    protect_control(s, agent, path_resolve(s->arena, project, agent->project_dir, NULL));
    if (agent->id == AGENT_GEMINI && !gemini_ignores_env(s))
        protect(s, project, ".env");
    if (agent->id == AGENT_OPENCODE) {
        protect(s, project, "opencode.json");
        protect(s, project, "opencode.jsonc");
    }
}

/* What the settings say of the checkout that the agent started in holds for the worktree too. */
static void copy_rules(struct settings *s, struct path_rules *rules, const char *worktree)
{
    for (size_t i = 0, count = rules->len; i < count; i++) {
        struct path_rule rule = rules->items[i];
        const char *rest = path_below(rule.base, s->policy.places.git_root);
        if (!rest || path_below(rule.base, worktree) || text_is(rest, ".git"))
            continue;
        rule.base = path_join(s->arena, worktree, rest);
        vec_push(s->arena, rules, rule);
    }
}

/* The settings stay the project's: the model can choose what a worktree's files say. */
static void enter_worktree(struct settings *s, const char *worktree)
{
    struct policy *policy = &s->policy;
    bool has_git_dir = false;
    const struct path_rules grants = policy->files.allow_write;
    const struct path_rule moved = { worktree, NULL, 0,
                                     origin_built_in("writable", "the worktree") };
    policy->files.allow_write = (struct path_rules){ 0 };
    vec_each (rule, &grants) {
        bool is_project = !rule->origin.file && text_is(rule->base, policy->places.project);
        vec_push(s->arena, &policy->files.allow_write, is_project ? moved : *rule);
        has_git_dir |= !is_project && text_is(rule->base, policy->places.git_common);
    }
    if (!has_git_dir)
        vec_push(s->arena, &policy->files.allow_write,
                 { policy->places.git_common, NULL, 0,
                   origin_built_in("writable", "the repository's git directory") });
    struct path_rules *lists[] = { &policy->files.deny_write,   &policy->files.deny_read,
                                   &policy->files.allow_read,   &policy->commands.deny.read,
                                   &policy->commands.deny.edit, &policy->commands.ask.read,
                                   &policy->commands.ask.edit };
    for (size_t i = 0; i < COUNT(lists); i++)
        copy_rules(s, lists[i], worktree);
    policy->commands.working_dirs.items[0] = worktree;
}

static void freeze_checkout(struct settings *s, const char *git_dir)
{
    struct strings names = agent_list(s->arena, "HEAD index index.lock");
    vec_each (name, &names)
        vec_push(
            s->arena, &s->policy.files.deny_write,
            { path_join(s->arena, git_dir, *name), NULL, RULE_PROTECTED,
              origin_built_in("protected path", "a checkout other than the agent's worktree") });
}

/* In a worktree Claude Code refuses to run git in the repository's other checkouts, but only where
 * it sees that in the line. */
static void isolate_worktree(struct settings *s, const char *own, const char *common)
{
    if (!own || text_is(own, common))
        return;
    const char *others = path_join(s->arena, common, "worktrees");
    freeze_checkout(s, common);
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, others);
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (!text_is(entry->d_name, path_leaf(own)))
            freeze_checkout(s, path_join(s->arena, others, entry->d_name));
}

static int apply_to_call(const struct settings_profile *base, struct settings *s, struct err *err)
{
    const struct profile *profile = (const struct profile *)base;
    const struct places *places = &s->policy.places;
    const char *git_dir = places->git_dir;
    protect_agent(s, profile->agent);
    if (profile->worktree) {
        struct git_repo repo =
            git_repo_find(s->arena, path_resolve(s->arena, "/", profile->worktree, NULL));
        if (!repo.common || !places->git_common || !text_is(repo.common, places->git_common))
            return err_set(err, EINVAL, "%s is not a worktree of the project's repository",
                           profile->worktree);
        git_dir = repo.dir;
        enter_worktree(s, repo.root);
    }
    if (profile->agent->id == AGENT_CLAUDE)
        isolate_worktree(s, git_dir, places->git_common);
    s->policy.agents_terminal = true;
    if (profile->is_confined) {
        s->policy.commands.excluded.len = 0;
        s->policy.commands.strict = true;
    }
    const char *scratch = agent_scratch(profile->agent, s, profile->session);
    if (scratch)
        vec_push(s->arena, &s->policy.files.allow_write,
                 { scratch, NULL, RULE_SCRATCH,
                   origin_built_in("writable", "the agent's scratch directory") });
    return 0;
}

const struct settings_profile *profile_for_call(struct arena *arena, const struct agent *agent,
                                                const char *session, const char *worktree,
                                                bool is_confined)
{
    struct profile *profile = arena_new(arena, struct profile);
    *profile = (struct profile){ { apply_to_call },
                                 .agent = agent,
                                 .session = session,
                                 .worktree = worktree,
                                 .is_confined = is_confined };
    return &profile->base;
}

/* The patterns for what Claude Code keeps under `projects` for this one: its own name, its main
 * checkout's, which has the memory, and those of the worktrees that the agent makes. */
static struct strings own_slugs(const struct settings *s)
{
    const char *project = s->policy.places.project;
    const char *main = s->main_checkout ? s->main_checkout : project;
    const char *dirs[] = { project, main };
    struct strings patterns = { 0 };
    for (size_t i = 0; i < COUNT(dirs); i++) {
        const char *slug = agent_slug(s->arena, dirs[i]);
        vec_push(s->arena, &patterns,
                 strlen(slug) > SLUG_MAX ? arena_printf(s->arena, "%.*s-*", SLUG_MAX, slug) : slug);
    }
    vec_push(s->arena, &patterns,
             arena_printf(s->arena, "%s--claude-worktrees-*", agent_slug(s->arena, main)));
    return patterns;
}

static bool matches_any(const struct strings *patterns, const char *name)
{
    return vec_find(pattern, patterns, glob_match_name(*pattern, name, strlen(name), false));
}

/* No grant beats a deny, so the rule for the whole directory gives way to one for each thing in
 * it that is not state. */
static int protect_all_but_state(struct settings *s, const char *dir, const struct strings *state,
                                 struct err *err)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, dir);
    if (!listing && errno != ENOENT)
        return err_sys(err, "list %s, to protect what is in it", dir);

    struct path_rules kept = { 0 };
    vec_each (rule, &s->policy.files.deny_write)
        if (!(rule->flags & RULE_PROTECTED) || rule->glob || !text_is(rule->base, dir))
            vec_push(s->arena, &kept, *rule);
    s->policy.files.deny_write = kept;

    if (!listing)
        return 0;
    for (struct dirent *entry; (entry = dir_next(listing));)
        if (!matches_any(state, entry->d_name))
            protect(s, dir, entry->d_name);
    return errno ? err_sys(err, "list %s, to protect what is in it", dir) : 0;
}

static void hide_foreign(struct settings *s, const char *dir, const char *name)
{
    struct path_rule rule = { path_join(s->arena, dir, name), NULL, RULE_PROTECTED,
                              origin_built_in("protected path",
                                              "what the agent keeps of another project") };
    vec_push(s->arena, &s->policy.files.deny_read, rule);
    vec_push(s->arena, &s->policy.files.deny_write, rule);
}

/* Gemini CLI marks each project's directory with the project's path. */
static bool is_foreign(const struct settings *s, const struct agent *agent,
                       const struct strings *slugs, DIR *listing, const char *name)
{
    if (agent->id == AGENT_CLAUDE)
        return !matches_any(slugs, name);
    AUTO_BUF struct buf root = { 0 };
    return file_read(dirfd(listing), arena_printf(s->arena, "%s/.project_root", name), PATH_MAX,
                     &root) == 0 &&
           !text_is(buf_str(&root), s->policy.places.project);
}

static int hide_other_projects(struct settings *s, const struct agent *agent, const char *dir,
                               struct err *err)
{
    struct strings names = agent_list(s->arena, agent->profile.by_project);
    struct strings slugs = own_slugs(s);
    vec_each (name, &names) {
        const char *path = path_resolve(s->arena, dir, *name, NULL);
        AUTO_DIR DIR *listing = dir_open(AT_FDCWD, path);
        for (struct dirent *entry; listing && (entry = dir_next(listing));)
            if (is_foreign(s, agent, &slugs, listing, entry->d_name))
                hide_foreign(s, path, entry->d_name);
        if (errno && errno != ENOENT)
            return err_sys(err, "list %s, to hide other projects", path);
    }
    return 0;
}

static void grant_state(struct settings *s, const char *dir, const struct strings *patterns)
{
    vec_each (name, patterns) {
        bool is_glob = glob_has_wildcard(*name);
        vec_push(s->arena, &s->policy.files.allow_write,
                 { is_glob ? dir : path_join(s->arena, dir, *name),
                   is_glob ? glob_compile(s->arena, *name) : NULL, RULE_SCRATCH,
                   origin_built_in("writable", "the agent's state") });
    }
}

static int open_state(struct settings *s, const struct agent *agent, const char *dir,
                      struct err *err)
{
    struct file_policy *files = &s->policy.files;
    struct strings state = agent_list(s->arena, agent->profile.state);
    struct strings frozen = agent_list(s->arena, agent->profile.frozen);
    if (protect_all_but_state(s, dir, &state, err) < 0)
        return err_result(err);
    protect_control(s, agent, dir);
    preset_reopen(s, dir);
    if (agent->id == AGENT_CLAUDE)
        preset_reopen(s, path_resolve(s->arena, "/", s->claude_state, NULL));
    struct strings granted = { 0 };
    vec_each (name, &state)
        if (agent->id != AGENT_CLAUDE || !text_is(*name, agent->profile.by_project))
            vec_push(s->arena, &granted, *name);
    grant_state(s, dir, &granted);
    if (agent->id == AGENT_CLAUDE) {
        struct strings own = own_slugs(s);
        grant_state(s, path_join(s->arena, dir, agent->profile.by_project), &own);
    }
    vec_each (name, &frozen)
        vec_push(s->arena, &files->deny_write,
                 { path_join(s->arena, dir, *name), glob_compile(s->arena, "*"),
                   RULE_PROTECTED | RULE_IF_EXISTING,
                   origin_built_in("protected path", "the state of another session") });
    return hide_other_projects(s, agent, dir, err);
}

/* HOST:PORT of an http or https URL; NULL for anything else. */
static const char *server_of(struct arena *arena, const char *url)
{
    const char *plain = text_after(url, "http://"), *rest = text_after(url, "https://");
    rest = rest ? rest : plain;
    if (!rest)
        return NULL;
    const char *server = arena_strndup(arena, rest, strcspn(rest, "/?#"));
    server = strchr(server, '@') ? strrchr(server, '@') + 1 : server;
    struct host_entry entry;
    if (host_entry_parse(server, VERDICT_ALLOW, &entry) || entry.kind != HOST_EXACT)
        return NULL;
    return entry.port ? server : arena_printf(arena, "%s:%d", server, plain ? 80 : 443);
}

static void open_hosts(struct settings *s, const struct agent *agent)
{
    const struct agent_profile *profile = &agent->profile;
    if (settings_find_true(s, KEY_MANAGED_DOMAINS_ONLY, SCOPES_ALL))
        return;
    struct strings hosts = agent_list(s->arena, profile->hosts);
    const char *url = profile->url_variable ? getenv(profile->url_variable) : NULL;
    const char *configured = agent->id == AGENT_CODEX ? codex_server(s) : NULL;
    if (configured)
        url = configured;
    const char *server = url ? server_of(s->arena, url) : NULL;
    if (server)
        vec_push(s->arena, &hosts, server);
    vec_each (host, &hosts)
        vec_push(s->arena, &s->policy.net.allow,
                 { *host, origin_built_in("the agent's API", *host) });
}

static const char *canonical_dir(const struct settings *s, const struct agent *agent)
{
    return path_resolve(s->arena, "/", agent_dir(agent, s), NULL);
}

static void show_in_image(struct settings *s, const char *path)
{
    struct strings *shown = &s->policy.boundary.image.agents_files;
    const char *target = path_resolve(s->arena, "/", path, shown);
    vec_push(s->arena, shown, target);
}

/* Without its settings the agent would drop their rules, and so would its hook. */
static void show_settings(struct settings *s, const struct agent *agent)
{
    show_in_image(s, agent_dir(agent, s));
    if (agent->managed_dir)
        show_in_image(s, agent->managed_dir);
    if (agent->id == AGENT_CLAUDE)
        show_in_image(s, s->claude_state);
    vec_each (source, &s->sources)
        if ((*source)->dir && (*source)->exists)
            show_in_image(s, (*source)->file);
}

static int apply_to_agent(const struct settings_profile *base, struct settings *s, struct err *err)
{
    const struct profile *profile = (const struct profile *)base;
    const struct agent *agent = profile->agent;
    if (!agent->profile.state)
        return err_set(err, EINVAL,
                       "--agent: there is no profile for %s; leave the flag out, and allow its "
                       "state and hosts in the settings",
                       agent->title);
    protect_agent(s, agent);
    if (open_state(s, agent, canonical_dir(s, agent), err) < 0)
        return err_result(err);
    open_hosts(s, agent);
    if (s->policy.boundary.image.name)
        show_settings(s, agent);
    vec_push(s->arena, &s->policy.net.unix_sockets,
             { path_join(s->arena, s->policy.places.temp, profile->socket), NULL, 0,
               origin_built_in("socket", "this run's report") });
    /* It dials hosts that it does without, while it draws on the terminal. */
    s->policy.agents_terminal = agent->id == AGENT_CODEX;
    s->policy.limits.is_whole_agent = agent->profile.prefix_variable != NULL;
    struct strings routine = agent_list(s->arena, agent->profile.routine);
    vec_each (name, &routine)
        vec_push(s->arena, &s->policy.ignore,
                 { "*", *name, origin_built_in("the agent's routine", *name) });
    return 0;
}

const struct settings_profile *profile_for_agent(struct arena *arena, const struct agent *agent,
                                                 const char *socket)
{
    struct profile *profile = arena_new(arena, struct profile);
    *profile = (struct profile){ { apply_to_agent }, .agent = agent, .socket = socket };
    return &profile->base;
}

int profile_prepare(const struct settings *settings, const struct agent *agent, struct err *err)
{
    if (dir_create(canonical_dir(settings, agent), 0700, err) < 0)
        return err_result(err);
    const char *temp = agent->profile.temp_variable;
    if (setenv(ACTIVE_VARIABLE, agent->name, 1) < 0 ||
        (temp && setenv(temp, settings->policy.places.temp, 1) < 0))
        return err_sys(err, "set the agent's variables");
    return 0;
}

/* The variable alone could have been left in a shell's start-up file. */
bool profile_is_active(void)
{
    return getenv(ACTIVE_VARIABLE) &&
           (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || access(GUEST_DIR, F_OK) == 0) &&
           prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 2;
}

bool profile_is_notebook(const struct settings *settings, const struct agent *agent,
                         const char *path)
{
    const char *rest = path_below(path, canonical_dir(settings, agent));
    if (!rest)
        return false;
    const char *project = agent->id == AGENT_CLAUDE ? text_after(rest, "projects/") : NULL;
    if (project) {
        struct strings own = own_slugs(settings);
        return matches_any(&own, arena_strndup(settings->arena, project, strcspn(project, "/")));
    }
    return agent->profile.notes &&
           text_among(arena_strndup(settings->arena, rest, strcspn(rest, "/")),
                      agent->profile.notes);
}
