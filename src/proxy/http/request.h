/* request: one HTTP request on its way through the proxy. */
#pragma once

#include "proxy/conn.h"
#include "proxy/http/body.h"

struct request {
    struct arena arena;
    struct conn *conn;
    struct side client, server;
    struct http_head head;
    struct http_body body;
    bool secure; /* it goes on over verified TLS */

    /* inject.c fills these in. */
    struct swaps reveal, hide; /* for the request's body, and for the response */
    bool is_spooled;           /* the body has been read into `spooled` */
    struct spooled spooled;

    struct failure failure;
    unsigned status; /* what to answer with, if the proxy must answer itself */
};

#define AUTO_REQUEST __attribute__((cleanup(request_free)))

void request_free(struct request *request);

/* Records an answer of the proxy's own, and fails. */
#define request_reject(request, code, ...)                                                         \
    ((request)->status = (code), fail(&(request)->failure, BLAME_NETWORK, EBADMSG, __VA_ARGS__))

void request_send_rejection(struct request *request);

/* Both return 0, or a negative errno with the rejection recorded. */

/* Reads "HOST" or "HOST:PORT", and puts in the name behind a synthetic address. */
int request_parse_authority(struct request *request, const char *text, uint16_t port,
                            struct target *out);
/* Reads the whole body into `spooled`, unless it is there. */
int request_spool(struct request *request);
