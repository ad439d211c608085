/* The structures that cordon's programs hand each other: what can be read can be written again. */
#include "ipc/codec.h"
#include "base/fd.h"
#include "fuzz.h"
#include "ipc/masking.h"
#include "ipc/vault.h"

#include <unistd.h>

/* A file that starts as every such file does, and goes on with the input. */
static int make_file(const uint8_t *data, size_t size)
{
    struct err err;
    struct masking_outcomes none = { 0 };
    int fd = codec_create(&err);
    CHECK(masking_outcomes_write(fd, &none, &err) == 0);
    off_t header = lseek(fd, 0, SEEK_END) - (off_t)sizeof none.len;
    CHECK(ftruncate(fd, header) == 0 && pwrite(fd, data, size, header) == (ssize_t)size);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int fd = make_file(data, size);
    struct err err;
    struct masking_outcomes outcomes = { 0 };
    if (lseek(fd, 0, SEEK_SET) == 0 && masking_outcomes_read(&arena, fd, &outcomes, &err) == 0) {
        AUTO_FD int again = codec_create(&err);
        CHECK(masking_outcomes_write(again, &outcomes, &err) == 0);
        struct masking_outcomes second = { 0 };
        CHECK(masking_outcomes_read(&arena, again, &second, &err) == 0 &&
              second.len == outcomes.len);
    }
    struct vault vault = { 0 };
    if (lseek(fd, 0, SEEK_SET) == 0 && vault_read(&arena, fd, &vault, &err) == 0) {
        AUTO_FD int again = codec_create(&err);
        CHECK(vault_write(again, &vault, &err) == 0);
        struct vault second = { 0 };
        CHECK(vault_read(&arena, again, &second, &err) == 0 &&
              second.secrets.len == vault.secrets.len);
    }
    return 0;
}
