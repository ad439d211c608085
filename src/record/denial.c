#include "record/denial.h"

#include "base/buf.h"
#include "base/glob.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/stores.h"
#include "record/notice.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define BUILT_IN "built-in"
#define AS_GLOB " --glob"
#define SYSTEM_DIRS                                                                                \
    "/bin /boot /dev /etc /home /lib /lib64 /nix /opt /proc /root /run /sbin /snap /sys /tmp "     \
    "/usr /var"
#define USE_TMPDIR                                                                                 \
    "write in $TMPDIR instead. For a tool that insists on /tmp, the user can set "                 \
    "{\"cordon\": {\"sharedTmp\": true}} in ~/.claude/settings.json"

static enum source_kind kind_of_source(const struct origin *rule)
{
    if (!rule->file)
        return SOURCE_BUILT_IN;
    return rule->scope == SCOPE_MANAGED ? SOURCE_MANAGED : SOURCE_SETTINGS;
}

static const char *describe_source(struct arena *arena, const struct places *places,
                                   const struct origin *rule)
{
    if (!rule->file)
        return BUILT_IN;
    AUTO_BUF struct buf file = { 0 };
    path_abbreviate(&file, rule->file, places->project, places->home);
    return arena_printf(arena, "%s (%s)", buf_str(&file), rule->key);
}

/* Keeps a leading "~/" outside the quotes, so that the line works when pasted. */
static const char *allow_command(struct arena *arena, const char *kind, const char *value)
{
    AUTO_BUF struct buf line = { 0 };
    const char *in_home = text_after(value, "~/");
    buf_printf(&line, "cordon allow %s %s", kind, in_home ? "~/" : "");
    text_shell_quote(&line, in_home ? in_home : value);
    return arena_strdup(arena, line.data);
}

struct denial denial_describe(struct arena *arena, const struct places *places,
                              const char *operation, const char *target,
                              const struct decision *decision, const char *kind, const char *value)
{
    const struct wording *words = blocked_wording(decision->cause);
    const char *reason = decision->reason ? decision->reason : words->reason;
    struct denial denial = { operation, target, reason, "", "", 1, .cause = decision->cause };
    const struct origin *rule = decision->rule;
    if (rule) {
        denial.source = describe_source(arena, places, rule);
        denial.source_kind = kind_of_source(rule);
        denial.rule =
            rule->file ? rule->text : arena_printf(arena, "%s: %s", rule->key, rule->text);
    }
    if (decision->verdict == VERDICT_ALLOW)
        return denial;
    if (words->fix)
        denial.fix = words->fix;
    else if (decision->liftable)
        denial_set_fix(&denial, text_is(kind, "write") ? FIX_GRANT_WRITE : FIX_COMMAND,
                       allow_command(arena, kind, value));
    else if (rule && rule->file)
        denial_set_fix(&denial, FIX_REMOVE_RULE,
                       arena_printf(arena, "remove \"%s\" from %s", rule->text, denial.source));
    else if (rule)
        denial.fix = NO_SETTING_LIFTS;
    return denial;
}

bool denial_is_shared(const struct places *places, const char *dir)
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
    for (const char *dir = path; !denial_is_shared(places, dir); dir = path_parent(arena, dir))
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

bool denial_is_ordinary(struct arena *arena, const struct places *places, const char *dir)
{
    if (denial_is_shared(places, dir) || path_depth(dir) < 2 || access(dir, F_OK) < 0 ||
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

static bool is_file(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 && S_ISREG(st.st_mode);
}

static void warn_if_host_runs(struct arena *arena, const struct places *places, const char *grant,
                              struct denial *denial)
{
    if (!denial_is_shared(places, grant) && host_runs(arena, places->home, grant))
        denial_set_fix(
            denial, FIX_ADVICE_OR_COMMAND,
            arena_printf(arena,
                         "the host runs what is there, so make the change outside the sandbox; "
                         "or, at that risk: %s",
                         denial->fix));
}

/* The file whose place `path` is about to take, or that it is unpacked from; or NULL. */
static const char *partner_of(struct arena *arena, const char *path)
{
    static const char *const packed[] = { ".gz", ".bz2", ".xz", ".zst" };
    const char *dot = strrchr(path_leaf(path), '.');
    const char *stem =
        dot && dot != path_leaf(path) ? arena_strndup(arena, path, (size_t)(dot - path)) : NULL;
    if (stem && text_among(dot, ".lock .tmp .part"))
        return is_file(stem) || access(stem, F_OK) < 0 ? stem : NULL;
    for (size_t i = 0; i < COUNT(packed) && access(path, F_OK) < 0; i++) {
        const char *source =
            stem && text_is(dot, packed[i]) ? stem : arena_printf(arena, "%s%s", path, packed[i]);
        if (is_file(source))
            return source;
    }
    return NULL;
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
    const char *partner = denial_is_shared(places, dir) ? partner_of(arena, grant) : NULL;
    if (partner && !denial_is_shared(places, partner)) {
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

struct denial denial_for_path(struct arena *arena, const struct places *places,
                              const char *operation, const char *path,
                              const struct decision *decision)
{
    const char *kind = text_is(operation, "connect") ? "socket" : operation;
    const char *grant =
        text_is(kind, "write") && !decision->rule ? unit_of_work(arena, places, path) : path;
    /* What lifts a write into a hidden tree is reopening it. */
    if (decision->rule && text_is(kind, "write"))
        kind = "read";

    AUTO_BUF struct buf value = { 0 };
    path_abbreviate(&value, grant, NULL, text_is(grant, places->home) ? NULL : places->home);
    struct denial denial =
        denial_describe(arena, places, operation, path, decision, kind, buf_str(&value));
    const char *narrower = narrower_fix(arena, places, decision->rule, path, buf_str(&value));
    bool is_no_project = text_is(kind, "write") && places->project &&
                         path_below(path, places->project) &&
                         path_below(places->home, places->project);
    if (is_no_project)
        narrower = "the home directory is no project: " DENIAL_NAME_A_PROJECT;
    if (narrower && decision->liftable && (is_no_project || text_is(operation, "read")))
        denial_set_fix(&denial, FIX_ADVICE_OR_COMMAND,
                       arena_printf(arena, "%s; or open it: %s", narrower, denial.fix));
    else if (denial.fix_kind == FIX_GRANT_WRITE)
        advise_on_grant(arena, places, grant, &denial);
    return denial;
}

struct denial denial_for_ungranted(struct arena *arena, const struct places *places,
                                   const char *path)
{
    const struct decision ungranted = { .verdict = VERDICT_DENY,
                                        .liftable = true,
                                        .cause = CAUSE_UNGRANTED };
    return denial_for_path(arena, places, "write", path, &ungranted);
}

static void grant_pattern(struct arena *arena, const struct places *places, const char *command,
                          const char *pattern, struct denial *denial)
{
    denial_set_fix(denial, FIX_GRANT_GLOB,
                   arena_printf(arena, "%s" AS_GLOB, and_also(arena, places, command, pattern)));
}

/* A granted path is kept in its place, as a mount point. What a pattern matches is not, so this
 * grants one that matches the directory alone. */
struct denial denial_for_removal(struct arena *arena, const struct places *places, const char *dir)
{
    struct denial denial = denial_for_ungranted(arena, places, dir);
    const char *name = path_leaf(dir);
    int at = (int)(name - dir);
    while (dir[at] && !isalnum((unsigned char)dir[at]))
        at++;
    if (denial_is_shared(places, dir) || path_depth(dir) < 2 || text_among(dir, SYSTEM_DIRS) ||
        path_below(places->project, dir) || !dir[at] || strpbrk(dir, "*?[\\")) {
        denial_set_fix(&denial, FIX_ADVICE, "move or remove it outside the sandbox");
    } else if (text_is(unit_of_work(arena, places, dir), dir)) {
        grant_pattern(arena, places, "cordon allow write",
                      arena_printf(arena, "%.*s[%c]%s", at, dir, dir[at], dir + at + 1), &denial);
        warn_if_host_runs(arena, places, dir, &denial);
    }
    return denial;
}

/* The values of a fix that grants writes, each after a space. */
static const char *values_of(struct arena *arena, const struct denial *denial)
{
    const char *values = denial->fix + strlen(DENIAL_ALLOW_WRITE) - 1;
    size_t flag = denial->fix_kind == FIX_GRANT_GLOB ? strlen(AS_GLOB) : 0;
    return arena_strndup(arena, values, strlen(values) - flag);
}

bool denial_join_fix(struct arena *arena, struct denial *denial, const struct denial *other)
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

/* Six or more letters and digits, mixed as no word is. */
static bool looks_random(const char *name)
{
    size_t run = 0;
    bool mixed = false;
    for (const unsigned char *at = (const void *)name; *at && !(mixed && run >= 6); at++) {
        run = isalnum(*at) || *at == '_' ? run + 1 : 0;
        mixed = run > 1 && (mixed || isupper(*at) || (isalpha(*at) && isdigit(at[-1])));
    }
    return (mixed && run >= 6) || strstr(name, "tmp");
}

/* A name that is about to be made only to be renamed, or removed. */
static bool is_a_draft(const char *path)
{
    const char *name = path_leaf(path);
    return (text_ends_with_any(name, strlen(name), ".lock .tmp .part .swp .swx ~") ||
            (looks_random(name) && strpbrk(name, "0123456789"))) &&
           access(path, F_OK) < 0;
}

/* NAME, for a new file such as NAME.4711, NAME.4711.tmp or mktemp's NAME.XXXXXX; or NULL. */
static const char *drafted_file(struct arena *arena, const char *path, bool is_private)
{
    char *name = arena_strdup(arena, path);
    bool varies = false, says_so = false;
    for (char *dot; (dot = strrchr(name, '.')) && dot > path_leaf(name); *dot = '\0')
        if (text_among(dot, ".tmp .temp"))
            says_so = true;
        else if (looks_random(dot) || !dot[1 + strspn(dot + 1, "0123456789")])
            varies = true;
        else
            break;
    /* Longer than the number of a rotated log, and shorter than a date. */
    const char *rest = path + strlen(name);
    bool has_pid = strlen(rest) > 2 && strlen(rest) <= 8 && !rest[strspn(rest, ".0123456789")];
    bool is_draft =
        is_file(name) ? says_so || is_private || has_pid : says_so && access(name, F_OK) < 0;
    return varies && is_draft && !strpbrk(name, "*?[\\") && access(path, F_OK) < 0 ? name : NULL;
}

/* Replaces the grant for a refused write if it would not work, or would open far more. */
static void refit(struct arena *arena, const struct places *places, struct denial *denial,
                  enum entry_kind kind)
{
    const char *path = denial->target, *parent = path_parent(arena, path);
    bool is_private = kind == ENTRY_PRIVATE || kind == ENTRY_PRIVATE_DIR;
    bool needs_parent = kind == ENTRY_LINK || (is_private && looks_random(path_leaf(path)));
    /* A new file seldom comes alone: the tool writes a second beside it, or removes the old. */
    bool has_company =
        kind < ENTRY_DIR && access(path, F_OK) < 0 && denial_is_ordinary(arena, places, parent);
    if (kind >= ENTRY_DIR && denial_is_shared(places, path)) {
        denial_set_fix(
            denial, FIX_ADVICE,
            "many tools share this directory: make it outside the sandbox, then try again");
    } else if (denial_is_shared(places, parent)) {
        const char *file = kind == ENTRY_PLAIN || kind == ENTRY_PRIVATE
                               ? drafted_file(arena, path, is_private)
                               : NULL;
        if (file && !denial_is_shared(places, file)) {
            grant_pattern(arena, places, and_also(arena, places, "cordon allow write", file),
                          arena_printf(arena, "%s.*", file), denial);
            warn_if_host_runs(arena, places, file, denial);
        } else if (needs_parent) {
            denial_set_fix(denial, FIX_ADVICE,
                           "only a grant of its whole directory lifts this; make the change "
                           "outside the sandbox");
        }
    } else if (needs_parent || has_company || is_a_draft(path)) {
        struct denial wider = denial_for_ungranted(arena, places, parent);
        denial_set_fix(denial, wider.fix_kind, wider.fix);
    }
}

static struct denial word_cause(struct arena *arena, const struct places *places,
                                const struct blocked *blocked)
{
    static const char *const accesses[ACCESS_END] = {
        [ACCESS_READ] = "read", [ACCESS_WRITE] = "write", [ACCESS_CONNECT] = "connect"
    };
    const struct wording *words = blocked_wording(blocked->cause);
    struct decision decision = { .verdict = VERDICT_DENY,
                                 .rule = blocked->rule,
                                 .liftable = blocked->liftable,
                                 .cause = blocked->cause };
    if (!words->operation)
        return denial_for_path(arena, places, accesses[blocked->access], blocked->target,
                               &decision);
    return (struct denial){ .operation = words->operation,
                            .target = blocked->target,
                            .rule = arena_printf(arena, "%s%s", words->reason,
                                                 notice_of_flaw(arena, &blocked->flaw)),
                            .source = words->is_built_in ? BUILT_IN : "",
                            .fix = words->fix ? words->fix : "",
                            .count = 1,
                            .cause = blocked->cause,
                            .source_kind = words->is_built_in ? SOURCE_BUILT_IN : SOURCE_NONE };
}

struct denial denial_for_blocked(struct arena *arena, const struct places *places,
                                 const struct blocked *blocked)
{
    struct denial denial = word_cause(arena, places, blocked);
    if (denial.fix_kind == FIX_GRANT_WRITE)
        refit(arena, places, &denial, blocked->entry);
    if (blocked->during == DURING_HOOK_INSTALL)
        denial_set_fix(&denial, FIX_ADVICE,
                       "it would install other hooks: run the installer outside the sandbox");
    if (blocked->during != DURING_GIT)
        return denial;
    const char *git = blocked->git_line ? blocked->git_line : "the git command";
    denial.git_command = text_hash(git, strlen(git));
    if (!denial_has_command(&denial) && (blocked_is_built_in(blocked) || !*denial.fix))
        denial_set_fix(&denial, FIX_ADVICE,
                       arena_printf(arena, "run it outside the sandbox: %s", git));
    return denial;
}

struct denial denial_for_host(struct arena *arena, const struct places *places,
                              const struct host *host, uint16_t port,
                              const struct decision *decision)
{
    char *whole = arena_alloc(arena, HOST_PORT_TEXT_SIZE), entry[HOST_PORT_TEXT_SIZE];
    host_port_format(host, port, whole);
    host_port_format(host, port == 80 || port == 443 ? 0 : port, entry);
    struct denial denial = denial_describe(arena, places, "connect", whole, decision, "domain",
                                           host_is_loopback(host) ? whole : entry);
    if (decision->reason == host_needs_termination)
        denial.fix = "a rule on some requests closes the host unless cordon can read them: set "
                     "sandbox.network.tlsTerminate, without the host in its excludeDomains";
    return denial;
}

void denial_recognise(struct denial *denial)
{
    if (*denial->source)
        denial->source_kind = text_is(denial->source, BUILT_IN) ? SOURCE_BUILT_IN : SOURCE_SETTINGS;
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

/* Python goes on without its bytecode, in a run that fails too. */
static bool is_bytecode(const struct denial *denial)
{
    return denial->cause == CAUSE_UNGRANTED && strstr(denial->target, "/__pycache__");
}

bool denials_need_user(const struct denials *denials)
{
    return vec_find(denial, &denials->list,
                    denial->fix_kind != FIX_USE_TMPDIR && denial->fix_kind != FIX_NOT_NEEDED);
}

struct denial denial_copy(struct arena *arena, const struct denial *denial)
{
    struct denial copy = *denial;
    const char **texts[] = { &copy.operation, &copy.target, &copy.rule, &copy.source, &copy.fix };
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = arena_strdup(arena, *texts[i]);
    return copy;
}

void denials_add(struct arena *arena, struct denials *denials, const struct denial *denial)
{
    if (is_bytecode(denial))
        return;
    size_t slot = text_hash(denial->target, strlen(denial->target)) % COUNT(denials->slots);
    for (; denials->slots[slot]; slot = (slot + 1) % COUNT(denials->slots)) {
        struct denial *known = &denials->list.items[denials->slots[slot] - 1];
        if (text_is(known->target, denial->target) &&
            text_is(known->operation, denial->operation)) {
            known->count += denial->count;
            return;
        }
    }
    if (denials->list.len == DENIALS_MAX) {
        denials->unlisted += denial->count;
        return;
    }
    vec_push(arena, &denials->list, denial_copy(arena, denial));
    denials->slots[slot] = (uint16_t)denials->list.len;
}
