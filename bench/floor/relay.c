/* relay: the least that a process between two sockets can do. It looks at nothing. */
#include "floor.h"

#include "base/fd.h"
#include "base/kernel.h"
#include "base/thread.h"
#include "broker/call.h"
#include "ipc/proxy_config.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 1 << 20
};

static struct sockaddr_in place(const char *address, const char *port)
{
    return (struct sockaddr_in){ AF_INET, htons((uint16_t)strtoul(port, NULL, 10)),
                                 .sin_addr = { inet_addr(address) } };
}

static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return fd;
}

static int through[2];

/* Also makes the pipe that `pump` needs. */
static int start_listening(struct sockaddr_in *near)
{
    AUTO_FD int fd = open_socket();
    proxy_leg_tune(fd);
    if (bind(fd, (struct sockaddr *)near, sizeof *near) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)near, &(socklen_t){ sizeof *near }) < 0 ||
        pipe2(through, O_CLOEXEC) < 0)
        return -1;
    fcntl(through[0], F_SETPIPE_SZ, PIPE_BYTES);
    return fd_move(&fd);
}

/* Until either end closes. */
static void pump(int client, int server)
{
    struct pollfd ends[] = { { client, POLLIN, 0 }, { server, POLLIN, 0 } };
    while (poll(ends, 2, -1) > 0) {
        size_t from = ends[1].revents != 0;
        ssize_t left = splice(ends[from].fd, NULL, through[1], NULL, PIPE_BYTES, 0);
        if (left <= 0)
            return;
        for (ssize_t moved; left > 0; left -= moved)
            if ((moved = splice(through[0], NULL, ends[!from].fd, NULL, (size_t)left, 0)) <= 0)
                _exit(1); /* the pipe would pass the rest to the next client */
    }
}

int floor_relay(char **argv)
{
    if (!argv[1] || !argv[2])
        return 2;
    struct sockaddr_in near = place(argv[0], argv[1]), far = place(argv[0], argv[2]);
    AUTO_FD int listener = start_listening(&near);
    if (listener < 0)
        return 1;
    for (;;) {
        AUTO_FD int server = open_socket();
        AUTO_FD int client = accept(listener, NULL, NULL);
        if (client < 0 || connect(server, (struct sockaddr *)&far, sizeof far) < 0)
            return 1;
        pump(client, server);
    }
}

static struct {
    struct sockaddr_in near;
    int listener;
    int pairs[2]; /* a pipe of descriptor numbers, from the broker to the thread that pumps */
} proxy;

static void *pump_pairs(void *unused)
{
    for (int pair[2]; read(proxy.pairs[0], pair, sizeof pair) == sizeof pair;) {
        pump(pair[0], pair[1]);
        close(pair[0]);
        close(pair[1]);
    }
    return unused;
}

/* The broker dials by itself, which saves the two wake-ups that a confined proxy costs. */
static int dial(const struct call *call, const unsigned long long *args)
{
    struct sockaddr_in far;
    if (call->nr != SYS_connect || call_read(call, args[1], &far, sizeof far) < 0 ||
        far.sin_family != AF_INET)
        return CALL_CONTINUE;
    AUTO_FD int theirs = call_copy_fd(call, (int)args[0]);
    AUTO_FD int server = open_socket();
    if (theirs < 0)
        return theirs;
    if (connect(server, (struct sockaddr *)&far, sizeof far) < 0)
        return -errno;
    int result = connect(theirs, (struct sockaddr *)&proxy.near, sizeof proxy.near) ? -errno : 0;
    if (result < 0 && result != -EINPROGRESS)
        return result;
    int pair[] = { accept4(proxy.listener, NULL, NULL, SOCK_CLOEXEC), fd_move(&server) };
    return write(proxy.pairs[1], pair, sizeof pair) < 0 ? -errno : result;
}

int floor_blind_proxy(char **argv)
{
    proxy.near = place("127.0.0.1", "0");
    proxy.listener = start_listening(&proxy.near);
    if (proxy.listener < 0 || pipe2(proxy.pairs, O_CLOEXEC) < 0 ||
        thread_start_detached(pump_pairs, NULL) < 0)
        return 1;
    return floor_broker(argv, dial);
}
