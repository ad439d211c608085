#include "mask/bundle.h"

#include "base/fd.h"
#include "ipc/root_files.h"
#include "wire/pem.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <nettle/sha1.h>
#include <stdio.h>
#include <string.h>

#define JKS_MAGIC 0xfeedfeed

enum {
    WGETRC_BYTES_MAX = 1 << 20,
    JKS_VERSION = 2,
    JKS_TRUSTED_CERTIFICATE = 2,
};

static void put_number(struct buf *out, uint64_t number, size_t size)
{
    while (size-- > 0)
        buf_putc(out, (char)(number >> 8 * size));
}

static void put_counted(struct buf *out, size_t count_size, const void *bytes, size_t len)
{
    put_number(out, len, count_size);
    buf_add(out, bytes, len);
}

/* Java reads no PEM. Its own format ends in a checksum over the customary password, in UTF-16. */
static void put_java_store(struct buf *out, const char *pem)
{
    static const char preamble[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    AUTO_BUF struct buf der = { 0 };
    uint32_t count = 0;
    buf_reserve(out, strlen(pem));
    put_number(out, JKS_MAGIC, 4);
    put_number(out, JKS_VERSION, 4);
    size_t count_at = out->len;
    put_number(out, 0, sizeof count);
    for (; pem_next_certificate(&pem, &der); count++) {
        char alias[32];
        put_number(out, JKS_TRUSTED_CERTIFICATE, 4);
        put_counted(out, 2, alias, (size_t)snprintf(alias, sizeof alias, "root%u", count));
        put_number(out, 0, 8); /* the date */
        put_counted(out, 2, "X.509", 5);
        put_counted(out, 4, der.data, der.len);
    }
    memcpy(out->data + count_at, &(uint32_t){ htobe32(count) }, sizeof count);

    uint8_t checksum[SHA1_DIGEST_SIZE];
    struct sha1_ctx hash;
    sha1_init(&hash);
    sha1_update(&hash, sizeof preamble - 1, (const uint8_t *)preamble);
    sha1_update(&hash, out->len, (const uint8_t *)out->data);
    sha1_digest(&hash, sizeof checksum, checksum);
    buf_add(out, checksum, sizeof checksum);
}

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
    put_java_store(&java, buf_str(&bundle));
    /* With GnuTLS, wget takes its roots from no variable. */
    file_read(AT_FDCWD, "/etc/wgetrc", WGETRC_BYTES_MAX, &wgetrc);
    buf_printf(&wgetrc, "\nca_certificate = %s/" MASKING_BUNDLE "\n", job->dir);
    if (save(job->dir, MASKING_BUNDLE, &bundle, err) < 0 ||
        save(job->dir, MASKING_WGETRC, &wgetrc, err) < 0)
        return err_result(err);
    return save(job->dir, MASKING_JAVA_STORE, &java, err);
}
