#include "policy/mixed.h"

#include "base/arena.h"
#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HEX "0123456789abcdef"
#define WORD CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789_-"

enum {
    TOKEN_MIN = 20,       /* a login this long with no password is no user's name */
    SHORT_TOKEN_MIN = 10, /* and a shorter one than this is */
    RUN_MAX = 5,          /* characters from one turn to the next in a token, on average */
    TURNS_MIN = 3,
    KEY_ID_MAX = 66,
    BUNDLER_NAME_MAX = 300,
};

/* Empty if there is no secret. */
struct secret {
    const char *start;
    size_t len;
};

static bool holds_any(const char *word, size_t len, const char *parts)
{
    while (len > 0 && !text_ends_with_any(word, len, parts))
        len--;
    return len > 0;
}

static bool is_telling(const char *word, size_t len)
{
    return (text_ends_with_any(word, len,
                               "token secret passwd passphrase pass pwd pw _pat apikey "
                               "apikeys api_key api-key accesskey access_key secretkey secret_key "
                               "private_key _auth authident extraheader authorization") &&
            !text_ends_with_any(word, len, "askpass bypass")) ||
           (holds_any(word, len, "password") &&
            !text_ends_with_any(word, len, "file path dir cmd command env var")) ||
           text_after(word, "auth\"") || text_after(word, "key=\"-----") ||
           text_after(word, "value>"); /* of a header, in Maven's settings */
}

/* These also name what is no secret, so the value has to look like one. */
static bool may_tell(const char *word, size_t len)
{
    return text_ends_with_any(word, len, "key pat login auth credentials bearer basic") ||
           holds_any(word, len, "token secret") || is_telling(word, len);
}

/* Words and paths have few digits among their letters. */
static bool looks_random(const char *text, size_t len)
{
    size_t turns = 0;
    for (size_t i = 1; i < len; i++)
        turns += isalnum((unsigned char)text[i - 1]) && isalnum((unsigned char)text[i]) &&
                 !isdigit((unsigned char)text[i - 1]) != !isdigit((unsigned char)text[i]);
    return len >= TOKEN_MIN && turns >= TURNS_MIN && !strchr("/.", *text);
}

/* For where a name or a token stands. A name changes less often to a digit or a capital. */
static bool looks_like_token(const char *text, size_t len)
{
    size_t turns = 0;
    for (size_t i = 1; i < len; i++) {
        int a = (unsigned char)text[i - 1], b = (unsigned char)text[i];
        turns +=
            isalnum(a) && isalnum(b) && (!isdigit(a) != !isdigit(b) || (islower(a) && isupper(b)));
    }
    return looks_random(text, len) ||
           (len >= SHORT_TOKEN_MIN && turns >= TURNS_MIN && turns * RUN_MAX >= len);
}

/* Only marks that no branch's name is likely to start with. */
static bool has_issuers_mark(const char *word, size_t len)
{
    static const char *const marks[] = { "ghp_",    "gho_",     "ghs_",  "ghu_",  "github_pat_",
                                         "glpat-",  "sk-ant-",  "xoxb-", "xoxp-", "sk-proj-",
                                         "pypi-Ag", "sk_live_", "squ_",  "sqp_" };
    for (size_t i = 0; len >= TOKEN_MIN && i < COUNT(marks); i++)
        if (text_after(word, marks[i]))
            return true;
    return text_after(word, "npm_") && looks_random(word, len);
}

/* Up to the first of `ends` that no backslash protects. */
static struct secret up_to(const char *start, const char *ends)
{
    size_t len = 0;
    while (start[len] && !strchr(ends, start[len]))
        len += text_after(start + len, "\\\r\n") ? 3 : start[len] == '\\' && start[len + 1] ? 2 : 1;
    return (struct secret){ start, len };
}

static struct secret until(const char *start, const char *end)
{
    const char *found = strstr(start, end);
    return (struct secret){ start, found ? (size_t)(found - start) : strlen(start) };
}

/* In YAML a value may go on in the lines below, which then hold one word each. */
static struct secret with_lines_below(struct secret value)
{
    for (;;) {
        const char *line = value.start + value.len;
        line += *line == '\r';
        if (!text_after(line, "\n "))
            return value;
        const char *word = line + 1 + strspn(line + 1, " "), *end = word + strcspn(word, " \r\n");
        if (end == word || *end == ' ' || end[-1] == ':')
            return value;
        value.len = (size_t)(end - value.start);
    }
}

/* The value after a name that ends at `at`. `in_string`: the name stands inside a longer text. */
static struct secret value_after(const char *at, bool in_string)
{
    if (*at == '>')
        return until(at + 1, "</");
    bool is_closed = *at == '"' || *at == '\'';
    at += is_closed;
    const char *attribute = is_closed ? text_after(at + strspn(at, " \t\r\n"), "value") : NULL;
    at = attribute ? attribute : at;
    at += strspn(at, " \t");
    bool is_yaml = *at == ':' && !is_closed;
    if (*at == '=' || *at == ':')
        at += 1 + strspn(at + 1, is_closed ? " \t\r\n" : " \t");
    else if (*at != '"' || (in_string && !is_closed))
        return (struct secret){ at, 0 };

    if (in_string && !is_closed) {
        const char *scheme_end = at + strspn(at, WORD);
        if (*scheme_end == ' ' &&
            text_ends_with_any(at, (size_t)(scheme_end - at), "bearer basic token"))
            at = scheme_end + 1;
        return up_to(at, "\"\\; \r\n");
    }
    if (text_after(at, "\"\"\"") || text_after(at, "\'\'\'"))
        return until(at + 3, *at == '"' ? "\"\"\"" : "\'\'\'");
    if (*at == '"' || *at == '\'')
        return up_to(at + 1, *at == '"' ? "\"\n" : "'\n");
    if (is_closed && (*at == '{' || *at == '['))
        return (struct secret){ at, 0 };
    return is_yaml ? with_lines_below(up_to(at, "\r\n")) : up_to(at, "\r\n");
}

/* A password may start with such a sign too, so the name has to be one that a secret would have. */
static bool is_variable(struct secret value)
{
    const char *name = value.start + 1;
    size_t len = value.len && strchr("$%", *value.start) ? strspn(name, WORD) : 0;
    return len && value.len == len + 1 + (*value.start == '%') && may_tell(name, len) &&
           (memchr(name, '_', len) || strspn(name, CAPITALS) == len);
}

/* A switch, the end of a rule's pattern, or a variable or command that the tool looks up. */
static bool says_nothing(struct secret value)
{
    if (value.len > 3 && text_after(value.start, "${"))
        return memchr(value.start, '}', value.len) == value.start + value.len - 1;
    return is_variable(value) || text_after(value.start, "$(") ||
           (value.len == 2 && text_after(value.start, "*)")) ||
           (value.len == 4 && text_after(value.start, "true")) ||
           (value.len == 5 && text_after(value.start, "false"));
}

/* What stands before the host in a URL, with its '@'. */
static struct secret login_at(const char *at)
{
    const char *end = memrchr(at, '@', strcspn(at, "/ \t\r\n\"'<"));
    size_t len = end ? (size_t)(end - at) : 0;
    const char *colon = memchr(at, ':', len);
    struct secret password = { colon ? colon + 1 : at, colon ? (size_t)(end - colon - 1) : len };
    bool is_secret =
        (colon || len >= TOKEN_MIN || looks_like_token(at, len)) && !says_nothing(password);
    return (struct secret){ at, is_secret ? len + 1 : 0 };
}

/* Bundler names a login after its host or URL, with "__" for each dot. NULL for another name. */
static const char *end_of_bundlers_login(const char *word)
{
    const char *name = text_after(word, "BUNDLE_");
    if (!name || text_after(name, "BUILD__") || text_after(name, "LOCAL__") ||
        text_after(name, "MIRROR__"))
        return NULL;
    name = text_after(name, "GEM__") ? text_after(name, "GEM__") : name;
    size_t len = 0;
    while (len < BUNDLER_NAME_MAX && !strchr(" \n", name[len]))
        len++;
    return memmem(name, len, "__", 2) && name[len - 1] == ':' ? name + len - 1 : NULL;
}

/* Whatever quotes, escapes and signs stand between it and the name. */
static struct secret random_value(const char *word, size_t len)
{
    const char *start = word + len;
    start += strspn(start, *word == '-' ? "=\"', \t\r\n" : "=:>\"'\\ \t");
    struct secret value = { start, start > word + len ? strspn(start, WORD "+/.") : 0 };
    if (!looks_random(start, value.len) || !may_tell(word, len))
        value.len = 0;
    /* Git has a key's id under this name, and Gradle the key itself. */
    if (value.len <= KEY_ID_MAX && text_ends_with_any(word, len, "signingkey"))
        value.len = 0;
    return value;
}

static struct secret named_value(const char *word, size_t len, bool in_string)
{
    const char *after = word + len, *login = end_of_bundlers_login(word);
    if (login)
        return value_after(login, in_string);
    const char *sign = after + strspn(after, " \t");
    /* A proxy's URL needs no scheme. */
    if (*sign == '=' && text_ends_with_any(word, len, "proxy"))
        return login_at(sign + strspn(sign, "= \t\""));
    if (!strchr("=:>\"'", *sign) || !is_telling(word, len))
        return random_value(word, len);
    /* The default in ${NAME:-default}. */
    if (text_after(after, ":-"))
        return up_to(after + 2, "}\r\n");
    /* An option in a list of arguments. */
    const char *next = text_after(word, "--") ? text_after(after, "\",") : NULL;
    next = next ? text_after(next + strspn(next, " \t\r\n"), "\"") : NULL;
    struct secret value = next ? up_to(next, "\"\n") : value_after(after, in_string);
    return value.len ? value : random_value(word, len);
}

/* conda, Gemfury, Cloudsmith, packagecloud and MyGet have a token in an index's path. */
static struct secret token_in_path(const char *word)
{
    static const char *const leads[] = { "t/", "fury.io/", "dl.cloudsmith.io/", "priv/", "auth/" };
    for (size_t i = 0; i < COUNT(leads); i++) {
        const char *token = text_after(word, leads[i]);
        size_t len = token ? strspn(token, WORD) : 0;
        /* A branch's name may start so too, but it seldom goes on or is in hexadecimal. */
        if (len < SHORT_TOKEN_MIN || (token[len] != '/' && strspn(token + 3, HEX "-") < len - 3))
            continue;
        /* There Cloudsmith has nothing else but "public" and "basic". */
        if (looks_like_token(token, len) || text_after(word, "dl."))
            return (struct secret){ token, len };
    }
    return (struct secret){ word, 0 };
}

/* XML's attributes have no order, so the name may come second. */
static struct secret value_before_name(const char *word)
{
    const char *quote = text_after(word, "value=");
    if (!quote || (*quote != '"' && *quote != '\''))
        return (struct secret){ word, 0 };
    struct secret value = until(quote + 1, *quote == '"' ? "\"" : "'");
    const char *end = value.start + value.len;
    const char *name = text_after(end + strspn(end, "\"' \t\r\n"), "key=");
    bool tells = name && *name && is_telling(name + 1, strspn(name + 1, WORD));
    return (struct secret){ value.start, tells ? value.len : 0 };
}

/* A line of one option and one value needs no sign between them, as in curl's settings. */
static struct secret option_value(const char *line, const char *word, size_t len)
{
    const struct secret none = { word, 0 };
    const char *at = word + len + strspn(word + len, " \t=:");
    if (at == word + len)
        return none;
    struct secret value = *at == '"' ? up_to(at + 1, "\"\n") : up_to(at, " \t\r\n");
    const char *end = value.start + value.len, *colon = memchr(value.start, ':', value.len);
    if (text_ends_with_any(word, len, "proxy -x"))
        return login_at(value.start);
    /* The whole option goes: for an empty login curl would ask at the terminal. */
    if (colon &&
        (text_ends_with_any(word, len, "user -u") ||
         (text_ends_with_any(word, len, "header -h") &&
          text_ends_with_any(value.start, (size_t)(colon - value.start), "authorization cookie"))))
        return says_nothing((struct secret){ colon + 1, (size_t)(end - colon - 1) })
                   ? none
                   : up_to(word, "\r\n");
    bool is_prose =
        memchr(line, '#', (size_t)(word - line)) || !strchr("\"\r\n", end[strspn(end, " \t")]);
    return !is_prose && (is_telling(word, len) || text_ends_with_any(word, len, "-bearer")) ? value
                                                                                            : none;
}

/* `line` is where the line starts if this is its first word, and otherwise NULL. */
static struct secret secret_after(const char *line, const char *word, size_t len, bool in_string)
{
    const char *after = word + len;
    if (text_after(after, "://") && !end_of_bundlers_login(word))
        return login_at(after + 3);
    if (has_issuers_mark(word, len))
        return (struct secret){ word, len };
    if (text_after(word, "-----BEGIN ") &&
        memmem(after, strspn(after, " " CAPITALS), "PRIVATE", strlen("PRIVATE")))
        return until(word, "-----END");
    struct secret value = token_in_path(word);
    value = value.len ? value : value_before_name(word);
    value = value.len ? value : named_value(word, len, in_string);
    value = value.len || !line ? value : option_value(line, word, len);
    return says_nothing(value) ? (struct secret){ word, 0 } : value;
}

/* A host before its port, or a branch in a refspec, may have any name. */
static bool names_a_place(const char *word, size_t len)
{
    return strchr("/@", word[-1]) && word[len] == ':' && !strchr("/ ", word[len + 1]);
}

/* An end tag names no value, and Maven's conditions for a profile hold no secret. */
static size_t markup_len(const char *text)
{
    if (text_after(text, "</"))
        return 2 + strspn(text + 2, WORD ".");
    const char *end = text_after(text, "<activation>") ? strstr(text + 2, "activation>") : NULL;
    return end && end[-1] == '/' ? (size_t)(end - text) : 0;
}

bool mixed_blank(const char *text, struct buf *out)
{
    const char *const start = text, *line = text;
    bool found = false, in_string = false;
    while (*text) {
        size_t len = *text == '<' ? markup_len(text) : strspn(text, WORD);
        struct secret secret = { text, 0 };
        if (len > 0 && *text != '<' && (text == start || !names_a_place(text, len)))
            secret = secret_after(line, text, len, in_string);
        if (len == 0)
            len = *text == '\\' && text[1] == '"' ? 2 : 1;

        const char *kept = secret.len ? secret.start : text + len;
        for (const char *c = text; c < kept && *text != '\\'; c++)
            in_string = *c != '\n' && in_string != (*c == '"');
        buf_add(out, text, (size_t)(kept - text));
        for (size_t i = 0; i < secret.len; i++)
            buf_puts(out, secret.start[i] == '\n' ? "\n" : "");
        line = *text == '\n' ? text + 1 : strchr(" \t#", *text) ? line : NULL;
        text = kept + secret.len;
        found |= secret.len > 0;
    }
    return found;
}

struct blanked {
    const char *shown, *real;
};

static const char *next_line(struct arena *arena, const char **text)
{
    size_t len = strcspn(*text, "\n");
    const char *line = arena_strndup(arena, *text, len);
    *text += len + ((*text)[len] == '\n');
    return line;
}

void mixed_restore(const char *original, const char *edited, struct buf *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf blank = { 0 };
    struct VEC(struct blanked) lines = { 0 };
    mixed_blank(original, &blank);
    for (const char *shown = buf_str(&blank); *original;) {
        struct blanked line = { next_line(&arena, &shown), next_line(&arena, &original) };
        if (!text_is(line.shown, line.real))
            vec_push(&arena, &lines, line);
    }
    /* Lines that look alike get their secrets back in order. */
    while (*edited) {
        const char *line = next_line(&arena, &edited);
        vec_each (blanked, &lines)
            if (blanked->shown && text_is(blanked->shown, line)) {
                line = blanked->real;
                blanked->shown = NULL;
                break;
            }
        buf_printf(out, "%s\n", line);
    }
}
