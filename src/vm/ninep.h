/* ninep: the fields of a 9P request and its reply: little-endian numbers, and counted texts.
 *
 * Trust: the guest chose every byte. Failure sticks: take the fields, then check `is_malformed`. */
#pragma once

#include "base/buf.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct ninep {
    const uint8_t *at; /* in the request */
    size_t left;
    bool is_malformed;
    struct buf reply;
};

/* The guest's kernel follows links and ".." itself, so a name is always one step down. */
struct ninep_name {
    char text[PATH_MAX];
};

uint64_t ninep_take(struct ninep *io, size_t size);
const uint8_t *ninep_take_bytes(struct ninep *io, size_t len);
/* What does not fit comes out empty, which no call accepts. */
void ninep_take_text(struct ninep *io, char *out, size_t size);
struct ninep_name ninep_take_name(struct ninep *io);

void ninep_put(struct ninep *io, uint64_t number, size_t size);
/* Overwrites a number that is in the reply already. */
void ninep_put_at(struct ninep *io, size_t at, uint64_t number, size_t size);
void ninep_put_text(struct ninep *io, const char *text, size_t len);
