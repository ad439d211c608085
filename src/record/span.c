#include "record/span.h"

#include "base/text.h"
#include "record/json.h"

size_t span_skip_space(const char *text, size_t at)
{
    return at + strspn(text + at, " \t\r\n");
}

size_t span_skip_string(const char *text, size_t at)
{
    for (const char *quote = text + at;;) {
        quote = strchrnul(quote + 1, '"');
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if (!*quote || (quote - escapes) % 2 == 0)
            return (size_t)(quote - text) + (*quote != '\0');
    }
}

static size_t skip_value(const char *text, size_t at)
{
    /* Between strings there are too few bytes for a library search to pay. */
    static const bool matters[256] = {
        [0] = true, ['"'] = true, ['{'] = true, ['}'] = true, ['['] = true, [']'] = true
    };
    if (text[at] == '"')
        return span_skip_string(text, at);
    if (text[at] != '{' && text[at] != '[')
        return at + strcspn(text + at, ",]} \t\r\n");
    for (size_t depth = 0; text[at];) {
        char c = text[at];
        at = c == '"' ? span_skip_string(text, at) : at + 1;
        depth += c == '{' || c == '[';
        if ((c == '}' || c == ']') && --depth == 0)
            break;
        while (!matters[(unsigned char)text[at]])
            at++;
    }
    return at;
}

struct span span_root(const char *text)
{
    size_t start = span_skip_space(text, 0), end = strlen(text);
    while (end > start && strchr(" \t\r\n", text[end - 1]))
        end--;
    return (struct span){ start, start, end };
}

/* Finds where the next child and its value start, but not yet where they end. */
static bool open_next(const char *text, const struct span *parent, struct span *child)
{
    char opener = text[parent->value];
    size_t at = child->end ? span_skip_space(text, child->end) : parent->value;
    if ((opener != '{' && opener != '[') || (child->end && text[at] != ','))
        return false;

    child->start = child->value = span_skip_space(text, at + 1);
    if (opener == '{') {
        if (text[child->start] != '"')
            return false;
        size_t colon = span_skip_space(text, span_skip_string(text, child->start));
        if (text[colon] != ':')
            return false;
        child->value = span_skip_space(text, colon + 1);
    }
    return true;
}

bool span_next(const char *text, const struct span *parent, struct span *child)
{
    struct span next = *child;
    if (!open_next(text, parent, &next) || (next.end = skip_value(text, next.value)) == next.value)
        return false;
    *child = next;
    return true;
}

bool span_is_named(const char *text, const struct span *member, const char *name)
{
    const char *quoted = text + member->start;
    size_t len = span_skip_string(quoted, 0);
    if (!memchr(quoted, '\\', len))
        return len == strlen(name) + 2 && memcmp(quoted + 1, name, len - 2) == 0;
    AUTO_JSON json_t *key = json_loadb(quoted, len, JSON_DECODE_ANY, NULL);
    return key && text_is(json_string_value(key), name);
}

bool span_enter(const char *text, struct span parent, const char *name, struct span *out)
{
    struct span member = { 0 };
    while (text[parent.value] == '{' && open_next(text, &parent, &member)) {
        if (span_is_named(text, &member, name)) {
            *out = (struct span){ member.start, member.value, member.value };
            return true;
        }
        member.end = skip_value(text, member.value);
    }
    return false;
}

bool span_find(const char *text, struct span parent, const char *name, struct span *out)
{
    struct span member;
    if (!span_enter(text, parent, name, &member) ||
        (member.end = skip_value(text, member.value)) == member.value)
        return false;
    *out = member;
    return true;
}
