/* rules: what a permission rule, `Tool` or `Tool(text)`, means to the sandbox and to shell lines.
 * Rules for other tools are none of cordon's business. */
#include "base/mem.h"
#include "base/text.h"
#include "policy/hosts.h"
#include "settings/readings.h"
#include "settings/stages.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

static void feed(struct settings *s, struct entry *entry, enum key key)
{
    entry->feeds = key;
    vec_push(s->arena, &s->entries, *entry);
    entry->second = true;
}

static void note_read_as(struct settings *s, const struct entry *entry, const char *meant)
{
    const char *message =
        arena_printf(s->arena, "\"%.200s\" is read as \"%.200s\", which Claude Code may not do",
                     entry->origin.text, meant);
    note_add(s, (struct note){ "odd-rule", false, false, entry->origin, message,
                               "write it so, with one entry for each pattern" });
}

static const char *add_bash(struct settings *s, struct entry *entry)
{
    if (entry->key != KEY_ALLOW && text_after(entry->value, "command") &&
        entry->value[7 + strspn(entry->value + 7, " ")] == ':' &&
        !text_is(entry->value, "command:*"))
        return "write the pattern itself, as in Bash(rm *)";
    feed(s, entry, KEY_BASH_RULES);
    if (entry->key == KEY_ALLOW)
        return NULL;
    struct strings readings = readings_of_command(s->arena, entry->value);
    for (size_t i = 1; i < readings.len; i++) {
        entry->value = readings.items[i];
        feed(s, entry, KEY_BASH_RULES);
    }
    if (readings.len > 1)
        note_read_as(s, entry, arena_printf(s->arena, "Bash(%s)", readings.items[1]));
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
    struct strings hosts = { 0 };
    if (host && !host_entry_parse(host, list, &(struct host_entry){ 0 }))
        vec_push(s->arena, &hosts, host);
    else if (list != VERDICT_ALLOW && strchr(entry->value, '.'))
        hosts = readings_of_host(s->arena, host ? host : entry->value);
    vec_each (meant, &hosts) {
        if (*meant != host)
            note_read_as(s, entry, arena_printf(s->arena, "WebFetch(domain:%s)", *meant));
        entry->value = *meant;
        feed(s, entry,
             list == VERDICT_ALLOW ? KEY_ALLOWED_DOMAINS
             : list == VERDICT_ASK ? KEY_ASKED_DOMAINS
                                   : KEY_DENIED_DOMAINS);
    }
    if (hosts.len == 0 && list == VERDICT_DENY) {
        note_no_effect(s, entry, "fetch-rule", "does not stop shell commands from connecting",
                       "write WebFetch(domain:NAME) or WebFetch(domain:*.NAME)");
    }
}

/* Whether two letters are swapped, or one is missing, added or wrong. Case is free. */
static bool is_one_slip(const char *a, const char *b)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
        a++, b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= 1;
    return !strcasecmp(a + 1, b + 1) || !strcasecmp(a + 1, b) || !strcasecmp(a, b + 1) ||
           (a[0] == b[1] && a[1] == b[0] && !strcasecmp(a + 2, b + 2));
}

static const char *meant_tool(const char *tool)
{
    static const char *const tools[][2] = {
        { "Bash", "Shell shell run_shell_command" },
        { "Read", "ReadFile read_file" },
        { "Edit", "EditFile edit_file" },
        { "WebFetch", "Fetch web_fetch" },
    };
    for (size_t i = 0; i < COUNT(tools); i++)
        if (!strchr(tool, '*') && (is_one_slip(tool, tools[i][0]) || text_among(tool, tools[i][1])))
            return tools[i][0];
    return tool;
}

/* A slip of the hand, or what a web page adds, must not switch a deny off. Paths are left alone. */
static const char *as_meant(struct settings *s, const struct entry *entry)
{
    const char *rule = entry->value;
    size_t len = strcspn(rule, "(");
    const char *close = strrchr(rule + len, ')');
    size_t end = close ? (size_t)(close + 1 - rule) : strlen(rule);
    char *tool = readings_visible(s->arena, arena_strndup(s->arena, rule, len));
    const char *after = readings_visible(s->arena, rule + end);
    tool += strspn(tool, " \t");
    for (size_t at = strlen(tool); at > 0 && strchr(" \t", tool[at - 1]);)
        tool[--at] = '\0';
    const char *meant = arena_printf(s->arena, "%s%.*s%s", meant_tool(tool), (int)(end - len),
                                     rule + len, after + strspn(after, " \t"));
    if (!text_is(meant, rule))
        note_read_as(s, entry, meant);
    return meant;
}

static const char *shape_fault(const struct entry *entry, const char *rule, size_t tool_len)
{
    const char *open = rule[tool_len] ? rule + tool_len : NULL;
    if (tool_len == 0 || strcspn(rule, " )") < tool_len || (open && !text_ends(rule, ")")))
        return "expected Tool or Tool(text)";
    if (entry->key == KEY_ALLOW || text_after(rule, "mcp__"))
        return NULL;
    if (strcspn(rule, "./~:") < tool_len)
        return "expected Tool(text), as in Read(.env) or Bash(rm *)";
    for (const char *close = open; close && (close = strchr(close + 1, ')'));) {
        const char *next = close + 1 + strspn(close + 1, ", ");
        if (text_after(next, "Bash(") || text_after(next, "Read(") || text_after(next, "Edit("))
            return "it holds several rules; give each its own quotes";
    }
    return NULL;
}

const char *rules_add(struct settings *s, struct entry entry)
{
    const char *rule = entry.key == KEY_ALLOW ? entry.value : as_meant(s, &entry);
    const char *open = strchr(rule, '(');
    size_t tool_len = strcspn(rule, "(");
    const char *fault = shape_fault(&entry, rule, tool_len);
    if (fault)
        return fault;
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
