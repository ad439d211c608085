/* rules: what a permission rule, `Tool` or `Tool(text)`, means to the sandbox and to shell lines.
 * Rules for other tools are none of cordon's business. */
#include "base/text.h"
#include "policy/hosts.h"
#include "settings/stages.h"

#include <limits.h>

static void feed(struct settings *s, struct entry *entry, enum key key)
{
    entry->feeds = key;
    vec_push(s->arena, &s->entries, *entry);
    entry->second = true;
}

static const char *add_bash(struct settings *s, struct entry *entry)
{
    if (entry->key != KEY_ALLOW && text_after(entry->value, "command") &&
        entry->value[7 + strspn(entry->value + 7, " ")] == ':' &&
        !text_is(entry->value, "command:*"))
        return "write the pattern itself, as in Bash(rm *)";
    feed(s, entry, KEY_BASH_RULES);
    return NULL;
}

static const char *add_path(struct settings *s, struct entry *entry, bool edit)
{
    bool negated = entry->value[0] == '!';
    if (strlen(entry->value) >= PATH_MAX)
        return "longer than the limit of 4095 bytes";
    if (negated && (entry->key == KEY_ALLOW || !entry->value[1]))
        return "'!' only exempts a path from earlier deny or ask rules";
    feed(s, entry, edit ? KEY_EDIT_RULES : KEY_READ_RULES);
    if (entry->key == KEY_DENY && !negated)
        feed(s, entry, edit ? KEY_DENY_WRITE : KEY_DENY_READ);
    else if (entry->key == KEY_ALLOW && edit)
        feed(s, entry, KEY_ALLOW_WRITE);
    return NULL;
}

static void note_no_effect(struct settings *s, const struct entry *entry, const char *code,
                           const char *why, const char *fix)
{
    const char *message = arena_printf(s->arena, "\"%s\" %s", entry->origin.text, why);
    note_add(s, (struct note){ code, false, false, entry->origin, message, fix });
}

static void add_domain(struct settings *s, struct entry *entry)
{
    const char *host = text_after(entry->value, "domain:");
    enum verdict list = entry->key == KEY_ALLOW ? VERDICT_ALLOW
                        : entry->key == KEY_ASK ? VERDICT_ASK
                                                : VERDICT_DENY;
    struct host_entry parsed;
    if (host && !host_entry_parse(host, list, &parsed)) {
        entry->value = host;
        feed(s, entry,
             list == VERDICT_ALLOW ? KEY_ALLOWED_DOMAINS
             : list == VERDICT_ASK ? KEY_ASKED_DOMAINS
                                   : KEY_DENIED_DOMAINS);
    } else if (list == VERDICT_DENY) {
        note_no_effect(s, entry, "fetch-rule", "does not stop shell commands from connecting",
                       "write WebFetch(domain:NAME) or WebFetch(domain:*.NAME)");
    }
}

/* Stray blanks, and a web page's no-break spaces, must not switch a deny off. Paths keep theirs. */
static const char *as_meant(struct arena *arena, const char *rule)
{
    char *text = arena_strdup(arena, rule + strspn(rule, " \t"));
    for (size_t len = strlen(text); len > 0 && strchr(" \t", text[len - 1]);)
        text[--len] = '\0';
    /* In a pattern, a run of blanks counts as one. */
    if (text_after(text, "Bash("))
        for (char *at = text; (at = strstr(at, "\xc2\xa0")); at += 2)
            at[0] = at[1] = ' ';
    return text;
}

const char *rules_add(struct settings *s, struct entry entry)
{
    const char *rule = entry.key == KEY_ALLOW ? entry.value : as_meant(s->arena, entry.value);
    const char *open = strchr(rule, '(');
    size_t tool_len = open ? (size_t)(open - rule) : strlen(rule);
    if (tool_len == 0 || strcspn(rule, " )") < tool_len || (open && !text_ends(rule, ")")))
        return "expected Tool or Tool(text)";
    const char *tool = arena_strndup(s->arena, rule, tool_len);
    entry.value = open ? arena_strndup(s->arena, open + 1, strlen(open) - 2) : "*";
    if (!*entry.value)
        return "the parentheses are empty";

    if (text_is(tool, "Bash") ||
        (entry.key != KEY_ALLOW && strchr(tool, '*') && glob_match_name(tool, "Bash", 4, false)))
        return add_bash(s, &entry);
    /* A bare rule is about the agent's own tool and names no path or host. */
    if (text_is(entry.value, "*"))
        return NULL;
    if (text_is(tool, "Read") || text_is(tool, "Edit"))
        return add_path(s, &entry, text_is(tool, "Edit"));
    if (text_is(tool, "WebFetch"))
        add_domain(s, &entry);
    else if (text_among(tool, "Write MultiEdit NotebookEdit Glob"))
        note_no_effect(s, &entry, "write-rule", "does nothing to shell commands",
                       arena_printf(s->arena, "write %s(%s)",
                                    text_is(tool, "Glob") ? "Read" : "Edit", entry.value));
    return NULL;
}
