#include "agents/wrap.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

void wrap_word(struct buf *out, const char *text)
{
    const char *special = text;
    while (isalnum((unsigned char)*special) || (*special && strchr("_-./", *special)))
        special++;
    if (*text && !*special) {
        buf_puts(out, text);
        return;
    }
    buf_putc(out, '\'');
    for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1) {
        buf_add(out, text, (size_t)(quote - text));
        buf_puts(out, "'\\''");
    }
    buf_printf(out, "%s'", text);
}

void wrap_words(struct buf *out, const struct strings *words)
{
    vec_each (word, words) {
        if (word > words->items)
            buf_putc(out, ' ');
        wrap_word(out, *word);
    }
}

const char *wrap_encode(struct arena *arena, const char *line)
{
    AUTO_BUF struct buf text = { 0 };
    for (const char *c = line; *c; c++) {
        if (*c == '%' || *c == '`' || (*c == '(' && c > line && strchr("$<>", c[-1])))
            buf_printf(&text, "%%%02X", *c);
        else
            buf_putc(&text, *c);
    }
    return arena_strdup(arena, buf_str(&text));
}

const char *wrap_decode(struct arena *arena, const char *text)
{
    char *line = arena_strdup(arena, text), *out = line;
    for (; *text; text++, out++) {
        *out = *text;
        if (*text != '%')
            continue;
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return NULL;
        *out = (char)strtol((char[]){ text[1], text[2], 0 }, NULL, 16);
        if (!*out)
            return NULL;
        text += 2;
    }
    *out = 0;
    return line;
}

const char *wrap_exclusion(struct arena *arena, const char *cordon)
{
    AUTO_BUF struct buf program = { 0 };
    wrap_word(&program, cordon);
    return arena_printf(arena, "%s" WRAP_EXCLUSION_TAIL, program.data);
}
