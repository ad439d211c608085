/* h2_state: what h2.c, which hears from nghttp2, shares with lane.c, which serves the tasks. */
#pragma once

#include "proxy/http/lane.h"
#include "proxy/stream.h"
#include "proxy/task.h"

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

enum {
    HEADS_MAX = 16, /* of one lane, with the interim ones */
    OUT_BYTES = 128 << 10,
};

struct lane {
    struct h2 *h2;
    int32_t id; /* 0 until a request has been submitted */
    struct arena arena;
    struct task *owner;
    struct task_bell changed;
    bool is_accepted, is_closed;
    uint32_t reset; /* the code that it was closed with */
    TAILQ_ENTRY(lane) link;

    /* What arrives. */
    struct http_head heads[HEADS_MAX];
    size_t heads_whole, heads_taken, head_bytes;
    bool in_body; /* the final head is whole */
    bool is_bodiless, has_ended;
    struct buf in, trailers;

    /* What leaves. */
    struct buf out, out_trailers;
    size_t out_at;
    bool is_ending, is_sent;
};

struct h2 {
    nghttp2_session *session;
    struct stream *stream;
    enum h2_peer peer;
    struct h2 *client; /* see h2_tie */
    struct task *reader, *writer;
    struct task_bell changed, has_output;
    bool is_over, is_draining;
    TAILQ_HEAD(, lane) lanes;
};

void lane_mark_closed(struct lane *lane, uint32_t reset);
