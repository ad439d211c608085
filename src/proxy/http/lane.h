/* lane: one stream of an HTTP/2 connection, which a task can read and write in order.
 *
 * HTTP/2's streams are called lanes here, since a stream is a whole socket. A lane's messages have
 * the form of HTTP/1's: the authority is the Host field, and trailers are lines. Errors are
 * negative errnos. */
#pragma once

#include "wire/http_body.h"

struct lane;

enum h2_peer {
    H2_CLIENT,
    H2_SERVER,
};

/* From now on the calling task is cancelled if the peer resets the lane. */
void lane_own(struct lane *lane);
/* Resets it unless it is complete: as `cause` was reset, if that was. Takes NULL for both. */
void lane_close(struct lane *lane, const struct lane *cause);

/* The strings last as long as the lane. `body` says what the head announces. */
int lane_read_head(struct lane *lane, struct arena *arena, struct http_head *head,
                   struct http_body *body);
/* Whether the final head that it has brought says so. */
bool lane_is_grpc(const struct lane *lane);
/* Whether lane_read would return without waiting. */
bool lane_is_readable(const struct lane *lane);
/* Replaces `out` with the next piece of the body. Returns -ENODATA at its end. */
int lane_read(struct lane *lane, struct buf *out);
/* After the end: whole lines, or "". */
const char *lane_trailers(const struct lane *lane);

/* With `last`, the message has no body. A head with a status below 200 is never the last. */
int lane_send_head(struct lane *lane, const struct http_head *head, bool last);
int lane_write(struct lane *lane, const void *bytes, size_t len);
/* Returns once everything has left. */
int lane_end(struct lane *lane, const char *trailers);
