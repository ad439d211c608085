#include "settings/readings.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/hosts.h"

#include <ctype.h>

enum {
    ALTERNATIVES_MAX = 256 /* past this, a pair of braces is read as `*` */
};

static bool is_invisible(uint32_t point)
{
    return point == 0xad || point == 0xfeff || (point >= 0x200b && point <= 0x200f) ||
           (point >= 0x202a && point <= 0x202e) || (point >= 0x2060 && point <= 0x2069);
}

char *readings_visible(struct arena *arena, const char *text)
{
    size_t left = strlen(text);
    char *visible = arena_alloc(arena, left + 1), *out = visible;
    for (size_t len; left > 0; text += len, left -= len) {
        uint32_t point = 0;
        len = text_decode(text, left, &point);
        len = len ? len : 1;
        if (point == 0xa0)
            *out++ = ' ';
        else if (!is_invisible(point))
            out = mempcpy(out, text, len);
    }
    return visible;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t len = strlen(text); len > 0 && strchr(" \t", text[len - 1]);)
        text[--len] = '\0';
    return text;
}

static char *unquote(char *text)
{
    static const char *const quotes[][2] = {
        { "\"", "\"" }, { "'", "'" }, { "`", "`" }, { "“", "”" }, { "‘", "’" },
    };
    text = trim(text);
    for (size_t i = 0; i < COUNT(quotes); i++) {
        char *inside = text_after(text, quotes[i][0]) ? text + strlen(quotes[i][0]) : NULL;
        char *end = inside ? strstr(inside, quotes[i][1]) : NULL;
        if (end && text_is(end, quotes[i][1])) {
            *end = '\0';
            return trim(inside);
        }
    }
    return text;
}

/* Cuts the next item off a list, at one of `marks` outside any brackets. */
static char *next_item(char **rest, const char *marks)
{
    char *item = *rest;
    int depth = 0;
    *rest = NULL;
    for (char *c = item; c && *c && !*rest; c++) {
        depth += (strchr("{[(", *c) != NULL) - (strchr("}])", *c) != NULL);
        if (depth <= 0 && strchr(marks, *c)) {
            *c = '\0';
            *rest = c + 1;
        }
    }
    return item;
}

/* The first innermost pair of braces that holds a comma, or NULL. */
static const char *find_braces(const char *text, const char **close)
{
    for (const char *open = text; (open = strchr(open, '{')); open++) {
        *close = open + 1 + strcspn(open + 1, "{}");
        if (**close == '}' && memchr(open, ',', (size_t)(*close - open)))
            return open;
    }
    return NULL;
}

static void add_reading(struct arena *arena, struct strings *readings, const char *text)
{
    if (*text && !text_is(text, readings->items[0]))
        vec_push(arena, readings, text);
}

static void add_alternatives(struct arena *arena, struct strings *readings, const char *text)
{
    struct strings pending = { 0 };
    vec_push(arena, &pending, text);
    for (size_t made = readings->len; pending.len > 0;) {
        const char *whole = pending.items[--pending.len], *close;
        const char *open = find_braces(whole, &close);
        if (!open) {
            add_reading(arena, readings, whole);
        } else if (made > ALTERNATIVES_MAX) {
            add_reading(arena, readings,
                        arena_printf(arena, "%.*s*%s", (int)strcspn(whole, "{"), whole,
                                     strrchr(whole, '}') + 1));
        } else {
            for (const char *item = open + 1; item <= close;
                 item += strcspn(item, ",}") + 1, made++)
                vec_push(arena, &pending,
                         arena_printf(arena, "%.*s%s%s", (int)(open - whole), whole,
                                      trim(arena_strndup(arena, item, strcspn(item, ",}"))),
                                      close + 1));
        }
    }
}

/* In `cut -d, -f1 *` and `echo a,b` the comma belongs to the command. */
static bool is_command_list(const char *text)
{
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        const char *next = comma + 1 + strspn(comma + 1, " ");
        if (!isalpha((unsigned char)*next) || comma == text ||
            (comma[-1] != '*' && comma[1] != ' '))
            return false;
    }
    return !strpbrk(text, "'\"");
}

struct strings readings_of_command(struct arena *arena, const char *pattern)
{
    struct strings readings = { 0 };
    vec_push(arena, &readings, pattern);
    char *rest = unquote(readings_visible(arena, pattern));
    const char *marks = is_command_list(rest) ? "," : "";
    while (rest)
        add_alternatives(arena, &readings, trim(next_item(&rest, marks)));
    return readings;
}

struct strings readings_of_path(struct arena *arena, const struct entry *entry, const char *path)
{
    struct strings readings = { 0 };
    vec_push(arena, &readings, path);
    if (!(key_info(entry->key)->flags & KEY_RESTRICTS) || entry->literal || entry->mask ||
        path != entry->value)
        return readings;
    char *rest = unquote(readings_visible(arena, path));
    if (text_after(rest, "file_path:") || text_after(rest, "path:"))
        rest = strchr(rest, ':') + 1;
    while (rest) {
        char *item = unquote(next_item(&rest, ",|"));
        /* As in Bash(npm:*): whatever starts so. */
        if (text_ends(item, ":*") && item[2])
            memcpy(item + strlen(item) - 2, "*", 2);
        /* As on Windows, where it could escape nothing. */
        for (char *c = item; *c && (c = strchr(c + 1, '\\'));)
            if (isalnum((unsigned char)c[1]) || c[1] == '.' || text_after(c + 1, "**"))
                *c = '/';
        if (text_after(item, "$HOME/") || text_after(item, "${HOME}/"))
            item = arena_printf(arena, "~%s", strchr(item, '/'));
        char *slash = strchr(item, '/');
        if (slash && text_among(arena_strndup(arena, item, (size_t)(slash - item)),
                                "$PWD ${PWD} $CLAUDE_PROJECT_DIR ${CLAUDE_PROJECT_DIR}"))
            item = arena_printf(arena, ".%s", slash);
        add_alternatives(arena, &readings, item);
    }
    return readings;
}

struct strings readings_of_host(struct arena *arena, const char *text)
{
    struct strings hosts = { 0 };
    for (char *rest = readings_visible(arena, text), *host;
         (host = strsep(&rest, " \t\r\n,;'\""));) {
        struct host_entry entry;
        if (host_pattern_parse(host, VERDICT_DENY, &entry)) {
            host = strstr(host, "://") ? strstr(host, "://") + 3 : host;
            host[strcspn(host, "/?#")] = '\0';
            host = strchr(host, '@') ? strrchr(host, '@') + 1 : host;
        }
        if (host_pattern_parse(host, VERDICT_DENY, &entry) && strchr(host, ':'))
            *strrchr(host, ':') = '\0';
        bool is_suffix = host[0] == '.';
        if (host_pattern_parse(host + is_suffix, VERDICT_DENY, &entry))
            continue;
        vec_push(arena, &hosts, host + is_suffix);
        if (is_suffix)
            vec_push(arena, &hosts, arena_printf(arena, "*%s", host));
    }
    return hosts;
}
