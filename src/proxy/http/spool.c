#include "proxy/http/spool.h"

#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    SLOTS = 256
};

#define SLOT_BYTES ((off_t)16 << 30)

/* One sparse file, because the proxy can open nothing once it is confined. */
struct spool {
    int file;
    bool taken[1 + SLOTS];
};

void spool_init(struct proxy *proxy)
{
    static const char *const dirs[] = { "/var/tmp", "/tmp", "/dev/shm" };
    struct spool *spool = proxy->spool = arena_new(&proxy->arena, struct spool);
    spool->file = -1;
    for (size_t i = 0; i < COUNT(dirs) && spool->file < 0 && proxy->vault.secrets.len > 0; i++)
        spool->file = open(dirs[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

static off_t offset(const struct spooled *body, uint64_t at)
{
    return (body->slot - 1) * SLOT_BYTES + (off_t)at;
}

static int store(const struct spooled *body, uint64_t at, const void *bytes, size_t len)
{
    return fd_write_at(body->spool->file, bytes, len, offset(body, at));
}

static int move_to_file(struct spooled *body)
{
    unsigned slot = 1;
    while (slot <= SLOTS && body->spool->taken[slot])
        slot++;
    if (slot > SLOTS || body->spool->file < 0)
        return -ENOSPC;
    body->spool->taken[body->slot = slot] = true;
    int result = store(body, 0, buf_str(&body->memory), body->memory.len);
    buf_free(&body->memory);
    return result;
}

int spooled_add(struct spooled *body, const void *bytes, size_t len)
{
    if (body->len + len > (uint64_t)SLOT_BYTES)
        return -EFBIG;
    int result = !body->slot && body->len + len > SPOOL_MEMORY_BYTES ? move_to_file(body) : 0;
    if (!body->slot)
        buf_add(&body->memory, bytes, len);
    else if (result == 0)
        result = store(body, body->len, bytes, len);
    body->len += len;
    return result;
}

int spooled_read(const struct spooled *body, uint64_t at, struct buf *out)
{
    size_t len =
        body->len - at < SPOOL_MEMORY_BYTES ? (size_t)(body->len - at) : SPOOL_MEMORY_BYTES;
    buf_truncate(out, 0);
    if (!body->slot)
        buf_add(out, buf_str(&body->memory) + at, len);
    else if (pread(body->spool->file, buf_reserve(out, len), len, offset(body, at)) == (ssize_t)len)
        buf_commit(out, len);
    return out->len == len ? 0 : -EIO;
}

void spooled_free(struct spooled *body)
{
    buf_free(&body->memory);
    if (!body->slot)
        return;
    fallocate(body->spool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset(body, 0),
              SLOT_BYTES);
    body->spool->taken[body->slot] = false;
    body->slot = 0;
}
