/* A TLS ClientHello: the name does not depend on how the bytes arrive. */
#include "wire/hello.h"

#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hello whole, part;
    ssize_t used = hello_parse(data, size, &whole);
    if (used > 0) {
        CHECK((size_t)used <= size && hello_parse(data, (size_t)used, &part) == used);
        CHECK(strcmp(whole.name, part.name) == 0);
        CHECK(hello_parse(data, (size_t)used / 2, &part) <= 0 ||
              strcmp(whole.name, part.name) == 0);
    }
    return 0;
}
