#include "mask/bundle.h"

#include "base/buf.h"
#include "base/fd.h"
#include "ipc/root_files.h"
#include "mask/der.h"
#include "wire/pem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* The run's roots for Java, which reads no PEM. */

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

/* Makes the empty `out` a PKCS #12 file (RFC 7292) that trusts each certificate in `pem`. */
/* The file is public and read-only, so it has no password's checksum, which the older JKS format
 * demands. That saves hashing every root in each run, and any trustStorePassword opens it. */
static void java_store_make(struct buf *out, const char *pem)
{
    AUTO_BUF struct buf certificate = { 0 };
    buf_reserve(out, strlen(pem));
    while (pem_next_certificate(&pem, &certificate))
        put_bag(out, &certificate);
    wrap_list_as_data(out); /* the bags */
    wrap_list_as_data(out); /* the safes, of which there is one */
    der_wrap_after(out, 0, DER_SEQUENCE, VERSION_3);
}

/* The files. */

enum {
    WGETRC_BYTES_MAX = 1 << 20
};

static int save(const char *dir, const char *name, const struct buf *bytes, struct err *err)
{
    AUTO_BUF struct buf path = { 0 };
    buf_printf(&path, "%s/%s", dir, name);
    AUTO_FD int fd = open(path.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    return fd < 0 || fd_write_all(fd, bytes->data, bytes->len) < 0
               ? err_sys(err, "write %s", path.data)
               : 0;
}

/* Only certificates are kept: a PEM file may hold a key beside them. */
static void keep_certificates(struct buf *pem)
{
    size_t kept = 0, len;
    for (const char *rest = pem->data, *block; (block = pem_next_block(&rest, &len)) && *rest;
         rest++) {
        memmove(pem->data + kept, block, len);
        kept += len;
        pem->data[kept++] = '\n';
    }
    buf_truncate(pem, kept);
}

int bundle_write(const struct masking_job *job, const char *ca_cert, struct err *err)
{
    AUTO_BUF struct buf bundle = { 0 }, java = { 0 }, wgetrc = { 0 };
    buf_printf(&bundle, "%s\n", ca_cert);
    if (root_files_read(&job->tls, &bundle, err) < 0)
        return err_result(err);
    keep_certificates(&bundle);
    java_store_make(&java, buf_str(&bundle));
    /* With GnuTLS, wget takes its roots from no variable. */
    file_read(AT_FDCWD, "/etc/wgetrc", WGETRC_BYTES_MAX, &wgetrc);
    buf_printf(&wgetrc, "\nca_certificate = %s/" MASKING_BUNDLE "\n", job->dir);
    if (save(job->dir, MASKING_BUNDLE, &bundle, err) < 0 ||
        save(job->dir, MASKING_WGETRC, &wgetrc, err) < 0)
        return err_result(err);
    return save(job->dir, MASKING_JAVA_STORE, &java, err);
}
