#include "proxy/stream.h"

#include "base/fd.h"
#include "base/mem.h"
#include "proxy/task.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PLAIN_READ_BYTES = 16 << 10,
    TLS_READ_BYTES = 128 << 10,
    PIPE_BYTES = 1 << 20,
    BULK_BYTES = 4 << 20,
    BATCH_BYTES = 512 << 10,
    BATCH_MS = 1,
};

struct stream stream_of(int fd)
{
    /* The two ends have already chosen how to group their bytes. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return (struct stream){ .fd = fd };
}

void stream_close(struct stream *stream)
{
    if (stream->broken)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
                   sizeof(struct linger));
    else if (stream->tls && !stream->ragged)
        SSL_shutdown(stream->tls);
    SSL_free(stream->tls);
    fd_drop(&stream->fd);
    buf_free(&stream->in);
    *stream = (struct stream){ .fd = -1 };
}

/* What an OpenSSL call that did not succeed is waiting for, or a negative errno. */
static int tls_need(SSL *tls, int result)
{
    switch (SSL_get_error(tls, result)) {
    case SSL_ERROR_WANT_READ:
        return POLLIN;
    case SSL_ERROR_WANT_WRITE:
        return POLLOUT;
    case SSL_ERROR_ZERO_RETURN:
        return -ENODATA;
    case SSL_ERROR_SYSCALL:
        return -ECONNRESET;
    default:
        return -EPROTO;
    }
}

/* These two and try_fill return 0 once they have read, what to wait for, or a negative errno. */
static int read_tls(struct stream *stream)
{
    char *room = buf_reserve(&stream->in, TLS_READ_BYTES);
    size_t total = 0, count;
    ERR_clear_error();
    while (SSL_read_ex(stream->tls, room + total, TLS_READ_BYTES - total, &count)) {
        total += count;
        if (total == TLS_READ_BYTES)
            break;
    }
    buf_commit(&stream->in, total);
    /* After a close_notify, OpenSSL does not read on to the socket's end. */
    stream->ragged |= total == 0 && BIO_eof(SSL_get_rbio(stream->tls));
    return total ? 0 : tls_need(stream->tls, 0);
}

static int read_plain(struct stream *stream)
{
    ssize_t count =
        recv(stream->fd, buf_reserve(&stream->in, PLAIN_READ_BYTES), PLAIN_READ_BYTES, 0);
    if (count <= 0)
        return count == 0 ? -ENODATA : errno == EAGAIN ? POLLIN : -errno;
    buf_commit(&stream->in, (size_t)count);
    return 0;
}

static int try_fill(struct stream *stream)
{
    if (stream->ended)
        return stream->broken ? -ECONNRESET : -ENODATA;
    if (stream->at > 0) {
        memmove(stream->in.data, stream_bytes(stream), stream_held(stream));
        buf_truncate(&stream->in, stream_held(stream));
        stream->at = 0;
    }
    int result = stream->tls ? read_tls(stream) : read_plain(stream);
    stream->active |= result == 0;
    stream->ended = result < 0;
    stream->broken |= result < 0 && result != -ENODATA;
    if (stream->in.len == 0)
        buf_free(&stream->in); /* a waiting connection keeps no buffer */
    return result;
}

int stream_fill(struct stream *stream)
{
    int result = task_share();
    while (result == 0) {
        int need = try_fill(stream);
        if (need <= 0)
            return need;
        result = task_wait_fd(stream->fd, (short)need);
    }
    return result;
}

int stream_wait_either(struct stream *a, struct stream *b)
{
    struct stream *streams[] = { a, b };
    struct pollfd fds[2] = { { a->fd, POLLIN, POLLIN }, { b->fd, POLLIN, b->fd < 0 ? 0 : POLLIN } };
    for (;;) {
        for (size_t i = 0; i < 2; i++) {
            if (!fds[i].revents)
                continue;
            int need = stream_held(streams[i]) ? 0 : try_fill(streams[i]);
            if (need <= 0)
                return 0;
            fds[i].events = (short)need;
        }
        int result = task_poll(fds, 2, -1);
        if (result < 0)
            return result;
    }
}

static int try_write(struct stream *stream, const char *bytes, size_t len, size_t *count)
{
    if (stream->tls) {
        ERR_clear_error();
        int need = SSL_write_ex(stream->tls, bytes, len, count) ? 0 : tls_need(stream->tls, 0);
        return need < 0 ? -EPIPE : need;
    }
    ssize_t sent = send(stream->fd, bytes, len, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN ? POLLOUT : -errno;
    *count = (size_t)sent;
    return 0;
}

int stream_write(struct stream *stream, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        size_t count = 0;
        int result = try_write(stream, (const char *)bytes + done, len - done, &count);
        if (result > 0)
            result = task_wait_fd(stream->fd, (short)result);
        if (result < 0)
            return result;
        done += count;
        stream->active = true;
    }
    return 0;
}

void stream_finish(struct stream *stream)
{
    ERR_clear_error();
    while (stream->tls && !stream->ragged && SSL_shutdown(stream->tls) < 0 &&
           SSL_want_write(stream->tls) && task_wait_fd(stream->fd, POLLOUT) == 0)
        continue;
    shutdown(stream->fd, SHUT_WR);
}

/* Lets OpenSSL read what is held, and the socket after that. */
static void attach(struct stream *stream)
{
    BIO *held = BIO_new(BIO_s_mem());
    if (!held || !SSL_set_fd(stream->tls, stream->fd) ||
        BIO_write(held, stream_bytes(stream), (int)stream_held(stream)) < 0)
        mem_exhausted();
    BIO_set_mem_eof_return(held, -1);
    SSL_set0_rbio(stream->tls, held);
    stream_use(stream, stream_held(stream));
}

int stream_start_tls(struct stream *stream, SSL *tls)
{
    stream->tls = tls;
    attach(stream);
    for (;;) {
        ERR_clear_error();
        int result = SSL_do_handshake(tls);
        if (result == 1)
            return 0;
        result = tls_need(tls, result);
        if (result == POLLIN && SSL_get_rbio(tls) != SSL_get_wbio(tls)) {
            BIO_up_ref(SSL_get_wbio(tls));
            SSL_set0_rbio(tls, SSL_get_wbio(tls));
        }
        if (result > 0)
            result = task_wait_fd(stream->fd, (short)result);
        if (result < 0)
            return result;
    }
}

/* Moving bytes from one stream to another without looking at them. */

struct pipe {
    int ends[2];
};

/* splice needs a pipe only while bytes are in flight, so idle connections share this one. */
static struct pipe spare = { { -1, -1 } };

static int pipe_take(struct pipe *out)
{
    *out = spare;
    spare = (struct pipe){ { -1, -1 } };
    if (out->ends[0] >= 0)
        return 0;
    if (pipe2(out->ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    fcntl(out->ends[0], F_SETPIPE_SZ, PIPE_BYTES); /* a smaller one only takes more calls */
    return 0;
}

static void pipe_return(struct pipe *pipe, bool empty)
{
    if (empty && spare.ends[0] < 0) {
        spare = *pipe;
        return;
    }
    fd_drop(&pipe->ends[0]);
    fd_drop(&pipe->ends[1]);
}

static int empty_pipe(int pipe, struct stream *to, size_t len)
{
    while (len > 0) {
        ssize_t moved = splice(pipe, NULL, to->fd, NULL, len, SPLICE_F_NONBLOCK);
        int result = moved >= 0 ? 0 : errno == EAGAIN ? task_wait_fd(to->fd, POLLOUT) : -errno;
        if (result < 0)
            return result;
        len -= moved > 0 ? (size_t)moved : 0;
        to->active = true;
    }
    return 0;
}

static void wake_at(const struct stream *stream, int bytes)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

/* In a fast bulk transfer, waking for each packet costs more than moving it. A flow that
 * cannot fill a batch in time goes back to waking at once. */
static int await_batch(struct stream *from)
{
    struct pollfd batch = { from->fd, POLLIN, 0 };
    wake_at(from, BATCH_BYTES);
    int result = task_poll(&batch, 1, BATCH_MS);
    wake_at(from, 1);
    if (!batch.revents)
        from->run = 0;
    return result;
}

/* These two return how many bytes they moved, which may be none, or a negative errno. */
static ssize_t splice_some(struct stream *from, struct stream *to, size_t most)
{
    struct pipe pipe;
    int result = task_share();
    if (result < 0 || (result = pipe_take(&pipe)) < 0)
        return result;
    ssize_t len = splice(from->fd, NULL, pipe.ends[1], NULL, most, SPLICE_F_NONBLOCK);
    result = len > 0 ? empty_pipe(pipe.ends[0], to, (size_t)len) : len == 0 ? -ENODATA : -errno;
    pipe_return(&pipe, len <= 0 || result == 0);
    if (len > 0) {
        from->run += (size_t)len;
        if (result == 0 && from->run >= BULK_BYTES && len < BATCH_BYTES && (size_t)len < most)
            result = await_batch(from);
        return result < 0 ? result : len;
    }
    if (result == -EAGAIN)
        return task_wait_fd(from->fd, POLLIN);
    from->ended = true;
    from->broken |= len < 0;
    return result;
}

static ssize_t copy_some(struct stream *from, struct stream *to, size_t most)
{
    size_t len = stream_held(from) < most ? stream_held(from) : most;
    if (len == 0)
        return stream_fill(from);
    int result = stream_write(to, stream_bytes(from), len);
    stream_use(from, len);
    return result < 0 ? result : (ssize_t)len;
}

int stream_pump(struct stream *from, struct stream *to, uint64_t count)
{
    for (uint64_t left = count; left > 0;) {
        bool in_kernel = !from->tls && !to->tls && !from->ended && stream_held(from) == 0;
        if (in_kernel) {
            buf_free(&from->in);
            from->at = 0;
        }
        ssize_t moved =
            (in_kernel ? splice_some : copy_some)(from, to, left < PIPE_BYTES ? left : PIPE_BYTES);
        if (moved < 0)
            return moved == -ENODATA && count == STREAM_TO_END ? 0 : (int)moved;
        left -= (uint64_t)moved;
    }
    return 0;
}

struct direction {
    struct stream *from, *to;
    struct task *relay;
};

/* A reset is passed on as a reset. A failed write ends only this direction: the other may still
 * hold the answer that explains it. */
static void run_direction(void *argument)
{
    struct direction *way = argument;
    int result = stream_pump(way->from, way->to, STREAM_TO_END);
    if (result == 0) {
        way->to->ragged |= way->from->ragged;
        stream_finish(way->to);
    } else if (way->from->broken || result == -EMFILE || result == -ENFILE) {
        way->to->broken = true;
        task_cancel(way->relay);
    }
}

void stream_relay(struct stream *a, struct stream *b)
{
    struct direction out = { a, b, task_self() }, back = { b, a, task_self() };
    task_limit(0);
    /* What the client has said is usually held already, and should leave first. */
    AUTO_TASK struct task *other = task_start(run_direction, &out);
    run_direction(&back);
    task_join(other);
}
