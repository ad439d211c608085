/* dns: read one query and write its answer (RFC 1035).
 *
 * Trust: the query is chosen by the sandboxed command. Does no I/O. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

#define DNS_CLASS_INTERNET 1

enum dns_type {
    DNS_A = 1,
    DNS_MX = 15,
    DNS_TXT = 16,
    DNS_AAAA = 28,
    DNS_SRV = 33,
};

enum dns_code {
    DNS_OK = 0,
    DNS_MALFORMED = 1,
    DNS_FAILED = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
    uint16_t id, flags, type;
    char name[256];          /* with dots, in the sender's case */
    const uint8_t *question; /* within the packet; the answer repeats it */
    size_t question_len;
};

/* Returns DNS_OK, another code to answer with, or -EBADMSG for what deserves no answer. */
int dns_parse_query(const void *packet, size_t len, struct dns_query *out);

/* Appends the answer. It has one record, of the type asked for, unless `data_len` is 0. */
void dns_write_answer(struct buf *out, const struct dns_query *query, enum dns_code code,
                      const uint8_t *data, size_t data_len);
/* Appends an answer with the records of a server's `response` to the same question, less those
 * that only come along, such as real addresses. Past `most` bytes, it says to ask again by TCP. */
void dns_write_forwarded(struct buf *out, const struct dns_query *query, const void *response,
                         size_t len, size_t most);
