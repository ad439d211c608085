#include "ipc/codec.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FILE_BYTES_MAX = 256 << 20
};

void code_bytes(struct codec *codec, void *value, size_t size)
{
    if (!codec->arena) {
        buf_add(&codec->bytes, value, size);
    } else if (size > codec->bytes.len - codec->at) {
        codec->truncated = true;
    } else {
        memcpy(value, buf_str(&codec->bytes) + codec->at, size);
        codec->at += size;
    }
}

void *code_items(struct codec *codec, void *items, size_t *count, size_t size)
{
    code_value(codec, count);
    if (!codec->arena)
        return items;
    if (*count > codec->bytes.len) {
        codec->truncated = true;
        *count = 0;
    }
    return *count ? arena_alloc(codec->arena, *count * size) : NULL;
}

void code_text(struct codec *codec, const char **text)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    char *bytes = code_items(codec, (char *)*text, &size, 1);
    if (!bytes)
        return;
    code_bytes(codec, bytes, size - 1);
    if (codec->arena)
        *text = bytes;
}

void code_origin(struct codec *codec, struct origin *origin)
{
    code_value(codec, &origin->scope);
    code_text(codec, &origin->file);
    code_text(codec, &origin->key);
    code_text(codec, &origin->text);
}

void code_rule(struct codec *codec, struct text_rule *rule)
{
    code_text(codec, &rule->value);
    code_origin(codec, &rule->origin);
}

int codec_create(struct err *err)
{
    int fd = memfd_create("cordon", MFD_CLOEXEC);
    return fd < 0 ? err_sys(err, "create a memory file") : fd;
}

int codec_fill(int fd, codec_walk *walk, void *value, struct err *err)
{
    struct codec codec = { 0 };
    buf_puts(&codec.bytes, CORDON_VERSION "\n");
    walk(&codec, value);
    int result = fd_write_all(fd, codec.bytes.data, codec.bytes.len);
    buf_free(&codec.bytes);
    return result < 0 || lseek(fd, 0, SEEK_SET) < 0 ? err_sys(err, "write a memory file") : 0;
}

int codec_write(codec_walk *walk, void *value, struct err *err)
{
    AUTO_FD int fd = codec_create(err);
    return fd < 0 || codec_fill(fd, walk, value, err) < 0 ? err_result(err) : fd_move(&fd);
}

int codec_read(struct arena *arena, int fd, codec_walk *walk, void *out, struct err *err)
{
    struct codec codec = { .arena = arena, .at = strlen(CORDON_VERSION "\n") };
    bool ours = fd_read_all(fd, FILE_BYTES_MAX, &codec.bytes) == 0 &&
                text_after(buf_str(&codec.bytes), CORDON_VERSION "\n");
    if (ours)
        walk(&codec, out);
    bool whole = ours && !codec.truncated && codec.at == codec.bytes.len;
    buf_free(&codec.bytes);
    return whole ? 0 : err_set(err, EBADMSG, "cordon and its helpers are of different versions");
}
