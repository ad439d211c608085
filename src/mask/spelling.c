#include "mask/spelling.h"

#include "base/mem.h"
#include "base/text.h"
#include "record/json.h"
#include "wire/encoding.h"
#include "wire/swap.h"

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

const char *spelling_of(struct arena *arena, const char *text, enum spelling way)
{
    AUTO_BUF struct buf out = { 0 };
    if (way == SPELLING_PERCENT)
        percent_encode(&out, text, strlen(text), "");
    else if (way == SPELLING_FROM_PERCENT)
        percent_decode(&out, text, strlen(text));
    else if (way == SPELLING_FROM_JSON)
        read_json(&out, arena_printf(arena, "\"%s\"", text));
    else
        write_json(&out, text, way == SPELLING_JSON_SLASH ? JSON_ESCAPE_SLASH : 0);
    const struct swaps plus = { &(struct swap){ "+", "\\u002B" },
                                .len = way == SPELLING_JSON_PLUS };
    const char *spelt = swap_text(arena, &plus, buf_str(&out));
    if (out.len == 0 || memchr(out.data, '\0', out.len) || text_is(spelt, text))
        return text;
    return arena_strdup(arena, spelt);
}
