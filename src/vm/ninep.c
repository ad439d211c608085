#include "vm/ninep.h"

#include "base/text.h"

const uint8_t *ninep_take_bytes(struct ninep *io, size_t len)
{
    io->is_malformed |= len > io->left;
    if (io->is_malformed)
        return NULL;
    io->at += len;
    io->left -= len;
    return io->at - len;
}

uint64_t ninep_take(struct ninep *io, size_t size)
{
    const uint8_t *bytes = ninep_take_bytes(io, size);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number |= (uint64_t)bytes[i] << 8 * i;
    return number;
}

void ninep_take_text(struct ninep *io, char *out, size_t size)
{
    size_t len = ninep_take(io, 2);
    const uint8_t *bytes = ninep_take_bytes(io, len);
    len = bytes && len < size ? len : 0;
    if (len > 0)
        memcpy(out, bytes, len);
    out[len] = '\0';
}

struct ninep_name ninep_take_name(struct ninep *io)
{
    struct ninep_name name;
    ninep_take_text(io, name.text, sizeof name.text);
    io->is_malformed |= strchr(name.text, '/') || text_is(name.text, "..");
    return name;
}

void ninep_put_at(struct ninep *io, size_t at, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        io->reply.data[at + i] = (char)(number >> 8 * i);
}

void ninep_put(struct ninep *io, uint64_t number, size_t size)
{
    buf_reserve(&io->reply, size);
    buf_commit(&io->reply, size);
    ninep_put_at(io, io->reply.len - size, number, size);
}

void ninep_put_text(struct ninep *io, const char *text, size_t len)
{
    ninep_put(io, len, 2);
    buf_add(&io->reply, text, len);
}
