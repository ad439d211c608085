#include "wire/socks.h"

#include "wire/reader.h"

#include <arpa/inet.h>
#include <errno.h>

enum {
    COMMAND_CONNECT = 1,
    ADDRESS_V4 = 1,
    ADDRESS_NAME = 3,
    ADDRESS_V6 = 4,
};

ssize_t socks_parse_greeting(const void *bytes, size_t len)
{
    struct reader r = reader_of(bytes, len);
    if (reader_u8(&r) != SOCKS_VERSION && !r.truncated)
        return -EBADMSG;
    struct reader methods = reader_counted(&r, 1);
    if (r.truncated)
        return 0;
    while (methods.left > 0)
        if (reader_u8(&methods) == SOCKS_NO_LOGIN)
            return (ssize_t)(len - r.left);
    return -ENOTSUP;
}

ssize_t socks_parse_request(const void *bytes, size_t len, struct socks_target *out)
{
    struct reader r = reader_of(bytes, len);
    uint8_t version = reader_u8(&r);
    uint8_t command = reader_u8(&r);
    reader_u8(&r); /* reserved */
    uint8_t kind = reader_u8(&r);
    if (r.truncated)
        return 0;
    if (version != SOCKS_VERSION ||
        (kind != ADDRESS_V4 && kind != ADDRESS_NAME && kind != ADDRESS_V6))
        return -EBADMSG;

    struct reader host =
        kind == ADDRESS_NAME ? reader_counted(&r, 1) : reader_take(&r, kind == ADDRESS_V4 ? 4 : 16);
    out->port = reader_be16(&r);
    if (r.truncated)
        return 0;
    if (command != COMMAND_CONNECT)
        return -ENOTSUP;
    if (kind != ADDRESS_NAME)
        inet_ntop(kind == ADDRESS_V4 ? AF_INET : AF_INET6, host.at, out->host, sizeof out->host);
    else if (!reader_text(host, out->host, sizeof out->host))
        return -EBADMSG;
    return out->port ? (ssize_t)(len - r.left) : -EBADMSG;
}
