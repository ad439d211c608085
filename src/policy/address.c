#include "policy/address.h"

#include "base/mem.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    V4_AT = 12
};

const struct address address_loopbacks[2] = {
    { { [10] = 0xff, [11] = 0xff, [V4_AT] = 127, [15] = 1 } },
    { { [15] = 1 } },
};

struct address address_from_v4(const uint8_t bytes[4])
{
    struct address address = { .bytes = { [10] = 0xff, [11] = 0xff } };
    memcpy(address.bytes + V4_AT, bytes, 4);
    return address;
}

struct address address_from_socket(const struct sockaddr *place, uint16_t *port)
{
    bool v4 = place->sa_family == AF_INET;
    union socket_address copy = { 0 };
    memcpy(&copy, place, v4 ? sizeof copy.v4 : sizeof copy.v6);
    if (port)
        *port = ntohs(v4 ? copy.v4.sin_port : copy.v6.sin6_port);
    struct address address = address_from_v4((const uint8_t *)&copy.v4.sin_addr);
    if (!v4)
        memcpy(address.bytes, &copy.v6.sin6_addr, sizeof address.bytes);
    return address;
}

socklen_t address_to_socket(const struct address *address, uint16_t port, int family,
                            union socket_address *out)
{
    if (family == AF_INET) {
        out->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
        memcpy(&out->v4.sin_addr, address->bytes + V4_AT, 4);
        return sizeof out->v4;
    }
    out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
    memcpy(&out->v6.sin6_addr, address->bytes, sizeof address->bytes);
    return sizeof out->v6;
}

bool address_parse(const char *text, struct address *out)
{
    if (strchr(text, ':'))
        return inet_pton(AF_INET6, text, out->bytes) == 1;
    /* inet_aton stops at white space and ignores the rest. */
    struct in_addr v4;
    if (text[strspn(text, "0123456789abcdefABCDEFxX.")] || !inet_aton(text, &v4))
        return false;
    *out = address_from_v4((const uint8_t *)&v4);
    return true;
}

void address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE])
{
    if (address_is_v4(address))
        inet_ntop(AF_INET, address->bytes + V4_AT, out, ADDRESS_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, out, ADDRESS_TEXT_SIZE);
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool address_is_v4(const struct address *address)
{
    static const uint8_t prefix[V4_AT] = { [10] = 0xff, [11] = 0xff };
    return memcmp(address->bytes, prefix, V4_AT) == 0;
}

bool address_is_loopback(const struct address *address)
{
    static const uint8_t zeros[15];
    const uint8_t *v4 = address->bytes + V4_AT;
    if (address_is_v4(address))
        return v4[0] == 127 || memcmp(v4, zeros, 4) == 0;
    return memcmp(address->bytes, zeros, sizeof zeros) == 0 && address->bytes[15] <= 1;
}

bool address_range_parse(const char *text, struct address_range *out)
{
    char first[ADDRESS_TEXT_SIZE] = "";
    size_t len = strcspn(text, "/");
    if (len >= sizeof first)
        return false;
    memcpy(first, text, len);
    if (!address_parse(first, &out->first))
        return false;
    out->bits = 128;
    if (!text[len])
        return true;

    const char *digits = text + len + 1;
    size_t count = strspn(digits, "0123456789");
    if (count == 0 || count > 3 || digits[count])
        return false;
    out->bits = (unsigned)strtoul(digits, NULL, 10) + (strchr(first, ':') ? 0 : 8 * V4_AT);
    return out->bits <= 128;
}

bool address_in_range(const struct address *address, const struct address_range *range)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;
    if (memcmp(address->bytes, range->first.bytes, whole) != 0)
        return false;
    return rest == 0 || (address->bytes[whole] ^ range->first.bytes[whole]) >> (8 - rest) == 0;
}

/* Each connection is held against the tables below, so a range of the other family is not parsed.
 * None of their IPv6 ranges covers the mapped addresses. */
static bool within(const struct address *address, const char *text)
{
    struct address_range range;
    return address_is_v4(address) == !strchr(text, ':') && address_range_parse(text, &range) &&
           address_in_range(address, &range);
}

struct address address_unwrap(const struct address *address)
{
    static const struct {
        const char *range;
        size_t at;
    } wrappers[] = {
        { "::/96", V4_AT },           /* compatible */
        { "::ffff:0:0:0/96", V4_AT }, /* translated */
        { "64:ff9b::/96", V4_AT },    /* NAT64 */
        { "2002::/16", 2 },           /* 6to4 */
    };
    if (address_is_loopback(address))
        return *address;
    for (size_t i = 0; i < COUNT(wrappers); i++)
        if (within(address, wrappers[i].range))
            return address_from_v4(address->bytes + wrappers[i].at);
    return *address;
}

const char *address_special_kind(const struct address *address)
{
    static const struct {
        const char *kind, *ranges[8];
    } kinds[] = {
        { "a loopback address", { "127.0.0.0/8", "::1" } },
        { "an unspecified address", { "0.0.0.0/8", "::" } },
        { "a link-local address", { "169.254.0.0/16", "fe80::/10" } },
        { "a multicast or broadcast address", { "224.0.0.0/4", "255.255.255.255", "ff00::/8" } },
        { "a cloud metadata address",
          { "100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::/32", "fd20:ce::254",
            "fd00:c1::a9fe:a9fe", "fd00:42::42" } },
    };
    struct address plain = address_unwrap(address);
    for (size_t i = 0; i < COUNT(kinds); i++)
        for (const char *const *range = kinds[i].ranges; *range; range++)
            if (within(&plain, *range))
                return kinds[i].kind;
    return NULL;
}
