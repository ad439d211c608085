#include "policy/condition.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/url_path.h"

#include <ctype.h>
#include <regex.h>
#include <strings.h>

/* CEL's `matches`, for the part of RE2's syntax that POSIX can express.
 *
 * Trust: a project's settings may write the pattern. What would make the C library's matcher
 * grow without bound, such as a count on a group, is not taken. */

enum {
    PATTERN_BYTES_MAX = 256,
    COUNT_MAX = 64,
    REPEATS_MAX = 12,
};

/* The members of \d, \w or \s. */
static const char *shorthand(char letter)
{
    static const char *const members[] = { ['d'] = "0-9", ['s'] = " \t", ['w'] = "0-9A-Za-z_" };
    return (uint8_t)letter < COUNT(members) ? members[(uint8_t)letter] : NULL;
}

/* Each of these takes what follows its first character, and returns what follows its last, or
 * NULL. */
static const char *add_escape(struct buf *out, const char *at)
{
    const char *members = shorthand((char)tolower((uint8_t)*at));
    if (members)
        buf_printf(out, "[%s%s]", isupper((uint8_t)*at) ? "^" : "", members);
    else if (ispunct((uint8_t)*at))
        buf_printf(out, "%s%c", strchr(".[\\(){*+?|^$", *at) ? "\\" : "", *at);
    else
        return NULL;
    return at + 1;
}

/* POSIX has no escapes inside a set, but it has collating symbols. */
static const char *add_set(struct buf *out, const char *at)
{
    buf_puts(out, *at == '^' ? "[^" : "[");
    at += *at == '^';
    for (const char *first = at; *at != ']' || at == first; at++) {
        if (!*at || *at == '[' || !isascii(*at))
            return NULL;
        if (*at != '\\')
            buf_putc(out, *at);
        else if (shorthand(*++at))
            buf_puts(out, shorthand(*at));
        else if (ispunct((uint8_t)*at))
            buf_printf(out, "[.%c.]", *at);
        else
            return NULL;
    }
    buf_putc(out, ']');
    return at + 1;
}

static const char *add_count(struct buf *out, const char *at)
{
    size_t len = strspn(at, "0123456789,");
    const char *comma = memchr(at, ',', len);
    if (!isdigit((uint8_t)*at) || at[len] != '}' || text_ends(buf_str(out), ")") ||
        strtoul(at, NULL, 10) > COUNT_MAX || (comma && strtoul(comma + 1, NULL, 10) > COUNT_MAX))
        return NULL;
    buf_printf(out, "{%.*s}", (int)len, at);
    return at + len + 1;
}

static const char *add_repeat(struct buf *out, const char *at)
{
    /* The library copies a group to repeat it, so nested ones would double each time. */
    const char *first_end = strchr(buf_str(out), ')');
    if (*at == '+' && first_end && first_end[1] && text_ends(first_end, ")"))
        return NULL;
    if (*at == '{')
        at = add_count(out, at + 1);
    else
        buf_putc(out, *at++);
    /* Whether a match exists does not depend on greed. */
    if (at && *at == '?')
        at++;
    return at && *at && strchr("*+?{", *at) ? NULL : at;
}

static bool translate(const char *at, struct buf *out)
{
    for (unsigned repeats = 0; at && *at;) {
        if (*at == '\\') {
            at = add_escape(out, at + 1);
        } else if (*at == '[') {
            at = add_set(out, at + 1);
        } else if (strchr("*+?{", *at)) {
            at = ++repeats > REPEATS_MAX ? NULL : add_repeat(out, at);
        } else {
            buf_putc(out, *at);
            at += text_after(at, "(?:") ? 3 : 1;
        }
    }
    return at != NULL;
}

/* Returns whether the pattern occurs in the text, or -1 if it is outside that part. */
static int condition_regex_search(const char *pattern, const char *text)
{
    const char *caseless = text_after(pattern, "(?i)");
    AUTO_BUF struct buf posix = { 0 };
    regex_t compiled;
    if (strlen(pattern) > PATTERN_BYTES_MAX || !translate(caseless ? caseless : pattern, &posix) ||
        regcomp(&compiled, buf_str(&posix), REG_EXTENDED | REG_NOSUB | (caseless ? REG_ICASE : 0)))
        return -1;
    int result = regexec(&compiled, text, 0, NULL, 0);
    regfree(&compiled);
    return result == 0 || result == REG_NOMATCH ? result == 0 : -1;
}

/* Conditions. */

enum {
    TEXT_BYTES_MAX = 4096,
    DEPTH_MAX = 32,
};

/* A type does not depend on the request, so one trial finds every fault of the text. */
struct value {
    enum type {
        TYPE_BOOL,
        TYPE_NUMBER,
        TYPE_STRING,
        TYPE_LIST,
        TYPE_HEADERS,
        TYPE_QUERY, /* a map when it is indexed, and otherwise its own text */
    } type;
    bool unknown;
    long number; /* also a boolean */
    const char *text;
    struct VEC(struct value) items;
};

/* The text is evaluated as it is read. After a fault, nothing is left to read. */
struct run {
    struct arena *arena;
    const struct condition_input *input;
    const char *at, *fault;
    unsigned depth;
};

static struct value boolean(bool truth, bool unknown)
{
    return (struct value){ .type = TYPE_BOOL, .unknown = unknown, .number = truth, .text = "" };
}

static struct value number(long number, bool unknown)
{
    return (struct value){ .type = TYPE_NUMBER, .unknown = unknown, .number = number, .text = "" };
}

static struct value string(const char *text)
{
    return (struct value){ .type = TYPE_STRING, .unknown = !text, .text = text ? text : "" };
}

static bool is_text(const struct value *value)
{
    return value->type == TYPE_STRING || value->type == TYPE_QUERY;
}

static struct value give_up(struct run *run, const char *fault)
{
    if (!run->fault)
        run->fault = fault;
    run->at = "";
    return boolean(false, true);
}

static struct value unexpected(struct run *run)
{
    return give_up(run, *run->at ? arena_printf(run->arena, "cannot read \"%.20s\"", run->at)
                                 : "it ends too early");
}

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_';
}

static bool take(struct run *run, const char *token)
{
    run->at += strspn(run->at, " \t\r\n");
    const char *rest = text_after(run->at, token);
    if (!rest || (is_word_byte(*token) && is_word_byte(*rest)))
        return false;
    run->at = rest;
    return true;
}

static void expect(struct run *run, const char *token)
{
    if (!take(run, token))
        unexpected(run);
}

static const char *take_word(struct run *run)
{
    take(run, "");
    const char *start = run->at;
    while (is_word_byte(*run->at))
        run->at++;
    return arena_strndup(run->arena, start, (size_t)(run->at - start));
}

static struct value read_string(struct run *run, bool raw)
{
    AUTO_BUF struct buf text = { 0 };
    for (char quote = *run->at++; *run->at != quote; run->at++) {
        bool escapes = !raw && *run->at == '\\';
        run->at += escapes;
        if (!*run->at || (escapes && !strchr("\\'\"", *run->at)))
            return unexpected(run);
        buf_putc(&text, *run->at);
    }
    run->at++;
    return string(arena_strdup(run->arena, buf_str(&text)));
}

static struct value read_either(struct run *run);

static struct value read_list(struct run *run)
{
    struct value list = { .type = TYPE_LIST, .text = "" };
    while (!run->fault && !take(run, "]")) {
        vec_push(run->arena, &list.items, read_either(run));
        if (!take(run, ",") && *run->at != ']')
            unexpected(run);
    }
    return list;
}

static struct value read_name(struct run *run, const char *name)
{
    const struct condition_input *input = run->input;
    if (text_among(name, "true false"))
        return boolean(name[0] == 't', false);
    if (text_is(name, "request_method"))
        return string(input->method);
    if (text_is(name, "request_host"))
        return string(input->host);
    if (text_is(name, "request_port"))
        return number(input->port, false);
    if (text_is(name, "request_path"))
        return string(input->path);
    if (text_is(name, "request_query"))
        return (struct value){ .type = TYPE_QUERY, .text = input->query };
    if (text_is(name, "request_headers"))
        return (struct value){ .type = TYPE_HEADERS, .text = "" };
    if (name[strspn(name, "0123456789")] == '\0' && strlen(name) < 10)
        return number(strtol(name, NULL, 10), false);
    return give_up(run, arena_printf(run->arena, "the name %.40s is not known", name));
}

static struct value size_of(struct run *run, struct value value)
{
    if (value.type != TYPE_STRING)
        return give_up(run, "size takes a string");
    long count = 0;
    for (const char *at = value.text; *at; at++)
        count += (*at & 0xc0) != 0x80;
    return number(count, value.unknown);
}

static struct value read_enclosed(struct run *run, const char *closer)
{
    struct value value = read_either(run);
    expect(run, closer);
    return value;
}

static struct value read_primary(struct run *run)
{
    if (take(run, "("))
        return read_enclosed(run, ")");
    if (take(run, "["))
        return read_list(run);
    const char *word = take_word(run);
    if ((*run->at == '\'' || *run->at == '"') && (!*word || text_among(word, "r R")))
        return read_string(run, *word);
    if (text_is(word, "size") && take(run, "("))
        return size_of(run, read_enclosed(run, ")"));
    return *word ? read_name(run, word) : unexpected(run);
}

static const char *form_decode(struct arena *arena, const char *text, size_t len)
{
    char *spaced = arena_strndup(arena, text, len);
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return url_decode(arena, spaced, len, false);
}

static struct strings look_up(struct run *run, const struct value *map, const char *key)
{
    struct strings found = { 0 };
    vec_each (field, run->input->headers)
        if (map->type == TYPE_HEADERS && strcasecmp(field->name, key) == 0)
            vec_push(run->arena, &found, field->value);
    for (const char *at = map->text; *at; at += strspn(at, "&")) {
        size_t len = strcspn(at, "&"), name_len = strcspn(at, "&=");
        size_t skipped = name_len + (name_len < len);
        if (text_is(form_decode(run->arena, at, name_len), key))
            vec_push(run->arena, &found, form_decode(run->arena, at + skipped, len - skipped));
        at += len;
    }
    return found;
}

static bool is_map(const struct value *value)
{
    return value->type == TYPE_HEADERS || value->type == TYPE_QUERY;
}

/* Of two values for one key, some servers take the first and some the last. */
static struct value select_key(struct run *run, struct value map, struct value key)
{
    if (!is_map(&map) || key.type != TYPE_STRING)
        return give_up(run, "only request_headers and request_query have keys, which are strings");
    struct strings found = look_up(run, &map, key.text);
    return string(found.len == 1 && !key.unknown ? found.items[0] : NULL);
}

static struct value lower(struct run *run, struct value value)
{
    char *text = arena_strdup(run->arena, value.text);
    for (char *at = text; *at; at++)
        *at = (char)tolower((uint8_t)*at);
    return string(value.unknown ? NULL : text);
}

static struct value call(struct run *run, struct value value, const char *name)
{
    if (!text_among(name, "startsWith endsWith contains matches lowerAscii size"))
        return give_up(run, arena_printf(run->arena, "the function %.40s is not known", name));
    if (!is_text(&value))
        return give_up(run, arena_printf(run->arena, "%s works on a string", name));
    if (text_among(name, "lowerAscii size")) {
        expect(run, ")");
        return text_is(name, "size") ? size_of(run, value) : lower(run, value);
    }
    struct value other = read_enclosed(run, ")");
    bool unknown = value.unknown || other.unknown;
    if (!is_text(&other))
        return give_up(run, arena_printf(run->arena, "%s takes a string", name));
    if (text_is(name, "startsWith"))
        return boolean(text_after(value.text, other.text), unknown);
    if (text_is(name, "endsWith"))
        return boolean(text_ends(value.text, other.text), unknown);
    if (text_is(name, "contains"))
        return boolean(strstr(value.text, other.text), unknown);
    int found = condition_regex_search(other.text, value.text);
    return found < 0 ? give_up(run, "the regular expression is outside the supported syntax")
                     : boolean(found, unknown);
}

static struct value read_member(struct run *run)
{
    struct value value = read_primary(run);
    for (;;) {
        if (take(run, "[")) {
            value = select_key(run, value, read_enclosed(run, "]"));
        } else if (take(run, ".")) {
            const char *name = take_word(run);
            value = take(run, "(") ? call(run, value, name) : select_key(run, value, string(name));
        } else {
            return value;
        }
    }
}

static struct value need_bool(struct run *run, struct value value)
{
    return value.type == TYPE_BOOL ? value : give_up(run, "expected something true or false");
}

static struct value read_negation(struct run *run)
{
    unsigned count = 0;
    while (take(run, "!"))
        count++;
    struct value value = read_member(run);
    return count ? boolean(need_bool(run, value).number != count % 2, value.unknown) : value;
}

static long order(struct run *run, const struct value *a, const struct value *b)
{
    if (is_text(a) && is_text(b))
        return strcmp(a->text, b->text);
    if (a->type != b->type || (a->type != TYPE_BOOL && a->type != TYPE_NUMBER))
        give_up(run, "it compares things of different kinds");
    return a->number - b->number;
}

static struct value is_in(struct run *run, struct value value, struct value set)
{
    if (is_map(&set) && value.type == TYPE_STRING)
        return boolean(look_up(run, &set, value.text).len > 0, value.unknown);
    if (set.type != TYPE_LIST)
        return give_up(run, "in takes a list, request_headers or request_query");
    struct value result = boolean(false, value.unknown);
    vec_each (item, &set.items) {
        result.number |= order(run, &value, item) == 0;
        result.unknown |= item->unknown;
    }
    return result;
}

static struct value read_relation(struct run *run)
{
    static const struct {
        const char *token;
        bool less, same, more;
    } relations[] = {
        { "==", false, true, false }, { "!=", true, false, true }, { "<=", true, true, false },
        { ">=", false, true, true },  { "<", true, false, false }, { ">", false, false, true },
    };
    struct value left = read_negation(run);
    if (take(run, "in"))
        return is_in(run, left, read_negation(run));
    for (size_t i = 0; i < COUNT(relations); i++) {
        if (!take(run, relations[i].token))
            continue;
        struct value right = read_negation(run);
        long sign = order(run, &left, &right);
        return boolean((sign < 0 && relations[i].less) || (sign == 0 && relations[i].same) ||
                           (sign > 0 && relations[i].more),
                       left.unknown || right.unknown);
    }
    return left;
}

/* As in CEL, one side that is known to be `decisive` settles it, whatever the other is. */
static struct value join(struct run *run, struct value a, struct value b, bool decisive)
{
    a = need_bool(run, a);
    b = need_bool(run, b);
    if ((!a.unknown && a.number == decisive) || (!b.unknown && b.number == decisive))
        return boolean(decisive, false);
    return boolean(!decisive, a.unknown || b.unknown);
}

static struct value read_both(struct run *run)
{
    struct value value = read_relation(run);
    while (take(run, "&&"))
        value = join(run, value, read_relation(run), false);
    return value;
}

static struct value read_either(struct run *run)
{
    if (++run->depth > DEPTH_MAX)
        return give_up(run, "it is nested more than 32 deep");
    struct value value = read_both(run);
    while (take(run, "||"))
        value = join(run, value, read_both(run), true);
    run->depth--;
    return value;
}

static enum truth evaluate(struct run *run)
{
    if (strlen(run->at) > TEXT_BYTES_MAX)
        give_up(run, "it is longer than 4096 bytes");
    struct value value = read_either(run);
    if (*run->at)
        unexpected(run);
    need_bool(run, value);
    if (run->fault || value.unknown)
        return TRUTH_UNKNOWN;
    return value.number ? TRUTH_YES : TRUTH_NO;
}

const char *condition_fault(struct arena *arena, const char *text)
{
    const struct condition_input any = {
        .method = "", .host = "", .path = "", .query = "", .headers = &(struct request_fields){ 0 }
    };
    struct run run = { .arena = arena, .input = &any, .at = text };
    evaluate(&run);
    return run.fault;
}

enum truth condition_holds(struct arena *arena, const char *text,
                           const struct condition_input *input)
{
    return evaluate(&(struct run){ .arena = arena, .input = input, .at = text });
}
