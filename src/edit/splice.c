#include "edit/splice.h"

#include "base/text.h"
#include "record/span.h"

#include <stdio.h>

struct splice {
    const char *text, *strict;
    const char *value;
    bool append;
    const char *newline; /* NULL while writing inside a container that is on one line */
    const char *step;    /* one level of indentation */
    size_t step_len;
    struct buf *out;
};

static void put_line(const struct splice *splice, size_t depth)
{
    if (!splice->newline)
        return;
    buf_puts(splice->out, splice->newline);
    while (depth-- > 0)
        buf_add(splice->out, splice->step, splice->step_len);
}

static void put_value(const struct splice *splice, const char *name, size_t depth);

/* `name` is what is left of the dotted key; NULL stands for the new item of a list. */
static void put_member(const struct splice *splice, const char *name, size_t depth)
{
    if (!name) {
        buf_puts(splice->out, splice->value);
        return;
    }
    size_t len = strcspn(name, ".");
    buf_printf(splice->out, "\"%.*s\": ", (int)len, name);
    put_value(splice, name[len] ? name + len + 1 : NULL, depth);
}

static void put_value(const struct splice *splice, const char *name, size_t depth)
{
    if (!name && !splice->append) {
        buf_puts(splice->out, splice->value);
        return;
    }
    buf_putc(splice->out, name ? '{' : '[');
    put_line(splice, depth + 1);
    put_member(splice, name, depth + 1);
    put_line(splice, depth);
    buf_putc(splice->out, name ? '}' : ']');
}

size_t splice_next_token(const char *text, size_t at)
{
    while (text[at = span_skip_space(text, at)] == '/')
        at = text[at + 1] == '/' ? at + strcspn(text + at, "\r\n")
                                 : (size_t)(strstr(text + at + 2, "*/") + 2 - text);
    return at;
}

/* The new member goes after any comment on the last one, so that the comment keeps its line. */
static void insert(struct splice *splice, const struct span *parent, const char *name, size_t depth)
{
    const char *text = splice->text;
    struct span last = { 0 };
    while (span_next(splice->strict, parent, &last))
        continue;
    size_t close = parent->end - 1, at = close;
    while (strchr(" \t\r\n", text[at - 1]))
        at--;
    bool one_line = parent->value + strcspn(text + parent->value, "\r\n") >= close;
    if (last.end && one_line)
        splice->newline = NULL;

    buf_add(splice->out, text, last.end);
    if (last.end && text[splice_next_token(text, last.end)] != ',')
        buf_putc(splice->out, ',');
    buf_add(splice->out, text + last.end, at - last.end);
    if (last.end && !splice->newline)
        buf_putc(splice->out, ' ');
    put_line(splice, depth + 1);
    put_member(splice, name, depth + 1);
    if (!last.end && one_line)
        put_line(splice, depth);
    buf_puts(splice->out, text + (!last.end && one_line ? close : at));
}

static bool descend(struct splice *splice, const struct span *at, const char *name, size_t depth)
{
    char opener = splice->strict[at->value];
    if (opener == 'n' || (!name && !splice->append)) {
        buf_add(splice->out, splice->text, at->value);
        put_value(splice, name, depth);
        buf_puts(splice->out, splice->text + at->end);
        return true;
    }
    if (opener != (name ? '{' : '['))
        return false;

    char word[64];
    size_t len = name ? strcspn(name, ".") : 0;
    snprintf(word, sizeof word, "%.*s", (int)len, name ? name : "");
    struct span member;
    if (name && span_find(splice->strict, *at, word, &member))
        return descend(splice, &member, name[len] ? name + len + 1 : NULL, depth + 1);
    insert(splice, at, name, depth);
    return true;
}

/* The first member shows how the file is indented. */
static void learn_indent(struct splice *splice, const struct span *root)
{
    struct span first = { 0 };
    if (!span_next(splice->strict, root, &first))
        return;
    size_t start = first.start;
    while (splice->text[start - 1] == ' ' || splice->text[start - 1] == '\t')
        start--;
    if (splice->text[start - 1] == '\n') {
        splice->step = splice->text + start;
        splice->step_len = first.start - start;
    }
}

bool splice_value(const struct document *document, const char *name, const char *value, bool append,
                  struct buf *out)
{
    const char *text = buf_str(&document->text);
    const char *newline = strstr(text, "\r\n") ? "\r\n" : "\n";
    struct splice splice = {
        text, buf_str(&document->strict), value, append, newline, "  ", 2, out
    };
    if (document->root) {
        struct span root = span_root(splice.strict);
        learn_indent(&splice, &root);
        return descend(&splice, &root, name, 0);
    }
    buf_printf(out, "%s%s", text, *text && !text_ends(text, "\n") ? newline : "");
    put_value(&splice, name, 0);
    buf_puts(out, newline);
    return true;
}
