#include "broker/net/inet_proxy.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/thread.h"
#include "ipc/lender.h"
#include "ipc/message.h"
#include "ipc/proxy_config.h"

#include <errno.h>
#include <pthread.h>

/* Shared with the thread that reads the answers. */
struct inet {
    struct broker *broker;
    pthread_mutex_t mutex;
    bool closed;
    int lender; /* -1 until it is needed */
    uint64_t waiting[4096];
    size_t count;
};

static int enlist(struct inet *inet, uint64_t id)
{
    pthread_mutex_lock(&inet->mutex);
    int result = 0;
    if (inet->closed)
        result = -ENETUNREACH;
    else if (inet->count == COUNT(inet->waiting))
        result = -EAGAIN;
    else
        inet->waiting[inet->count++] = id;
    pthread_mutex_unlock(&inet->mutex);
    return result;
}

/* The proxy may answer only the calls that it was given, and only with an errno. */
static void answer(struct inet *inet, uint64_t id, uint64_t error)
{
    pthread_mutex_lock(&inet->mutex);
    for (size_t i = 0; i < inet->count; i++)
        if (inet->waiting[i] == id) {
            inet->waiting[i] = inet->waiting[--inet->count];
            call_answer(inet->broker, id, error <= EHWPOISON ? -(int)error : -EIO);
            break;
        }
    pthread_mutex_unlock(&inet->mutex);
}

static void *read_answers(void *argument)
{
    struct inet *inet = argument;
    struct message message;
    struct message_space space;
    while (message_receive(inet->broker->config.proxy, &message, &space) > 0) {
        message_close_fds(&message);
        if (message.type == MSG_CALL_DONE)
            answer(inet, message.call.id, message.call.error);
    }
    pthread_mutex_lock(&inet->mutex);
    inet->closed = true;
    while (inet->count > 0)
        call_answer(inet->broker, inet->waiting[--inet->count], -ENETUNREACH);
    pthread_mutex_unlock(&inet->mutex);
    return NULL;
}

static struct inet *inet_of(struct broker *broker)
{
    if (broker->inet)
        return broker->inet;
    struct inet *inet = broker->inet = arena_new(&broker->arena, struct inet);
    inet->broker = broker;
    inet->lender = -1;
    pthread_mutex_init(&inet->mutex, NULL);
    if (thread_start_detached(read_answers, inet) < 0)
        inet->closed = true;
    return inet;
}

/* To leave a connect in progress, the proxy needs sockets in the command's network. */
static int start_lending(struct inet *inet)
{
    int ends[2];
    if (inet->lender >= 0)
        return 0;
    if (message_pair(ends, &(struct err){ 0 }) < 0)
        return -ENOBUFS;
    AUTO_FD int theirs = ends[0];
    inet->lender = ends[1];
    if (thread_start_detached(lender_serve, &inet->lender) < 0) {
        fd_drop(&inet->lender);
        return -ENOBUFS;
    }
    message_send(inet->broker->config.proxy,
                 &(struct message){ MSG_LENDER, .fds = { theirs }, .fd_count = 1 });
    return 0;
}

static int hand_over(const struct call *call, const struct message *message)
{
    struct broker *broker = call->broker;
    int result = enlist(inet_of(broker), call->id);
    if (result < 0)
        return result;
    if (message_send(broker->config.proxy, message) < 0)
        answer(broker->inet, call->id, message->type == MSG_CONNECT ? ENETUNREACH : 0);
    return CALL_ANSWERED;
}

bool inet_proxy_is_at(const struct address *address, uint16_t port)
{
    struct address proxy;
    return (port == PROXY_HTTP_PORT || port == PROXY_SOCKS_PORT) &&
           address_parse(PROXY_ADDRESS, &proxy) && address_equal(address, &proxy);
}

/* A client of the HTTP proxy has named no host yet, so there is no verdict to wait for. */
static int take_shortcut(const struct socket_call *request)
{
    struct address address;
    union socket_address place;
    address_parse(PROXY_SHORTCUT_ADDRESS, &address);
    socklen_t size = address_to_socket(&address, PROXY_RELAY_PORT, request->domain, &place);
    proxy_leg_tune(request->socket);
    return connect(request->socket, &place.any, size) < 0 ? -errno : 0;
}

int inet_proxy_connect(const struct socket_call *request, const struct address *address,
                       uint16_t port)
{
    bool blocks = socket_call_blocks(request);
    if (!blocks && port == PROXY_HTTP_PORT && inet_proxy_is_at(address, port) &&
        !call_has(request->call, TRAIT_HOST_VIEW | TRAIT_SESSION | TRAIT_HOST_SOCKET))
        return take_shortcut(request);
    if (!blocks && start_lending(inet_of(request->call->broker)) < 0)
        return -ENOBUFS;
    char text[ADDRESS_TEXT_SIZE];
    address_format(address, text);
    struct stat st;
    if (fstat(request->socket, &st) < 0)
        return -errno;
    return hand_over(request->call,
                     &(struct message){ MSG_CONNECT,
                                        .connect = { request->call->id, port, blocks, st.st_ino },
                                        .text = text, .fds = { request->socket }, .fd_count = 1 });
}

int inet_proxy_publish(const struct socket_call *request)
{
    union socket_address place = { 0 };
    uint16_t port;
    getsockname(request->socket, &place.any, &(socklen_t){ sizeof place });
    address_from_socket(&place.any, &port);
    int result = hand_over(
        request->call,
        &(struct message){ MSG_LISTENING, .call = { .id = request->call->id, .port = port } });
    return result == CALL_ANSWERED ? result : 0; /* it listens, with a proxy or without */
}
