#include "mask/spelling.h"

#include "base/mem.h"
#include "base/text.h"
#include "record/json.h"
#include "wire/encoding.h"

#include <ctype.h>
#include <stdlib.h>

/* Each is valid both escaped and not, since the secret may be stored either way. */
const char *spelling_mark(const char *secret)
{
    if (strpbrk(secret, "\"\\\t\r\n"))
        return "\\\\0";
    if (strchr(secret, '%'))
        return "%2B0";
    return strpbrk(secret, "+&") ? "+0" : "";
}

static void write_json(struct buf *out, const char *text, size_t flags)
{
    AUTO_JSON json_t *value = json_string(text);
    AUTO_MEM char *quoted = json_dumps(value, JSON_ENCODE_ANY | flags);
    if (quoted)
        buf_add(out, quoted + 1, strlen(quoted) - 2);
}

static void read_json(struct buf *out, const char *quoted)
{
    AUTO_JSON json_t *value = json_loads(quoted, JSON_DECODE_ANY, NULL);
    if (value)
        buf_puts(out, json_string_value(value));
}

static void set_case(char *text, enum hex_case hex)
{
    for (; hex != HEX_AS_IT_IS && *text; text++) {
        size_t count = *text == '%' ? 2 : text_after(text, "\\u") ? 4 : 0;
        char *digits = text + count / 2;
        if (count == 0 || strspn(digits, "0123456789abcdefABCDEF") < count)
            continue;
        for (size_t i = 0; i < count; i++)
            digits[i] = (char)(hex == HEX_LOWER ? tolower(digits[i]) : toupper(digits[i]));
    }
}

const char *spelling_of(struct arena *arena, const char *text, enum spelling way, enum hex_case hex)
{
    static const size_t flags[SPELLINGS] = {
        [SPELLING_JSON_SLASH] = JSON_ESCAPE_SLASH, [SPELLING_JSON_ASCII] = JSON_ENSURE_ASCII
    };
    static const char *const escaped[SPELLINGS] = {
        [SPELLING_JSON_PLUS] = "+", [SPELLING_JSON_HTML] = "<>&"
    };
    AUTO_BUF struct buf out = { 0 }, spelt = { 0 };
    if (way == SPELLING_AS_IT_IS)
        buf_puts(&out, text);
    else if (way == SPELLING_PERCENT || way == SPELLING_PERCENT_PATH)
        percent_encode(&out, text, strlen(text), way == SPELLING_PERCENT ? "" : "/");
    else if (way == SPELLING_FROM_PERCENT)
        percent_decode(&out, text, strlen(text));
    else if (way == SPELLING_FROM_JSON)
        read_json(&out, arena_printf(arena, "\"%s\"", text));
    else
        write_json(&out, text, flags[way]);
    if (out.len == 0 || memchr(out.data, '\0', out.len))
        return text;
    for (const char *at = out.data; *at; at++) {
        if (escaped[way] && strchr(escaped[way], *at))
            buf_printf(&spelt, "\\u%04X", (unsigned)*at);
        else
            buf_putc(&spelt, *at);
    }
    char *result = arena_strdup(arena, buf_str(&spelt));
    set_case(result, hex);
    return result;
}
