#include "agents/receipt.h"

#include "base/fd.h"
#include "base/text.h"
#include "record/json.h"
#include "settings/document.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* One line of JSON, then the file's bytes. */
#define HEAD "{si sb si sI sI}"

enum {
    RECEIPT_VERSION = 1
};

static const char *path_of(struct arena *arena, const char *state_dir, const char *file)
{
    return arena_printf(arena, "%s/installs/%016" PRIx64, state_dir, text_hash(file, strlen(file)));
}

void receipt_read(struct arena *arena, const char *state_dir, const char *file, struct receipt *out)
{
    AUTO_BUF struct buf bytes = { 0 };
    *out = (struct receipt){ 0 };
    if (file_read(AT_FDCWD, path_of(arena, state_dir, file), 2UL * DOCUMENT_BYTES_MAX, &bytes) < 0)
        return;
    size_t head_len = strcspn(buf_str(&bytes), "\n") + 1;
    AUTO_JSON json_t *head = json_loadb(buf_str(&bytes), head_len - 1, 0, NULL);
    int version, made_file, made_dirs;
    json_int_t installed, size;
    if (json_unpack(head, HEAD, "version", &version, "made_file", &made_file, "made_dirs",
                    &made_dirs, "installed", &installed, "size", &size) < 0 ||
        version != RECEIPT_VERSION || size < 0 || head_len + (size_t)size != bytes.len)
        return;
    *out = (struct receipt){ true, made_file, (unsigned)made_dirs, (uint64_t)installed, { 0 } };
    buf_add(&out->before, bytes.data + head_len, (size_t)size);
}

int receipt_write(struct arena *arena, const char *state_dir, const char *file,
                  const struct receipt *receipt, struct err *err)
{
    AUTO_JSON json_t *head =
        json_pack(HEAD, "version", RECEIPT_VERSION, "made_file", receipt->made_file, "made_dirs",
                  (int)receipt->made_dirs, "installed", (json_int_t)receipt->installed, "size",
                  (json_int_t)receipt->before.len);
    AUTO_BUF struct buf bytes = { 0 };
    json_line(&bytes, head);
    buf_add(&bytes, buf_str(&receipt->before), receipt->before.len);
    return file_store(path_of(arena, state_dir, file), bytes.data, bytes.len, err);
}

void receipt_remove(struct arena *arena, const char *state_dir, const char *file)
{
    unlink(path_of(arena, state_dir, file));
}

void receipt_free(struct receipt *receipt)
{
    buf_free(&receipt->before);
}
