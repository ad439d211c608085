#include "proxy/http/exchange.h"

#include "base/text.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/tls.h"
#include "proxy/upstream.h"

#include <ctype.h>
#include <errno.h>

/* A masked response is held for its new length if it is short, or if it may echo a request's body
 * and is not long. */
enum {
    HELD_BYTES = 256 << 10,
    HELD_ECHO_BYTES = 4 << 20,
};

struct upload {
    struct request *request;
    struct task *exchange;
    int result;
    bool is_over;
    struct task_bell ended;
};

/* A server that is slow to answer must learn that the client has given up. One that has only
 * finished writing still gets its answer. */
static void pass_on_end(struct upload *upload)
{
    struct conn *conn = upload->request->conn;
    if (stream_held(&conn->client) > 0)
        return;
    int result = stream_fill(&conn->client);
    if (result == -ENODATA)
        stream_finish(&conn->server);
    else if (conn->client.broken)
        task_cancel(upload->exchange);
}

/* Runs beside the response, which may come first: 100 Continue, or an early refusal. */
static void run_upload(void *argument)
{
    struct upload *upload = argument;
    struct request *request = upload->request;
    struct conn *conn = request->conn;
    AUTO_OUTLET struct outlet outlet =
        outlet_open(request->server, &request->head, request->body.framing == HTTP_CHUNKED);
    if (!request->is_spooled)
        upload->result = body_forward(request->client, &request->body, &request->reveal, &outlet);
    else if ((upload->result =
                  body_replay(&request->spooled, &request->reveal, outlet_put, &outlet)) == 0)
        upload->result = outlet_end(&outlet, "");
    /* Unless it was the server that stopped listening, no answer will come. */
    if (upload->result < 0 && upload->result != -EPIPE &&
        (upload->result != -ECONNRESET || conn->client.broken))
        task_cancel(upload->exchange);
    upload->is_over = true;
    task_ring(&upload->ended);
    if (upload->result == 0 && !request->client.lane)
        pass_on_end(upload);
}

static bool await_upload(struct upload *upload)
{
    return (upload->is_over || task_wait_bell(&upload->ended) == 0) && upload->result == 0;
}

/* Without case, and with '_' and '.' for '-'. */
static bool is_same_name(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (tolower((uint8_t)*a) != tolower((uint8_t)*b) &&
            !(strchr("-_.", *a) && strchr("-_.", *b)))
            return false;
    return *a == *b;
}

/* A name cannot take a stand-in of any shape, so a field with a secret in its name is dropped. */
static bool is_withheld(struct request *request, const char *name)
{
    vec_each (stripped, &request->conn->proxy->config.policy.net.stripped)
        if (is_same_name(*stripped, name))
            return true;
    return !text_is(name, swap_text(&request->arena, &request->hide, name));
}

static void hide_in_head(struct request *request, struct http_head *response)
{
    size_t kept = 0;
    response->reason = swap_text(&request->arena, &request->hide, response->reason);
    vec_each (field, &response->fields)
        if (!is_withheld(request, field->name))
            response->fields.items[kept++] =
                (struct http_field){ field->name,
                                     swap_text(&request->arena, &request->hide, field->value) };
    response->fields.len = kept;
}

static int read_response(struct request *request, struct http_head *out, struct http_body *body)
{
    if (request->server.lane)
        return lane_read_head(request->server.lane, &request->arena, out, body);
    struct stream *server = request->server.stream;
    ssize_t used;
    while ((used = http_parse_response(&request->arena, stream_bytes(server), stream_held(server),
                                       out)) == 0) {
        int result = stream_fill(server);
        if (result < 0)
            return result;
    }
    if (used < 0)
        return (int)used;
    stream_use(server, (size_t)used);
    out->fault = http_response_body(&request->arena, out, request->head.method, body);
    return out->fault ? -EBADMSG : 0;
}

static int send_head(struct request *request, struct http_head *response)
{
    hide_in_head(request, response);
    return side_send_head(request->client, response);
}

static int read_final_response(struct request *request, struct http_head *out,
                               struct http_body *body)
{
    for (;;) {
        int result = read_response(request, out, body);
        if (result < 0 || out->status >= 200 || out->status == 101)
            return result;
        /* To get a body for spooling, the proxy has said "continue" itself. */
        bool said = out->status == 100 && request->is_spooled;
        if (!said && request->head.minor && (result = send_head(request, out)) < 0)
            return result;
    }
}

static int gather(void *whole, const void *bytes, size_t len)
{
    buf_add(whole, bytes, len);
    return 0;
}

static int send_whole(struct request *request, struct http_head *response, struct http_body *body)
{
    AUTO_BUF struct buf whole = { 0 };
    int result = body_read(request->server, body, &request->hide, gather, &whole);
    if (result < 0)
        return result;
    http_set(&request->arena, response, "Content-Length",
             arena_printf(&request->arena, "%zu", whole.len));
    AUTO_OUTLET struct outlet outlet = outlet_open(request->client, response, false);
    result = outlet_put(&outlet, whole.data, whole.len);
    /* Only a lane can have trailers after a body of known length. */
    const char *trailers = request->server.lane ? lane_trailers(request->server.lane) : "";
    return result < 0 ? result
                      : outlet_end(&outlet, swap_text(&request->arena, &request->hide, trailers));
}

static bool says_close(const struct http_head *head)
{
    return head->minor ? http_lists(head, "Connection", "close")
                       : !http_lists(head, "Connection", "keep-alive");
}

static int send_body(struct request *request, struct http_head *response, struct http_body *body)
{
    if (body->framing == HTTP_LENGTH && swaps_change_length(&request->hide)) {
        if (body->left <= (request->body.framing == HTTP_NO_BODY ? HELD_BYTES : HELD_ECHO_BYTES))
            return send_whole(request, response, body);
        swaps_keep_length(&request->arena, &request->hide);
    }
    AUTO_OUTLET struct outlet outlet =
        outlet_open(request->client, response, body->framing == HTTP_CHUNKED);
    return body_forward(request->server, body, &request->hide, &outlet);
}

/* Where only the end of the connection ends a body, anyone on the way could have cut it short,
 * unless TLS vouches for that end (RFC 9112, 9.8). */
static bool may_be_cut(struct conn *conn, const struct http_body *body)
{
    if (body->framing != HTTP_UNTIL_CLOSE || !conn->server.ragged)
        return false;
    tell_notice(conn->proxy,
                "a response from %s had no length and ended without TLS's close_notify, so it may "
                "be cut short; if the server always ends so, " TLS_EXCLUDE_FIX,
                tell_target(&conn->target).text);
    return true;
}

static enum exchange_end send_response(struct request *request, struct http_head *response,
                                       struct http_body *body)
{
    struct conn *conn = request->conn;
    bool closes =
        body->framing == HTTP_UNTIL_CLOSE || says_close(&request->head) || says_close(response);
    hide_in_head(request, response);
    int result = send_body(request, response, body);
    if (request->client.lane)
        return EXCHANGE_CLOSE;
    /* A body that was cut short must not look whole. */
    conn->client.broken |= (result < 0 && conn->server.broken) || may_be_cut(conn, body);
    return result < 0 || closes ? EXCHANGE_CLOSE : EXCHANGE_KEEP_ALIVE;
}

static enum exchange_end blame_server(struct request *request, const char *fault)
{
    request_reject(request, 502, "the response from %s: %s",
                   tell_target(&request->conn->target).text, fault);
    return EXCHANGE_REJECTED;
}

static enum exchange_end explain_silence(struct request *request, const struct upload *upload,
                                         const struct http_head *response)
{
    if (upload->result == -EBADMSG) {
        request_reject(request, 400, "a chunk of the body is malformed");
        return EXCHANGE_REJECTED;
    }
    if (response->fault)
        return blame_server(request, response->fault);
    return EXCHANGE_CLOSE; /* as the server has done */
}

enum exchange_end exchange_run(struct request *request)
{
    struct conn *conn = request->conn;
    struct upload upload = { .request = request, .exchange = task_self() };
    AUTO_TASK struct task *uploader = task_start(run_upload, &upload);

    struct http_head response = { 0 };
    struct http_body body;
    if (read_final_response(request, &response, &body) < 0)
        return explain_silence(request, &upload, &response);
    if (conn->carrier && response.status == 407) {
        request->status = 502;
        upstream_refused(conn->proxy, conn->carrier, &conn->target, &response, &request->failure);
        return EXCHANGE_REJECTED;
    }
    if (response.status == 101) {
        if (!http_get(&request->head, "Upgrade"))
            return blame_server(request, "it switches protocols unasked");
        return send_head(request, &response) == 0 && await_upload(&upload) ? EXCHANGE_UPGRADED
                                                                           : EXCHANGE_CLOSE;
    }

    enum exchange_end end = send_response(request, &response, &body);
    return end == EXCHANGE_KEEP_ALIVE && await_upload(&upload) ? end : EXCHANGE_CLOSE;
}
