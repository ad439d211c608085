/* places: where the project, the user's files and cordon's own directories are; and the scratch
 * space that is granted beside the temp directory. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "git/repo.h"
#include "policy/files.h"
#include "settings/stages.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int find_project(struct settings *s, const char *given, struct err *err)
{
    char real[PATH_MAX];
    struct stat st;
    if (given && !realpath(given, real))
        return err_sys(err, "--project %s", given);
    const char *path = given ? arena_strdup(s->arena, real) : path_current(s->arena, err);
    if (!path)
        return err_result(err);
    if (stat(path, &st) < 0)
        return err_sys(err, "look at the project, %s", path);
    if (!S_ISDIR(st.st_mode))
        return err_set(err, ENOTDIR, "--project %s: not a directory", path);
    s->memo = arena_new(s->arena, struct path_memo);
    s->memo->canonical = s->policy.places.project = path;
    return 0;
}

static int find_home(struct settings *s, struct err *err)
{
    const char *home = process_path_variable("HOME", NULL);
    const struct passwd *user = home ? NULL : getpwuid(getuid());
    if (!home && !(user && user->pw_dir[0] == '/'))
        return err_set(err, ENOENT, "cannot find the home directory; set HOME");
    s->policy.places.home = settings_resolve(s, "/", home ? home : user->pw_dir, NULL);
    return 0;
}

/* These keep their links, so that protect_paths can pin them. */
static void find_user_files(struct settings *s)
{
    struct places *places = &s->policy.places;
    const char *config = getenv("CLAUDE_CONFIG_DIR");
    if (config && *config) {
        const char *in_home = text_after(config, "~/");
        s->config_dir = path_join(s->arena, in_home ? places->home : places->project,
                                  in_home ? in_home : config);
        s->claude_state = path_join(s->arena, s->config_dir, ".claude.json");
    } else {
        s->config_dir = path_join(s->arena, places->home, ".claude");
        s->claude_state = path_join(s->arena, places->home, ".claude.json");
    }
    const char *state = process_path_variable("XDG_STATE_HOME", ".local/state");
    s->state_dir = path_join(s->arena, path_join(s->arena, places->home, state), "cordon");
    places->state = settings_resolve(s, "/", s->state_dir, NULL);
    const char *agent = process_path_variable("SSH_AUTH_SOCK", NULL);
    places->ssh_agent = agent ? settings_resolve(s, "/", agent, NULL) : NULL;
}

static const char *name_for(const struct settings *s, const char *path)
{
    uint64_t hash = text_hash(path, strlen(path));
    return arena_printf(s->arena, "cordon-%012" PRIx64,
                        (hash ^ hash >> 48) & UINT64_C(0xffffffffffff));
}

/* Others can write to the base, so nothing below it is resolved: a run refuses a link there. */
static void find_temp(struct settings *s)
{
    struct places *places = &s->policy.places;
    const char *usual = process_path_variable("CLAUDE_CODE_TMPDIR", "/tmp");
    /* Inside another sandbox, only that one's temp directory can be written. */
    const char *base = settings_resolve(
        s, "/", getenv("SANDBOX_RUNTIME") ? process_path_variable("TMPDIR", usual) : usual, NULL);
    const char *own = path_join(s->arena, base, arena_printf(s->arena, "claude-%u", getuid()));
    places->temp = path_join(s->arena, own, name_for(s, places->project));
    places->unclaimed =
        arena_printf(s->arena, "%s/aside/%s", places->state, path_leaf(places->temp));
    places->runtime = path_join(s->arena, own, "cordon-run");
}

static void find_repository(struct settings *s)
{
    struct places *places = &s->policy.places;
    struct git_repo repo = git_repo_find(s->arena, places->project);
    places->git_root = s->main_checkout = repo.root;
    places->git_dir = repo.dir;
    places->git_common = repo.common;
    if (repo.common != repo.dir && text_is(path_leaf(repo.common), ".git"))
        s->main_checkout = path_parent(s->arena, repo.common);
}

int places_find(struct settings *s, const struct settings_request *request, struct err *err)
{
    if (find_project(s, request->project, err) < 0 || find_home(s, err) < 0)
        return err_result(err);
    path_memo_list(s->memo, s->policy.places.home);
    path_memo_list(s->memo, s->policy.places.project);
    find_user_files(s);
    find_temp(s);
    find_repository(s);
    return 0;
}

/* One for each repository, so that a command in one cannot poison the builds of another. */
static const char *cache_name(const struct settings *s)
{
    const struct places *places = &s->policy.places;
    const char *owner = places->project;
    if (places->git_common && !path_below(places->home, s->main_checkout)) {
        bool is_bare =
            places->git_common != places->git_dir && s->main_checkout == places->git_root;
        owner = is_bare ? places->git_common : s->main_checkout;
    }
    return arena_printf(s->arena, "cordon/%s", name_for(s, owner));
}

static const char *place_in_home(struct settings *s)
{
    const struct places *places = &s->policy.places;
    struct strings links = { 0 };
    const char *shelf = settings_resolve(s, places->home, process_cache_dir(), &links);
    if (paths_planted_link(s, &links))
        return NULL;
    /* Nothing below the shelf is resolved: if there is a link, the place it leads to is not
     * granted. */
    const char *place = path_join(s->arena, shelf, cache_name(s));
    bool usable = policy_decide_read(&s->policy, place).verdict == VERDICT_ALLOW &&
                  !path_rules_find(&s->policy.files.deny_write, place) &&
                  !path_below(place, places->project);
    return usable ? place : NULL;
}

static void share_tmp(struct settings *s)
{
    struct file_policy *files = &s->policy.files;
    const struct entry *setting = settings_find(s, KEY_SHARED_TMP, SCOPES_ALL);
    files->shared_tmp = setting && setting->number && !files->disabled;
    if (files->shared_tmp)
        vec_push(s->arena, &files->allow_write,
                 { POLICY_SHARED_TMP, NULL, RULE_OWN_NAMES | RULE_SCRATCH, setting->origin });
}

void places_grant_scratch(struct settings *s)
{
    share_tmp(s);
    struct policy *policy = &s->policy;
    const struct entry *setting = settings_find(s, KEY_TOOL_CACHES, SCOPES_ALL);
    if (s->is_bare || policy->files.disabled || (setting && !setting->number))
        return;
    policy->places.cache = place_in_home(s);
    if (policy->places.cache)
        vec_push(s->arena, &policy->files.allow_write,
                 { policy->places.cache, NULL, 0, origin_built_in("writable", "the tool caches") });
    else
        policy->places.cache = path_join(s->arena, policy->places.temp, "caches");
}
