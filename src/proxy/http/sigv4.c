#include "proxy/http/sigv4.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/encoding.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <strings.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define TOKEN_FIELD "x-amz-security-token"

static const char *authorization(const struct http_head *request)
{
    const char *value = http_get(request, "Authorization");
    return value && text_after(value, "AWS4-") ? value : "";
}

bool sigv4_is_signed_by(const struct http_head *request, const char *key_id)
{
    const char *in_query = strcasestr(request->target, "X-Amz-Credential=");
    return strstr(authorization(request), key_id) || (in_query && strstr(in_query, key_id));
}

enum sigv4_form sigv4_form(const struct http_head *request)
{
    const char *payload = http_get(request, "X-Amz-Content-Sha256");
    if (!authorization(request)[0])
        return SIGV4_PRESIGNED;
    if (!text_after(authorization(request), ALGORITHM " "))
        return SIGV4_ASYMMETRIC;
    /* The chunks of STREAMING-UNSIGNED-PAYLOAD-TRAILER carry no signatures. */
    return payload && text_after(payload, "STREAMING-AWS4-") ? SIGV4_STREAMING : SIGV4_FORMS;
}

static struct strings split(struct arena *arena, const char *text, size_t len,
                            const char *separator)
{
    struct strings parts = { 0 };
    for (char *rest = arena_strndup(arena, text, len); rest;) {
        const char *part = strsep(&rest, separator);
        if (*part)
            vec_push(arena, &parts, part);
    }
    return parts;
}

/* The parts of "NAME=a;b;c" in the Authorization header. */
static struct strings parameter(struct arena *arena, const char *header, const char *name,
                                const char *separator)
{
    const char *found = strstr(header, name);
    const char *value = found ? found + strlen(name) : "";
    return split(arena, value, strcspn(value, ", "), separator);
}

static const char *join_sorted(struct arena *arena, struct strings *parts, char separator)
{
    AUTO_BUF struct buf text = { 0 };
    vec_sort(parts, strings_order);
    vec_each (part, parts) {
        buf_add(&text, &separator, text.len > 0);
        buf_puts(&text, *part);
    }
    return arena_strdup(arena, buf_str(&text));
}

static void add_recoded(struct buf *out, const char *text, size_t len, const char *kept)
{
    AUTO_BUF struct buf plain = { 0 };
    percent_decode(&plain, text, len);
    percent_encode(out, plain.data, plain.len, kept);
}

/* S3 signs the key as it is. Other services normalise the path and escape it a second time. */
static void add_path(struct arena *arena, struct buf *out, const char *target, const char *service)
{
    const char *path = arena_strndup(arena, target, strcspn(target, "?"));
    if (text_among(service, "s3 s3express s3-outposts s3-object-lambda")) {
        add_recoded(out, path, strlen(path), "/");
        return;
    }
    const char *normal = path_join(arena, "/", path);
    percent_encode(out, normal, strlen(normal), "/");
    if (normal[1] && text_ends(path, "/"))
        buf_putc(out, '/');
}

static void add_query(struct arena *arena, struct buf *out, const char *target)
{
    const char *query = strchr(target, '?') ? strchr(target, '?') + 1 : "";
    struct strings pairs = split(arena, query, strlen(query), "&");
    vec_each (pair, &pairs) {
        AUTO_BUF struct buf coded = { 0 };
        size_t name_len = strcspn(*pair, "=");
        const char *value = *pair + name_len + ((*pair)[name_len] == '=');
        add_recoded(&coded, *pair, name_len, "");
        buf_putc(&coded, ' '); /* for now: it sorts "a" before "a-b", as '=' would not */
        add_recoded(&coded, value, strlen(value), "");
        *pair = arena_strdup(arena, coded.data);
    }
    for (const char *c = join_sorted(arena, &pairs, '&'); *c; c++)
        buf_putc(out, (char)(*c == ' ' ? '=' : *c));
}

static void add_field(struct buf *out, const struct http_head *request, const char *name)
{
    buf_printf(out, "%s:", name);
    size_t found = 0;
    vec_each (field, &request->fields) {
        if (strcasecmp(field->name, name) != 0)
            continue;
        buf_add(out, ",", found++ > 0);
        for (const char *c = field->value; *c; c++)
            if (!strchr(" \t", *c) || !strchr(" \t", c[1]))
                buf_putc(out, (char)(*c == '\t' ? ' ' : *c));
    }
    buf_putc(out, '\n');
}

/* The key is an HMAC chain from the secret through the scope; its last link signs the text. */
static void add_signature(struct arena *arena, struct buf *out, const char *secret,
                          const struct strings *links)
{
    const char *first = arena_printf(arena, "AWS4%s", secret);
    unsigned char key[SHA256_DIGEST_LENGTH], next[SHA256_DIGEST_LENGTH];
    for (size_t i = 0; i < links->len; i++) {
        const char *text = links->items[i];
        if (!HMAC(EVP_sha256(), i ? (const void *)key : first,
                  (int)(i ? sizeof key : strlen(first)), (const unsigned char *)text, strlen(text),
                  next, NULL))
            mem_exhausted();
        memcpy(key, next, sizeof key);
    }
    hex_encode(out, key, sizeof key);
}

/* A signature holds the time in ISO 8601's basic form, which Date may or may not have. */
static const char *signing_time(struct arena *arena, const struct http_head *request)
{
    const char *own = http_get(request, "X-Amz-Date"), *date = http_get(request, "Date");
    struct tm parts = { 0 };
    char basic[32];
    if (own || !date || !strptime(date, "%a, %d %b %Y %H:%M:%S", &parts))
        return own ? own : date;
    strftime(basic, sizeof basic, "%Y%m%dT%H%M%SZ", &parts);
    return arena_strdup(arena, basic);
}

const char *sigv4_sign(struct arena *arena, struct http_head *request,
                       const struct sigv4_keys *keys, const char *payload_hash)
{
    struct strings credential = parameter(arena, authorization(request), "Credential=", "/");
    struct strings names = parameter(arena, authorization(request), "SignedHeaders=", ";");
    const char *time = signing_time(arena, request);
    if (credential.len != 5 || names.len == 0 || !time || request->target[0] != '/')
        return "it needs Credential=KEY/DATE/REGION/SERVICE/aws4_request, SignedHeaders and "
               "X-Amz-Date or Date";
    if (strpbrk(keys->id, "\r\n") || (keys->token && strpbrk(keys->token, "\r\n")))
        return "the real key id or session token has a line break, which no header can hold";
    if (http_get(request, "X-Amz-Date")) /* some versions of curl send it twice */
        http_set(arena, request, "X-Amz-Date", time);
    if (keys->token) {
        if (!strstr(authorization(request), TOKEN_FIELD))
            vec_push(arena, &names, TOKEN_FIELD);
        http_set(arena, request, TOKEN_FIELD, keys->token);
    }
    const char *const *part = credential.items;
    const char *scope = arena_printf(arena, "%s/%s/%s/%s", part[1], part[2], part[3], part[4]);
    const char *signed_names = join_sorted(arena, &names, ';');

    AUTO_BUF struct buf canonical = { 0 }, text = { 0 }, header = { 0 };
    buf_printf(&canonical, "%s\n", request->method);
    add_path(arena, &canonical, request->target, part[3]);
    buf_putc(&canonical, '\n');
    add_query(arena, &canonical, request->target);
    buf_putc(&canonical, '\n');
    vec_each (name, &names)
        add_field(&canonical, request, *name);
    buf_printf(&canonical, "\n%s\n%s", signed_names, payload_hash);

    unsigned char hash[SHA256_DIGEST_LENGTH];
    buf_printf(&text, ALGORITHM "\n%s\n%s\n", time, scope);
    hex_encode(&text, SHA256((const unsigned char *)canonical.data, canonical.len, hash),
               sizeof hash);

    const char *links[] = { part[1], part[2], part[3], part[4], text.data };
    buf_printf(&header, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=", keys->id,
               scope, signed_names);
    add_signature(arena, &header, keys->secret, &(struct strings){ links, COUNT(links), 0 });
    http_set(arena, request, "Authorization", arena_strdup(arena, header.data));
    return NULL;
}
