/* A SOCKS5 greeting and the request after it. */
#include "wire/socks.h"

#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ssize_t greeting = socks_parse_greeting(data, size);
    CHECK(greeting <= (ssize_t)size);
    if (greeting <= 0)
        return 0;
    struct socks_target target;
    ssize_t used = socks_parse_request(data + greeting, size - (size_t)greeting, &target);
    if (used > 0) {
        CHECK((size_t)(greeting + used) <= size && memchr(target.host, '\0', sizeof target.host));
        CHECK(socks_parse_request(data + greeting, (size_t)used - 1, &target) == 0);
    }
    return 0;
}
