#include "record/denial.h"

#include "base/buf.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "record/fix.h"
#include "record/notice.h"

#define BUILT_IN "built-in"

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

static struct denial word(struct arena *arena, const struct places *places, const char *operation,
                          const char *target, const struct decision *decision)
{
    const char *reason =
        decision->reason ? decision->reason : blocked_wording(decision->cause)->reason;
    struct denial denial = { operation, target, reason, "", "", 1, .cause = decision->cause };
    const struct origin *rule = decision->rule;
    if (rule) {
        denial.source = describe_source(arena, places, rule);
        denial.source_kind = kind_of_source(rule);
        denial.rule =
            rule->file ? rule->text : arena_printf(arena, "%s: %s", rule->key, rule->text);
    }
    return denial;
}

struct denial denial_describe(struct arena *arena, const struct places *places,
                              const char *operation, const char *target,
                              const struct decision *decision, const char *kind, const char *value)
{
    struct denial denial = word(arena, places, operation, target, decision);
    fix_for_decision(arena, decision, kind, value, &denial);
    return denial;
}

struct denial denial_for_path(struct arena *arena, const struct places *places,
                              const char *operation, const char *path,
                              const struct decision *decision)
{
    struct denial denial = word(arena, places, operation, path, decision);
    fix_for_path(arena, places, decision, &denial);
    return denial;
}

struct denial denial_for_ungranted(struct arena *arena, const struct places *places,
                                   const char *path)
{
    return denial_for_path(arena, places, "write", path, &fix_ungranted);
}

struct denial denial_for_removal(struct arena *arena, const struct places *places, const char *dir)
{
    struct denial denial = denial_for_ungranted(arena, places, dir);
    fix_for_removal(arena, places, &denial);
    return denial;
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
    fix_for_blocked(arena, places, blocked, &denial);
    return denial;
}

struct denial denial_for_host(struct arena *arena, const struct places *places,
                              const struct host *host, uint16_t port,
                              const struct decision *decision)
{
    char *whole = arena_alloc(arena, HOST_PORT_TEXT_SIZE), entry[HOST_PORT_TEXT_SIZE];
    host_port_format(host, port, whole);
    host_port_format(host, port == 80 || port == 443 ? 0 : port, entry);
    struct denial denial = word(arena, places, "connect", whole, decision);
    fix_for_host(arena, decision, host_is_loopback(host) ? whole : entry, &denial);
    return denial;
}

void denial_recognise(struct denial *denial)
{
    if (*denial->source)
        denial->source_kind = text_is(denial->source, BUILT_IN) ? SOURCE_BUILT_IN : SOURCE_SETTINGS;
    fix_recognise(denial);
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
