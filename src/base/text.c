#include "base/text.h"

#include "base/fd.h"
#include "base/mem.h"

#include <stdio.h>
#include <unistd.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    return len >= suffix_len && text_is(text + len - suffix_len, suffix);
}

bool text_ends_with_any(const char *name, size_t len, const char *endings)
{
    while (*endings) {
        size_t size = strcspn(endings, " ");
        if (len >= size && strncasecmp(name + len - size, endings, size) == 0)
            return true;
        endings += size + (endings[size] == ' ');
    }
    return false;
}

bool text_among(const char *word, const char *words)
{
    size_t len = strlen(word);
    while (*words) {
        size_t span = strcspn(words, " ");
        if (span == len && memcmp(words, word, len) == 0)
            return true;
        words += span + (words[span] == ' ');
    }
    return false;
}

/* FNV-1a. */
uint64_t text_hash(const void *bytes, size_t len)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

bool text_is_utf8(const char *text)
{
    uint32_t point;
    for (size_t len; *text; text += len)
        if (!(len = text_decode(text, strnlen(text, 4), &point)))
            return false;
    return true;
}

void text_encode(struct buf *out, uint32_t point)
{
    static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buf_putc(out, (char)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        buf_putc(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

size_t text_decode(const char *text, size_t len, uint32_t *point)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    if (len == 0)
        return 0;
    uint8_t lead = (uint8_t)text[0];
    *point = lead;
    if (lead < 0x80)
        return 1;
    size_t size = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (size == 0 || size > len)
        return 0;
    *point &= 0xffU >> (size + 1);
    for (size_t i = 1; i < size; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | ((uint8_t)text[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < smallest[size] || *point > 0x10ffff || surrogate ? 0 : size;
}

/* Characters that move the cursor, reorder a line or cannot be seen. */
static bool is_active(uint32_t point)
{
    static const uint32_t ranges[][2] = {
        { 0x00, 0x1f },     { 0x7f, 0x9f },     { 0x61c, 0x61c },   { 0x200b, 0x200f },
        { 0x2028, 0x202e }, { 0x2060, 0x2069 }, { 0xfeff, 0xfeff }, { 0xe0000, 0xe007f },
    };
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

/* Escapes as Bash's $'...' reads them. Characters in `also` get a backslash. */
static void escape(struct buf *out, const char *text, const char *also)
{
    for (size_t left = strlen(text); left > 0;) {
        uint32_t point;
        size_t size = text_decode(text, left, &point);
        if (size > 0 && !is_active(point)) {
            if (strchr(also, *text))
                buf_putc(out, '\\');
            buf_add(out, text, size);
        } else {
            size = 1;
            if (*text == '\n' || *text == '\t' || *text == '\r')
                buf_puts(out, *text == '\n' ? "\\n" : *text == '\t' ? "\\t" : "\\r");
            else
                buf_printf(out, "\\x%02x", (uint8_t)*text);
        }
        text += size;
        left -= size;
    }
}

void text_escape(struct buf *out, const char *text)
{
    escape(out, text, "");
}

void text_shell_quote(struct buf *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-./:@%+,";
    if (*text && !text[strspn(text, plain)]) {
        buf_puts(out, text);
        return;
    }
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, text);
    if (!text_is(buf_str(&shown), text)) {
        buf_puts(out, "$'");
        escape(out, text, "\\'");
    } else {
        buf_putc(out, '\'');
        for (; *text; text++)
            buf_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
    buf_putc(out, '\'');
}

void text_shell_words(struct buf *out, const struct strings *words)
{
    vec_each (word, words) {
        buf_puts(out, out->len ? " " : "");
        text_shell_quote(out, *word);
    }
}

void text_warn(const char *fmt, ...)
{
    AUTO_MEM char *message = mem_format(fmt);
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, "cordon: ");
    text_escape(&line, message);
    buf_putc(&line, '\n');
    fd_write_all(STDERR_FILENO, line.data, line.len);
}
