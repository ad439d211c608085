/* request: one HTTP request on its way through the proxy. */
#pragma once

#include "proxy/body.h"
#include "proxy/conn.h"

struct request {
    struct arena arena;
    struct conn *conn;
    struct http_head head;
    struct http_body body;
    bool secure; /* it goes on over verified TLS */
    bool fresh;  /* the server stream has carried nothing yet */

    /* inject.c fills these in. */
    struct swaps reveal, hide; /* for the request's body, and for the response */
    bool is_spooled;           /* the body has been read into `spooled` */
    struct spooled spooled;

    struct failure failure;
    unsigned status; /* what to answer with, if the proxy must answer itself */
};

/* Records an answer of the proxy's own, and fails. */
#define request_reject(request, code, ...)                                                         \
    ((request)->status = (code), fail(&(request)->failure, BLAME_NETWORK, EBADMSG, __VA_ARGS__))
