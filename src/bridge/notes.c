#include "bridge/notes.h"

#include "base/fd.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    THREAD_STACK = 256 << 10
};

union one_right {
    struct cmsghdr head;
    char space[CMSG_SPACE(sizeof(int))];
};

int stream_send(int channel, const void *bytes, size_t len, int stream)
{
    union one_right control = { .head = { CMSG_LEN(sizeof stream), SOL_SOCKET, SCM_RIGHTS } };
    memcpy(CMSG_DATA(&control.head), &stream, sizeof stream);
    struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, len },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = stream < 0 ? 0 : sizeof control };
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int note_send(int channel, const struct note *note, int stream)
{
    return stream_send(channel, note, offsetof(struct note, bytes) + note->len, stream);
}

bool note_receive(int channel, struct note *note, int *stream)
{
    union one_right control = { 0 };
    struct iovec bytes = { note, sizeof *note };
    struct msghdr message = { .msg_iov = &bytes,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof *stream) };
    ssize_t len = TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC));
    *stream = -1;
    if (len > 0 && message.msg_controllen > 0)
        memcpy(stream, CMSG_DATA(&control.head), sizeof *stream);
    if (len >= (ssize_t)offsetof(struct note, bytes) &&
        (size_t)len == offsetof(struct note, bytes) + note->len)
        return true;
    fd_drop(stream);
    return false;
}

int note_open_stream(int channel, enum note_kind kind)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_FD int ours = ends[0], theirs = ends[1];
    int result = note_send(channel, &(struct note){ .kind = kind }, theirs);
    return result < 0 ? result : fd_move(&ours);
}

bool stream_read(int stream, void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(stream, (char *)bytes + done, len - done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

int stream_copy(int from, int to)
{
    char bytes[1 << 16];
    for (;;) {
        ssize_t len = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes));
        if (len < 0 && errno == EAGAIN) { /* the caller's streams may be non-blocking */
            poll(&(struct pollfd){ from, POLLIN, 0 }, 1, -1);
            continue;
        }
        if (len <= 0)
            return len < 0 ? -errno : 0;
        int result = fd_write_waiting(to, bytes, (size_t)len);
        if (result < 0)
            return result;
    }
}

int stream_connect(int socket, int node)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    memcpy(address.sun_path, fd_full_name(node).text, sizeof(struct fd_name));
    return connect(socket, (struct sockaddr *)&address, sizeof address);
}

bool stream_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return errno == 0;
}
