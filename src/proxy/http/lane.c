#include "proxy/http/lane.h"

#include "base/mem.h"
#include "proxy/http/h2_state.h"

#include <errno.h>
#include <strings.h>

void lane_mark_closed(struct lane *lane, uint32_t reset)
{
    lane->is_closed = true;
    lane->reset = reset;
    task_ring(&lane->changed);
    task_ring(&lane->h2->changed);
    if (lane->owner && !lane->is_sent)
        task_cancel(lane->owner);
}

void lane_own(struct lane *lane)
{
    lane->owner = task_self();
}

static uint32_t choose_reset(const struct lane *lane, const struct lane *cause)
{
    if (lane->h2->peer == H2_CLIENT && lane->is_sent)
        return NGHTTP2_NO_ERROR; /* the answer is whole, and the rest of the request is not needed
                                  */
    if (cause && cause->is_closed && cause->reset != NGHTTP2_NO_ERROR)
        return cause->reset;
    return lane->h2->peer == H2_CLIENT ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL;
}

void lane_close(struct lane *lane, const struct lane *cause)
{
    if (!lane)
        return;
    struct h2 *h2 = lane->h2;
    if (lane->id > 0)
        nghttp2_session_set_stream_user_data(h2->session, lane->id, NULL);
    if (lane->id > 0 && !lane->is_closed)
        nghttp2_submit_rst_stream(h2->session, NGHTTP2_FLAG_NONE, lane->id,
                                  choose_reset(lane, cause));
    nghttp2_session_consume_connection(h2->session, lane->in.len);
    task_ring(&h2->has_output);
    TAILQ_REMOVE(&h2->lanes, lane, link);
    arena_free(&lane->arena);
    buf_free(&lane->in);
    buf_free(&lane->trailers);
    buf_free(&lane->out);
    buf_free(&lane->out_trailers);
    free(lane);
}

static int await_change(struct lane *lane, int if_closed)
{
    return lane->is_closed ? if_closed : task_wait_bell(&lane->changed);
}

int lane_read_head(struct lane *lane, struct arena *arena, struct http_head *head,
                   struct http_body *body)
{
    while (lane->heads_taken == lane->heads_whole) {
        int result = await_change(lane, -ECONNRESET);
        if (result < 0)
            return result;
    }
    const struct http_head *next = &lane->heads[lane->heads_taken++];
    *head = (struct http_head){ next->method, next->target, next->status, "", .minor = 1 };
    vec_each (field, &next->fields)
        vec_push(arena, &head->fields, *field);
    const char *length = http_get(head, "Content-Length");
    if (lane->is_bodiless)
        *body = (struct http_body){ .framing = HTTP_NO_BODY };
    else if (length)
        *body = (struct http_body){ .framing = HTTP_LENGTH, .left = strtoull(length, NULL, 10) };
    else
        *body = (struct http_body){ .framing = HTTP_CHUNKED };
    return 0;
}

bool lane_is_grpc(const struct lane *lane)
{
    return lane->in_body && http_is_grpc(&lane->heads[lane->heads_whole - 1]);
}

bool lane_is_readable(const struct lane *lane)
{
    return lane->in.len > 0 || lane->has_ended;
}

int lane_read(struct lane *lane, struct buf *out)
{
    while (!lane_is_readable(lane)) {
        int result = await_change(lane, -ECONNRESET);
        if (result < 0)
            return result;
    }
    buf_free(out);
    *out = lane->in;
    lane->in = (struct buf){ 0 };
    nghttp2_session_consume(lane->h2->session, lane->id, out->len);
    task_ring(&lane->h2->has_output);
    return out->len > 0 ? 0 : -ENODATA;
}

const char *lane_trailers(const struct lane *lane)
{
    return buf_str(&lane->trailers);
}

struct pairs VEC(nghttp2_nv);

static void add_pair(struct arena *arena, struct pairs *pairs, const char *name, const char *value)
{
    vec_push(
        arena, pairs,
        { (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE });
}

static int submit_trailers(struct lane *lane)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct pairs pairs = { 0 };
    char *rest = arena_strdup(&arena, buf_str(&lane->out_trailers));
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        const char *name = strsep(&line, ":");
        if (line)
            add_pair(&arena, &pairs, name, line + strspn(line, " \t"));
    }
    return nghttp2_submit_trailer(lane->h2->session, lane->id, pairs.items, pairs.len);
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *room, size_t size,
                       uint32_t *flags, nghttp2_data_source *source, void *h2)
{
    (void)source, (void)h2;
    struct lane *lane = nghttp2_session_get_stream_user_data(session, id);
    size_t left = lane ? lane->out.len - lane->out_at : 0, len = left < size ? left : size;
    if (!lane || (len == 0 && !lane->is_ending))
        return NGHTTP2_ERR_DEFERRED;
    memcpy(room, buf_str(&lane->out) + lane->out_at, len);
    lane->out_at += len;
    if (len < left)
        return (ssize_t)len;
    buf_free(&lane->out);
    lane->out_at = 0;
    task_ring(&lane->changed);
    if (lane->is_ending)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (lane->is_ending && lane->out_trailers.len > 0) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (submit_trailers(lane) < 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)len;
}

static struct pairs pairs_of(struct arena *arena, const struct lane *lane,
                             const struct http_head *head)
{
    struct pairs pairs = { 0 };
    if (head->method) {
        add_pair(arena, &pairs, ":method", head->method);
        add_pair(arena, &pairs, ":scheme", lane->h2->stream->tls ? "https" : "http");
        add_pair(arena, &pairs, ":authority", http_get(head, "Host"));
        add_pair(arena, &pairs, ":path", head->target);
    } else {
        add_pair(arena, &pairs, ":status", arena_printf(arena, "%u", head->status));
    }
    vec_each (field, &head->fields)
        if (strcasecmp(field->name, "Host") != 0 && strcasecmp(field->name, "Connection") != 0)
            add_pair(arena, &pairs, field->name, field->value);
    return pairs;
}

static int submit_head(struct lane *lane, const struct http_head *head, bool last)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct pairs pairs = pairs_of(&arena, lane, head);
    nghttp2_session *session = lane->h2->session;
    const nghttp2_data_provider provider = { .read_callback = provide };
    const nghttp2_data_provider *body = last ? NULL : &provider;
    if (head->method)
        return lane->id = nghttp2_submit_request(session, NULL, pairs.items, pairs.len, body, lane);
    if (head->status < 200)
        return nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, lane->id, NULL, pairs.items,
                                      pairs.len, NULL);
    return nghttp2_submit_response(session, lane->id, pairs.items, pairs.len, body);
}

static int await_sent(struct lane *lane)
{
    int result = 0;
    while (!lane->is_sent && result == 0)
        result = await_change(lane, -EPIPE);
    return lane->is_sent ? 0 : result;
}

int lane_send_head(struct lane *lane, const struct http_head *head, bool last)
{
    /* That code tells the client that the request is safe to send again. */
    if (!lane->is_closed && (lane->h2->is_over || submit_head(lane, head, last) < 0))
        lane_mark_closed(lane, NGHTTP2_REFUSED_STREAM);
    if (lane->is_closed)
        return -EPIPE;
    task_ring(&lane->h2->has_output);
    return last && (head->method || head->status >= 200) ? await_sent(lane) : 0;
}

static void resume_output(struct lane *lane)
{
    nghttp2_session_resume_data(lane->h2->session, lane->id);
    task_ring(&lane->h2->has_output);
}

int lane_write(struct lane *lane, const void *bytes, size_t len)
{
    buf_add(&lane->out, bytes, len);
    resume_output(lane);
    int result = lane->is_closed ? -EPIPE : 0;
    while (lane->out.len >= OUT_BYTES && result == 0)
        result = await_change(lane, -EPIPE);
    return result;
}

int lane_end(struct lane *lane, const char *trailers)
{
    buf_puts(&lane->out_trailers, trailers);
    lane->is_ending = true;
    resume_output(lane);
    return await_sent(lane);
}
