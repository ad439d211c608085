/* address: IP addresses by value, ranges of them, and the kinds that names must not lead to. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d, so that each address has one value. */
struct address {
    uint8_t bytes[16];
};

extern const struct address address_loopbacks[2]; /* 127.0.0.1 and ::1 */

struct address_range {
    struct address first;
    unsigned bits; /* of the 128 */
};

enum {
    ADDRESS_TEXT_SIZE = 46
};

/* Takes IPv6 without brackets or zone, and every spelling of IPv4 that inet_aton takes. */
bool address_parse(const char *text, struct address *out);
void address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE]);
struct address address_from_v4(const uint8_t bytes[4]);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* The family is AF_INET or AF_INET6. `port` may be NULL. */
struct address address_from_socket(const struct sockaddr *place, uint16_t *port);
/* Returns the size. An IPv4 address fits either family. */
socklen_t address_to_socket(const struct address *address, uint16_t port, int family,
                            union socket_address *out);

bool address_equal(const struct address *a, const struct address *b);
bool address_is_v4(const struct address *address);
/* Whether a connection to it stays on this machine: 127/8, ::1 and the unspecified addresses. */
bool address_is_loopback(const struct address *address);

/* "10.0.0.0/8", "fc00::/7" or one address. */
bool address_range_parse(const char *text, struct address_range *out);
bool address_in_range(const struct address *address, const struct address_range *range);

/* The IPv4 address that a transition mechanism would deliver to, or else `address` itself. */
struct address address_unwrap(const struct address *address);
/* What makes the address special, such as "a link-local address", or NULL. */
const char *address_special_kind(const struct address *address);
