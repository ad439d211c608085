#include "sandbox/proxy_link.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "ipc/message.h"
#include "ipc/proxy_config.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void proxy_link_init(struct proxy_link *link, const struct policy *policy, int broker_channel,
                     int relay_listener, int dns_socket)
{
    *link = (struct proxy_link){
        .policy = policy,
        .broker_channel = broker_channel,
        .relay_listener = relay_listener,
        .dns_socket = dns_socket,
        .http_listener = -1,
        .socks_listener = -1,
        .session_names = -1,
        .vault = -1,
        .control = -1,
    };
}

int proxy_link_program(struct buf *out, struct err *err)
{
    char self[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", self, sizeof self);
    if (len < 0)
        return err_sys(err, "read /proc/self/exe");
    const char *slash = memrchr(self, '/', (size_t)len);
    buf_printf(out, "%.*s/" CORDON_LIBEXEC "/cordon-proxy", slash ? (int)(slash - self) : 0, self);
    return 0;
}

/* In a session of its own, so that Ctrl-C does not reach it, and with none of our variables. */
static int spawn(struct proxy_link *link, int control, struct err *err)
{
    AUTO_BUF struct buf program = { 0 };
    if (proxy_link_program(&program, err) < 0)
        return err_result(err);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, control, PROXY_CONTROL_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    char *argv[] = { "cordon-proxy", NULL }, *envp[] = { NULL };
    errno = posix_spawn(&link->pid, program.data, &actions, &attributes, argv, envp);
    int result = errno ? err_sys(err, "run %s", program.data) : 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static const char *first_set(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return NULL;
}

#define FIRST_SET(...) first_set((const char *const[]){ __VA_ARGS__, NULL })

static int send_config(const struct proxy_link *link, struct err *err)
{
    struct proxy_config config = {
        .policy = *link->policy,
        .http_proxy = FIRST_SET("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
        .https_proxy = FIRST_SET("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY",
                                 "all_proxy", "ALL_PROXY"),
        .no_proxy = FIRST_SET("no_proxy", "NO_PROXY"),
    };
    AUTO_FD int file = proxy_config_write(&config, err);
    if (file < 0)
        return file;
    struct message policy = { MSG_CONFIG, .fds = { file, link->vault },
                              .fd_count = link->vault < 0 ? 1 : 2 };
    const int doors[DOOR_COUNT] = {
        [DOOR_BROKER] = link->broker_channel, [DOOR_RELAY] = link->relay_listener,
        [DOOR_DNS] = link->dns_socket,        [DOOR_NAMES] = link->session_names,
        [DOOR_HTTP] = link->http_listener,    [DOOR_SOCKS] = link->socks_listener,
    };
    struct message serve = { .type = MSG_SERVE };
    for (size_t door = 0; door < DOOR_COUNT && serve.fd_count < MESSAGE_FDS; door++) {
        if (doors[door] >= 0) {
            serve.num[serve.fd_count] = door;
            serve.fds[serve.fd_count++] = doors[door];
        }
    }
    if (message_send(link->control, &policy) < 0 || message_send(link->control, &serve) < 0)
        return err_sys(err, "send the proxy its policy");
    return 0;
}

static int start(struct proxy_link *link, struct err *err)
{
    int ends[2];
    if (message_pair(ends, err) < 0)
        return err_result(err);
    link->control = ends[0];
    AUTO_FD int theirs = ends[1];
    if (send_config(link, err) < 0)
        return err_result(err);
    return spawn(link, theirs, err);
}

/* From here on only the proxy holds these, so its end fails connects and lookups at once. */
static void let_go(struct proxy_link *link)
{
    fd_drop(&link->broker_channel);
    fd_drop(&link->relay_listener);
    fd_drop(&link->dns_socket);
    fd_drop(&link->http_listener);
    fd_drop(&link->socks_listener);
    fd_drop(&link->session_names);
    fd_drop(&link->vault);
}

static void stop(struct proxy_link *link)
{
    fd_drop(&link->control);
    if (link->pid > 0) {
        kill(link->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(link->pid, NULL, 0));
    }
    link->pid = 0;
}

/* Returns false once the proxy has gone. */
static bool receive(struct proxy_link *link, const struct proxy_sink *sink)
{
    struct message message;
    struct message_space space;
    if (message_receive(link->control, &message, &space) <= 0)
        return false;
    message_close_fds(&message);
    if (message.type == MSG_DENIAL) {
        struct denial denial = message_denial(&message);
        sink->denial(sink->context, &denial);
    } else if (message.type == MSG_NOTICE) {
        sink->notice(sink->context, message.text[0]);
    }
    return true;
}

size_t proxy_link_poll_fds(const struct proxy_link *link, struct pollfd *fds, size_t max)
{
    const int watched[] = { link->control, link->broker_channel, link->dns_socket,
                            link->http_listener, link->socks_listener };
    size_t count = 0;
    for (size_t i = 0; i < COUNT(watched) && count < max; i++)
        if (watched[i] >= 0)
            fds[count++] = (struct pollfd){ .fd = watched[i], .events = POLLIN };
    return count;
}

/* A closed channel is readable too, and must not cost a run that used no network a proxy. */
static bool has_request(int fd)
{
    return recv(fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT | MSG_TRUNC) != 0;
}

static void on_first_use(struct proxy_link *link, int fd, const struct proxy_sink *sink)
{
    struct err err;
    if ((fd != link->broker_channel || has_request(fd)) && start(link, &err) < 0) {
        err_prefix(&err, "there is no network, because the proxy did not start");
        sink->notice(sink->context, err.text);
        stop(link);
    }
    let_go(link);
}

void proxy_link_handle(struct proxy_link *link, const struct pollfd *fds, size_t count,
                       const struct proxy_sink *sink)
{
    size_t i = 0;
    while (i < count && !fds[i].revents)
        i++;
    if (i == count)
        return;
    if (link->control < 0) {
        on_first_use(link, fds[i].fd, sink);
    } else if (!receive(link, sink)) {
        sink->notice(sink->context, "the proxy ended early, so the command lost its network");
        stop(link);
    }
}

void proxy_link_finish(struct proxy_link *link, const struct proxy_sink *sink)
{
    let_go(link);
    if (link->control < 0)
        return;
    shutdown(link->control, SHUT_WR);
    time_t deadline = time(NULL) + PROXY_DRAIN_SECONDS + 1;
    struct pollfd control = { .fd = link->control, .events = POLLIN };
    while (time(NULL) <= deadline)
        if (poll(&control, 1, 1000) > 0 && !receive(link, sink))
            break;
    stop(link);
}
