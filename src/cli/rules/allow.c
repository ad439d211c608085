/* cordon allow and deny: add entries, take them out, or say which rule stands in the way. */
#include "cli/rules/allow.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/rules/access.h"
#include "cli/rules/allow_hosts.h"
#include "cli/rules/change.h"
#include "record/json.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

enum form {
    FORM_PATH,
    FORM_DOMAIN,
    FORM_URL,
    FORM_TEXT,
    FORM_BASH_RULE,
    FORM_VARIABLE,
};

static const struct kind {
    const char *name;
    bool denies;
    enum form form;
    enum key key;
    const char *operation; /* as `cordon why` names it */
} kinds[] = {
    { "write", false, FORM_PATH, KEY_ALLOW_WRITE, "write" },
    { "read", false, FORM_PATH, KEY_ALLOW_READ, "read" },
    { "socket", false, FORM_PATH, KEY_UNIX_SOCKETS, "connect" },
    { "domain", false, FORM_DOMAIN, KEY_ALLOWED_DOMAINS, NULL },
    { "url", false, FORM_URL, KEY_NETWORK_ALLOW, NULL },
    { "command", false, FORM_TEXT, KEY_EXCLUDED_COMMANDS, NULL },
    { "rule", false, FORM_TEXT, KEY_ALLOW, NULL },
    { "write", true, FORM_PATH, KEY_DENY_WRITE, "write" },
    { "read", true, FORM_PATH, KEY_DENY_READ, "read" },
    { "domain", true, FORM_DOMAIN, KEY_DENIED_DOMAINS, NULL },
    { "url", true, FORM_URL, KEY_NETWORK_DENY, NULL },
    { "env", true, FORM_VARIABLE, KEY_CREDENTIAL_VARIABLES, NULL },
    { "command", true, FORM_BASH_RULE, KEY_DENY, NULL },
    { "rule", true, FORM_TEXT, KEY_DENY, NULL },
};

struct job {
    struct arena *arena;
    const struct options *options;
    const struct kind *kind;
    struct strings values;
    const struct settings *settings;
    const struct hidden_survey *survey;
};

static bool is_about_hosts(const struct kind *kind)
{
    return kind->form == FORM_DOMAIN || kind->form == FORM_URL;
}

static void survey_if_needed(struct job *job)
{
    if (job->kind->form == FORM_PATH && !job->survey)
        job->survey = access_survey(job->arena, &job->settings->policy);
}

/* What opens a link that is hidden is an entry for the link, and not for where it leads. */
static const char *path_for(const struct job *job, const char *typed)
{
    const struct kind *kind = job->kind;
    struct answer answer = access_surveyed(job->arena, job->survey, kind->operation, typed);
    if (!kind->denies && text_is(answer.words.operation, kind->operation))
        return answer.words.target;
    return access_resolve(job->arena, &job->settings->policy.places, typed);
}

/* The entry for a value that names no host. */
static struct edit edit_for(const struct job *job, const char *value)
{
    const struct settings *settings = job->settings;
    struct edit edit = { .key = job->kind->key, .item = value };
    if (job->kind->form == FORM_PATH)
        edit.item = grant_path_entry(settings, path_for(job, value), job->options->glob);
    if (job->kind->form == FORM_BASH_RULE)
        edit.item = arena_printf(job->arena, "Bash(%s)", value);
    if (job->kind->form == FORM_VARIABLE) {
        AUTO_JSON json_t *object = json_pack("{ss ss}", "name", value, "mode", "deny");
        AUTO_MEM char *json = json_dumps(object, 0);
        edit.json = arena_copy(job->arena, json);
    }
    if (edit.key == KEY_ALLOW_WRITE)
        edit.check = change_check_roots;
    return edit;
}

/* Adding. */

static int check_liftable(const struct job *job, struct err *err)
{
    vec_each (value, &job->values) {
        struct answer answer =
            access_surveyed(job->arena, job->survey, job->kind->operation, *value);
        if (answer.decision.verdict != VERDICT_ALLOW && !answer.decision.liftable)
            return err_set(err, EPERM, "nothing changed: no allow entry lifts this: %s%s%s",
                           answer.words.rule, *answer.words.fix ? "; " : "", answer.words.fix);
    }
    return 0;
}

/* Other entries can make the outcome differ from what was asked for. */
static int warn_of_outcome(const struct job *job, struct err *err)
{
    bool opens = job->kind->denies == job->options->remove;
    const struct settings *after;
    if (job->kind->form != FORM_PATH || job->options->glob)
        return 0;
    if (cli_load(job->arena, job->options, &after, err) < 0)
        return err_result(err);
    const struct hidden_survey *survey = access_survey(job->arena, &after->policy);
    vec_each (value, &job->values) {
        struct answer answer = access_surveyed(job->arena, survey, job->kind->operation, *value);
        if (opens && answer.decision.verdict != VERDICT_ALLOW)
            text_warn("%s is still blocked by %s; %s", *value, answer.words.rule, answer.words.fix);
        if (opens && !job->options->quiet && text_is(job->kind->name, "write") &&
            path_below(after->policy.places.home, answer.words.target))
            text_warn("this opens the start-up files in your home directory, which the host runs; "
                      "see cordon lint");
        if (!opens && answer.decision.verdict == VERDICT_ALLOW)
            text_warn("%s is still allowed: %s", *value, answer.words.rule);
    }
    return 0;
}

static int add_hosts(const struct job *job, struct err *err)
{
    struct grants grants = { 0 };
    struct edits edits = { 0 };
    vec_each (value, &job->values)
        if (allow_hosts_read(job->arena, *value, job->kind->form == FORM_URL, &grants, err) < 0)
            return err_result(err);
    vec_each (grant, &grants)
        grant->read_only = job->options->read_only;
    if (!job->kind->denies)
        return allow_hosts(job->settings, job->options, &grants, err);
    vec_each (grant, &grants)
        grant_opposite_edits(job->settings, grant, &edits);
    return change_apply_all(job->settings, job->options, &edits, err);
}

/* A rule starts with a tool's name. */
static int check_rule(const struct job *job, const char *value, struct err *err)
{
    if (!text_is(job->kind->name, "rule") || isupper((unsigned char)*value) || *value == '*' ||
        text_after(value, "mcp__") || strchr(value, '('))
        return 0;
    AUTO_BUF struct buf rule = { 0 };
    text_shell_quote(&rule, arena_printf(job->arena, "Bash(%s)", value));
    return err_set(err, EINVAL,
                   "nothing changed: a rule names its tool. For a shell line: cordon %s rule %s",
                   job->kind->denies ? "deny" : "allow", rule.data);
}

/* A settings file can name such a path only by a pattern, which a deny may be and a grant not. */
static int check_exact(const struct job *job, const char *value, struct err *err)
{
    if (job->kind->form != FORM_PATH || job->kind->denies || job->options->glob)
        return 0;
    const char *path =
        path_show(job->arena, path_for(job, value), NULL, job->settings->policy.places.home);
    if (text_is_utf8(path))
        return 0;
    return err_set(err, EILSEQ,
                   "%.300s is not UTF-8, so no entry names it alone. `cordon allow --glob` saves "
                   "a ? for each such byte, which opens other names too",
                   path);
}

static int add(const struct job *job, struct err *err)
{
    const struct kind *kind = job->kind;
    if (is_about_hosts(kind))
        return add_hosts(job, err);
    if (text_is(kind->name, "command") && job->values.len > 1 &&
        !strpbrk(job->values.items[0], " *"))
        return err_set(err, EINVAL,
                       "nothing changed: each word would be a pattern of its own. Put the whole "
                       "command in quotes, as in 'git push *'");
    struct edits edits = { 0 };
    vec_each (value, &job->values) {
        if (check_rule(job, *value, err) < 0 || check_exact(job, *value, err) < 0)
            return err_result(err);
        vec_push(job->arena, &edits, edit_for(job, *value));
    }
    if (kind->form == FORM_PATH && !kind->denies && check_liftable(job, err) < 0)
        return err_result(err);
    return change_apply_all(job->settings, job->options, &edits, err);
}

/* Removing. */

struct found VEC(const struct entry *);

static bool names_path(const struct job *job, const struct entry *entry, const char *value)
{
    if (entry->feeds != job->kind->key || entry->key == KEY_FILES_ASK)
        return false;
    /* An entry that also hides the path must not go for the sake of a write. */
    const struct entry *next = entry + 1,
                       *end = job->settings->entries.items + job->settings->entries.len;
    if (entry->key == KEY_FILES_DENY && next < end && next->second)
        return false;
    const char *path = access_resolve(job->arena, &job->settings->policy.places, value);
    vec_each (rule, &entry->rules)
        if (!rule->glob && !(rule->flags & RULE_NEGATED) && text_is(rule->base, path))
            return true;
    struct edit edit = edit_for(job, value);
    return text_is(entry->origin.text, value) || text_is(entry->origin.text, edit.item) ||
           (entry_in(entry, SCOPES_REPO) &&
            text_is(entry->origin.text, change_for_every_clone(job->settings, edit).item));
}

static bool is_host_list(enum key key, bool denies)
{
    if (denies)
        return key == KEY_DENIED_DOMAINS || key == KEY_NETWORK_DENY || key == KEY_DENY_REQUESTS;
    return key == KEY_ALLOWED_DOMAINS || key == KEY_NETWORK_ALLOW || key == KEY_ALLOW_GETS ||
           key == KEY_ALLOW_REQUESTS;
}

/* An allowed host goes with every rule that opens a part of it, and a path with the one that lets
 * git fetch below it. A deny goes only if it is the very one. */
static bool names_host(const struct job *job, const struct entry *entry, const struct grant *grant)
{
    bool denies = job->kind->denies;
    if (!is_host_list(entry->key, denies) && !is_host_list(entry->feeds, denies))
        return false;
    const char *host = NULL, *path = "";
    AUTO_JSON json_t *object = entry->json ? json_loads(entry->json, 0, NULL) : NULL;
    if (object && json_unpack(object, "{s?s s?s}", "domain", &host, "path", &path) < 0)
        return false;
    if (!host) { /* a bare policy has the two in one text */
        const char *both = object ? path : entry->value;
        path = both + strcspn(both, "/");
        host = arena_strndup(job->arena, both, (size_t)(path - both));
        if (!grant->path && strcasecmp(both, grant->host) == 0)
            return true;
    }
    if (strcasecmp(host, grant->host) != 0)
        return false;
    const char *rest = text_after(path, grant->path ? grant->path : "");
    if (!rest || !*rest || denies)
        return rest && !*rest;
    return !grant->path || text_among(rest, "**/git-upload-pack /**/git-upload-pack");
}

static bool names_value(const struct job *job, const struct entry *entry, const char *value,
                        const struct grants *grants)
{
    vec_each (grant, grants)
        if (names_host(job, entry, grant))
            return true;
    if (job->kind->form == FORM_PATH)
        return names_path(job, entry, value);
    return !is_about_hosts(job->kind) && entry->key == job->kind->key && !entry->mask &&
           text_is(entry->origin.text, edit_for(job, value).item);
}

static void add_found(struct arena *arena, struct found *found, const struct entry *entry)
{
    while (entry->second)
        entry--;
    if (!vec_find(known, found, *known == entry))
        vec_push(arena, found, entry);
}

static int find_entries(const struct job *job, const char *value, unsigned scopes,
                        struct found *out, struct err *err)
{
    struct grants grants = { 0 };
    if (is_about_hosts(job->kind) &&
        allow_hosts_read(job->arena, value, job->kind->form == FORM_URL, &grants, err) < 0)
        return err_result(err);
    const struct entry *mine = NULL, *others = NULL;
    vec_each (entry, &job->settings->entries) {
        if (!names_value(job, entry, value, &grants))
            continue;
        if (entry_in(entry, scopes) && entry->origin.file[0] == '/')
            add_found(job->arena, out, mine = entry);
        else
            others = entry;
    }
    const char *where = others ? settings_show_origin(job->settings, &others->origin) : NULL;
    if (!mine && where)
        return err_set(err, EPERM, "nothing changed: \"%.300s\" is in %s, which this cannot edit",
                       value, where);
    if (!mine)
        return err_set(err, ENOENT, "nothing changed: no entry names \"%.300s\"; see cordon status",
                       value);
    if (where)
        text_warn("\"%s\" stays in %s", value, where);
    return 0;
}

static int take_out(const struct job *job, struct err *err)
{
    unsigned scopes;
    struct found found = { 0 };
    if (change_scope(job->options, &scopes, err) < 0)
        return err_result(err);
    vec_each (value, &job->values)
        if (find_entries(job, *value, scopes ? scopes : SCOPES_ALL & ~SCOPES_ADMIN, &found, err) <
            0)
            return err_result(err);

    AUTO_JSON json_t *told = json_array();
    vec_each (each, &found) {
        const struct entry *entry = *each;
        if (settings_remove(job->settings, entry, err) < 0)
            return change_failed(err);
        change_tell(job->settings, job->options, "removed",
                    &(struct edit){ .key = entry->key, .item = entry->origin.text },
                    &(struct edit_result){ entry->origin.file, entry->origin.scope, true }, told);
    }
    change_conclude(job->settings, job->options, told);
    return 0;
}

static const struct kind *find_kind(const char *name, bool denies)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i].denies == denies && text_is(name, kinds[i].name))
            return &kinds[i];
    return NULL;
}

/* For one run. */

static int add_flag(struct job *job, const char *flag, struct edits *edits, struct err *err)
{
    char *value = arena_strdup(job->arena, flag);
    job->kind = find_kind(strsep(&value, "="), false);
    if (!job->kind || !value || !*value)
        return err_set(err, EINVAL,
                       "--allow: \"%.300s\" is not KIND=VALUE, where KIND is write, read, socket, "
                       "domain, url, command or rule",
                       flag);
    survey_if_needed(job);
    if (check_exact(job, value, err) < 0)
        return err_result(err);
    struct grants grants = { 0 };
    if (job->kind->key == KEY_ALLOW_WRITE && *value == '$' && !strchr(value, '/'))
        vec_push(job->arena, edits, { KEY_ALLOW_WRITE, .item = value }); /* a variable */
    else if (!is_about_hosts(job->kind))
        vec_push(job->arena, edits, edit_for(job, value));
    else if (allow_hosts_read(job->arena, value, job->kind->form == FORM_URL, &grants, err) < 0)
        return err_result(err);
    vec_each (grant, &grants)
        grant_edits(job->settings, grant, edits);
    return 0;
}

static json_t *member(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

static int put_edit(struct arena *arena, json_t *section, const struct edit *edit)
{
    char *name = arena_strdup(arena, key_name(edit->key, &claude_dialect));
    while (strchr(name, '.'))
        section = member(section, strsep(&name, "."), json_object);
    json_t *value = edit->json ? json_loads(edit->json, 0, NULL) : json_string(edit->item);
    return edit->item ? json_array_append_new(member(section, name, json_array), value)
                      : json_object_set_new(section, name, value);
}

int allow_for_one_run(struct arena *arena, struct options *options, struct err *err)
{
    if (options->allows.len == 0)
        return 0;
    if (options->bare_policy)
        return err_set(err, EINVAL, BARE_POLICY_FLAG " replaces --allow");
    struct job job = { .arena = arena, .options = options };
    struct edits edits = { 0 };
    if (cli_load(arena, options, &job.settings, err) < 0)
        return err_result(err);
    vec_each (flag, &options->allows)
        if (add_flag(&job, *flag, &edits, err) < 0)
            return err_result(err);

    AUTO_JSON json_t *document = json_object();
    vec_each (edit, &edits)
        if (put_edit(arena, document, edit) < 0)
            return err_set(err, EINVAL, "--allow: \"%.300s\" is not UTF-8", edit->item);
    AUTO_MEM char *text = json_dumps(document, 0);
    vec_push(arena, &options->settings, arena_strdup(arena, text));
    return 0;
}

static int run(struct arena *arena, const struct options *options, bool denies, const char *usage,
               struct err *err)
{
    const struct strings *words = &options->operands;
    struct job job = { .arena = arena, .options = options };
    if (words->len >= 2)
        job.kind = find_kind(words->items[0], denies);
    if (!job.kind)
        return err_set(err, EINVAL, "usage: %s", usage);
    vec_each (word, words)
        if (!**word)
            return err_set(err, EINVAL, "a value is empty; is its variable set%s?",
                           job.kind->key == KEY_UNIX_SOCKETS ? ", and its agent running" : "");
    if (options->read_only && (!is_about_hosts(job.kind) || options->remove))
        return err_set(err, EINVAL, "--read-only goes with a domain or a URL that is added");

    job.values = (struct strings){ .items = words->items + 1, .len = words->len - 1 };
    if (cli_load(arena, options, &job.settings, err) < 0)
        return err_result(err);
    survey_if_needed(&job);
    if ((options->remove ? take_out : add)(&job, err) < 0)
        return err_result(err);
    return warn_of_outcome(&job, err);
}

int command_allow(struct arena *arena, const struct options *options, struct err *err)
{
    return run(arena, options, false,
               "cordon allow [--remove] write PATH | read PATH | socket PATH | domain HOST|SET | "
               "url URL | command PATTERN | rule RULE",
               err);
}

int command_deny(struct arena *arena, const struct options *options, struct err *err)
{
    return run(arena, options, true,
               "cordon deny [--remove] write PATH | read PATH | domain HOST|SET | url URL | "
               "env NAME | command PATTERN | rule RULE",
               err);
}
