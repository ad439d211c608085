/* cordon-proxy: the sandbox's only way to the network. The supervisor starts it on first use. */
#include "base/fd.h"
#include "ipc/doors.h"
#include "proxy/admit.h"
#include "proxy/confine.h"
#include "proxy/dns/hosts_file.h"
#include "proxy/dns/names.h"
#include "proxy/dns/resolver.h"
#include "proxy/dns/stub.h"
#include "proxy/http/http_server.h"
#include "proxy/http/spool.h"
#include "proxy/intercept.h"
#include "proxy/publish.h"
#include "proxy/socks_server.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/tls.h"
#include "proxy/upstream.h"

#include <errno.h>
#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    DRAIN_CHECK_MS = 2,
    LINGER_CHECK_MS = 200,
    HEAP_KEPT_BYTES = 32 << 20, /* more than an HTTP/2 stream may have waiting */
};

static int expect(int control, enum message_type type, struct message *out, struct err *err)
{
    struct message_space space;
    if (message_expect(control, type, out, &space) <= 0)
        return err_set(err, EPROTO, "cordon starts this program itself");
    return 0;
}

static int receive_setup(struct proxy *proxy, struct doors *doors, struct err *err)
{
    struct message config, serve;
    if (expect(proxy->control, MSG_CONFIG, &config, err) < 0 ||
        expect(proxy->control, MSG_SERVE, &serve, err) < 0 ||
        proxy_config_read(&proxy->arena, config.fds[0], &proxy->config, err) < 0 ||
        (config.fd_count > 1 && vault_read(&proxy->arena, config.fds[1], &proxy->vault, err) < 0))
        return err_result(err);
    message_close_fds(&config);
    doors_take(&serve, doors);
    return 0;
}

/* Everything that reads a file is here, and nothing here reads a byte from the command. */
static int prepare(struct proxy *proxy, struct err *err)
{
    struct doors given = doors_none();
    const int *doors = given.fds;
    if (receive_setup(proxy, &given, err) < 0 || names_init(proxy, doors[DOOR_NAMES], err) < 0 ||
        resolver_init(proxy, err) < 0 || tls_init(proxy, err) < 0)
        return err_result(err);
    admit_init(proxy);
    conns_init(proxy);
    hosts_file_init(proxy);
    spool_init(proxy);
    upstreams_init(proxy);
    stub_init(proxy, doors[DOOR_DNS]);
    publish_init(proxy, &given);
    if (doors[DOOR_RELAY] >= 0)
        intercept_init(proxy, doors[DOOR_BROKER], doors[DOOR_RELAY]);
    if (doors[DOOR_HTTP] >= 0)
        conn_listen(proxy, doors[DOOR_HTTP], http_serve_proxy);
    if (doors[DOOR_SOCKS] >= 0)
        conn_listen(proxy, doors[DOOR_SOCKS], socks_serve);
#ifdef __SANITIZE_ADDRESS__
    if (doors[DOOR_NAMES] < 0) /* for its reports; a session's proxy would hold the stream open */
        return 0;
#endif
    dup2(STDIN_FILENO, STDERR_FILENO); /* /dev/null, in place of what may be the user's terminal */
    return 0;
}

/* For later connections. What the command was started with, such as its authority, stays. */
static int replace_rules(struct proxy *proxy, int file)
{
    struct policy *policy = &proxy->config.policy;
    struct proxy_config fresh;
    if (proxy_config_read(&proxy->arena, file, &fresh, &(struct err){ 0 }) < 0)
        return -1;
    fresh.policy.net.tls.terminate = policy->net.tls.terminate;
    policy->net = fresh.policy.net;
    memcpy(policy->credentials.sigv4_passes, fresh.policy.credentials.sigv4_passes,
           sizeof policy->credentials.sigv4_passes);
    return 0;
}

/* The connections that are left belong to the session's other commands. */
static void outlast_command(struct proxy *proxy)
{
    publish_stop(proxy);
    stub_stop(proxy);
    conns_unlisten_all(proxy);
    shutdown(proxy->control, SHUT_RDWR);
    task_limit(0);
    while (conns_have_clients(proxy) && task_poll(NULL, 0, LINGER_CHECK_MS) == 0)
        continue;
}

/* Serves until the command has ended, and then until what it wrote has left. */
static void follow_supervisor(void *argument)
{
    struct proxy *proxy = argument;
    struct message message;
    struct message_space space;
    while (task_wait_fd(proxy->control, POLLIN) == 0 &&
           message_receive(proxy->control, &message, &space) > 0) {
        if (message.type == MSG_ANSWER)
            admit_answer(proxy, (enum host_answer)message.answer);
        else if (message.type == MSG_RESOLVER)
            resolver_update(proxy, message.fds[0]);
        else if (message.type == MSG_CONFIG && replace_rules(proxy, message.fds[0]) < 0)
            _exit(EXIT_FAILURE);
        message_close_fds(&message);
    }
    admit_stop_asking(proxy);
    task_limit(PROXY_DRAIN_SECONDS * 1000);
    for (int ms = 0; task_poll(NULL, 0, ms) == 0 && conns_sending(proxy);)
        ms = DRAIN_CHECK_MS;
    if (proxy->config.is_shared)
        outlast_command(proxy);
    event_base_loopexit(task_loop(), NULL);
}

int main(void)
{
    static struct proxy proxy = { .control = HELPER_CHANNEL_FD };
    prctl(PR_SET_DUMPABLE, 0); /* before any secret is read */
    closefrom(HELPER_CHANNEL_FD + 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Buffers come and go with every read, and must not cost a system call each time. */
    mallopt(M_MMAP_THRESHOLD, HEAP_KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT_BYTES);

    struct err err;
    if (prepare(&proxy, &err) < 0 || confine_proxy(&err) < 0) {
        struct message notice = { MSG_REMARK, .text = err.text };
        if (message_send(proxy.control, &notice) < 0)
            fprintf(stderr, "cordon-proxy: %s\n", err.text);
        return EXIT_CANNOT_START;
    }
    task_detach(follow_supervisor, &proxy);
    _exit(event_base_dispatch(task_loop()) < 0);
}
