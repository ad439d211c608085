#include "proxy/issuer.h"

#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>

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

struct issuer *issuer_new(struct arena *arena, const char *cert, const char *key, struct err *err)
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

bool issuer_certify(struct issuer *issuer, const struct host *host, SSL *connection)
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
