#include "wire/hello.h"

#include "base/buf.h"
#include "wire/reader.h"

#include <errno.h>

enum {
    RECORD_FIRST = 20,
    RECORD_HANDSHAKE = 22,
    RECORD_LAST = 24,
    VERSION_MAJOR = 3,
    CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_PROTOCOLS = 16,
    NAME_OF_HOST = 0,
};

static bool read_server_name(struct reader extension, struct hello *out)
{
    struct reader list = reader_counted(&extension, 2);
    bool of_host = reader_u8(&list) == NAME_OF_HOST;
    struct reader name = reader_counted(&list, 2);
    bool only = !out->name[0] && list.left == 0 && extension.left == 0;
    return of_host && only && name.left > 0 && reader_text(name, out->name, sizeof out->name);
}

static bool read_protocols(struct reader extension, struct hello *out)
{
    struct reader list = reader_counted(&extension, 2);
    out->offers_http1 = false;
    while (list.left > 0 && !list.truncated) {
        struct reader protocol = reader_counted(&list, 1);
        out->offers_http1 |= reader_skip(&protocol, "http/1.") && protocol.left == 1;
    }
    return !list.truncated;
}

static bool read_hello(struct reader body, struct hello *out)
{
    reader_bytes(&body, 2 + 32); /* version, random */
    reader_counted(&body, 1);    /* session */
    reader_counted(&body, 2);    /* ciphers */
    reader_counted(&body, 1);    /* compression */
    if (body.left == 0)
        return !body.truncated;

    struct reader extensions = reader_counted(&body, 2);
    while (extensions.left > 0) {
        uint16_t type = reader_be16(&extensions);
        struct reader data = reader_counted(&extensions, 2);
        if (data.truncated || (type == EXTENSION_SERVER_NAME && !read_server_name(data, out)) ||
            (type == EXTENSION_PROTOCOLS && !read_protocols(data, out)))
            return false;
    }
    return !body.truncated && body.left == 0;
}

/* Any kind of record counts: some servers pass over an alert that comes before the hello. */
static bool could_be_tls(struct reader r)
{
    uint8_t type = reader_u8(&r);
    if (!r.truncated && (type < RECORD_FIRST || type > RECORD_LAST))
        return false;
    return reader_u8(&r) == VERSION_MAJOR || r.truncated;
}

ssize_t hello_parse(const void *bytes, size_t len, struct hello *out)
{
    *out = (struct hello){ .offers_http1 = true };
    struct reader records = reader_of(bytes, len);
    if (!could_be_tls(records))
        return -EPROTO;

    AUTO_BUF struct buf joined = { 0 };
    for (;;) {
        if (reader_u8(&records) != RECORD_HANDSHAKE && !records.truncated)
            return -EBADMSG;
        reader_be16(&records); /* version */
        struct reader fragment = reader_counted(&records, 2);
        if (records.truncated)
            return len < HELLO_BYTES_MAX ? 0 : -EBADMSG;
        if (fragment.left == 0)
            return -EBADMSG;
        buf_add(&joined, fragment.at, fragment.left);

        struct reader message = reader_of(joined.data, joined.len);
        if (reader_u8(&message) != CLIENT_HELLO)
            return -EBADMSG;
        struct reader body = reader_counted(&message, 3);
        if (!body.truncated)
            return read_hello(body, out) ? (ssize_t)(len - records.left) : -EBADMSG;
    }
}
