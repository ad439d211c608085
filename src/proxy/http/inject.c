#include "proxy/http/inject.h"

#include "base/text.h"
#include "proxy/dns/hosts_file.h"
#include "proxy/http/sigv4.h"
#include "proxy/tell.h"
#include "wire/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <strings.h>

enum {
    /* Anything shorter turns up by chance in a large download, which masking would damage. */
    HIDDEN_BYTES_MIN = 6
};

static bool belongs(const struct secret *secret, const struct target *target)
{
    return host_rules_find(&secret->hosts, &target->host, target->port) != NULL;
}

bool inject_has_secrets(const struct proxy *proxy, const struct target *target)
{
    return vec_find(secret, &proxy->vault.secrets, belongs(secret, target));
}

bool inject_in_plaintext(const struct proxy *proxy, const struct target *target)
{
    if (!proxy->config.policy.credentials.plaintext_inject)
        return false;
    vec_each (line, proxy->hosts_file) {
        struct target other = { .port = target->port };
        if (host_parse(line->name, strlen(line->name), &other.host) &&
            inject_has_secrets(proxy, &other) &&
            hosts_file_joins(proxy->hosts_file, &target->host, &other.host))
            return true;
    }
    return inject_has_secrets(proxy, target);
}

bool inject_applies(const struct request *request)
{
    const struct conn *conn = request->conn;
    const struct policy *policy = &conn->proxy->config.policy;
    if (!inject_has_secrets(conn->proxy, &conn->target))
        return false;
    /* An excluded host gets here too, if the command asks the HTTP proxy for an https:// URL. */
    return request->secure
               ? !host_rules_find(&policy->net.tls.exclude, &conn->target.host, conn->target.port)
               : policy->credentials.plaintext_inject;
}

static void hide(struct request *request, const char *real, const char *stand_in)
{
    if (strlen(real) >= HIDDEN_BYTES_MIN)
        vec_push(&request->arena, &request->hide, { real, stand_in });
}

/* A server that echoes the header shows the secret in Base64, so that form is hidden too. */
static const char *reveal_in_basic(struct request *request, const char *encoded)
{
    AUTO_BUF struct buf login = { 0 }, again = { 0 };
    if (!base64_decode(&login, encoded, strlen(encoded)) || strlen(buf_str(&login)) != login.len)
        return NULL;
    const char *real = swap_text(&request->arena, &request->reveal, buf_str(&login));
    if (text_is(real, buf_str(&login)))
        return NULL;
    base64_encode(&again, real, strlen(real), BASE64_PADDED);
    hide(request, arena_strdup(&request->arena, again.data), encoded);
    return arena_printf(&request->arena, "Basic %s", again.data);
}

static void reveal_in_head(struct request *request)
{
    vec_each (field, &request->head.fields) {
        const char *value = NULL;
        if (strncasecmp(field->value, "Basic ", 6) == 0)
            value = reveal_in_basic(request, field->value + 6 + strspn(field->value + 6, " "));
        if (!value)
            value = swap_text(&request->arena, &request->reveal, field->value);
        /* A secret of several lines cannot be a header's value. */
        if (!strpbrk(value, "\r\n"))
            field->value = value;
    }
}

static int count(void *total, const void *bytes, size_t len)
{
    (void)bytes;
    *(uint64_t *)total += len;
    return 0;
}

/* Many servers refuse chunks, so a body that came with its length leaves with one. */
static int correct_length(struct request *request)
{
    if (request->body.framing != HTTP_LENGTH || (request->body.left == 0 && !request->is_spooled) ||
        !swaps_change_length(&request->reveal))
        return 0;
    uint64_t total = 0;
    if (request_spool(request) < 0)
        return -EBADMSG;
    if (body_replay(&request->spooled, &request->reveal, count, &total) < 0)
        return request_reject(request, 500, "read the request's body back");
    http_set(&request->arena, &request->head, "Content-Length",
             arena_printf(&request->arena, "%" PRIu64, total));
    return 0;
}

static int digest(void *context, const void *bytes, size_t len)
{
    return EVP_DigestUpdate(context, bytes, len) ? 0 : -EIO;
}

static const char *hash_body(struct request *request)
{
    if (request_spool(request) < 0)
        return NULL;
    unsigned char hash[32];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && EVP_DigestInit(context, EVP_sha256()) &&
              body_replay(&request->spooled, &request->reveal, digest, context) == 0 &&
              EVP_DigestFinal(context, hash, NULL);
    EVP_MD_CTX_free(context);
    AUTO_BUF struct buf hex = { 0 };
    if (ok)
        hex_encode(&hex, hash, sizeof hash);
    return ok ? arena_strdup(&request->arena, hex.data) : NULL;
}

static const struct secret *find_variable(const struct proxy *proxy, const char *name)
{
    return vec_find(secret, &proxy->vault.secrets,
                    name && secret->variable && text_is(secret->variable, name));
}

static int refuse_form(struct request *request, enum sigv4_form form)
{
    static const char *const words[SIGV4_FORMS][2] = {
        [SIGV4_STREAMING] = { "an upload that is signed chunk by chunk", "streaming" },
        [SIGV4_PRESIGNED] = { "a presigned URL", "presigned" },
        [SIGV4_ASYMMETRIC] = { "a SigV4A request", "sigv4a" },
    };
    struct conn *conn = request->conn;
    request->status = 403;
    return tell_guarded(
        conn->proxy, &conn->target,
        arena_printf(&request->arena, "%s cannot be signed again with the real AWS keys",
                     words[form][0]),
        arena_printf(&request->arena,
                     "set sandbox.credentials.sigv4.%s to \"passthrough\" to send it as it is",
                     words[form][1]),
        &request->failure);
}

/* The body is what was signed, and may carry checksums, so nothing is swapped in it. */
static int sign_again(struct request *request, const struct sigv4_keys *keys)
{
    enum sigv4_form form = sigv4_form(&request->head);
    if (form != SIGV4_FORMS) {
        request->reveal.len = 0;
        return request->conn->proxy->config.policy.credentials.sigv4_passes[form]
                   ? 0
                   : refuse_form(request, form);
    }
    reveal_in_head(request);
    request->reveal.len = 0;
    const char *hash = http_get(&request->head, "X-Amz-Content-Sha256");
    if (!hash && !(hash = hash_body(request)))
        return request->status ? -EBADMSG : request_reject(request, 500, "hash the request's body");
    const char *fault = sigv4_sign(&request->arena, &request->head, keys, hash);
    return fault ? request_reject(request, 400, "sign the AWS request again: %s", fault) : 0;
}

static bool find_aws_keys(struct request *request, struct sigv4_keys *out)
{
    const struct proxy *proxy = request->conn->proxy;
    vec_each (pair, &proxy->config.policy.credentials.aws_pairs) {
        const struct secret *id = find_variable(proxy, pair->key_id),
                            *key = find_variable(proxy, pair->secret),
                            *token = find_variable(proxy, pair->token);
        if (!id || !key || !belongs(id, &request->conn->target))
            continue;
        if (token)
            hide(request, token->value, token->stand_in);
        if (sigv4_is_signed_by(&request->head, id->stand_in)) {
            *out = (struct sigv4_keys){ id->value, key->value, token ? token->value : NULL };
            return true;
        }
    }
    return false;
}

static int rewrite(struct request *request)
{
    struct conn *conn = request->conn;
    struct http_head *head = &request->head;
    if (strcasecmp(head->method, "TRACE") == 0) {
        request->status = 403;
        return tell_guarded(conn->proxy, &conn->target, "TRACE would send a credential back", "",
                            &request->failure);
    }
    vec_each (secret, &conn->proxy->vault.secrets) {
        if (belongs(secret, &conn->target)) {
            if (!secret->is_echo)
                vec_push(&request->arena, &request->reveal, { secret->stand_in, secret->value });
            hide(request, secret->value, secret->stand_in);
        }
    }
    swaps_index(&request->arena, &request->reveal);
    /* An echo could not be seen in a compressed answer. */
    http_set(&request->arena, head, "Accept-Encoding", "identity");
    if (http_get(head, "grpc-accept-encoding"))
        http_set(&request->arena, head, "grpc-accept-encoding", "identity");

    struct sigv4_keys keys;
    if (find_aws_keys(request, &keys))
        return sign_again(request, &keys);
    reveal_in_head(request);
    if (http_get(head, "Content-Encoding") && !http_lists(head, "Content-Encoding", "identity"))
        request->reveal.len = 0;
    /* gRPC's messages carry their own lengths, which a swap would make wrong. */
    if (http_is_grpc(head)) {
        struct swaps fitting = { 0 };
        vec_each (swap, &request->reveal)
            if (strlen(swap->from) == strlen(swap->to))
                vec_push(&request->arena, &fitting, *swap);
        request->reveal = fitting;
        swaps_index(&request->arena, &request->reveal);
    }
    return correct_length(request);
}

int inject_request(struct request *request)
{
    if (!inject_applies(request))
        return 0;
    int result = rewrite(request);
    if (http_is_grpc(&request->head))
        swaps_keep_length(&request->arena, &request->hide);
    swaps_index(&request->arena, &request->hide);
    return result;
}
