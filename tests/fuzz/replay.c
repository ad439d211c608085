/* replay: stands in for libFuzzer. Runs a target on each file, and on each start of it. */
#include "base/fd.h"
#include "base/mem.h"
#include "fuzz.h"

#include <fcntl.h>
#include <string.h>

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        AUTO_BUF struct buf input = { 0 };
        CHECK(file_read(AT_FDCWD, argv[i], 1 << 20, &input) == 0);
        puts(argv[i]);
        fflush(stdout);
        for (size_t len = 1; len <= input.len; len++) {
            /* Of the exact size, so that a sanitizer sees a read past the end. */
            AUTO_MEM uint8_t *copy = memcpy(mem_alloc(len), input.data, len);
            LLVMFuzzerTestOneInput(copy, len);
        }
    }
    return 0;
}
