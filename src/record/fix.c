#include "record/fix.h"

#include "base/buf.h"
#include "base/glob.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/stores.h"
#include "record/draft.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define AS_GLOB " --glob"
#define SYSTEM_DIRS                                                                                \
    "/bin /boot /dev /etc /home /lib /lib64 /nix /opt /proc /root /run /sbin /snap /sys /tmp "     \
    "/usr /var"
#define USE_TMPDIR                                                                                 \
    "write in $TMPDIR instead. For a tool that insists on /tmp, the user can set "                 \
    "{\"cordon\": {\"sharedTmp\": true}} in ~/.claude/settings.json"

const struct decision fix_ungranted = { .verdict = VERDICT_DENY,
                                        .liftable = true,
                                        .cause = CAUSE_UNGRANTED };

/* Keeps a leading "~/" outside the quotes, so that the line works when pasted. */
static const char *allow_command(struct arena *arena, const char *kind, const char *value)
{
    AUTO_BUF struct buf line = { 0 };
    const char *in_home = text_after(value, "~/");
    buf_printf(&line, "cordon allow %s %s", kind, in_home ? "~/" : "");
    text_shell_quote(&line, in_home ? in_home : value);
    return arena_strdup(arena, line.data);
}

void fix_for_decision(struct arena *arena, const struct decision *decision, const char *kind,
                      const char *value, struct denial *denial)
{
    const struct wording *words = blocked_wording(decision->cause);
    const struct origin *rule = decision->rule;
    if (decision->verdict == VERDICT_ALLOW)
        return;
    if (words->fix)
        denial->fix = words->fix;
    else if (decision->liftable)
        denial_set_fix(denial, text_is(kind, "write") ? FIX_GRANT_WRITE : FIX_COMMAND,
                       allow_command(arena, kind, value));
    else if (rule && rule->file)
        denial_set_fix(denial, FIX_REMOVE_RULE,
                       arena_printf(arena, "remove \"%s\" from %s", rule->text, denial->source));
    else if (rule)
        denial->fix = NO_SETTING_LIFTS;
}

void fix_for_host(struct arena *arena, const struct decision *decision, const char *entry,
                  struct denial *denial)
{
    fix_for_decision(arena, decision, "domain", entry, denial);
    if (decision->reason == host_needs_termination)
        denial->fix = "a rule on some requests closes the host unless cordon can read them: set "
                      "sandbox.network.tlsTerminate, without the host in its excludeDomains";
}

bool fix_is_shared(const struct places *places, const char *dir)
{
    const char *in_home = path_below(dir, places->home);
    return path_below(places->home, dir) || text_among(dir, "/tmp /var/tmp") ||
           (in_home && text_among(in_home, ".cache .config .local .local/share .local/state"));
}

/* A tool's cache is granted whole: one file at a time would only lead to the next denial. */
static const char *tool_directory(struct arena *arena, const char *home, const char *path)
{
    static const char *const shelves[] = { ".cache", ".local/share", ".local/state" };
    const char *in_tmp = text_after(path, POLICY_SHARED_TMP "/.");
    const char *top =
        in_tmp ? arena_strndup(arena, path, (size_t)(strchrnul(in_tmp, '/') - path)) : NULL;
    if (top && !path_below(home, top))
        return top;
    for (size_t i = 0; i < COUNT(shelves); i++) {
        const char *rest = path_below(path, path_join(arena, home, shelves[i]));
        if (rest && *rest)
            return arena_strndup(arena, path, (size_t)(rest - path) + strcspn(rest, "/"));
    }
    return path;
}

/* Work in a checkout goes on to its index and objects, so it is granted whole too. */
static const char *unit_of_work(struct arena *arena, const struct places *places, const char *path)
{
    for (const char *dir = path; !fix_is_shared(places, dir); dir = path_parent(arena, dir))
        if (access(path_join(arena, dir, ".git"), F_OK) == 0)
            return dir;
    return tool_directory(arena, places->home, path);
}

/* For a credential store: a way to use the secret without seeing it, or NULL. */
static const char *narrower_fix(struct arena *arena, const struct places *places,
                                const struct origin *rule, const char *path, const char *shown)
{
    const struct store *store = rule && !rule->file ? store_named(rule->text) : NULL;
    switch (store ? store->kind : STORE_PRIVATE) {
    case STORE_SSH:
        if (!places->ssh_agent)
            return "load the key into ssh-agent, and run: cordon allow socket \"$SSH_AUTH_SOCK\"";
        return arena_printf(arena, "let it use your ssh-agent: %s",
                            allow_command(arena, "socket", places->ssh_agent));
    case STORE_GNUPG:
        return "let it use your gpg-agent: "
               "cordon allow socket \"$(gpgconf --list-dirs agent-socket)\"";
    case STORE_TOKENS:
    case STORE_MIXED:
        return arena_printf(
            arena,
            "mask %s%s in sandbox.credentials.files, so that only its hosts get the "
            "secret",
            access(arena_printf(arena, "%s/", path), F_OK) ? "" : "the file of secrets under ",
            shown);
    default:
        return NULL;
    }
}

static bool host_runs(struct arena *arena, const char *home, const char *grant)
{
    for (size_t i = 0; store_startup_file(i); i++) {
        const char *file = path_join(arena, home, store_startup_file(i));
        if (path_below(grant, file) || path_below(file, grant) ||
            path_below(path_resolve(arena, "/", file, NULL), grant))
            return true;
    }
    const char *search = getenv("PATH");
    char *dirs = arena_printf(arena, "%s:%s/.local/bin:%s/bin", search ? search : "", home, home);
    for (const char *dir; (dir = strsep(&dirs, ":"));)
        if (dir[0] == '/' && dir[1]) {
            dir = path_resolve(arena, "/", dir, NULL);
            if (text_is(path_parent(arena, grant), dir) || path_below(dir, grant))
                return true;
        }
    return false;
}

bool fix_may_grow_to(struct arena *arena, const struct places *places, const char *dir)
{
    if (fix_is_shared(places, dir) || path_depth(dir) < 2 || access(dir, F_OK) < 0 ||
        (places->project && path_below(places->project, dir)) ||
        host_runs(arena, places->home, dir))
        return false;
    /* A dot-directory is some tool's, and a bare repository has hooks. */
    for (; dir[1] && !text_is(dir, places->home); dir = path_parent(arena, dir))
        if (*path_leaf(dir) == '.' || text_among(dir, SYSTEM_DIRS) ||
            access(path_join(arena, dir, "HEAD"), F_OK) == 0)
            return false;
    return true;
}

/* Whether the name in /tmp that `path` is, or lies in, is still to be made. */
static bool is_new_in_tmp(struct arena *arena, const char *path)
{
    const char *name = text_after(path, POLICY_SHARED_TMP "/");
    return name && !text_after(name, "claude") &&
           access(arena_strndup(arena, path, (size_t)(strchrnul(name, '/') - path)), F_OK) < 0;
}

static const char *and_also(struct arena *arena, const struct places *places, const char *command,
                            const char *grant)
{
    const char *other = allow_command(arena, "write", path_show(arena, grant, NULL, places->home));
    return arena_printf(arena, "%s %s", command, text_after(other, DENIAL_ALLOW_WRITE));
}

/* The bare repository whose objects or refs hold `path`, or NULL. */
static const char *pushed_to(struct arena *arena, const char *path)
{
    for (; path[1]; path = path_parent(arena, path))
        if (text_among(path_leaf(path), "objects refs") &&
            access(path_join(arena, path_parent(arena, path), "HEAD"), F_OK) == 0)
            return path_parent(arena, path);
    return NULL;
}

static void warn_if_host_runs(struct arena *arena, const struct places *places, const char *grant,
                              struct denial *denial)
{
    if (!fix_is_shared(places, grant) && host_runs(arena, places->home, grant))
        denial_set_fix(
            denial, FIX_ADVICE_OR_COMMAND,
            arena_printf(arena,
                         "the host runs what is there, so make the change outside the sandbox; "
                         "or, at that risk: %s",
                         denial->fix));
}

static void advise_on_grant(struct arena *arena, const struct places *places, const char *grant,
                            struct denial *denial)
{
    const char *dir = path_parent(arena, grant), *name = path_leaf(grant);
    /* Its lock files, `.#lk…` and `….lock`, and not its configuration, which names programs. */
    if (text_is(path_leaf(dir), ".gnupg") &&
        (text_after(name, ".#lk") || text_ends(name, ".lock"))) {
        const char *command = allow_command(arena, "write", path_join(arena, dir, "*[.#]l[ko]*"));
        denial_set_fix(denial, FIX_GRANT_GLOB, arena_printf(arena, "%s" AS_GLOB, command));
        return;
    }
    if (is_new_in_tmp(arena, grant)) {
        denial_set_fix(denial, FIX_USE_TMPDIR, USE_TMPDIR);
        return;
    }
    /* All that a push writes, and not the hooks. */
    const char *bare = pushed_to(arena, grant);
    if (bare) {
        static const char *const parts[] = { "objects", "refs", "HEAD.lock", "packed-refs.lock" };
        denial->fix = "cordon allow write";
        for (size_t i = 0; i < COUNT(parts); i++)
            denial->fix = and_also(arena, places, denial->fix, path_join(arena, bare, parts[i]));
        return;
    }
    const char *partner = fix_is_shared(places, dir) ? draft_partner(arena, grant) : NULL;
    if (partner && !fix_is_shared(places, partner)) {
        denial->fix = and_also(arena, places, denial->fix, partner);
        warn_if_host_runs(arena, places, partner, denial);
        if (denial->fix_kind != FIX_GRANT_WRITE)
            return;
    }
    /* SQLite keeps these beside a database. */
    static const char *const companions[] = { "journal", "wal", "shm" };
    if (text_ends_with_any(name, strlen(name), ".db .sqlite .sqlite3"))
        for (size_t i = 0; i < COUNT(companions); i++)
            denial->fix = and_also(arena, places, denial->fix,
                                   arena_printf(arena, "%s-%s", grant, companions[i]));
    warn_if_host_runs(arena, places, grant, denial);
}

void fix_for_path(struct arena *arena, const struct places *places, const struct decision *decision,
                  struct denial *denial)
{
    const char *operation = denial->operation, *path = denial->target;
    const char *kind = text_is(operation, "connect") ? "socket" : operation;
    const char *grant =
        text_is(kind, "write") && !decision->rule ? unit_of_work(arena, places, path) : path;
    /* What lifts a write into a hidden tree is reopening it. */
    if (decision->rule && text_is(kind, "write"))
        kind = "read";

    AUTO_BUF struct buf value = { 0 };
    path_abbreviate(&value, grant, NULL, text_is(grant, places->home) ? NULL : places->home);
    fix_for_decision(arena, decision, kind, buf_str(&value), denial);
    const char *narrower = narrower_fix(arena, places, decision->rule, path, buf_str(&value));
    bool is_no_project = text_is(kind, "write") && places->project &&
                         path_below(path, places->project) &&
                         path_below(places->home, places->project);
    if (is_no_project)
        narrower = "the home directory is no project: " DENIAL_NAME_A_PROJECT;
    if (narrower && decision->liftable && (is_no_project || text_is(operation, "read")))
        denial_set_fix(denial, FIX_ADVICE_OR_COMMAND,
                       arena_printf(arena, "%s; or open it: %s", narrower, denial->fix));
    else if (denial->fix_kind == FIX_GRANT_WRITE)
        advise_on_grant(arena, places, grant, denial);
}

static void grant_pattern(struct arena *arena, const struct places *places, const char *command,
                          const char *pattern, struct denial *denial)
{
    denial_set_fix(denial, FIX_GRANT_GLOB,
                   arena_printf(arena, "%s" AS_GLOB, and_also(arena, places, command, pattern)));
}

/* A granted path is kept in its place, as a mount point. What a pattern matches is not, so this
 * grants one that matches the directory alone. */
void fix_for_removal(struct arena *arena, const struct places *places, struct denial *denial)
{
    const char *dir = denial->target, *name = path_leaf(dir);
    int at = (int)(name - dir);
    while (dir[at] && !isalnum((unsigned char)dir[at]))
        at++;
    if (fix_is_shared(places, dir) || path_depth(dir) < 2 || text_among(dir, SYSTEM_DIRS) ||
        path_below(places->project, dir) || !dir[at] || strpbrk(dir, "*?[\\")) {
        denial_set_fix(denial, FIX_ADVICE, "move or remove it outside the sandbox");
    } else if (text_is(unit_of_work(arena, places, dir), dir)) {
        grant_pattern(arena, places, "cordon allow write",
                      arena_printf(arena, "%.*s[%c]%s", at, dir, dir[at], dir + at + 1), denial);
        warn_if_host_runs(arena, places, dir, denial);
    }
}

/* The values of a fix that grants writes, each after a space. */
static const char *values_of(struct arena *arena, const struct denial *denial)
{
    const char *values = denial->fix + strlen(DENIAL_ALLOW_WRITE) - 1;
    size_t flag = denial->fix_kind == FIX_GRANT_GLOB ? strlen(AS_GLOB) : 0;
    return arena_strndup(arena, values, strlen(values) - flag);
}

bool fix_join(struct arena *arena, struct denial *denial, const struct denial *other)
{
    if (!denial_grants_write(denial) || !denial_grants_write(other))
        return false;
    const char *own = values_of(arena, denial), *more = values_of(arena, other);
    /* The flag would make a pattern of a name with a wildcard. */
    if (denial->fix_kind != other->fix_kind &&
        glob_has_wildcard(denial->fix_kind == FIX_GRANT_GLOB ? more : own))
        return false;
    bool is_glob = denial->fix_kind == FIX_GRANT_GLOB || other->fix_kind == FIX_GRANT_GLOB;
    if (strstr(arena_printf(arena, "%s ", own), arena_printf(arena, "%s ", more)))
        more = "";
    denial_set_fix(
        denial, is_glob ? FIX_GRANT_GLOB : FIX_GRANT_WRITE,
        arena_printf(arena, "cordon allow write%s%s%s", own, more, is_glob ? AS_GLOB : ""));
    return true;
}

/* Replaces the grant for a refused write if it would not work, or would open far more. */
static void refit(struct arena *arena, const struct places *places, struct denial *denial,
                  enum entry_kind kind)
{
    const char *path = denial->target, *parent = path_parent(arena, path);
    bool is_private = kind == ENTRY_PRIVATE || kind == ENTRY_PRIVATE_DIR;
    bool needs_parent = kind == ENTRY_LINK || (is_private && draft_looks_random(path_leaf(path)));
    /* A new file seldom comes alone: the tool writes a second beside it, or removes the old. */
    bool has_company =
        kind < ENTRY_DIR && access(path, F_OK) < 0 && fix_may_grow_to(arena, places, parent);
    if (kind >= ENTRY_DIR && fix_is_shared(places, path)) {
        denial_set_fix(
            denial, FIX_ADVICE,
            "many tools share this directory: make it outside the sandbox, then try again");
    } else if (fix_is_shared(places, parent)) {
        const char *file = kind == ENTRY_PLAIN || kind == ENTRY_PRIVATE
                               ? draft_original(arena, path, is_private)
                               : NULL;
        if (file && !fix_is_shared(places, file)) {
            grant_pattern(arena, places, and_also(arena, places, "cordon allow write", file),
                          arena_printf(arena, "%s.*", file), denial);
            warn_if_host_runs(arena, places, file, denial);
        } else if (needs_parent) {
            denial_set_fix(denial, FIX_ADVICE,
                           "only a grant of its whole directory lifts this; make the change "
                           "outside the sandbox");
        }
    } else if (needs_parent || has_company || draft_is_one(path)) {
        struct denial wider = { "write", parent, .fix = "" };
        fix_for_path(arena, places, &fix_ungranted, &wider);
        denial_set_fix(denial, wider.fix_kind, wider.fix);
    }
}

void fix_for_blocked(struct arena *arena, const struct places *places,
                     const struct blocked *blocked, struct denial *denial)
{
    if (denial->fix_kind == FIX_GRANT_WRITE)
        refit(arena, places, denial, blocked->entry);
    if (blocked->during == DURING_HOOK_INSTALL)
        denial_set_fix(denial, FIX_ADVICE,
                       "it would install other hooks: run the installer outside the sandbox");
    if (blocked->during != DURING_GIT)
        return;
    const char *git = blocked->git_line ? blocked->git_line : "the git command";
    denial->git_command = text_hash(git, strlen(git));
    if (!denial_has_command(denial) && (blocked_is_built_in(blocked) || !*denial->fix))
        denial_set_fix(denial, FIX_ADVICE,
                       arena_printf(arena, "run it outside the sandbox: %s", git));
}

void fix_recognise(struct denial *denial)
{
    denial->fix_names_file = strstr(denial->fix, "cordon allow --");
    if (text_after(denial->fix, DENIAL_ALLOW_WRITE))
        denial->fix_kind = text_ends(denial->fix, AS_GLOB) ? FIX_GRANT_GLOB : FIX_GRANT_WRITE;
    else if (text_after(denial->fix, "cordon allow "))
        denial->fix_kind = FIX_COMMAND;
    else if (text_after(denial->fix, "remove \""))
        denial->fix_kind = FIX_REMOVE_RULE;
    else if (strstr(denial->fix, ": cordon allow "))
        denial->fix_kind = FIX_ADVICE_OR_COMMAND;
    else if (text_is(denial->fix, USE_TMPDIR))
        denial->fix_kind = FIX_USE_TMPDIR;
}
