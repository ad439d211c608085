/* body: carry one HTTP body from a stream to a sink, with swaps on the way.
 *
 * Chunks are framed afresh. Errors are negative errnos; -EBADMSG is a malformed chunk. */
#pragma once

#include "proxy/spool.h"
#include "proxy/stream.h"
#include "wire/http_body.h"
#include "wire/swap.h"

/* Takes the data piece by piece. */
typedef int body_sink(void *context, const void *bytes, size_t len);

/* Where a message is being written. */
struct outlet {
    struct stream *to;
    struct buf pending; /* starts with the head, so that a short message is one packet */
    bool chunked;
};

#define AUTO_OUTLET __attribute__((cleanup(outlet_free)))

struct outlet outlet_open(struct stream *to, const struct http_head *head, bool chunked);
/* A body_sink. */
int outlet_put(void *context, const void *bytes, size_t len);
/* Ends the message. `trailers` are whole lines, and may be "". */
int outlet_end(struct outlet *outlet, const char *trailers);
void outlet_free(struct outlet *outlet);

/* Reads the whole body and ends the message. */
int body_forward(struct stream *from, struct http_body *body, const struct swaps *swaps,
                 struct outlet *outlet);
/* Reads the whole body into a sink. Trailers are dropped. */
int body_read(struct stream *from, struct http_body *body, const struct swaps *swaps,
              body_sink *sink, void *context);
int body_replay(const struct spooled *body, const struct swaps *swaps, body_sink *sink,
                void *context);
