/* build: the entries in force become the policy. */
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "record/denial.h"
#include "settings/stages.h"

#include <errno.h>

static void add_text(struct settings *s, struct text_rules *list, const struct entry *entry)
{
    vec_push(s->arena, list, { entry->value, entry->origin });
}

static void add_paths(struct settings *s, struct path_rules *list, const struct entry *entry)
{
    vec_each (rule, &entry->rules)
        vec_push(s->arena, list, *rule);
}

/* If a link on the way could be replaced, the next run would deny some other place. */
static void add_deny(struct settings *s, struct path_rules *list, const struct entry *entry)
{
    add_paths(s, list, entry);
    vec_each (link, &entry->links)
        vec_push(s->arena, &s->policy.files.deny_write, { *link, NULL, 0, entry->origin });
}

static struct permission_rules *permission_list(struct policy *policy, const struct entry *entry)
{
    struct command_policy *commands = &policy->commands;
    return entry->key == KEY_ALLOW ? &commands->allow
           : entry->key == KEY_ASK ? &commands->ask
                                   : &commands->deny;
}

static void add_list_entry(struct settings *s, const struct entry *entry)
{
    struct policy *p = &s->policy;
    if (entry->key == KEY_CREDENTIAL_FILES)
        add_paths(s, &p->credentials.files, entry);
    switch (entry->feeds) {
        /* clang-format off */
    case KEY_ALLOW_WRITE:          add_paths(s, &p->files.allow_write, entry); break;
    case KEY_DENY_WRITE:           add_deny(s, &p->files.deny_write, entry); break;
    case KEY_DENY_READ:            add_deny(s, &p->files.deny_read, entry); break;
    case KEY_UNIX_SOCKETS:         add_paths(s, &p->net.unix_sockets, entry); break;
    case KEY_ALLOWED_DOMAINS:      add_text(s, &p->net.allow, entry); break;
    case KEY_ASKED_DOMAINS:        add_text(s, &p->net.ask, entry); break;
    case KEY_DENIED_DOMAINS:       add_text(s, &p->net.deny, entry); break;
    case KEY_DENIED_RESOLVED:  add_text(s, &p->net.deny_resolved, entry); break;
    case KEY_CREDENTIAL_VARIABLES: add_text(s, &p->credentials.deny_env, entry); break;
    case KEY_EXCLUDED_COMMANDS:    add_text(s, &p->commands.excluded, entry); break;
    case KEY_BASH_RULES:           add_text(s, &permission_list(p, entry)->bash, entry); break;
    case KEY_READ_RULES:           add_paths(s, &permission_list(p, entry)->read, entry); break;
    case KEY_EDIT_RULES:           add_paths(s, &permission_list(p, entry)->edit, entry); break;
        /* clang-format on */
    case KEY_ALLOW_READ:
        add_paths(s, &p->files.allow_read, entry);
        vec_each (link, &entry->links)
            vec_push(s->arena, &p->files.kept_links, *link);
        break;
    case KEY_ADDITIONAL_DIRECTORIES:
        vec_push(s->arena, &p->commands.working_dirs, entry->rules.items[0].base);
        break;
    case KEY_IGNORE_VIOLATIONS:
        vec_push(s->arena, &p->ignore, { entry->group, entry->value, entry->origin });
        break;
    default:
        break;
    }
}

static unsigned scalar(const struct settings *s, enum key key, unsigned fallback)
{
    const struct entry *entry = settings_find(s, key, SCOPES_ALL);
    return entry ? entry->number : fallback;
}

static const struct origin *find_strict_hosts(const struct settings *s)
{
    const struct entry *entry = settings_find_true(s, KEY_MANAGED_DOMAINS_ONLY, SCOPES_ALL);
    if (!entry)
        entry = settings_find_true(s, KEY_STRICT_ALLOWLIST, SCOPES_ALL);
    return entry ? &entry->origin : NULL;
}

static void set_scalars(struct settings *s)
{
    struct policy *p = &s->policy;
    p->fail_if_unavailable = scalar(s, KEY_FAIL_IF_UNAVAILABLE, false);
    p->commands.split_lines = scalar(s, KEY_SPLIT_LINES, false);
    p->user_namespaces = scalar(s, KEY_USER_NAMESPACES, false);
    p->audit_syslog = scalar(s, KEY_AUDIT_SYSLOG, false);
    p->weaker_nested = scalar(s, KEY_WEAKER_NESTED, false);

    p->files.disabled = scalar(s, KEY_FILES_DISABLED, false);
    p->files.open_git_config = scalar(s, KEY_ALLOW_GIT_CONFIG, false);

    p->net.strict = find_strict_hosts(s);
    p->net.all_unix_sockets = scalar(s, KEY_ALL_UNIX_SOCKETS, false);
    p->net.local_binding = scalar(s, KEY_LOCAL_BINDING, false);
    p->net.http_proxy_port = (uint16_t)scalar(s, KEY_HTTP_PROXY_PORT, 0);
    p->net.socks_proxy_port = (uint16_t)scalar(s, KEY_SOCKS_PROXY_PORT, 0);

    const struct entry *owner = settings_find(s, KEY_EXCLUSION_OWNER, SCOPES_ALL);
    p->commands.exclusion_owner = owner ? owner->value : NULL;
    p->commands.auto_allow = scalar(s, KEY_AUTO_ALLOW, true) && !s->scrubbed;
    p->commands.strict = !scalar(s, KEY_ALLOW_UNSANDBOXED, true);
    p->commands.read_block = scalar(s, KEY_READ_BLOCK, false);
}

static int set_mode(struct settings *s, const char *asked, struct err *err)
{
    enum mode *mode = &s->policy.mode;
    *mode = scalar(s, KEY_DEFAULT_MODE, MODE_DEFAULT);
    if (asked && !mode_parse(asked, mode))
        return err_set(err, EINVAL,
                       "--permission-mode: \"%s\" is not default, acceptEdits, plan, auto, "
                       "dontAsk or bypassPermissions",
                       asked);
    if (*mode != MODE_BYPASS && *mode != MODE_AUTO)
        return 0;
    const struct entry *ban =
        settings_find(s, *mode == MODE_BYPASS ? KEY_DISABLE_BYPASS : KEY_DISABLE_AUTO, SCOPES_ALL);
    if (ban) {
        const char *message = arena_printf(
            s->arena, "the mode %s is forbidden, so the default mode applies", mode_name(*mode));
        note_add(s, (struct note){ "mode-forbidden", false, true, ban->origin, message,
                                   "choose another mode" });
        *mode = MODE_DEFAULT;
    }
    return 0;
}

static void grant(struct settings *s, const char *what, const char *path)
{
    vec_push(s->arena, &s->policy.files.allow_write,
             { path, NULL, 0, origin_built_in("writable", what) });
}

/* Git keeps its objects and index outside a linked worktree, a submodule or a subdirectory.
 * A `.git` that is a symlink could lead anywhere, and one in $HOME holds the user's dotfiles. */
static void grant_git_dir(struct settings *s)
{
    const struct places *places = &s->policy.places;
    if (!places->git_common || path_below(places->git_common, places->project) ||
        text_is(places->git_root, places->home))
        return;
    struct strings links = { 0 };
    settings_resolve(s, places->git_root, ".git", &links);
    if (links.len == 0)
        grant(s, "the repository's git directory", places->git_common);
}

/* The home directory has the programs, keys and start-up files that the host trusts. */
static void grant_project(struct settings *s)
{
    const struct places *places = &s->policy.places;
    if (!path_below(places->home, places->project)) {
        grant(s, "the project", places->project);
        grant_git_dir(s);
        return;
    }
    note_add(s,
             (struct note){ .code = "home-as-project",
                            .origin = origin_built_in("the project", places->project),
                            .message = "the home directory, or one above it, is not made writable",
                            .fix = DENIAL_NAME_A_PROJECT });
}

static int check_version(const struct entry *entry, struct err *err)
{
    const char *wanted = entry->value;
    if (!*wanted || wanted[strspn(wanted, "0123456789.")])
        return err_set(err, EINVAL, "%s: %s: \"%.40s\" is not a version, such as \"1.2.0\"",
                       entry->origin.file, entry->origin.key, wanted);
    if (strverscmp(CORDON_VERSION, wanted) >= 0)
        return 0;
    return err_set(err, EOPNOTSUPP, "%s: %s asks for cordon %.40s, and this is %s; upgrade it",
                   entry->origin.file, entry->origin.key, wanted, CORDON_VERSION);
}

/* The keys that fit one policy to many machines: minVersion, contact and passEnv. */
static int read_team_keys(struct settings *s, struct err *err)
{
    struct policy *policy = &s->policy;
    const struct entry *contact = settings_find(s, KEY_CONTACT, SCOPES_ALL);
    policy->contact = contact ? contact->value : NULL;
    vec_each (entry, &s->entries) {
        /* Every scope's minimum counts, and one that cannot be read stops the run too. */
        if (entry->key == KEY_MIN_VERSION && check_version(entry, err) < 0)
            return err_result(err);
        vec_each (list, &policy->credentials.pass_env)
            if (entry->key == KEY_PASS_ENV && !entry->drop &&
                entry->origin.file == list->origin.file)
                vec_push(s->arena, &list->patterns, entry->value);
    }
    return 0;
}

int build_policy(struct settings *s, const struct settings_request *request, struct err *err)
{
    const struct places *places = &s->policy.places;
    vec_push(s->arena, &s->policy.commands.working_dirs, places->project);
    if (!s->is_bare)
        grant_project(s);
    grant(s, "the temp directory", places->temp);

    vec_each (entry, &s->entries)
        if (!entry->drop)
            add_list_entry(s, entry);
    set_scalars(s);
    if (s->is_bare)
        s->dialect->build(s);
    limits_build(s);
    termination_build(s);
    request_rules_build(s);
    asking_build(s);
    undo_build(s);
    if (read_team_keys(s, err) < 0)
        return err_result(err);
    masks_build(s);
    return set_mode(s, request->permission_mode, err);
}
