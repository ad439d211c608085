#include "record/span.h"

#include "base/text.h"
#include "record/json.h"

size_t span_skip_space(const char *text, size_t at)
{
    return at + strspn(text + at, " \t\r\n");
}

size_t span_skip_string(const char *text, size_t at)
{
    for (at++;; at += 2) {
        at += strcspn(text + at, "\"\\");
        if (text[at] == '"' || !text[at] || !text[at + 1])
            return at + (text[at] != '\0');
    }
}

static size_t skip_value(const char *text, size_t at)
{
    if (text[at] == '"')
        return span_skip_string(text, at);
    if (text[at] != '{' && text[at] != '[')
        return at + strcspn(text + at, ",]} \t\r\n");
    for (size_t depth = 0; text[at]; at += strcspn(text + at, "\"{}[]")) {
        char c = text[at];
        at = c == '"' ? span_skip_string(text, at) : at + 1;
        depth += c == '{' || c == '[';
        if ((c == '}' || c == ']') && --depth == 0)
            break;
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

bool span_next(const char *text, const struct span *parent, struct span *child)
{
    char opener = text[parent->value];
    size_t at = child->end ? span_skip_space(text, child->end) : parent->value;
    if ((opener != '{' && opener != '[') || (child->end && text[at] != ','))
        return false;

    size_t start = span_skip_space(text, at + 1), value = start;
    if (opener == '{') {
        if (text[start] != '"')
            return false;
        size_t colon = span_skip_space(text, span_skip_string(text, start));
        if (text[colon] != ':')
            return false;
        value = span_skip_space(text, colon + 1);
    }
    size_t end = skip_value(text, value);
    if (end > value)
        *child = (struct span){ start, value, end };
    return end > value;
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

bool span_find(const char *text, struct span parent, const char *name, struct span *out)
{
    struct span member = { 0 };
    while (text[parent.value] == '{' && span_next(text, &parent, &member))
        if (span_is_named(text, &member, name)) {
            *out = member;
            return true;
        }
    return false;
}
