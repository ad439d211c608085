#include "ipc/root_files.h"

#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <string.h>

enum {
    BUNDLE_BYTES_MAX = 16 << 20
};

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt", /* Debian, Arch, Alpine */
    "/etc/pki/tls/certs/ca-bundle.crt",   /* Fedora */
    "/etc/ssl/ca-bundle.pem",             /* openSUSE */
    "/etc/ssl/cert.pem",
};

static int append(const char *path, struct buf *out)
{
    size_t start = out->len;
    int result = file_read(AT_FDCWD, path, BUNDLE_BYTES_MAX, out);
    buf_truncate(out, result < 0 ? start : start + strlen(buf_str(out) + start));
    buf_putc(out, '\n');
    return result;
}

int root_files_read(const struct tls_policy *tls, struct buf *out, struct err *err)
{
    for (size_t i = 0; i < COUNT(system_bundles); i++)
        if (append(system_bundles[i], out) == 0)
            break;
    vec_each (path, &tls->roots) {
        int result = append(*path, out);
        if (result < 0 && tls->terminate)
            return err_set(err, -result, "read the roots in %s: %s", *path, strerror(-result));
    }
    return 0;
}
