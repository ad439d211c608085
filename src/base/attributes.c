#include "base/attributes.h"

#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

bool attributes_copy(int from, int to, const char *prefix)
{
    ssize_t len = flistxattr(from, NULL, 0);
    if (len <= 0)
        return len == 0 || errno == EOPNOTSUPP;
    AUTO_MEM char *names = mem_alloc(XATTR_LIST_MAX), *value = mem_alloc(XATTR_SIZE_MAX);
    len = flistxattr(from, names, XATTR_LIST_MAX);
    bool is_whole = len >= 0;
    for (ssize_t at = 0; at < len; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        if (!text_after(name, prefix))
            continue;
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        is_whole &= size >= 0 && fsetxattr(to, name, value, (size_t)size, 0) == 0;
    }
    return is_whole;
}
