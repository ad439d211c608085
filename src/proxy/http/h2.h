/* h2: an HTTP/2 connection (nghttp2), and the lanes that begin on it. */
#pragma once

#include "proxy/http/lane.h"
#include "proxy/stream.h"

struct h2;

#define AUTO_H2 __attribute__((cleanup(h2_close)))

/* Starts the tasks that read and write `stream`, at whose other end is the `peer`. */
struct h2 *h2_open(struct stream *stream, enum h2_peer peer);
/* Every lane must have been closed. */
void h2_close(struct h2 **closing);
/* Once the server takes no more requests, the client is told so. */
void h2_tie(struct h2 *server, struct h2 *client);

/* Waits for the client's next request. NULL once the connection is over. */
struct lane *h2_accept(struct h2 *client);
/* For a request to the server, which begins with its head. */
struct lane *h2_begin(struct h2 *server);
