#include "mask/java_store.h"

#include "mask/der.h"
#include "wire/pem.h"

#include <string.h>

#define VERSION_3 "\x02\x01\x03"
#define PLAIN_DATA "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define CERTIFICATE_BAG "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
#define X509_CERTIFICATE "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
/* Java's own attribute, 2.16.840.1.113894.746875.1.1. It ignores a certificate without it. */
#define TRUSTED_FOR_ANY_USE                                                                        \
    "\x31\x18\x30\x16\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"                     \
    "\x31\x06\x06\x04\x55\x1d\x25\x00"

static void put_bag(struct buf *out, const struct buf *certificate)
{
    size_t start = out->len;
    der_put_value(out, DER_OCTET_STRING, certificate->data, certificate->len);
    der_wrap(out, start, DER_FIELD);
    der_wrap_after(out, start, DER_SEQUENCE, X509_CERTIFICATE);
    der_wrap(out, start, DER_FIELD);
    der_put(out, TRUSTED_FOR_ANY_USE);
    der_wrap_after(out, start, DER_SEQUENCE, CERTIFICATE_BAG);
}

static void wrap_list_as_data(struct buf *out)
{
    der_wrap(out, 0, DER_SEQUENCE);
    der_wrap(out, 0, DER_OCTET_STRING);
    der_wrap(out, 0, DER_FIELD);
    der_wrap_after(out, 0, DER_SEQUENCE, PLAIN_DATA);
}

/* The file is public and read-only, so it has no password's checksum, which the older JKS format
 * demands. That saves hashing every root in each run, and any trustStorePassword opens it. */
void java_store_make(struct buf *out, const char *pem)
{
    AUTO_BUF struct buf certificate = { 0 };
    buf_reserve(out, strlen(pem));
    while (pem_next_certificate(&pem, &certificate))
        put_bag(out, &certificate);
    wrap_list_as_data(out); /* the bags */
    wrap_list_as_data(out); /* the safes, of which there is one */
    der_wrap_after(out, 0, DER_SEQUENCE, VERSION_3);
}
