#include "settings/readings.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/hosts.h"
#include "policy/url_path.h"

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

/* Whether the word ends in a tree, or in a name such as `.env` or `a.pem`. */
static bool is_whole_path(const char *word, size_t len)
{
    const char *slash = memrchr(word, '/', len), *dot = memrchr(word, '.', len);
    return text_ends_with_any(word, len, "/ /* /** .*") ||
           (dot && (!slash || dot > slash) && isalpha((unsigned char)dot[1]));
}

/* In `~/a ~/b` and `a.pem *.key` the blank parts two paths; in `Screen Shot *.png` it does not. */
static void mark_blank_lists(char *text)
{
    for (char *word = text, *blank, *next; (blank = strchr(word, ' ')); word = next) {
        next = blank + strspn(blank, " ");
        const char *slash = next + strspn(next, "~.");
        if ((*slash == '/' && slash[1] > ' ') ||
            (*next == '.' && islower((unsigned char)next[1])) ||
            (is_whole_path(word, (size_t)(blank - word)) &&
             is_whole_path(next, strcspn(next, " "))))
            *blank = strchr(",|", blank[-1]) ? ' ' : ',';
    }
}

/* `(a|b)` and Bash's `@(a|b)`, `+(a|b)` and `?(a|b)` become braces. A name's `(a)` stays. */
static char *groups_as_braces(struct arena *arena, char *text)
{
    for (size_t at = strlen(text); at-- > 0;) {
        size_t len = text[at] == '(' ? strcspn(text + at + 1, "()") : 0;
        if (!len || text[at + 1 + len] != ')' || (at && text[at - 1] == '!'))
            continue;
        bool has_sign = at && strchr("@+?", text[at - 1]), is_optional = at && text[at - 1] == '?';
        if (!is_optional && !memchr(text + at, '|', len + 1))
            continue;
        for (char *bar; (bar = memchr(text + at, '|', len + 1));)
            *bar = ',';
        text = arena_printf(arena, "%.*s{%.*s%s}%s", (int)(at - has_sign), text, (int)len,
                            text + at + 1, is_optional ? "," : "", text + at + len + 2);
    }
    return text;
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
    rest = trim(rest);
    for (mark_blank_lists(rest); rest;) {
        char *item = groups_as_braces(arena, unquote(next_item(&rest, ",|")));
        const char *in_url = text_after(item, "file://localhost");
        in_url = in_url ? in_url : text_after(item, "file://");
        if (in_url)
            item = arena_printf(arena, "%s%s", *in_url == '/' ? "/" : "",
                                url_decode(arena, in_url, strlen(in_url), false));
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
