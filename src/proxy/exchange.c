#include "proxy/exchange.h"

#include "base/text.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/upstream.h"

#include <errno.h>

enum {
    /* A masked response up to this size keeps an exact length; a larger one goes in chunks. */
    WHOLE_RESPONSE_BYTES = 256 << 10
};

struct upload {
    struct request *request;
    struct task *exchange;
    int result;
};

/* Runs beside the response, which may come first: 100 Continue, or an early refusal. */
static void run_upload(void *argument)
{
    struct upload *upload = argument;
    struct request *request = upload->request;
    struct conn *conn = request->conn;
    AUTO_OUTLET struct outlet outlet =
        outlet_open(&conn->server, &request->head, request->body.framing == HTTP_CHUNKED);
    if (!request->is_spooled)
        upload->result = body_forward(&conn->client, &request->body, &request->reveal, &outlet);
    else if ((upload->result =
                  body_replay(&request->spooled, &request->reveal, outlet_put, &outlet)) == 0)
        upload->result = outlet_end(&outlet, "");
    /* Unless it was the server that stopped listening, no answer will come. */
    if (upload->result < 0 && upload->result != -EPIPE &&
        (upload->result != -ECONNRESET || conn->client.broken))
        task_cancel(upload->exchange);
}

/* A name cannot take a stand-in of any shape, so a field with a secret in its name is dropped. */
static void hide_in_head(struct request *request, struct http_head *response)
{
    size_t kept = 0;
    response->reason = swap_text(&request->arena, &request->hide, response->reason);
    vec_each (field, &response->fields)
        if (text_is(field->name, swap_text(&request->arena, &request->hide, field->name)))
            response->fields.items[kept++] =
                (struct http_field){ field->name,
                                     swap_text(&request->arena, &request->hide, field->value) };
    response->fields.len = kept;
}

static int read_response(struct request *request, struct http_head *out)
{
    struct stream *server = &request->conn->server;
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
    return 0;
}

static int send_head(struct request *request, struct http_head *response)
{
    if (request->hide.len > 0)
        hide_in_head(request, response);
    AUTO_OUTLET struct outlet outlet = outlet_open(&request->conn->client, response, false);
    return outlet_end(&outlet, "");
}

static int read_final_response(struct request *request, struct http_head *out)
{
    for (;;) {
        int result = read_response(request, out);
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
    struct conn *conn = request->conn;
    AUTO_BUF struct buf whole = { 0 };
    int result = body_read(&conn->server, body, &request->hide, gather, &whole);
    if (result < 0)
        return result;
    http_set(&request->arena, response, "Content-Length",
             arena_printf(&request->arena, "%zu", whole.len));
    AUTO_OUTLET struct outlet outlet = outlet_open(&conn->client, response, false);
    buf_add(&outlet.pending, whole.data, whole.len);
    return outlet_end(&outlet, "");
}

static bool says_close(const struct http_head *head)
{
    return head->minor ? http_lists(head, "Connection", "close")
                       : !http_lists(head, "Connection", "keep-alive");
}

static enum exchange_end send_response(struct request *request, struct http_head *response,
                                       struct http_body *body)
{
    struct conn *conn = request->conn;
    bool closes =
        body->framing == HTTP_UNTIL_CLOSE || says_close(&request->head) || says_close(response);
    bool resized = body->framing == HTTP_LENGTH && swaps_change_length(&request->hide);
    int result;
    if (request->hide.len > 0)
        hide_in_head(request, response);
    if (resized && body->left <= WHOLE_RESPONSE_BYTES) {
        result = send_whole(request, response, body);
    } else {
        bool chunked = body->framing == HTTP_CHUNKED;
        if (resized) {
            chunked = request->head.minor;
            closes |= !chunked;
            response->minor = 1;
            http_remove(response, "Content-Length");
            if (chunked)
                http_set(&request->arena, response, "Transfer-Encoding", "chunked");
            if (closes)
                http_set(&request->arena, response, "Connection", "close");
        }
        AUTO_OUTLET struct outlet outlet = outlet_open(&conn->client, response, chunked);
        result = body_forward(&conn->server, body, &request->hide, &outlet);
    }
    /* A body that was cut short must not look whole. */
    conn->client.broken |= result < 0 && conn->server.broken;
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
    const struct stream *server = &request->conn->server;
    if (upload->result == -EBADMSG) {
        request_reject(request, 400, "a chunk of the body is malformed");
        return EXCHANGE_REJECTED;
    }
    if (response->fault)
        return blame_server(request, response->fault);
    /* A kept connection may close just as a request leaves. The client knows to try again. */
    return request->fresh && server->ended
               ? blame_server(request, "it closed the connection without one")
               : EXCHANGE_CLOSE;
}

enum exchange_end exchange_run(struct request *request)
{
    struct conn *conn = request->conn;
    struct upload upload = { request, task_self(), 0 };
    AUTO_TASK struct task *uploader = task_start(run_upload, &upload);

    struct http_head response = { 0 };
    if (read_final_response(request, &response) < 0)
        return explain_silence(request, &upload, &response);
    if (conn->carrier && response.status == 407) {
        request->status = 502;
        upstream_refused(conn->proxy, conn->carrier, &conn->target, &response, &request->failure);
        return EXCHANGE_REJECTED;
    }
    if (response.status == 101) {
        if (!http_get(&request->head, "Upgrade"))
            return blame_server(request, "it switches protocols unasked");
        return send_head(request, &response) == 0 && task_join(uploader) == 0 && upload.result == 0
                   ? EXCHANGE_UPGRADED
                   : EXCHANGE_CLOSE;
    }

    struct http_body body;
    const char *fault = http_response_body(&response, request->head.method, &body);
    if (fault)
        return blame_server(request, fault);
    enum exchange_end end = send_response(request, &response, &body);
    return end == EXCHANGE_KEEP_ALIVE && task_join(uploader) == 0 && upload.result == 0
               ? end
               : EXCHANGE_CLOSE;
}
