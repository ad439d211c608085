#include "edit/cut.h"

#include "base/mem.h"
#include "edit/splice.h"
#include "record/span.h"

#include <string.h>

/* A member or item among its neighbours; a neighbour that is missing is zero. */
struct place {
    struct span before, it, after;
};

static bool find(const char *text, struct span parent, const char *step, struct place *out)
{
    *out = (struct place){ 0 };
    bool is_list = text[parent.value] == '[';
    unsigned long wanted = strtoul(step, NULL, 10);
    for (size_t i = 0; span_next(text, &parent, &out->it); i++, out->before = out->it) {
        if (is_list ? i != wanted : !span_is_named(text, &out->it, step))
            continue;
        out->after = out->it;
        if (!span_next(text, &parent, &out->after))
            out->after = (struct span){ 0 };
        return true;
    }
    return false;
}

/* Comments stay where they are: only the value, one comma and the blanks on one side go. */
static void cut_place(const struct document *document, const struct place *place, struct buf *out)
{
    const char *text = document->text.data, *strict = document->strict.data;
    size_t start = place->it.start, end = place->it.end, comma = splice_next_token(text, end);
    if (text[comma] != ',')
        comma = place->before.end ? splice_next_token(text, place->before.end) : 0;
    else if (comma == span_skip_space(text, end))
        end = comma + 1;
    size_t left = start, right = end + strspn(text + end, " \t");
    while (strchr(" \t\r\n", text[left - 1]))
        left--;
    /* A bracket must not end up in a comment that ran to the end of its line. */
    bool ends_comment =
        text[left - 1] != strict[left - 1] && left + strspn(text + left, " \t") < start;
    if (strchr(ends_comment ? "\r\n" : "\r\n]}", text[right]))
        start = left;
    else
        end = right;
    for (size_t i = 0; text[i]; i++)
        if ((i < start || i >= end) && (!comma || i != comma))
            buf_putc(out, text[i]);
}

/* Whether all that the member holds is its one child: no other, and no comment. */
static bool holds_only(const struct document *document, const struct span *member,
                       const struct place *child)
{
    for (size_t i = member->start; i < member->end; i++) {
        i = i == child->it.start ? child->it.end : i;
        if (document->text.data[i] == '/' && document->strict.data[i] != '/')
            return false;
    }
    return !child->before.end && !child->after.end;
}

static bool cut(const struct document *document, const char *path, bool prunes, struct buf *out)
{
    const char *strict = buf_str(&document->strict);
    AUTO_MEM char *steps = mem_strdup(path);
    struct place place = { .it = span_root(strict) }, chosen = { 0 };
    for (char *rest = steps; rest;) {
        struct span parent = place.it;
        if (!find(strict, parent, strsep(&rest, "."), &place))
            return false;
        if (!prunes || !chosen.it.end || !holds_only(document, &parent, &place))
            chosen = place;
    }
    cut_place(document, &chosen, out);
    return true;
}

bool cut_value(const struct document *document, const char *path, struct buf *out)
{
    return cut(document, path, true, out);
}

bool cut_item(const struct document *document, const char *path, struct buf *out)
{
    return cut(document, path, false, out);
}
