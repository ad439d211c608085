#include "wire/http.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

static int is_token_byte(int c)
{
    return isalnum(c) || (c && strchr("!#$%&'*+-.^_`|~", c));
}

static int is_target_byte(int c)
{
    return c > ' ' && c != 0x7f;
}

static int is_value_byte(int c)
{
    return is_target_byte(c) || c == ' ' || c == '\t';
}

static bool all(struct reader r, int (*test)(int))
{
    while (r.left > 0 && !r.truncated)
        if (!test(reader_u8(&r)))
            return false;
    return !r.truncated;
}

static const char *copy(struct arena *arena, struct reader r)
{
    return r.left ? arena_strndup(arena, (const char *)r.at, r.left) : "";
}

/* A folded line fails here too, since a name cannot start with white space. */
bool http_is_field(struct reader line)
{
    struct reader name = reader_until(&line, ':');
    return name.left > 0 && all(name, is_token_byte) && all(line, is_value_byte);
}

static struct reader trimmed(struct reader r)
{
    while (reader_skip(&r, " ") || reader_skip(&r, "\t") || reader_trim(&r, ' ') ||
           reader_trim(&r, '\t'))
        continue;
    return r;
}

/* A proxy mends two faults of a response: space before the colon, and a folded line. */
static bool read_field(struct arena *arena, struct reader line, struct http_head *head)
{
    if (!all(line, is_value_byte))
        return false;
    if (!isblank(*line.at)) {
        struct reader name = trimmed(reader_until(&line, ':'));
        if (name.left == 0 || !all(name, is_token_byte))
            return false;
        vec_push(arena, &head->fields, { copy(arena, name), copy(arena, trimmed(line)) });
        return true;
    }
    if (head->fields.len == 0)
        return false;
    const char **value = &head->fields.items[head->fields.len - 1].value;
    const char *more = copy(arena, trimmed(line));
    *value = arena_printf(arena, "%s%s%s", *value, **value && *more ? " " : "", more);
    return true;
}

static bool read_version(struct reader *line, struct http_head *out)
{
    out->minor = reader_skip(line, "HTTP/1.1");
    return out->minor || reader_skip(line, "HTTP/1.0");
}

static bool read_request_line(struct arena *arena, struct reader line, struct http_head *out)
{
    struct reader method = reader_until(&line, ' ');
    struct reader target = reader_until(&line, ' ');
    out->method = copy(arena, method);
    out->target = copy(arena, target);
    return method.left > 0 && all(method, is_token_byte) && target.left > 0 &&
           all(target, is_target_byte) && read_version(&line, out) && line.left == 0;
}

static bool read_status_line(struct arena *arena, struct reader line, struct http_head *out)
{
    if (!read_version(&line, out) || !reader_skip(&line, " "))
        return false;
    struct reader digits = reader_take(&line, 3);
    if (!all(digits, isdigit) || (line.left > 0 && !reader_skip(&line, " ")))
        return false;
    while (digits.left > 0)
        out->status = out->status * 10 + reader_u8(&digits) - '0';
    out->reason = copy(arena, line);
    return out->status >= 100 && all(line, is_value_byte);
}

static ssize_t refuse(struct http_head *head, int code, const char *fault)
{
    head->fault = fault;
    return -code;
}

/* Finds the empty line. A server's bare LF is forgiven, because the head is written again. */
static ssize_t measure(struct reader r, bool request, struct http_head *out)
{
    size_t len = r.left;
    for (size_t lines = 0; lines <= HTTP_FIELDS_MAX + 1; lines++) {
        struct reader line = reader_until(&r, '\n');
        if ((r.truncated ? len : len - r.left) > HTTP_HEAD_MAX)
            return refuse(out, EMSGSIZE, "the head is over the limit of 64 KiB");
        if (r.truncated)
            return 0;
        if (!reader_trim(&line, '\r') && request)
            return refuse(out, EBADMSG, "a line ends in LF without CR");
        if (line.left == 0)
            return (ssize_t)(len - r.left);
    }
    return refuse(out, EMSGSIZE, "the head is over the limit of 256 fields");
}

static struct reader next_line(struct reader *r)
{
    struct reader line = reader_until(r, '\n');
    reader_trim(&line, '\r');
    return line;
}

static ssize_t parse(struct arena *arena, struct reader r, bool request, struct http_head *out)
{
    *out = (struct http_head){ 0 };
    /* Some clients send one more CRLF after a body. */
    ssize_t skipped = reader_skip(&r, "\r\n") ? 2 : 0, used = measure(r, request, out);
    if (used <= 0)
        return used;
    if (!(request ? read_request_line : read_status_line)(arena, next_line(&r), out))
        return refuse(out, EBADMSG, "the first line is not HTTP/1");
    for (struct reader line = next_line(&r); line.left > 0; line = next_line(&r))
        if ((request && !http_is_field(line)) || !read_field(arena, line, out))
            return refuse(out, EBADMSG, "a header is folded or malformed");
    return skipped + used;
}

ssize_t http_parse_request(struct arena *arena, const void *bytes, size_t len,
                           struct http_head *out)
{
    if (http_sniff(bytes, len) >= 0)
        return parse(arena, reader_of(bytes, len), true, out);
    *out = (struct http_head){ 0 };
    return refuse(out, EBADMSG, "the first line is not HTTP/1");
}

ssize_t http_parse_response(struct arena *arena, const void *bytes, size_t len,
                            struct http_head *out)
{
    return parse(arena, reader_of(bytes, len), false, out);
}

/* In any spelling that a lenient server takes, so that the parser gets to refuse it. */
static bool has_version(struct reader line)
{
    static const char mark[] = "HTTP/";
    while (line.left > strlen(mark))
        if (isspace(reader_u8(&line)) &&
            strncasecmp((const char *)line.at, mark, strlen(mark)) == 0)
            return true;
    return false;
}

static bool is_http2_preface(struct reader line)
{
    return reader_skip(&line, "PRI * HTTP/2.0") && line.left == 0;
}

int http_sniff(const void *bytes, size_t len)
{
    struct reader r = reader_of(bytes, len);
    while (reader_skip(&r, "\r") || reader_skip(&r, "\n"))
        continue;
    struct reader line = next_line(&r);
    if (!r.truncated && is_http2_preface(line))
        return -EPROTONOSUPPORT;
    if (!r.truncated)
        return has_version(line) ? 1 : -EPROTO;
    line = reader_of(r.at, r.left);
    reader_trim(&line, '\r');
    if (!all(line, is_value_byte))
        return -EPROTO;
    return len > HTTP_HEAD_MAX; /* the parser will refuse it */
}

bool http_parse_url(struct arena *arena, const char *text, struct http_url *out)
{
    struct reader r = reader_of(text, strlen(text));
    struct reader scheme = reader_until(&r, ':');
    if (scheme.left == 0 || !all(scheme, isalnum) || !reader_skip(&r, "//"))
        return false;
    out->scheme = copy(arena, scheme);
    out->authority = copy(arena, reader_take(&r, strcspn((const char *)r.at, "/?#")));
    reader_skip(&r, "/");
    out->path = arena_printf(arena, "/%s", copy(arena, r));
    return out->authority[0] != '\0';
}

const char *http_without_fragment(struct arena *arena, const char *target)
{
    return strchr(target, '#') ? arena_strndup(arena, target, strcspn(target, "#")) : target;
}

const char *http_get(const struct http_head *head, const char *name)
{
    vec_each (field, &head->fields)
        if (strcasecmp(field->name, name) == 0)
            return field->value;
    return NULL;
}

size_t http_count(const struct http_head *head, const char *name)
{
    size_t count = 0;
    vec_each (field, &head->fields)
        count += strcasecmp(field->name, name) == 0;
    return count;
}

bool http_lists(const struct http_head *head, const char *name, const char *token)
{
    vec_each (field, &head->fields) {
        if (strcasecmp(field->name, name) != 0)
            continue;
        for (const char *item = field->value; *item; item += strspn(item, ", \t")) {
            size_t len = strcspn(item, ", \t");
            if (len == strlen(token) && strncasecmp(item, token, len) == 0)
                return true;
            item += len;
        }
    }
    return false;
}

void http_unlist(struct arena *arena, struct http_head *head, const char *name, const char *token)
{
    AUTO_BUF struct buf others = { 0 };
    vec_each (field, &head->fields) {
        char *rest = strcasecmp(field->name, name) == 0 ? arena_strdup(arena, field->value) : NULL;
        for (const char *item; (item = strsep(&rest, ", \t"));)
            if (*item && strcasecmp(item, token) != 0)
                buf_printf(&others, "%s%s", others.len ? ", " : "", item);
    }
    http_remove(head, name);
    if (others.len > 0)
        http_set(arena, head, name, arena_strdup(arena, others.data));
}

void http_remove(struct http_head *head, const char *name)
{
    size_t kept = 0;
    vec_each (field, &head->fields)
        if (strcasecmp(field->name, name) != 0)
            head->fields.items[kept++] = *field;
    head->fields.len = kept;
}

void http_set(struct arena *arena, struct http_head *head, const char *name, const char *value)
{
    if (http_count(head, name) > 1)
        http_remove(head, name);
    vec_each (field, &head->fields) {
        if (strcasecmp(field->name, name) == 0) {
            field->value = value;
            return;
        }
    }
    vec_push(arena, &head->fields, { name, value });
}

bool http_is_grpc(const struct http_head *head)
{
    static const char grpc[] = "application/grpc";
    const char *type = http_get(head, "Content-Type");
    return type && strncasecmp(type, grpc, strlen(grpc)) == 0;
}

void http_write_head(struct buf *out, const struct http_head *head)
{
    if (head->method)
        buf_printf(out, "%s %s HTTP/1.%u\r\n", head->method, head->target, head->minor);
    else
        buf_printf(out, "HTTP/1.%u %u %s\r\n", head->minor, head->status, head->reason);
    vec_each (field, &head->fields)
        buf_printf(out, "%s: %s\r\n", field->name, field->value);
    buf_puts(out, "\r\n");
}
