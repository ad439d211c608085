#include "git/config.h"

#include "base/text.h"

#include <ctype.h>

enum {
    /* Every entry repeats its section's name, so this bounds the memory that a file can take. */
    SECTION_MAX = 1024,
};

struct scanner {
    const char *at, *end;
};

/* CRLF is one newline, and the end reads as newlines for ever. */
static char take(struct scanner *in)
{
    if (in->at == in->end)
        return '\n';
    if (in->at[0] == '\r' && in->at + 1 < in->end && in->at[1] == '\n')
        in->at++;
    return *in->at++;
}

/* Git's own class, which leaves out form feed and vertical tab. */
static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static bool is_name_char(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

static void skip_line(struct scanner *in)
{
    while (take(in) != '\n')
        continue;
}

static bool scan_subsection(struct scanner *in, struct buf *key)
{
    char c;
    while (is_blank(c = take(in)))
        continue;
    if (c != '"')
        return false;
    buf_putc(key, '.');
    while ((c = take(in)) != '"') {
        if (c == '\\')
            c = take(in);
        if (c == '\n')
            return false;
        buf_putc(key, c);
    }
    return take(in) == ']';
}

static bool scan_section(struct scanner *in, struct buf *key)
{
    char c;
    buf_truncate(key, 0);
    while (is_name_char(c = take(in)) || c == '.')
        buf_putc(key, (char)tolower((unsigned char)c));
    bool closed = is_blank(c) ? scan_subsection(in, key) : c == ']' && key->len > 0;
    buf_putc(key, '.');
    return closed;
}

static bool scan_escape(struct scanner *in, struct buf *value)
{
    static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char c = take(in);
    const char *known = c ? strchr(written, c) : NULL;
    if (known)
        buf_putc(value, meant[known - written]);
    return known || c == '\n';
}

/* Blanks inside a value are kept. Before 2.45 git made each of them a space. */
static bool scan_value(struct scanner *in, struct buf *value)
{
    bool quoted = false;
    size_t kept = 0;
    for (char c; (c = take(in)) != '\n';) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(in);
            break;
        }
        if (!quoted && is_blank(c)) {
            if (value->len > 0)
                buf_putc(value, c);
            continue;
        }
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            buf_putc(value, c);
        else if (!scan_escape(in, value))
            return false;
        kept = value->len;
    }
    buf_truncate(value, kept);
    return !quoted;
}

/* A NUL cuts a key or a value short, as it does in git. */
static bool scan_entry(struct arena *arena, struct scanner *in, char c, struct buf *key,
                       struct git_config *out)
{
    size_t section_len = key->len;
    for (; is_name_char(c); c = take(in))
        buf_putc(key, (char)tolower((unsigned char)c));
    while (c == ' ' || c == '\t')
        c = take(in);

    AUTO_BUF struct buf value = { 0 };
    if (c != '\n' && (c != '=' || !scan_value(in, &value)))
        return false;
    vec_push(arena, out,
             { arena_strdup(arena, buf_str(key)),
               c == '=' ? arena_strdup(arena, buf_str(&value)) : NULL });
    buf_truncate(key, section_len);
    return true;
}

static struct flaw flaw_at(const struct buf *text, const char *at, enum flaw_kind kind)
{
    struct flaw flaw = { kind, .number = 1 };
    for (const char *c = buf_str(text); c < at; c++)
        flaw.number += *c == '\n';
    return flaw;
}

struct flaw git_config_parse(struct arena *arena, const struct buf *text, struct git_config *out)
{
    const char *after_bom = text_after(buf_str(text), "\xef\xbb\xbf");
    struct scanner in = { .at = after_bom ? after_bom : buf_str(text),
                          .end = buf_str(text) + text->len };
    AUTO_BUF struct buf key = { 0 };
    const char *too_long = NULL;
    while (in.at < in.end) {
        const char *start = in.at;
        char c = take(&in);
        if (c == '#' || c == ';') {
            skip_line(&in);
        } else if (c == '[') {
            if (!scan_section(&in, &key))
                return flaw_at(text, start, FLAW_BAD_SECTION);
            /* Git reads on, so the entries that follow are still listed. */
            if (key.len > SECTION_MAX) {
                too_long = too_long ? too_long : start;
                buf_truncate(&key, SECTION_MAX - 1);
                buf_putc(&key, '.');
            }
        } else if (c != '\n' && !is_blank(c)) {
            if (!isalpha((unsigned char)c) || !scan_entry(arena, &in, c, &key, out))
                return flaw_at(text, start, FLAW_BAD_ENTRY);
        }
    }
    return too_long ? flaw_at(text, too_long, FLAW_LONG_SECTION) : FLAWLESS;
}

bool git_key_matches(const char *key, const char *pattern)
{
    const char *star = strchr(pattern, '*');
    if (!star)
        return text_is(key, pattern);
    size_t section_len = (size_t)(star - pattern);
    return strncmp(key, pattern, section_len) == 0 && text_ends(key + section_len, star + 1);
}

bool git_entry_includes(const struct git_entry *entry)
{
    return entry->value && *entry->value &&
           (text_is(entry->key, "include.path") || git_key_matches(entry->key, "includeif.*.path"));
}
