/* locks: which entries count. Scopes, locks and trust each drop some; then rank decides. */
#include "base/mem.h"
#include "base/text.h"
#include "settings/stages.h"

enum {
    MANAGED = SCOPE_BIT(SCOPE_MANAGED),
    USER = SCOPE_BIT(SCOPE_USER),
    NOT_MANAGED = SCOPES_ALL & ~MANAGED,
};

static bool is_proxy_port(const struct entry *entry)
{
    return key_info(entry->feeds)->type == TYPE_PORT;
}

static const char *scope_fault(const struct entry *entry)
{
    const struct key_info *info = key_info(entry->key);
    if (entry->source->credentials_only && (info->type != TYPE_CREDENTIALS || entry->mask))
        return "--setting-sources leaves this file out";
    if (info->flags & KEY_MANAGED && !entry_in(entry, MANAGED))
        return "only managed settings may set it";
    if (!entry_in(entry, SCOPES_REPO))
        return NULL;
    if (info->flags & KEY_TRUSTED)
        return "a project's settings may not set it";
    if (entry->mask)
        return "a project's settings may deny a credential, but not mask it";
    if (entry->key == KEY_DEFAULT_MODE &&
        (entry->number == MODE_AUTO || entry->number == MODE_BYPASS))
        return "a project's settings may not select this mode";
    return NULL;
}

/* A deny that was lost must not leave the allows of its scope wider than they were meant. */
static void withhold_allows(struct settings *s)
{
    static const struct {
        enum key faulty, withheld[3];
        bool by_one_item;
    } pairs[] = {
        { KEY_DENIED_DOMAINS, { KEY_ALLOWED_DOMAINS, KEY_NETWORK_ALLOW, KEY_COUNT }, true },
        { KEY_NETWORK_DENY, { KEY_ALLOWED_DOMAINS, KEY_NETWORK_ALLOW, KEY_COUNT }, true },
        { KEY_NETWORK_ASK, { KEY_ALLOWED_DOMAINS, KEY_NETWORK_ALLOW, KEY_COUNT }, true },
        { KEY_DENY_READ, { KEY_ALLOW_READ, KEY_ALLOW_WRITE, KEY_FILES_ALLOW }, true },
        { KEY_DENY_WRITE, { KEY_ALLOW_READ, KEY_ALLOW_WRITE, KEY_FILES_ALLOW }, true },
        { KEY_FILES_DENY, { KEY_ALLOW_READ, KEY_ALLOW_WRITE, KEY_FILES_ALLOW }, true },
        { KEY_FILES_ASK, { KEY_ALLOW_READ, KEY_ALLOW_WRITE, KEY_FILES_ALLOW }, true },
        { KEY_DENY, { KEY_ALLOW, KEY_ADDITIONAL_DIRECTORIES, KEY_COUNT }, false },
        { KEY_ASK, { KEY_ALLOW, KEY_ADDITIONAL_DIRECTORIES, KEY_COUNT }, false },
    };
    for (size_t i = 0; i < COUNT(pairs); i++) {
        unsigned scopes = s->unreadable[pairs[i].faulty];
        vec_each (entry, &s->entries)
            if (pairs[i].by_one_item && entry->key == pairs[i].faulty && entry->drop == DROP_FAULT)
                scopes |= SCOPE_BIT(entry->origin.scope);
        if (!scopes)
            continue;
        const char *reason = arena_printf(s->arena, "withheld until the fault in %s is corrected",
                                          key_info(pairs[i].faulty)->name);
        vec_each (entry, &s->entries)
            for (size_t k = 0; k < COUNT(pairs[i].withheld); k++)
                if (entry->key == pairs[i].withheld[k] && entry_in(entry, scopes) &&
                    entry->source->exists)
                    entry_drop(entry, DROP_FAULT, reason, NULL);
    }
}

/* Keeps only the first value of each scalar among `scopes`. */
static void keep_highest(struct settings *s, unsigned scopes)
{
    const struct entry *winners[KEY_COUNT] = { 0 };
    vec_each (entry, &s->entries) {
        if (entry->drop || key_is_list(entry->key) || !entry_in(entry, scopes))
            continue;
        if (winners[entry->key])
            entry_drop(entry, DROP_OVERRIDDEN, "overridden", &winners[entry->key]->origin);
        else
            winners[entry->key] = entry;
    }
}

void locks_apply_scopes(struct settings *s)
{
    vec_each (entry, &s->entries)
        if (scope_fault(entry))
            entry_drop(entry, DROP_SCOPE, scope_fault(entry), NULL);
    withhold_allows(s);
    /* Several files can make up one scope. */
    for (enum scope scope = SCOPE_MANAGED; scope <= SCOPE_LOCAL; scope++)
        keep_highest(s, SCOPE_BIT(scope));
}

/* The exceptions to "the highest scope wins": one stricter value beats the others. */
static void keep_strictest(struct settings *s)
{
    static const struct {
        enum key key;
        unsigned value, set_in, beats;
    } exceptions[] = {
        { KEY_STRICT_ALLOWLIST, true, SCOPES_TRUSTED, SCOPES_ALL },
        { KEY_READ_BLOCK, true, SCOPES_ALL, SCOPES_ALL },
        { KEY_ALLOW_UNSANDBOXED, false, USER, SCOPES_REPO },
        { KEY_BOUNDARY, true, SCOPES_ALL, SCOPES_REPO | USER },
        { KEY_BOUNDARY, true, SCOPES_ADMIN, SCOPES_ALL },
    };
    for (size_t i = 0; i < COUNT(exceptions); i++) {
        const struct entry *strict = NULL;
        vec_each (entry, &s->entries)
            if (!strict && entry->key == exceptions[i].key && !entry->drop &&
                entry_in(entry, exceptions[i].set_in) && entry->number == exceptions[i].value)
                strict = entry;
        vec_each (entry, &s->entries)
            if (strict && entry->key == strict->key && entry->number != strict->number &&
                entry_in(entry, exceptions[i].beats))
                entry_drop(entry, DROP_OVERRIDDEN, "overridden", &strict->origin);
    }
}

/* What each lock takes away, from the scopes that its row names. */
typedef bool test_fn(const struct settings *s, const struct entry *entry);

static bool opens_hosts(const struct settings *s UNUSED, const struct entry *entry)
{
    return entry->feeds == KEY_ALLOWED_DOMAINS || entry->feeds == KEY_NETWORK_ALLOW ||
           is_proxy_port(entry);
}

static bool skips_host_lists(const struct settings *s UNUSED, const struct entry *entry)
{
    return is_proxy_port(entry);
}

static bool excludes_command(const struct settings *s UNUSED, const struct entry *entry)
{
    return entry->feeds == KEY_EXCLUDED_COMMANDS;
}

static bool reopens_reads(const struct settings *s UNUSED, const struct entry *entry)
{
    return entry->feeds == KEY_ALLOW_READ;
}

/* What a voided deny rule gave the sandbox's own lists stays there. */
static bool is_voidable_rule(const struct settings *s UNUSED, const struct entry *entry)
{
    return entry_is_rule(entry) && !(key_info(entry->feeds)->flags & KEY_RESTRICTS);
}

static bool lifts_file_rules(const struct settings *s UNUSED, const struct entry *entry)
{
    return entry->feeds == KEY_FILES_DISABLED && entry->number;
}

static bool opens_hidden_path(const struct settings *s, const struct entry *entry)
{
    return (entry->feeds == KEY_ALLOW_READ || entry->feeds == KEY_ALLOW_WRITE ||
            entry->feeds == KEY_ADDITIONAL_DIRECTORIES) &&
           shadows_cover(s, entry, SCOPES_ADMIN);
}

static bool opens_path(const struct settings *s UNUSED, const struct entry *entry)
{
    return (entry->feeds == KEY_ALLOW_READ || entry->feeds == KEY_ALLOW_WRITE) &&
           entry->key != KEY_ADDITIONAL_DIRECTORIES;
}

static const struct entry *requires_admin(const struct settings *s)
{
    const struct entry *hatch = settings_find(s, KEY_ALLOW_UNSANDBOXED, SCOPES_ADMIN);
    return hatch && !hatch->number ? hatch
                                   : settings_find_true(s, KEY_MANAGED_DOMAINS_ONLY, MANAGED);
}

static const struct entry *manages_files(const struct settings *s)
{
    return vec_find(entry, &s->entries,
                    entry_in(entry, MANAGED) &&
                        (text_after(entry->origin.key, "sandbox.filesystem.") ||
                         (entry->key == KEY_CREDENTIAL_FILES && !entry->mask) ||
                         (entry->key == KEY_PRESET && entry->number)));
}

static const struct entry *limits_hosts(const struct settings *s)
{
    return vec_find(entry, &s->entries,
                    entry_in(entry, SCOPES_ADMIN) && !entry->drop &&
                        (entry->feeds == KEY_DENIED_DOMAINS || entry->key == KEY_NETWORK_DENY ||
                         entry->key == KEY_NETWORK_ASK));
}

static void apply_locks(struct settings *s)
{
    const struct {
        const struct entry *trigger;
        unsigned scopes;
        test_fn *drops;
    } locks[] = {
        { requires_admin(s), SCOPES_REPO, entry_widens_sandbox },
        { settings_find_true(s, KEY_MANAGED_DOMAINS_ONLY, MANAGED), NOT_MANAGED, opens_hosts },
        { settings_find_true(s, KEY_MANAGED_READS_ONLY, MANAGED), NOT_MANAGED, reopens_reads },
        { settings_find_true(s, KEY_MANAGED_RULES_ONLY, MANAGED), NOT_MANAGED, is_voidable_rule },
        { settings_find_true(s, KEY_MANAGED_EXCLUSIONS_ONLY, MANAGED), NOT_MANAGED,
          excludes_command },
        { manages_files(s), NOT_MANAGED, lifts_file_rules },
        { limits_hosts(s), SCOPES_REPO | SCOPE_BIT(SCOPE_BARE), skips_host_lists },
        { settings_find_true(s, KEY_STRICT_ALLOWLIST, SCOPES_TRUSTED), SCOPES_REPO, opens_hosts },
        { settings_find(s, KEY_DENY_READ, SCOPES_ADMIN), SCOPES_REPO, opens_hidden_path },
        { settings_find_true(s, KEY_READ_BLOCK, SCOPES_ALL), SCOPES_REPO, opens_path },
    };
    s->policy.admin_required = locks[0].trigger != NULL;
    for (size_t i = 0; i < COUNT(locks); i++)
        vec_each (entry, &s->entries)
            if (locks[i].trigger && !entry->drop && entry_in(entry, locks[i].scopes) &&
                locks[i].drops(s, entry))
                entry_drop(entry, DROP_LOCK, "locked", &locks[i].trigger->origin);

    const char *scrub = getenv("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");
    s->scrubbed = scrub && text_among(scrub, "1 true");
    vec_each (entry, &s->entries)
        if (s->scrubbed &&
            (lifts_file_rules(s, entry) || (entry->key == KEY_AUTO_ALLOW && entry->number)))
            entry_drop(entry, DROP_LOCK, "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB is set", NULL);
}

/* A bare policy is whole, so of the managed settings only denies and locks count. A
 * list that a lock reserves for them is the exception. */
static void drop_managed_grants(struct settings *s)
{
    bool keep_hosts = settings_find_true(s, KEY_MANAGED_DOMAINS_ONLY, MANAGED);
    bool keep_reads = settings_find_true(s, KEY_MANAGED_READS_ONLY, MANAGED);
    const char *reason = arena_printf(s->arena, "%s is the policy", s->dialect->noun);
    vec_each (entry, &s->entries) {
        bool grants = opens_hosts(s, entry)     ? !keep_hosts
                      : reopens_reads(s, entry) ? !keep_reads
                                                : entry_loosens(entry);
        if (grants && entry_in(entry, MANAGED))
            entry_drop(entry, DROP_SCOPE, reason, NULL);
    }
}

void locks_apply(struct settings *s, bool trust_project)
{
    shadows_index(s);
    vec_each (entry, &s->entries)
        if (entry->source->denies_only && entry_widens_sandbox(s, entry))
            entry_drop(entry, DROP_SCOPE, "a file above the project lends only its denies", NULL);
    keep_strictest(s);
    apply_locks(s);
    if (s->is_bare)
        drop_managed_grants(s);
    if (!trust_project)
        trust_apply(s);
    keep_highest(s, SCOPES_ALL);
}
