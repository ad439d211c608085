#include "supervisor/proxy_link.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "ipc/proxy_config.h"
#include "supervisor/caller.h"
#include "supervisor/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_LOOK_NS = 50 * 1000 * 1000, /* a command that ends sooner has served nobody */
    ABSENCE_MS = 10 * 60 * 1000,      /* whoever let one question pass is not there for the next */
};

void proxy_link_init(struct proxy_link *link, const struct plan *plan,
                     const struct sandbox_request *request, const struct message *network)
{
    *link = (struct proxy_link){ plan,
                                 request,
                                 &plan->policy,
                                 doors_none(),
                                 .timer = -1,
                                 .control = -1,
                                 .files = { plan, request, .channel = -1 } };
    doors_take(network, &link->doors);
    if (link->doors.fds[DOOR_INSIDE] >= 0 && !plan_has(plan, TRAIT_BROKER)) {
        link->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        timerfd_settime(link->timer, 0, &(struct itimerspec){ .it_value.tv_nsec = FIRST_LOOK_NS },
                        NULL);
    }
}

void proxy_link_take_questions(struct proxy_link *link, struct message message,
                               struct report *report)
{
    if (link->plan && link->files.channel < 0 && message.fd_count == 1) {
        link->files.channel = message.fds[0];
        link->files.report = report;
    } else {
        message_close_fds(&message);
    }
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

/* Without a broker, nothing says which of a session's commands made a connection. */
static bool is_shared(const struct proxy_link *link)
{
    return plan_has(link->plan, TRAIT_SESSION) && !plan_has(link->plan, TRAIT_BROKER);
}

static int send_config(const struct proxy_link *link, int vault, struct err *err)
{
    bool learns = link->request->learns;
    struct proxy_config config = {
        .policy = *link->policy,
        .can_ask = learns || link->policy->net.ask_program || question_has_person(link->policy),
        .learns = learns,
        .repeats_hosts = link->request->follower != NULL,
        .is_shared = is_shared(link),
        .is_on_host = plan_has(link->plan, TRAIT_HOST_VIEW),
        .http_proxy = FIRST_SET("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
        .https_proxy = FIRST_SET("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY",
                                 "all_proxy", "ALL_PROXY"),
        .no_proxy = FIRST_SET("no_proxy", "NO_PROXY"),
    };
    /* These modes refuse only in order to spare a question. */
    if (learns && (config.policy.mode == MODE_AUTO || config.policy.mode == MODE_BYPASS))
        config.policy.mode = MODE_DEFAULT;
    AUTO_FD int file = proxy_config_write(&config, err);
    if (file < 0)
        return file;
    struct message message = { MSG_CONFIG, .fds = { file, vault }, .fd_count = vault < 0 ? 1 : 2 };
    return message_send(link->control, &message) < 0 ? err_sys(err, "send the proxy its policy")
                                                     : 0;
}

int proxy_link_update(struct proxy_link *link, const struct policy *policy, struct err *err)
{
    link->policy = policy;
    return link->control < 0 ? 0 : send_config(link, -1, err);
}

static int start(struct proxy_link *link, struct err *err)
{
    int ends[2];
    if (message_pair(ends, err) < 0)
        return err_result(err);
    link->control = ends[0];
    AUTO_FD int theirs = ends[1];
    if (send_config(link, link->plan->vault, err) < 0)
        return err_result(err);
    if (doors_send(link->control, MSG_SERVE, &link->doors) < 0)
        return err_sys(err, "send the proxy its sockets");
    return helper_spawn("cordon-proxy", theirs, (const char *[]){ NULL }, &link->pid, err);
}

/* From here on only the proxy holds these, so its end fails connects and lookups at once. */
static void let_go(struct proxy_link *link)
{
    doors_close(&link->doors);
    fd_drop(&link->timer);
}

static void stop(struct proxy_link *link)
{
    if (!link->is_about_file)
        question_end(&link->question);
    fd_drop(&link->control);
    if (link->pid > 0) {
        kill(link->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(link->pid, NULL, 0));
    }
    link->pid = 0;
}

static void answer(const struct proxy_link *link, enum host_answer answer)
{
    message_send(link->control, &(struct message){ MSG_ANSWER, .answer = answer });
}

/* Returns whether the policy could have this question. */
static bool read_topic(const struct proxy_link *link, const struct message *message,
                       struct host_topic *out)
{
    const struct policy *policy = link->policy;
    *out = (struct host_topic){
        .port = (uint16_t)message->question.port,
        .request = message->asked.request,
        .rule = message->asked.rule,
        .session = message->question.can_last ? link->request->session : NULL,
    };
    if (!host_parse(message->text, strlen(message->text), &out->host))
        return false;
    struct decision decision = policy_decide_host(policy, &out->host, out->port);
    if (*out->request)
        return decision.verdict != VERDICT_DENY &&
               policy_find_request_rule(policy, &out->host, out->port);
    out->can_save = decision.liftable;
    return decision.verdict == VERDICT_ASK;
}

/* `host` is NULL for a question about a file. */
static bool put_question(struct proxy_link *link, const struct topic *topic,
                         const struct host_topic *host, const struct proxy_sink *sink)
{
    struct err err;
    link->subject = topic->question;
    link->is_about_file = !host;
    if (question_start(&link->question, link->policy, topic, host, sink->pause_terminal,
                       sink->context, &err) == 0)
        return true;
    report_notice(sink->report, "nobody was asked \"%s\": %s", topic->question, err.text);
    return false;
}

static void ask(struct proxy_link *link, const struct message *message,
                const struct proxy_sink *sink)
{
    struct arena *arena = link->plan->arena;
    struct host_topic host;
    if (link->question.pid || clock_ms() < link->absent_until ||
        !read_topic(link, message, &host)) {
        answer(link, ANSWER_NOBODY);
        return;
    }
    char name[HOST_PORT_TEXT_SIZE];
    host_port_format(&host.host, 0, name);
    link->host_to_save = host.can_save ? arena_strdup(arena, name) : NULL;
    host.program = caller_find(arena, *sink->proc, message->question.inode,
                               (uint16_t)message->question.from_port);
    struct topic topic = question_about_host(arena, link->policy, sink->report->line, &host);
    if (!put_question(link, &topic, &host, sink))
        answer(link, ANSWER_NOBODY);
}

static void learn(const struct message *message, struct report *report)
{
    struct host host;
    char entry[HOST_PORT_TEXT_SIZE];
    uint16_t port = (uint16_t)message->question.port;
    if (!host_parse(message->asked.host, strlen(message->asked.host), &host))
        return;
    host_port_format(&host, port == 80 || port == 443 ? 0 : port, entry);
    bool is_unlisted = !*message->asked.rule && !*message->asked.request;
    report_learned(report, is_unlisted ? "domain" : "ask",
                   *message->asked.rule ? message->asked.rule : entry);
}

static void ask_about_file(struct proxy_link *link, const struct proxy_sink *sink)
{
    struct topic topic;
    if (file_ask_receive(&link->files, &topic) && !put_question(link, &topic, NULL, sink))
        file_ask_conclude(&link->files, RESPONSE_NONE);
}

void proxy_link_save_answers(struct proxy_link *link)
{
    vec_each (host, &link->unsaved)
        if (link->request->save_host)
            link->request->save_host(link->request->context, *host);
    link->unsaved.len = 0;
}

static enum response end_question(struct proxy_link *link, const struct proxy_sink *sink)
{
    if (question_has_expired(&link->question) && !link->policy->net.ask_program)
        link->absent_until = clock_ms() + ABSENCE_MS;
    enum response response = question_end(&link->question);
    sink->report->responses.counts[response]++;
    if (response == RESPONSE_NONE)
        report_notice(sink->report, "there was no answer to \"%s\"", link->subject);
    if (response == RESPONSE_NO && link->is_about_file)
        report_notice(sink->report, "the user said no to \"%s\"", link->subject);
    return response;
}

static void conclude(struct proxy_link *link, const struct proxy_sink *sink)
{
    static const enum host_answer answers[] = {
        [RESPONSE_ONCE] = ANSWER_ONCE,      [RESPONSE_SESSION] = ANSWER_SESSION,
        [RESPONSE_ALWAYS] = ANSWER_SESSION, [RESPONSE_NO] = ANSWER_NO,
        [RESPONSE_NONE] = ANSWER_NOBODY,
    };
    enum response response = end_question(link, sink);
    if (link->is_about_file) {
        file_ask_conclude(&link->files, response);
        return;
    }
    if (response == RESPONSE_ALWAYS && link->host_to_save)
        vec_push(link->plan->arena, &link->unsaved, link->host_to_save);
    if (plan_has(link->plan, TRAIT_BROKER))
        proxy_link_save_answers(link);
    answer(link, answers[response]);
}

static void send_resolv_conf(const struct proxy_link *link)
{
    AUTO_FD int file = open("/etc/resolv.conf", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    message_send(link->control,
                 &(struct message){ MSG_RESOLVER, .fds = { file }, .fd_count = file >= 0 });
}

/* Returns false once the proxy has gone. */
static bool receive(struct proxy_link *link, bool may_ask, const struct proxy_sink *sink)
{
    struct message message;
    struct message_space space;
    if (message_receive(link->control, &message, &space) <= 0)
        return false;
    message_close_fds(&message);
    if (message.type == MSG_DENIAL) {
        struct denial denial = message_denial(&message);
        sink->denial(sink->context, &denial);
    } else if (message.type == MSG_REMARK) {
        sink->notice(sink->context, message.text);
    } else if (message.type == MSG_RESOLVER) {
        send_resolv_conf(link);
    } else if (message.type == MSG_REACHED) {
        report_host(sink->report, message.text);
    } else if (message.type == MSG_ASK && message.question.is_learned) {
        learn(&message, sink->report);
    } else if (message.type == MSG_ASK && may_ask) {
        ask(link, &message, sink);
    }
    return true;
}

/* One question is open at a time, so meanwhile the other party is not heard. */
static int heard_proxy(const struct proxy_link *link)
{
    return link->question.pid && link->is_about_file ? -1 : link->control;
}

size_t proxy_link_poll_fds(const struct proxy_link *link, struct pollfd *fds, size_t max)
{
    const int *doors = link->doors.fds;
    int files = link->has_started && !link->question.pid ? link->files.channel : -1;
    const int watched[] = { heard_proxy(link),  link->timer,
                            doors[DOOR_BROKER], doors[DOOR_RELAY],
                            doors[DOOR_DNS],    doors[DOOR_HTTP],
                            doors[DOOR_SOCKS],  files };
    size_t count = 0;
    for (size_t i = 0; i < COUNT(watched) && count < max; i++)
        if (watched[i] >= 0)
            fds[count++] = (struct pollfd){ .fd = watched[i], .events = POLLIN };
    if (link->question.pid && count + QUESTION_POLLS <= max) {
        question_polls(&link->question, fds + count);
        count += QUESTION_POLLS;
    }
    return count;
}

bool proxy_link_has_terminal(const struct proxy_link *link)
{
    return link->question.pid && link->question.terminal >= 0;
}

/* A closed channel is readable too, and must not cost a run that used no network a proxy. */
static bool is_use(const struct proxy_link *link, int fd)
{
    return fd != link->doors.fds[DOOR_BROKER] ||
           recv(fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT | MSG_TRUNC) != 0;
}

static void on_first_use(struct proxy_link *link, int fd, const struct proxy_sink *sink)
{
    struct err err;
    if (is_use(link, fd) && start(link, &err) < 0) {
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
    if (link->question.pid && i + QUESTION_POLLS >= count) {
        conclude(link, sink);
    } else if (fds[i].fd == link->files.channel) {
        ask_about_file(link, sink);
    } else if (link->control < 0) {
        on_first_use(link, fds[i].fd, sink);
    } else if (!receive(link, true, sink)) {
        sink->notice(sink->context, "the proxy ended early, so the command lost its network");
        stop(link);
    }
}

void proxy_link_collect(struct proxy_link *link, const struct proxy_sink *sink)
{
    struct pollfd control = { .fd = link->control, .events = POLLIN };
    for (int i = 0; i < DENIALS_MAX && poll(&control, 1, 0) > 0 && receive(link, true, sink);)
        i++;
    if (link->question.pid)
        conclude(link, sink);
}

void proxy_link_finish(struct proxy_link *link, const struct proxy_sink *sink)
{
    let_go(link);
    fd_drop(&link->files.channel);
    if (link->question.pid)
        end_question(link, sink);
    if (link->control < 0)
        return;
    shutdown(link->control, SHUT_WR);
    time_t deadline = time(NULL) + PROXY_DRAIN_SECONDS + 1;
    struct pollfd control = { .fd = link->control, .events = POLLIN };
    bool is_done = false;
    while (!is_done && time(NULL) <= deadline)
        is_done = poll(&control, 1, 1000) > 0 && !receive(link, false, sink);
    if (is_done && is_shared(link))
        link->pid = 0; /* it ends by itself, with the other commands' connections */
    stop(link);
}
