/* body: carry one HTTP body from one side to a sink, with swaps on the way.
 *
 * Chunks are framed afresh. Errors are negative errnos; -EBADMSG is a malformed chunk. */
#pragma once

#include "proxy/http/lane.h"
#include "proxy/http/spool.h"
#include "proxy/stream.h"
#include "wire/http_body.h"
#include "wire/swap.h"

/* Where one party's messages travel: on a stream for HTTP/1, or else in a lane. */
struct side {
    struct stream *stream;
    struct lane *lane;
};

/* For a message with no body. */
int side_send_head(struct side to, const struct http_head *head);

/* Takes the data piece by piece. */
typedef int body_sink(void *context, const void *bytes, size_t len);

/* Where a message is being written. The head waits for what follows, so that a short message is
 * one packet, and so that a lane can say with the head that nothing does. */
struct outlet {
    struct side to;
    struct buf pending;           /* for a stream */
    const struct http_head *head; /* for a lane; NULL once it is sent */
    bool chunked;
};

#define AUTO_OUTLET __attribute__((cleanup(outlet_free)))

struct outlet outlet_open(struct side to, const struct http_head *head, bool chunked);
/* A body_sink. */
int outlet_put(void *context, const void *bytes, size_t len);
/* Ends the message. `trailers` are whole lines, and may be "". */
int outlet_end(struct outlet *outlet, const char *trailers);
void outlet_free(struct outlet *outlet);

/* Reads the whole body and ends the message. */
int body_forward(struct side from, struct http_body *body, const struct swaps *swaps,
                 struct outlet *outlet);
/* Reads the whole body into a sink. Trailers are dropped. */
int body_read(struct side from, struct http_body *body, const struct swaps *swaps, body_sink *sink,
              void *context);
int body_replay(const struct spooled *body, const struct swaps *swaps, body_sink *sink,
                void *context);
