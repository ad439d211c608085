#include "settings/document.h"

#include "base/fd.h"
#include "base/text.h"
#include "record/json.h"
#include "record/span.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* Opening without blocking makes a pipe that nobody writes to read as empty. */
static int read_pipe(const char *path, struct buf *bytes)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return -errno;
    return S_ISFIFO(st.st_mode) ? fd_read_all(fd, DOCUMENT_BYTES_MAX, bytes) : -EINVAL;
}

int document_read(const char *path, bool pipes, struct buf *bytes, struct err *err)
{
    struct stat st;
    int result = pipes && stat(path, &st) == 0 && S_ISFIFO(st.st_mode)
                     ? read_pipe(path, bytes)
                     : file_read(AT_FDCWD, path, DOCUMENT_BYTES_MAX, bytes);
    if (result == -EFBIG)
        return err_set(err, EFBIG, "%s: larger than the limit of %d MiB", path,
                       DOCUMENT_BYTES_MAX >> 20);
    if (result == -EINVAL)
        return err_set(err, EINVAL, "%s: not a regular file", path);
    if (result < 0)
        return err_set(err, result == -ENOTDIR ? ENOENT : -result, "%s: %s", path,
                       strerror(-result));
    return 0;
}

/* A lone surrogate or an odd last byte becomes invalid UTF-8, which the parser then points at. */
static void from_utf16(const uint8_t *bytes, size_t len, bool big_endian, struct buf *out)
{
    size_t high = !big_endian, low = big_endian;
    for (size_t i = 0; i + 1 < len; i += 2) {
        uint32_t point = (uint32_t)(bytes[i + high] << 8 | bytes[i + low]);
        if (point >> 10 == 0xd800 >> 10 && i + 3 < len && bytes[i + 2 + high] >> 2 == 0xdc >> 2) {
            i += 2;
            point =
                0x10000 + ((point & 0x3ff) << 10 | (bytes[i + high] & 3U) << 8 | bytes[i + low]);
        }
        if (i > 0 || point != 0xfeff)
            text_encode(out, point);
    }
    if (len % 2)
        buf_putc(out, (char)0xff);
}

/* A settings file starts with ASCII, so a zero in the first two bytes gives UTF-16 away. */
static struct encoding decode(const struct buf *bytes, struct buf *out)
{
    const uint8_t *at = (const uint8_t *)buf_str(bytes);
    if (bytes->len >= 2) {
        bool marked = (at[0] == 0xfe && at[1] == 0xff) || (at[0] == 0xff && at[1] == 0xfe);
        if (marked || !at[0] != !at[1]) {
            struct encoding encoding = { true, at[0] == 0xfe || !at[0], marked };
            from_utf16(at, bytes->len, encoding.big_endian, out);
            return encoding;
        }
    }
    size_t mark = text_after(buf_str(bytes), UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    buf_add(out, at + mark, bytes->len - mark);
    return (struct encoding){ .marked = mark > 0 };
}

static void put_unit(struct buf *out, uint32_t unit, bool big_endian)
{
    buf_putc(out, (char)(big_endian ? unit >> 8 : unit));
    buf_putc(out, (char)(big_endian ? unit : unit >> 8));
}

void document_encode(struct encoding encoding, const struct buf *text, struct buf *out)
{
    if (!encoding.utf16) {
        buf_printf(out, "%s%s", encoding.marked ? UTF8_MARK : "", buf_str(text));
        return;
    }
    if (encoding.marked)
        put_unit(out, 0xfeff, encoding.big_endian);
    for (size_t at = 0; at < text->len;) {
        uint32_t point;
        size_t size = text_decode(text->data + at, text->len - at, &point);
        at += size ? size : 1;
        if (size == 4)
            put_unit(out, 0xd800 | (point - 0x10000) >> 10, encoding.big_endian);
        put_unit(out,
                 size == 4 ? 0xdc00 | (point & 0x3ff)
                 : size    ? point
                           : 0xfffd,
                 encoding.big_endian);
    }
}

static int fault_at(const char *name, const struct document *document, size_t offset,
                    const char *cause, struct err *err)
{
    const char *text = buf_str(&document->text);
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset && i < document->text.len; i++) {
        bool ends_line = text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
        bool starts_character = (text[i + 1] & 0xc0) != 0x80;
        line += ends_line;
        column = ends_line ? 1 : column + starts_character;
    }
    return err_set(err, EINVAL, "%s:%zu:%zu: %s", name, line, column, cause);
}

static void forgive(struct document *document, size_t at, size_t len, const char *what)
{
    memset(document->strict.data + at, ' ', len);
    if (!document->forgiven)
        document->forgiven = what;
}

/* Blanks comments and trailing commas, so that every offset stays what it is in the file. */
static int make_strict(const char *name, struct document *document, struct err *err)
{
    char *text = document->strict.data;
    size_t depth = 0, values = 0, comma = 0;
    char previous = ',';
    for (size_t at = 0; text[at = span_skip_space(text, at)];) {
        char c = text[at];
        if (c == '/' && text[at + 1] == '/') {
            forgive(document, at, strcspn(text + at, "\r\n"), "comments");
            continue;
        }
        if (c == '/' && text[at + 1] == '*') {
            const char *end = strstr(text + at + 2, "*/");
            if (!end)
                return fault_at(name, document, at, "this comment is never closed", err);
            forgive(document, at, (size_t)(end + 2 - (text + at)), "comments");
            continue;
        }
        if ((c == '{' || c == '[') && ++depth > DOCUMENT_DEPTH_MAX)
            return fault_at(name, document, at, "nested deeper than the limit of 64 levels", err);
        if (strchr(",[{", previous) && c != '}' && c != ']' && ++values > DOCUMENT_VALUES_MAX)
            return fault_at(name, document, at, "past the limit of 500000 values", err);
        if ((c == '}' || c == ']') && depth > 0) {
            depth--;
            if (comma)
                forgive(document, comma, 1, "a trailing comma");
        }
        comma = c == ',' && !strchr(",[{", previous) ? at : 0;
        previous = c;
        at = c == '"' ? span_skip_string(text, at) : at + 1;
    }
    return 0;
}

/* The start of the token that holds `offset`. */
static size_t token_start(const char *text, size_t offset)
{
    for (size_t at = 0, end;; at = end) {
        at = span_skip_space(text, at);
        size_t word = strcspn(text + at, "{}[]:,\" \t\r\n");
        end = text[at] == '"' ? span_skip_string(text, at) : at + (word ? word : 1);
        if (end > offset || !text[at])
            return at;
    }
}

/* Other languages' spellings, where the parser's own words would not help. */
static const char *advice_for(const char *token, const json_error_t *error)
{
    if (*token == ':' && text_after(error->text, "']' expected"))
        return "; a list holds values, not \"key\": value pairs";
    if (*token == '\'' || text_after(token, "“") || text_after(token, "”"))
        return "; JSON takes plain double quotes";
    if (*token == '#')
        return "; a comment starts with //";
    return text_after(token, "\xc2\xa0") ? "; this is a no-break space, not a plain one" : "";
}

/* Jansson's position is the end of the token that it could not take. */
static int syntax_fault(const char *name, const struct document *document, size_t from,
                        const json_error_t *error, struct err *err)
{
    const char *text = document->strict.data;
    size_t end = from + (size_t)error->position;
    enum json_error_code code = json_error_code(error);
    if (code == json_error_invalid_utf8)
        return fault_at(name, document, end, "not valid text; save the file as UTF-8", err);
    if (code == json_error_premature_end_of_input || end == 0)
        return fault_at(name, document, end, error->text, err);

    size_t start = token_start(text, end - 1);
    AUTO_BUF struct buf cause = { 0 };
    buf_printf(&cause, "%s%s",
               code == json_error_null_character ? "a string holds \\u0000" : error->text,
               advice_for(text + start, error));
    return fault_at(name, document, start, cause.data, err);
}

/* The text is known to be JSON, with a key given twice somewhere. */
static int check_duplicates(const char *name, const struct document *document,
                            bool (*matters)(const char *key), struct err *err)
{
    const char *text = document->strict.data;
    struct span root = span_root(text), member = { 0 }, first = { 0 };
    while (span_next(text, &root, &member)) {
        AUTO_JSON json_t *key = json_loadb(text + member.start, member.end - member.start,
                                           JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
        if (!key || !matters(json_string_value(key)))
            continue;
        if (span_find(text, root, json_string_value(key), &first) && first.start != member.start)
            return fault_at(name, document, member.start, "duplicate object key; merge the two",
                            err);
        json_error_t error;
        AUTO_JSON json_t *value =
            json_loadb(text + member.value, member.end - member.value,
                       JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
        if (!value)
            return syntax_fault(name, document, member.value, &error, err);
    }
    return 0;
}

int document_parse(const char *name, const struct buf *bytes, bool (*matters)(const char *key),
                   struct document *out, struct err *err)
{
    *out = (struct document){ 0 };
    out->encoding = decode(bytes, &out->text);
    if (out->encoding.utf16 || out->encoding.marked)
        out->forgiven = out->encoding.utf16 ? "UTF-16" : "a byte order mark";
    buf_add(&out->strict, buf_str(&out->text), out->text.len);

    const char *text = buf_str(&out->strict);
    if (strlen(text) < out->strict.len)
        return fault_at(name, out, strlen(text), "a NUL byte; save the file as UTF-8", err);
    if (out->strict.len > 0 && make_strict(name, out, err) < 0)
        return err_result(err);
    size_t start = span_skip_space(text, 0);
    if (!text[start])
        return 0;
    if (text[start] != '{')
        return fault_at(name, out, start, "expected a JSON object, starting with '{'", err);

    json_error_t error;
    out->root = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
    if (out->root)
        return 0;
    if (matters && json_error_code(&error) == json_error_duplicate_key)
        out->root = json_loads(text, JSON_DECODE_INT_AS_REAL, &error);
    return out->root ? check_duplicates(name, out, matters, err)
                     : syntax_fault(name, out, 0, &error, err);
}

void document_free(struct document *document)
{
    buf_free(&document->text);
    buf_free(&document->strict);
    json_decref(document->root);
    document->root = NULL;
}
