/* relay: the least that a process between two sockets can do. It looks at nothing. */
#include "floor.h"

#include "base/fd.h"

#include <arpa/inet.h>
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

/* Until either end closes. */
static void pump(int client, int server, const int through[2])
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
    AUTO_FD int listener = open_socket();
    int through[2];
    if (bind(listener, (struct sockaddr *)&near, sizeof near) < 0 ||
        listen(listener, SOMAXCONN) < 0 || pipe(through) < 0)
        return 1;
    fcntl(through[0], F_SETPIPE_SZ, PIPE_BYTES);
    for (;;) {
        AUTO_FD int server = open_socket();
        AUTO_FD int client = accept(listener, NULL, NULL);
        if (client < 0 || connect(server, (struct sockaddr *)&far, sizeof far) < 0)
            return 1;
        pump(client, server, through);
    }
}
