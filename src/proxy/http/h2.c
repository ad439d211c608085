#include "proxy/http/h2.h"

#include "base/mem.h"
#include "base/text.h"
#include "proxy/http/h2_state.h"

enum {
    LANES_MAX = 100,
};

/* How much a peer may send ahead. A server may be far away; the client never is. */
static const struct {
    int32_t lane, connection;
} windows[] = {
    [H2_CLIENT] = { 256 << 10, LANES_MAX *(256 << 10) },
    [H2_SERVER] = { 8 << 20, 64 << 20 },
};

static struct lane *new_lane(struct h2 *h2, int32_t id)
{
    struct lane *lane = mem_alloc(sizeof *lane);
    lane->h2 = h2;
    lane->id = id;
    TAILQ_INSERT_TAIL(&h2->lanes, lane, link);
    return lane;
}

static void drain(struct h2 *client)
{
    if (!client || client->is_draining)
        return;
    client->is_draining = true;
    nghttp2_submit_goaway(client->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(client->session),
                          NGHTTP2_NO_ERROR, NULL, 0);
    task_ring(&client->has_output);
}

static void end_session(struct h2 *h2)
{
    h2->is_over = true;
    for (struct lane *lane = TAILQ_FIRST(&h2->lanes); lane; lane = TAILQ_NEXT(lane, link))
        if (!lane->is_closed)
            lane_mark_closed(lane, NGHTTP2_INTERNAL_ERROR);
    drain(h2->client);
    task_ring(&h2->changed);
}

/* nghttp2 has checked each field's bytes, and which fields a message may have, before these run. */

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *h2)
{
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        nghttp2_session_set_stream_user_data(session, id, new_lane(h2, id));
    return 0;
}

static void add_field(struct lane *lane, struct http_head *head, const char *name,
                      const char *value)
{
    if (text_is(name, ":authority"))
        name = "host";
    const char *host = text_is(name, "host") ? http_get(head, name) : NULL;
    if (text_is(name, ":method"))
        head->method = value;
    else if (text_is(name, ":path"))
        head->target = value;
    else if (text_is(name, ":status"))
        head->status = (unsigned)strtoul(value, NULL, 10);
    else if (name[0] != ':' && !(host && text_is(host, value)))
        vec_push(&lane->arena, &head->fields, { name, value });
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *h2)
{
    (void)flags, (void)h2;
    struct lane *lane = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!lane)
        return 0;
    lane->head_bytes += name_len + value_len;
    if (lane->head_bytes > HTTP_HEAD_MAX || lane->heads_whole == HEADS_MAX ||
        lane->heads[lane->heads_whole].fields.len == HTTP_FIELDS_MAX)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (lane->in_body)
        buf_printf(&lane->trailers, "%s: %s\r\n", (const char *)name, (const char *)value);
    else
        add_field(lane, &lane->heads[lane->heads_whole],
                  arena_strdup(&lane->arena, (const char *)name),
                  arena_strdup(&lane->arena, (const char *)value));
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t len, void *h2)
{
    (void)flags, (void)h2;
    struct lane *lane = nghttp2_session_get_stream_user_data(session, id);
    if (!lane)
        return nghttp2_session_consume_connection(session, len);
    buf_add(&lane->in, bytes, len);
    task_ring(&lane->changed);
    return 0;
}

static bool ends_lane(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct h2 *h2 = argument;
    struct lane *lane = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_GOAWAY)
        drain(h2->client);
    if (!lane)
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && !lane->in_body && lane->heads_whole < HEADS_MAX) {
        const struct http_head *head = &lane->heads[lane->heads_whole++];
        lane->in_body = head->method || head->status >= 200;
        lane->is_bodiless = ends_lane(frame);
        lane->head_bytes = 0;
        task_ring(&h2->changed);
    }
    lane->has_ended |= ends_lane(frame);
    task_ring(&lane->changed);
    return 0;
}

static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *h2)
{
    (void)h2;
    struct lane *lane = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (lane && ends_lane(frame)) {
        lane->is_sent = true;
        task_ring(&lane->changed);
    }
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t reset, void *h2)
{
    (void)h2;
    struct lane *lane = nghttp2_session_get_stream_user_data(session, id);
    if (lane)
        lane_mark_closed(lane, reset);
    return 0;
}

static void run_reader(void *argument)
{
    struct h2 *h2 = argument;
    struct stream *stream = h2->stream;
    do {
        ssize_t used = nghttp2_session_mem_recv(h2->session, (const uint8_t *)stream_bytes(stream),
                                                stream_held(stream));
        if (used < 0)
            break;
        stream_use(stream, (size_t)used);
        task_ring(&h2->has_output);
    } while (stream_fill(stream) == 0);
    end_session(h2);
}

/* Returns how many bytes it wrote, or a negative number. */
static ssize_t write_some(struct h2 *h2)
{
    AUTO_BUF struct buf out = { 0 };
    const uint8_t *bytes;
    ssize_t len = 0;
    while (out.len < OUT_BYTES && (len = nghttp2_session_mem_send(h2->session, &bytes)) > 0)
        buf_add(&out, bytes, (size_t)len);
    return len < 0 || stream_write(h2->stream, out.data, out.len) < 0 ? -1 : (ssize_t)out.len;
}

static void run_writer(void *argument)
{
    struct h2 *h2 = argument;
    for (ssize_t len; (len = write_some(h2)) >= 0;)
        if (len == 0 &&
            (!nghttp2_session_want_read(h2->session) || task_wait_bell(&h2->has_output) < 0))
            break;
    end_session(h2);
}

static void start_session(struct h2 *h2)
{
    nghttp2_session_callbacks *calls;
    nghttp2_option *options;
    if (nghttp2_session_callbacks_new(&calls) || nghttp2_option_new(&options))
        mem_exhausted();
    nghttp2_session_callbacks_set_on_begin_headers_callback(calls, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(calls, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(calls, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(calls, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(calls, on_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(calls, on_close);
    nghttp2_option_set_no_auto_window_update(options, true);
    nghttp2_option_set_no_closed_streams(options, true);
    nghttp2_option_set_max_send_header_block_length(options, 2 * (size_t)HTTP_HEAD_MAX);
    if (h2->peer == H2_CLIENT ? nghttp2_session_server_new2(&h2->session, calls, h2, options)
                              : nghttp2_session_client_new2(&h2->session, calls, h2, options))
        mem_exhausted();
    nghttp2_session_callbacks_del(calls);
    nghttp2_option_del(options);
}

struct h2 *h2_open(struct stream *stream, enum h2_peer peer)
{
    struct h2 *h2 = mem_alloc(sizeof *h2);
    h2->stream = stream;
    h2->peer = peer;
    TAILQ_INIT(&h2->lanes);
    start_session(h2);
    const nghttp2_settings_entry settings[] = {
        { NGHTTP2_SETTINGS_ENABLE_PUSH, false },
        { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, LANES_MAX },
        { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)windows[peer].lane },
    };
    if (nghttp2_submit_settings(h2->session, NGHTTP2_FLAG_NONE, settings, COUNT(settings)) ||
        nghttp2_session_set_local_window_size(h2->session, NGHTTP2_FLAG_NONE, 0,
                                              windows[peer].connection))
        mem_exhausted();
    h2->writer = task_start(run_writer, h2);
    h2->reader = task_start(run_reader, h2);
    return h2;
}

void h2_close(struct h2 **closing)
{
    struct h2 *h2 = mem_move(closing);
    task_stop(&h2->reader);
    task_stop(&h2->writer);
    for (struct lane *lane = TAILQ_FIRST(&h2->lanes), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        lane_close(lane, NULL); /* it arrived too late to be accepted */
    }
    nghttp2_session_del(h2->session);
    free(h2);
}

void h2_tie(struct h2 *server, struct h2 *client)
{
    server->client = client;
    if (server->is_over)
        drain(client);
}

struct lane *h2_accept(struct h2 *client)
{
    while (!client->is_over) {
        for (struct lane *lane = TAILQ_FIRST(&client->lanes), *next; lane; lane = next) {
            next = TAILQ_NEXT(lane, link);
            if (!lane->is_accepted && lane->is_closed) {
                lane_close(lane, NULL);
            } else if (!lane->is_accepted && lane->in_body) {
                lane->is_accepted = true;
                return lane;
            }
        }
        if (task_wait_bell(&client->changed) < 0)
            break;
    }
    return NULL;
}

struct lane *h2_begin(struct h2 *server)
{
    return new_lane(server, 0);
}
