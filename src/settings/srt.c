#include "settings/srt.h"

#include "base/mem.h"
#include "base/process.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/hosts.h"
#include "record/json.h"
#include "settings/stages.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define SRT_TEMP "/tmp/claude"

/* srt opens /tmp/claude, whichever directory its variables name. If that is a link or another
 * user's, cordon's own stays. */
static void begin(struct settings *s)
{
    struct places *places = &s->policy.places;
    struct stat st;
    if (lstat(SRT_TEMP, &st) < 0 ? errno == ENOENT : S_ISDIR(st.st_mode) && st.st_uid == geteuid())
        places->temp = SRT_TEMP;
    places->temp_named =
        process_path_variable("CLAUDE_CODE_TMPDIR", process_path_variable("CLAUDE_TMPDIR", NULL));
}

enum gap {
    GAP_RESTRICTS, /* running without it would be weaker than the file says */
    GAP_GRANTS,
    GAP_HARMLESS, /* other platforms, or srt's internals */
};

/* srt's keys that cordon does not carry out. */
static const struct {
    enum gap gap;
    const char *names;
} srt_gaps[] = {
    { GAP_RESTRICTS, "network.mitmProxy network.parentProxy" },
    { GAP_GRANTS, "network.allowPlaintextHeaderSet "
                  "filesystem.default git" },
    { GAP_HARMLESS, "default network.default network.allowLocalPorts network.deniedDomainReasons "
                    "allowPty windows seccomp javaAgentJarPath" },
};

static bool says_nothing(const json_t *value)
{
    const char *text = json_string_value(value);
    return json_is_false(value) || (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0) ||
           (text && text_is(text, "deny"));
}

static int srt_gap(struct settings *s, const struct origin *origin, enum gap gap,
                   const json_t *value, struct err *err)
{
    const char *text = json_string_value(value);
    if (text_is(origin->key, "default") && text && text_is(text, "allow"))
        return err_set(err, EINVAL, "%s: default: \"allow\" is not supported on Linux",
                       origin->file);
    if (gap == GAP_RESTRICTS && (text || !says_nothing(value)))
        return err_set(err, ENOTSUP, "%s: %s: cordon cannot enforce this key, so nothing runs",
                       origin->file, origin->key);
    if (gap == GAP_GRANTS && !says_nothing(value))
        note_add(s, (struct note){ "unsupported-key", false, true, *origin,
                                   "cordon does not have this key; what it allows stays blocked",
                                   "remove it" });
    return 0;
}

static int judge_unknown_key(struct settings *s, const struct origin *origin, const char *word,
                             const json_t *value, struct err *err)
{
    for (size_t i = 0; i < COUNT(srt_gaps); i++)
        if (text_among(origin->key, srt_gaps[i].names))
            return srt_gap(s, origin, srt_gaps[i].gap, value, err);
    if (text_after(origin->key, "credentials."))
        return err_set(err, EINVAL, "%s: %s: unknown key", origin->file, origin->key);
    unknown_key(s, &srt_dialect, origin, word, value);
    return 0;
}

static const char *host_fault(const struct entry *entry)
{
    struct host_entry parsed;
    if (host_entry_parse(entry->value, VERDICT_DENY, &parsed) || parsed.ambiguous)
        return "an IPv6 address goes in brackets";
    if (parsed.kind == HOST_ANY)
        return entry->key == KEY_DENIED_DOMAINS ? NULL : "srt takes * only in deniedDomains";
    if (parsed.host.is_address)
        return NULL;
    if (text_ends(entry->value, ".") || strstr(entry->value, ".:"))
        return "srt takes no dot at the end of a name";
    if (strchr(parsed.host.text, '.') ||
        (parsed.kind == HOST_EXACT && text_is(parsed.host.text, "localhost")))
        return NULL;
    return "srt needs a name with a dot in it, also after \"*.\"";
}

static const char *entry_fault(const struct entry *entry)
{
    if (key_info(entry->key)->type == TYPE_HOSTS)
        return host_fault(entry);
    bool denies = entry->key == KEY_DENY_READ || entry->key == KEY_DENY_WRITE;
    if (denies && !entry->literal && strchr("/~", entry->value[0]) &&
        glob_has_wildcard(entry->value) && text_ends(entry->value, "/"))
        return "srt takes no '/' at the end of a deny glob";
    return NULL;
}

/* A path can also be {"path": ..., "literal": true}. */
static const char *read_value(struct settings *s, struct entry entry, const json_t *value,
                              reader_fn *reader)
{
    const json_t *path = json_object_get(value, "path");
    if (key_info(entry.key)->type == TYPE_PATHS && json_is_string(path)) {
        entry.literal = json_is_true(json_object_get(value, "literal"));
        entry.value = entry.origin.text = arena_strdup(s->arena, json_string_value(path));
        value = path;
    }
    size_t first = s->entries.len;
    const char *fault = reader(s, entry, value);
    return fault || first == s->entries.len ? fault : entry_fault(&s->entries.items[first]);
}

static bool is_allowed(const struct settings *s, const char *pattern)
{
    const char *suffix = text_after(pattern, "*.");
    const char *name = suffix ? arena_printf(s->arena, "any-name.%s", suffix) : pattern;
    struct host host;
    if (!host_parse(name, strlen(name), &host))
        return false;
    vec_each (entry, &s->entries) {
        struct host_entry allowed;
        if (entry->key == KEY_ALLOWED_DOMAINS && entry->origin.scope == SCOPE_BARE &&
            !host_entry_parse(entry->value, VERDICT_ALLOW, &allowed) &&
            host_entry_matches(&allowed, &host, allowed.port))
            return true;
    }
    return false;
}

static const char *mask_fault(const struct settings *s, const struct entry *entry)
{
    if (!settings_find(s, KEY_TLS_TERMINATE, SCOPE_BIT(SCOPE_BARE)) &&
        !settings_find_true(s, KEY_PLAINTEXT_INJECT, SCOPE_BIT(SCOPE_BARE)))
        return "a mask needs network.tlsTerminate or credentials.allowPlaintextInject";
    AUTO_JSON json_t *mask = json_loads(entry->json, 0, NULL);
    const json_t *hosts = json_object_get(mask, "injectHosts");
    if (hosts && json_array_size(hosts) == 0)
        return "injectHosts must list at least one host";
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *host = json_string_value(json_array_get(hosts, i));
        if (!host || !is_allowed(s, host))
            return "injectHosts names a host that allowedDomains does not cover";
    }
    return NULL;
}

static int check_file(struct settings *s, const struct source *source, json_t *root,
                      struct err *err)
{
    static const enum key required[] = { KEY_ALLOW_WRITE, KEY_DENY_WRITE, KEY_DENY_READ,
                                         KEY_ALLOWED_DOMAINS, KEY_DENIED_DOMAINS };
    for (size_t i = 0; i < COUNT(required); i++) {
        const char *name = key_name(required[i], &srt_dialect), *dot = strchr(name, '.');
        const json_t *section =
            json_object_get(root, arena_strndup(s->arena, name, (size_t)(dot - name)));
        if (!json_is_array(json_object_get(section, dot + 1)))
            return err_set(err, EINVAL, "%s: %s is missing; srt requires it, and [] will do",
                           source->file, name);
    }
    vec_each (entry, &s->entries) {
        const char *fault = entry->source == source && entry->mask ? mask_fault(s, entry) : NULL;
        if (fault)
            return err_set(err, EINVAL, "%s: %s: %s: %s", source->file, entry->origin.key,
                           entry->value, fault);
    }
    return 0;
}

/* srt shows a writable path again inside one that its own file hides. */
static void reopen_grants(struct settings *s)
{
    struct file_policy *files = &s->policy.files;
    if (!files->allow_wins_ties)
        return;
    vec_each (rule, &files->allow_write) {
        const struct origin *hider = policy_decide_read(&s->policy, rule->base).rule;
        const struct path_rule *denied = path_rules_find(&files->deny_read, rule->base);
        if (!rule->glob && hider && hider->scope == SCOPE_BARE && denied &&
            path_rule_match(denied, rule->base, false) < (ssize_t)strlen(rule->base))
            vec_push(s->arena, &files->allow_read, *rule);
    }
}

static void grant_logs(struct settings *s)
{
    static const char *const logs[] = { ".npm/_logs", ".claude/debug" };
    for (size_t i = 0; i < COUNT(logs); i++) {
        struct strings links = { 0 };
        const char *path = settings_resolve(s, s->policy.places.home, logs[i], &links);
        if (!paths_planted_link(s, &links) && !path_rules_find(&s->policy.files.deny_read, path))
            vec_push(
                s->arena, &s->policy.files.allow_write,
                { path, NULL, 0, origin_built_in("writable", "a log directory that srt opens") });
    }
}

static void read_hardening(struct settings *s)
{
    struct net_policy *net = &s->policy.net;
    const struct entry *opaque = settings_find_true(s, KEY_REFUSE_OPAQUE, SCOPES_ALL);
    const struct entry *ambiguous = settings_find(s, KEY_AMBIGUOUS_TARGET, SCOPES_ALL);
    net->read_all = opaque ? &opaque->origin : NULL;
    net->same_host = settings_find_true(s, KEY_HOST_MATCH, SCOPES_ALL);
    vec_each (entry, &s->entries)
        if (!entry->drop && entry->key == KEY_STRIP_HEADERS)
            vec_push(s->arena, &net->stripped, entry->value);
    if (ambiguous && !text_is(ambiguous->value, "refuse"))
        note_add(s, (struct note){ "unsupported-key", false, true, ambiguous->origin,
                                   "where a rule reads requests, cordon refuses an ambiguous path",
                                   "remove it" });
}

static void build(struct settings *s)
{
    static const struct origin unlisted = { SCOPE_BUILT_IN, NULL, "srt settings", "unlisted host" };
    struct policy *p = &s->policy;
    if (!p->net.strict)
        p->net.strict = &unlisted;
    p->hosts_advice = "connection blocked by network allowlist, which is in srt's settings file";
    p->commands.strict = true;
    p->files.allow_wins_ties = !settings_find(s, KEY_DENY_READ, SCOPE_BIT(SCOPE_MANAGED));
    grant_logs(s);
    reopen_grants(s);
    read_hardening(s);
}

const struct dialect srt_dialect = {
    .program = "srt",
    .noun = "an srt file",
    .flag = "--srt-settings",
    .empty = "{\"network\": {\"allowedDomains\": [], \"deniedDomains\": []}, "
             "\"filesystem\": {\"denyRead\": [], \"allowWrite\": [], \"denyWrite\": []}}",
    .implied = "sandbox.",
    .lacks = KEY_CLAUDE_ONLY,
    .is_strict = true,
    .begin = begin,
    .read = read_value,
    .unknown_key = judge_unknown_key,
    .check_file = check_file,
    .build = build,
};

/* Without the flag, `cordon allow` would change Claude Code's settings, which this run ignores. */
void settings_redirect_fixes(const struct settings *settings, struct denials *denials)
{
    if (!settings->is_bare)
        return;
    const struct source *file = NULL;
    vec_each (source, &settings->sources)
        if ((*source)->scope == SCOPE_BARE && (*source)->dir)
            file = *source;
    AUTO_BUF struct buf quoted = { 0 };
    if (file)
        text_shell_quote(&quoted, file->file);
    vec_each (denial, &denials->list) {
        if (denial->fix_kind == FIX_USE_TMPDIR)
            denial_set_fix(denial, FIX_ADVICE,
                           "write in $TMPDIR instead, or add /tmp to filesystem.allowWrite");
        const char *command =
            denial->fix_kind >= FIX_ADVICE_OR_COMMAND ? strstr(denial->fix, "cordon allow ") : NULL;
        if (command && file) {
            denial->fix = arena_printf(settings->arena, "%.*scordon allow --srt-settings %s %s",
                                       (int)(command - denial->fix), denial->fix, quoted.data,
                                       command + strlen("cordon allow "));
            denial->fix_names_file = true;
        } else if (command) {
            denial_set_fix(denial, FIX_ADVICE,
                           "list it in ~/.srt-settings.json, or in a file named with -s");
        }
    }
}
