/* masks: credentials whose mode is "mask". Each is a deny already. One that is well formed, and
 * that no other rule denies, also gets a mask rule, and a run then puts a stand-in in its place. */
#include "base/mem.h"
#include "base/text.h"
#include "policy/files.h"
#include "record/json.h"
#include "settings/inject_hosts.h"
#include "settings/stages.h"

#define HOSTS_FIX "\"injectHosts\": [\"HOST\"] to its entry"

enum {
    REPEAT_BYTES_MIN = 8 /* a shorter value may be a word that the file needs elsewhere */
};

static const char *read_claims(struct settings *s, const json_t *list, struct strings *out)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            vec_push(s->arena, out,
                     arena_strdup(s->arena, json_string_value(json_array_get(list, i))));
    return out->len > 0 && out->len == json_array_size(list) ? NULL : "expected a list of names";
}

/* An unknown field is a fault: with a misspelt injectHosts the secret could go elsewhere. */
static const char *read_field(struct settings *s, const struct entry *entry, const char *name,
                              const json_t *value, struct mask_rule *rule)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (text_is(name, "injectHosts"))
        return host_patterns_read(s, entry, value, &rule->hosts);
    if (text_is(name, "maskClaims"))
        return read_claims(s, value, &rule->claims);
    if (text_is(name, "extract")) {
        rule->extract = arena_strdup(s->arena, text);
        return *text ? NULL : "expected a pattern";
    }
    if (text_is(name, "decode")) {
        rule->jwt = true;
        return text_is(text, "jwt") ? NULL : "expected \"jwt\"";
    }
    if (text_is(name, "maskDuplicates")) {
        rule->repeats_from = json_is_true(value) ? 0 : SIZE_MAX;
        return json_is_boolean(value) ? NULL : "expected true or false";
    }
    if (text_is(name, "onExtractNoMatch")) {
        rule->on_no_match = text_is(text, "deny")    ? NO_MATCH_DENY
                            : text_is(text, "error") ? NO_MATCH_ERROR
                                                     : NO_MATCH_WARN;
        return text_among(text, "warn deny error") ? NULL
                                                   : "expected \"warn\", \"deny\" or \"error\"";
    }
    return text_among(name, "mode name path") ? NULL : "a mask has no such field";
}

static bool is_named_aws_secret(const struct settings *s, const char *variable)
{
    vec_each (entry, &s->entries) {
        AUTO_JSON json_t *pair =
            entry->key == KEY_AWS_PAIRS && !entry->drop ? json_loads(entry->json, 0, NULL) : NULL;
        const char *name = json_string_value(json_object_get(pair, "secretAccessKeyVar"));
        if (name && text_is(name, variable))
            return true;
    }
    return false;
}

static void add_default_hosts(struct settings *s, struct mask_rule *rule)
{
    if (rule->variable && is_named_aws_secret(s, rule->variable))
        return;
    const char *trouble = inject_hosts_by_default(s, rule);
    if (trouble)
        rule->hosts_advice =
            arena_printf(s->arena, "%s is masked, but %s. To send it: add " HOSTS_FIX " in %s",
                         rule->origin.text, trouble, settings_show_origin(s, &rule->origin));
}

static const char *read_rule(struct settings *s, const struct entry *entry, struct mask_rule *rule)
{
    if (!s->policy.net.tls.terminate && !s->policy.credentials.plaintext_inject)
        return "a mask needs sandbox.network.tlsTerminate or "
               "sandbox.credentials.allowPlaintextInject";
    if (entry->key == KEY_CREDENTIAL_VARIABLES)
        rule->variable = entry->value;
    else if (entry->rules.len == 1 && !entry->rules.items[0].glob)
        rule->path = entry->rules.items[0].base;
    else
        return "a glob cannot be masked";

    AUTO_JSON json_t *object = json_loads(entry->json, 0, NULL);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const char *fault = read_field(s, entry, name, value, rule);
        if (fault)
            return arena_printf(s->arena, "%.100s: %s", name, fault);
    }
    if (!json_object_get(object, "injectHosts"))
        add_default_hosts(s, rule);
    if (rule->claims.len > 0 && !rule->jwt)
        return "maskClaims needs decode";
    return rule->variable && rule->jwt && rule->extract
               ? "a variable takes decode or extract, not both"
               : NULL;
}

/* A mask is the deeper entry in a tree that denyRead hides, unless an administrator hid it. */
static bool yields_to(const struct entry *entry, const struct path_rule *deny,
                      const struct entry *mask)
{
    const char *path = mask->rules.len == 1 ? mask->rules.items[0].base : "/";
    return entry->key != KEY_CREDENTIAL_FILES &&
           (entry->origin.scope != SCOPE_MANAGED || mask->origin.scope == SCOPE_MANAGED) &&
           path_rule_match(deny, path, false) < (ssize_t)strlen(path);
}

/* The policy with only the denies that beat this mask. */
static struct policy plain_denies(struct arena *arena, const struct settings *s,
                                  const struct entry *mask)
{
    struct policy denies = s->policy;
    denies.files.deny_read = (struct path_rules){ 0 };
    denies.credentials.deny_env = (struct text_rules){ 0 };
    vec_each (entry, &s->entries) {
        if (entry->drop || entry->mask)
            continue;
        if (entry->feeds == KEY_CREDENTIAL_VARIABLES && mask->key == KEY_CREDENTIAL_VARIABLES)
            vec_push(arena, &denies.credentials.deny_env, { entry->value, entry->origin });
        if (entry->feeds == KEY_DENY_READ && mask->key == KEY_CREDENTIAL_FILES)
            vec_each (path, &entry->rules)
                if (!yields_to(entry, path, mask))
                    vec_push(arena, &denies.files.deny_read, *path);
    }
    return denies;
}

/* Whether a deny, or a mask of higher rank, has spoken for the same credential. */
static bool is_taken(const struct settings *s, const struct policy *denies,
                     const struct mask_rule *rule)
{
    vec_each (other, &s->policy.credentials.masks)
        if ((rule->path && other->path && text_is(other->path, rule->path)) ||
            (rule->variable && other->variable && text_is(other->variable, rule->variable)))
            return true;
    return (rule->path ? policy_decide_read(denies, rule->path)
                       : policy_decide_env(denies, rule->variable))
               .verdict != VERDICT_ALLOW;
}

static void add_mask(struct settings *s, const struct entry *entry)
{
    struct mask_rule rule = { .repeats_from = REPEAT_BYTES_MIN, .origin = entry->origin };
    const char *fault = read_rule(s, entry, &rule);
    if (fault)
        note_add(s, (struct note){ "mask-as-deny", false, true, entry->origin,
                                   arena_printf(s->arena, "\"%s\" is denied, not masked: %s",
                                                entry->value, fault),
                                   "correct that, or set its mode to \"deny\"" });
    AUTO_ARENA struct arena arena = { 0 };
    struct policy denies = plain_denies(&arena, s, entry);
    if (fault || is_taken(s, &denies, &rule))
        return;
    vec_push(s->arena, &s->policy.credentials.masks, rule);
    /* A run says so itself, if the credential is there. */
    if (rule.hosts_advice)
        note_add(s, (struct note){
                        "mask-without-hosts", false, false, entry->origin,
                        arena_printf(s->arena, "\"%s\" reaches no allowed host", entry->value),
                        "add " HOSTS_FIX });
    /* Moved along with its directory, the real file would lie open in the next run. */
    if (rule.path)
        vec_push(s->arena, &s->policy.files.deny_write, { rule.path, NULL, 0, rule.origin });
}

static bool is_whole_mask(const struct settings *s, const char *name)
{
    vec_each (rule, &s->policy.credentials.masks)
        if (rule->variable && text_is(rule->variable, name))
            return !rule->extract && !rule->jwt;
    return false;
}

static bool is_paired(const struct settings *s, const char *name)
{
    return vec_find(pair, &s->policy.credentials.aws_pairs,
                    text_is(pair->key_id, name) || text_is(pair->secret, name) ||
                        (pair->token && text_is(pair->token, name)));
}

static bool add_pair(struct settings *s, struct aws_pair pair)
{
    const char *names[] = { pair.key_id, pair.secret, pair.token };
    for (size_t i = 0; i < (pair.token ? 3U : 2U); i++)
        if (!names[i] || !is_whole_mask(s, names[i]) || is_paired(s, names[i]))
            return false;
    vec_push(s->arena, &s->policy.credentials.aws_pairs, pair);
    return true;
}

static const char *member(struct settings *s, const json_t *object, const char *name)
{
    return arena_copy(s->arena, json_string_value(json_object_get(object, name)));
}

static void add_aws_pairs(struct settings *s)
{
    vec_each (entry, &s->entries) {
        if (entry->key != KEY_AWS_PAIRS || entry->drop)
            continue;
        AUTO_JSON json_t *object = json_loads(entry->json, 0, NULL);
        struct aws_pair pair = { member(s, object, "accessKeyIdVar"),
                                 member(s, object, "secretAccessKeyVar"),
                                 member(s, object, "sessionTokenVar") };
        if (!add_pair(s, pair))
            note_faulty_part(
                s, entry,
                "the pair is ignored: accessKeyIdVar, secretAccessKeyVar and any sessionTokenVar "
                "must name variables that are masked whole and in no other pair");
    }
    const char *token = is_whole_mask(s, "AWS_SESSION_TOKEN") ? "AWS_SESSION_TOKEN" : NULL;
    add_pair(s, (struct aws_pair){ "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", token });
}

static void read_sigv4(struct settings *s, const struct entry *entry)
{
    static const char *const names[SIGV4_FORMS] = {
        [SIGV4_STREAMING] = "streaming",
        [SIGV4_PRESIGNED] = "presigned",
        [SIGV4_ASYMMETRIC] = "sigv4a",
    };
    AUTO_JSON json_t *object = json_loads(entry->json, 0, NULL);
    size_t understood = 0;
    for (size_t form = 0; form < SIGV4_FORMS; form++) {
        const char *choice = member(s, object, names[form]);
        s->policy.credentials.sigv4_passes[form] = choice && text_is(choice, "passthrough");
        understood += choice && text_among(choice, "deny passthrough");
    }
    if (understood < json_object_size(object))
        note_faulty_part(
            s, entry, "expected streaming, presigned or sigv4a, each \"deny\" or \"passthrough\"");
}

void masks_build(struct settings *s)
{
    s->policy.credentials.plaintext_inject =
        settings_find_true(s, KEY_PLAINTEXT_INJECT, SCOPES_ALL);
    vec_each (entry, &s->entries)
        if (entry->mask && !entry->drop)
            add_mask(s, entry);
    add_aws_pairs(s);
    const struct entry *sigv4 = settings_find(s, KEY_SIGV4, SCOPES_ALL);
    if (sigv4)
        read_sigv4(s, sigv4);
}
