#include "proxy/tls.h"

#include "base/mem.h"
#include "base/text.h"
#include "ipc/root_files.h"
#include "proxy/task.h"
#include "wire/pem.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <string.h>

/* A certificate for each host, signed by the run's authority and cached. */

enum {
    DAY = 24 * 60 * 60,
    VALID_DAYS = 90,
};

struct issuer {
    X509 *authority;
    EVP_PKEY *authority_key, *host_key; /* every host's certificate has the same key */
    struct cached {
        char name[HOST_TEXT_SIZE];
        X509 *cert;
    } cache[256];
};

/* Takes PEM. Returns NULL, with the error set, if they are not a certificate and its key. */
static struct issuer *issuer_new(struct arena *arena, const char *cert, const char *key,
                                 struct err *err)
{
    struct issuer *issuer = arena_new(arena, struct issuer);
    BIO *cert_text = BIO_new_mem_buf(cert, -1), *key_text = BIO_new_mem_buf(key, -1);
    issuer->authority = PEM_read_bio_X509(cert_text, NULL, NULL, NULL);
    issuer->authority_key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, ""); /* never prompts */
    BIO_free(cert_text);
    BIO_free(key_text);
    issuer->host_key = EVP_EC_gen("P-256");
    if (issuer->authority && issuer->authority_key && issuer->host_key &&
        X509_check_private_key(issuer->authority, issuer->authority_key))
        return issuer;
    err_format(
        err, EINVAL,
        "tlsTerminate: caKeyPath is not the unencrypted key of the certificate in caCertPath");
    return NULL;
}

static bool add_extensions(X509 *cert, X509 *authority, const struct host *host)
{
    char name[HOST_TEXT_SIZE + 16];
    snprintf(name, sizeof name, "%s:%s", host->is_address ? "IP" : "DNS", host->text);
    const struct {
        int id;
        const char *value;
    } extensions[] = {
        { NID_subject_alt_name, name },
        { NID_basic_constraints, "critical,CA:FALSE" },
        { NID_key_usage, "critical,digitalSignature" },
        { NID_ext_key_usage, "serverAuth" },
        { NID_subject_key_identifier, "hash" },
        { NID_authority_key_identifier, "keyid,issuer" },
    };
    X509V3_CTX context = { 0 };
    X509V3_set_ctx(&context, authority, cert, NULL, NULL, 0);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT(extensions); i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions[i].id, extensions[i].value);
        ok = extension && X509_add_ext(cert, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return ok;
}

static X509 *issue(const struct issuer *issuer, const struct host *host)
{
    X509 *cert = X509_new();
    uint64_t serial;
    if (cert && RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
        X509_set_version(cert, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(cert), serial | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(cert), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(cert), (long)VALID_DAYS * DAY) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(cert), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)host->text,
                                   (int)strnlen(host->text, ub_common_name), -1, 0) &&
        X509_set_issuer_name(cert, X509_get_subject_name(issuer->authority)) &&
        X509_set_pubkey(cert, issuer->host_key) && add_extensions(cert, issuer->authority, host) &&
        X509_sign(cert, issuer->authority_key, NULL))
        return cert;
    X509_free(cert);
    return NULL;
}

/* Gives the connection the host's certificate, its key and the chain. */
static bool issuer_certify(struct issuer *issuer, const struct host *host, SSL *connection)
{
    struct cached *cached =
        &issuer->cache[text_hash(host->text, strlen(host->text)) % COUNT(issuer->cache)];
    if (!cached->cert || !text_is(cached->name, host->text) ||
        X509_cmp_current_time(X509_get0_notAfter(cached->cert)) < 0) {
        X509_free(cached->cert);
        cached->cert = issue(issuer, host);
        memcpy(cached->name, host->text, sizeof cached->name);
    }
    return cached->cert && SSL_use_certificate(connection, cached->cert) &&
           SSL_use_PrivateKey(connection, issuer->host_key) &&
           SSL_add1_chain_cert(connection, issuer->authority);
}

/* The certificates that vouch for real servers.
 *
 * OpenSSL takes tens of milliseconds to parse a system's bundle, so a root is parsed only when a
 * chain asks for its name. */

struct root {
    const unsigned char *der;
    size_t len;
    X509 *cert; /* once parsed */
};

struct roots VEC(struct root);

/* Adds the roots of that name to the store, and returns one. */
static X509 *load_named(X509_LOOKUP *lookup, const X509_NAME *name)
{
    const struct roots *roots = X509_LOOKUP_get_method_data(lookup);
    const unsigned char *wanted;
    size_t wanted_len;
    X509 *found = NULL;
    if (!X509_NAME_get0_der(name, &wanted, &wanted_len))
        return NULL;
    vec_each (root, roots) {
        const unsigned char *at = root->der;
        if (!root->cert && memmem(root->der, root->len, wanted, wanted_len))
            root->cert = d2i_X509(NULL, &at, (long)root->len);
        if (root->cert && X509_NAME_cmp(X509_get_subject_name(root->cert), name) == 0 &&
            X509_STORE_add_cert(X509_LOOKUP_get_store(lookup), root->cert))
            found = root->cert;
    }
    return found;
}

static int find_by_subject(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
                           X509_OBJECT *out)
{
    X509 *found = type == X509_LU_X509 ? load_named(lookup, name) : NULL;
    if (!found || !X509_OBJECT_set1_X509(out, found))
        return 0;
    X509_free(found); /* the caller takes a reference of its own */
    return 1;
}

/* `pem` need not outlive the call. */
static void roots_install(struct arena *arena, const char *pem, X509_STORE *store)
{
    struct roots *roots = arena_new(arena, struct roots);
    for (AUTO_BUF struct buf der = { 0 }; pem_next_certificate(&pem, &der);)
        vec_push(arena, roots,
                 { memcpy(arena_alloc(arena, der.len), der.data, der.len), der.len, NULL });

    X509_LOOKUP_METHOD *method = X509_LOOKUP_meth_new("cordon");
    X509_LOOKUP *lookup = method && X509_LOOKUP_meth_set_get_by_subject(method, find_by_subject)
                              ? X509_STORE_add_lookup(store, method)
                              : NULL;
    if (!lookup)
        mem_exhausted();
    X509_LOOKUP_set_method_data(lookup, roots);
}

/* Connections. */

enum {
    READ_AHEAD_BYTES = 64 << 10
};

static const char *const offers[] = {
    [TLS_OFFER_HTTP1] = "\x08http/1.1\x08http/1.0",
    [TLS_OFFER_HTTP2] = "\x02h2",
    [TLS_OFFER_BOTH] = "\x02h2\x08http/1.1",
};

struct tls {
    struct buf roots;
    struct issuer *issuer;
    SSL_CTX *client, *server;
};

int tls_init(struct proxy *proxy, struct err *err)
{
    struct tls *tls = proxy->tls = arena_new(&proxy->arena, struct tls);
    if (root_files_read(&proxy->config.policy.net.tls, &tls->roots, err) < 0)
        return err_result(err);
    if (!proxy->vault.ca_key)
        return 0;
    OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL);
    tls->issuer = issuer_new(&proxy->arena, proxy->vault.ca_cert, proxy->vault.ca_key, err);
    return tls->issuer ? 0 : err_result(err);
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        mem_exhausted();
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Such an end must leave the other direction usable. stream.c notices it by itself. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
    return context;
}

static SSL *new_connection(SSL_CTX *context)
{
    SSL *connection = SSL_new(context);
    if (!connection)
        mem_exhausted();
    return connection;
}

static int shake_hands(struct stream *stream, SSL *connection, struct err *err)
{
    task_limit(HEAD_MS);
    int result = stream_start_tls(stream, connection);
    task_limit(0);
    if (result == 0)
        return 0;
    long verdict = SSL_get_verify_result(connection);
    const char *reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                              : ERR_reason_error_string(ERR_peek_error());
    return err_set(err, -result, "%s", reason ? reason : strerror(-result));
}

int tls_connect(struct proxy *proxy, struct stream *stream, const struct host *host,
                enum tls_offer offer, struct err *err)
{
    struct tls *tls = proxy->tls;
    if (!tls->client) {
        /* Unless tls_init has read the configuration, it is out of reach by now. */
        OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
        tls->client = new_context(TLS_client_method());
        SSL_CTX_set_verify(tls->client, SSL_VERIFY_PEER, NULL);
        /* As for curl, a listed intermediate vouches without its own root. */
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls->client), X509_V_FLAG_PARTIAL_CHAIN);
        roots_install(&proxy->arena, buf_str(&tls->roots), SSL_CTX_get_cert_store(tls->client));
    }
    SSL *connection = new_connection(tls->client);
    SSL_set_connect_state(connection);
    SSL_set_alpn_protos(connection, (const unsigned char *)offers[offer],
                        (unsigned)strlen(offers[offer]));
    SSL_set_hostflags(connection, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (host->is_address ? !X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(connection), host->text)
                         : !SSL_set1_host(connection, host->text) ||
                               !SSL_set_tlsext_host_name(connection, host->text))
        mem_exhausted();
    return shake_hands(stream, connection, err) < 0 ? err_wrap(err, "TLS to %s", host->text) : 0;
}

static int choose_version(SSL *connection, const unsigned char **out, unsigned char *out_len,
                          const unsigned char *offered, unsigned offered_len, void *unused)
{
    (void)unused;
    const char *ours = SSL_get_app_data(connection);
    int found = SSL_select_next_proto((unsigned char **)out, out_len, (const unsigned char *)ours,
                                      (unsigned)strlen(ours), offered, offered_len);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

int tls_accept(struct proxy *proxy, struct stream *stream, const struct host *host,
               enum tls_offer offer, struct err *err)
{
    struct tls *tls = proxy->tls;
    if (!tls->server) {
        tls->server = new_context(TLS_server_method());
        SSL_CTX_set_alpn_select_cb(tls->server, choose_version, NULL);
        /* The cheapest first: this leg never leaves the machine. */
        SSL_CTX_set_ciphersuites(
            tls->server,
            "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
        SSL_CTX_set_options(tls->server, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
        SSL_CTX_set_session_cache_mode(tls->server, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_num_tickets(tls->server, 0);
    }
    SSL *connection = new_connection(tls->server);
    SSL_set_accept_state(connection);
    SSL_set_app_data(connection, offers[offer]);
    if (!tls->issuer || !issuer_certify(tls->issuer, host, connection)) {
        SSL_free(connection);
        return err_set(err, EPROTO, "the authority cannot issue a certificate for %s", host->text);
    }
    return shake_hands(stream, connection, err) < 0
               ? err_wrap(err, "TLS from the command for %s", host->text)
               : 0;
}

bool tls_chose_http2(const struct stream *stream)
{
    const unsigned char *chosen;
    unsigned len;
    SSL_get0_alpn_selected(stream->tls, &chosen, &len);
    return len == 2 && memcmp(chosen, "h2", len) == 0;
}
