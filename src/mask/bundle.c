#include "mask/bundle.h"

#include "base/fd.h"
#include "ipc/root_files.h"
#include "mask/java_store.h"
#include "wire/pem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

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
