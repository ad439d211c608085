#include "mask/extract.h"

#include "base/mem.h"
#include "base/text.h"

#include <errno.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* A regular expression in JavaScript's syntax, written out so that PCRE2 means the same. */

enum {
    DIALECT_LOOKBEHINDS_MAX = 8
};

/* PCRE2 looks behind only by a fixed length. So the Nth lookbehind becomes the callout (?CN), and
 * whoever matches has to answer it. */
struct lookbehind {
    const char *pattern;
    bool negated;
};

struct dialect {
    const char *pattern;
    struct VEC(struct lookbehind) lookbehinds;
};

/* JavaScript's \s and \S, as the inside of a set. */
#define SPACES "\\t-\\r \\u00a0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000\\ufeff"
#define NOT_SPACES                                                                                 \
    "\\u0000-\\u0008\\u000e-\\u001f!-\\u009f\\u00a1-\\u167f\\u1681-\\u1fff\\u200b-\\u2027"         \
    "\\u202a-\\u202e\\u2030-\\u205e\\u2060-\\u2fff\\u3001-\\ufefe\\uff00-\xf4\x8f\xbf\xbf"

struct translation {
    struct arena *arena;
    struct dialect *dialect;
    struct buf out;
    bool in_set, after_class; /* inside [ ]; straight after \w or its like */
    size_t depth;
    /* Of the outermost open lookbehind: its depth, or 0, and where it starts in `out`. */
    size_t behind_depth, behind_at;
    bool behind_captures;
};

static bool is_class(const char *at)
{
    return at[0] == '\\' && at[1] && strchr("dDsSwW", at[1]);
}

static int put_escape(struct translation *t, char letter, struct err *err)
{
    if (letter && strchr("AaCEeGHhKNoPpQRVXZzg", letter))
        return err_set(err, EINVAL, "in JavaScript's syntax \\%c is only the letter %c", letter,
                       letter);
    if (letter == 's' || letter == 'S')
        buf_printf(&t->out, t->in_set ? "%s" : "[%s]", letter == 's' ? SPACES : NOT_SPACES);
    else if (letter == 'v')
        buf_puts(&t->out, "\\u000b");
    else
        buf_printf(&t->out, "\\%.1s", &letter);
    return 0;
}

static void open_group(struct translation *t, const char *at)
{
    bool behind = text_after(at, "(?<=") || text_after(at, "(?<!");
    t->depth++;
    if (behind && !t->behind_depth) {
        t->behind_depth = t->depth;
        t->behind_at = t->out.len;
        t->behind_captures = false;
    }
    t->behind_captures |= at[1] != '?' || (at[2] == '<' && !behind);
    buf_putc(&t->out, '(');
}

/* A lookbehind with a group of its own stays with PCRE2, which alone can capture. */
static void close_group(struct translation *t)
{
    struct dialect *dialect = t->dialect;
    bool ends_behind = t->behind_depth && t->depth == t->behind_depth;
    t->depth -= t->depth > 0;
    t->behind_depth = ends_behind ? 0 : t->behind_depth;
    if (ends_behind && !t->behind_captures && dialect->lookbehinds.len < DIALECT_LOOKBEHINDS_MAX) {
        const char *group = t->out.data + t->behind_at;
        vec_push(t->arena, &dialect->lookbehinds,
                 { arena_strdup(t->arena, group + strlen("(?<=")), group[3] == '!' });
        buf_truncate(&t->out, t->behind_at);
        buf_printf(&t->out, "(?C%zu", dialect->lookbehinds.len - 1);
    }
    buf_putc(&t->out, ')');
}

static int put_in_set(struct translation *t, const char *at, struct err *err)
{
    if (text_after(at, "[:") && strstr(at, ":]"))
        return err_set(err, EINVAL, "JavaScript's syntax has no classes such as [:alnum:]");
    /* Beside a class, a dash makes no range. */
    if (*at == '[' || (*at == '-' && (t->after_class || is_class(at + 1))))
        buf_putc(&t->out, '\\');
    t->in_set = *at != ']';
    buf_putc(&t->out, *at);
    return 0;
}

static void put_plain(struct translation *t, const char *at)
{
    if (*at == '(') {
        open_group(t, at);
    } else if (*at == ')') {
        close_group(t);
    } else {
        t->in_set = *at == '[';
        buf_printf(&t->out, "%s%c", text_after(at, "{,") ? "\\" : "", *at);
    }
}

/* Fails where the two read a pattern differently and either may be meant. Other faults are left
 * for PCRE2 to find. */
static int dialect_translate(struct arena *arena, const char *pattern, struct dialect *out,
                             struct err *err)
{
    *out = (struct dialect){ 0 };
    struct translation t = { .arena = arena, .dialect = out };
    int result = 0;
    for (const char *at = pattern; *at && result == 0; at += *at == '\\' && at[1] ? 2 : 1) {
        if (*at == '\\')
            result = put_escape(&t, at[1], err);
        else if (t.in_set)
            result = put_in_set(&t, at, err);
        else
            put_plain(&t, at);
        t.after_class = is_class(at);
    }
    out->pattern = arena_strdup(arena, buf_str(&t.out));
    buf_free(&t.out);
    return result;
}

/* Matching. */

enum {
    MATCH_STEPS_MAX = 1000000,
    MATCH_HEAP_KIB_MAX = 64 << 10,
    LOOKBEHIND_ENDS_MAX = 8192, /* from one start */
};

#define LIKE_JAVASCRIPT                                                                            \
    (PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_DOLLAR_ENDONLY |                 \
     PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C)

struct search {
    pcre2_compile_context *syntax;
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    /* For each lookbehind, whether it holds at each offset of the text. */
    bool *holds[DIALECT_LOOKBEHINDS_MAX];
};

static void search_free(struct search *search)
{
    pcre2_match_data_free(search->match);
    pcre2_match_context_free(search->limits);
    pcre2_code_free(search->code);
    pcre2_compile_context_free(search->syntax);
}

static int explain(int code, struct err *err)
{
    PCRE2_UCHAR message[200];
    pcre2_get_error_message(code, message, sizeof message);
    return err_set(err, EINVAL, "its extract pattern fails: %s", (const char *)message);
}

static int answer_lookbehind(pcre2_callout_block *call, void *context)
{
    const struct search *search = context;
    if (call->callout_number >= DIALECT_LOOKBEHINDS_MAX || !search->holds[call->callout_number])
        return PCRE2_ERROR_CALLOUT;
    return search->holds[call->callout_number][call->current_position] ? 0 : 1;
}

static int compile(struct search *search, const char *pattern, uint32_t options, struct err *err)
{
    search->syntax = pcre2_compile_context_create(NULL);
    search->limits = pcre2_match_context_create(NULL);
    search->match = pcre2_match_data_create(LOOKBEHIND_ENDS_MAX, NULL);
    if (!search->syntax || !search->limits || !search->match)
        mem_exhausted();
    pcre2_set_newline(search->syntax, PCRE2_NEWLINE_ANYCRLF); /* '.' stops at a CR too */
    pcre2_set_match_limit(search->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(search->limits, MATCH_HEAP_KIB_MAX);

    int code;
    PCRE2_SIZE offset;
    search->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                 LIKE_JAVASCRIPT | options, &code, &offset, search->syntax);
    pcre2_set_callout(search->limits, answer_lookbehind, search);
    return search->code ? 0 : explain(code, err);
}

static size_t next_character(const char *text, size_t len, size_t at)
{
    return at + (at < len ? text_decode(text + at, len - at, &(uint32_t){ 0 }) : 1);
}

/* A lookbehind holds wherever a match of its pattern ends. The DFA matcher gives all the ends for
 * one start. */
static int find_ends(const struct lookbehind *behind, const char *text, bool *holds,
                     struct err *err)
{
    __attribute__((cleanup(search_free))) struct search search = { 0 };
    if (compile(&search, behind->pattern, PCRE2_NO_AUTO_POSSESS, err) < 0)
        return err_result(err);
    size_t len = strlen(text);
    memset(holds, behind->negated, len + 1);
    int space[1000];
    for (size_t at = 0; at <= len;) {
        int count = pcre2_dfa_match(search.code, (PCRE2_SPTR)text, len, at, PCRE2_NO_UTF_CHECK,
                                    search.match, search.limits, space, COUNT(space));
        if (count == PCRE2_ERROR_NOMATCH)
            break;
        if (count <= 0)
            return explain(count ? count : PCRE2_ERROR_MATCHLIMIT, err);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(search.match);
        for (int i = 0; i < count; i++)
            holds[bounds[2 * i + 1]] = !behind->negated;
        at = next_character(text, len, bounds[0]);
    }
    return 0;
}

static int prepare(struct arena *arena, struct search *search, const char *pattern,
                   const char *text, struct err *err)
{
    struct dialect dialect;
    if (dialect_translate(arena, pattern, &dialect, err) < 0)
        return err_wrap(err, "its extract pattern fails");
    /* PCRE2 would take a repeat before a callout for one that need never give anything back. */
    if (compile(search, dialect.pattern, dialect.lookbehinds.len ? PCRE2_NO_AUTO_POSSESS : 0, err) <
        0)
        return err_result(err);
    for (size_t i = 0; i < dialect.lookbehinds.len; i++) {
        search->holds[i] = arena_alloc(arena, strlen(text) + 1);
        if (find_ends(&dialect.lookbehinds.items[i], text, search->holds[i], err) < 0)
            return err_result(err);
    }
    uint32_t groups = 0;
    pcre2_pattern_info(search->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    return groups ? 0 : err_set(err, EINVAL, "its extract pattern has no group in ( )");
}

int extract_find(struct arena *arena, const char *pattern, const char *text, struct extents *out,
                 struct err *err)
{
    __attribute__((cleanup(search_free))) struct search search = { 0 };
    if (prepare(arena, &search, pattern, text, err) < 0)
        return err_result(err);
    size_t len = strlen(text), covered = 0;
    for (size_t at = 0; at < len;) {
        int result = pcre2_match(search.code, (PCRE2_SPTR)text, len, at, PCRE2_NO_UTF_CHECK,
                                 search.match, search.limits);
        if (result < 0)
            return result == PCRE2_ERROR_NOMATCH ? 0 : explain(result, err);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(search.match);
        /* Each alternative may have a group of its own. */
        const PCRE2_SIZE *group = bounds + 2;
        for (int i = 2; i < result && *group == PCRE2_UNSET; i++)
            group += 2;
        /* A group in a lookaround can reach back into the one before. */
        struct extent found = { group[0] > covered ? group[0] : covered, group[1] };
        if (result != 1 && *group != PCRE2_UNSET && found.start < found.end) {
            if (out->len == EXTRACT_MATCHES_MAX)
                return err_set(err, E2BIG, "its extract pattern matches more than %d times",
                               EXTRACT_MATCHES_MAX);
            vec_push(arena, out, found);
            covered = found.end;
        }
        at = bounds[1] > at ? bounds[1] : next_character(text, len, at);
    }
    return 0;
}
