#include "supervisor/supervisor.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/title.h"
#include "enter/leftovers.h"
#include "ipc/message.h"
#include "limits/limiter.h"
#include "supervisor/doubles.h"
#include "supervisor/mender.h"
#include "supervisor/proxy_link.h"
#include "supervisor/spawn.h"
#include "supervisor/sweep.h"
#include "supervisor/terminal_relay.h"
#include "supervisor/ticker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFERRALS_MAX = 1000,
};

struct supervisor {
    const struct plan *plan;
    const struct sandbox_request *request;
    struct report *report;
    struct outcome *outcome;
    struct err *err;

    struct spawned init;
    int signals;
    struct terminal terminal;
    struct terminal_relay relay;
    struct proxy_link proxy;
    struct proxy_sink sink;
    struct mender mender;
    struct limiter limiter;
    struct ticker ticker;
    bool has_proxy_link, stop_asked;
    unsigned deferrals;
    int conversation;
    bool in_background;
    const char *why_ended; /* if it was from outside */
    bool lingers;          /* the command has left processes, and a session keeps them */
    enum {
        SETTING_UP,
        RUNNING,
        NOT_STARTED,
        EXITED,
        LOST, /* init went without a word */
    } state;
};

/* What a terminal sends to a whole job goes to the command's group, the rest to its process. */
static const struct {
    int number;
    bool to_group;
} forwarded[] = {
    { SIGINT, true },   { SIGQUIT, true },  { SIGHUP, true },   { SIGTSTP, true },
    { SIGCONT, true },  { SIGWINCH, true }, { SIGTERM, false }, { SIGUSR1, false },
    { SIGUSR2, false }, { SIGALRM, false },
};

static void on_denial(void *context, const struct denial *denial)
{
    struct supervisor *s = context;
    report_denial(s->report, &s->plan->policy, denial);
}

static void on_notice(void *context, const char *text)
{
    report_notice(((struct supervisor *)context)->report, "%s", text);
}

static void on_question(void *context)
{
    relay_yield(&((struct supervisor *)context)->relay);
}

static void send_signal(const struct supervisor *s, int number, bool to_group)
{
    message_send(s->init.channel,
                 &(struct message){ MSG_SIGNAL, .signal = { (uint64_t)number, to_group } });
}

/* Init ends every process once its channel is shut. */
static void end_run(struct supervisor *s, const char *why)
{
    s->conversation = -1;
    s->why_ended = why;
    shutdown(s->init.channel, SHUT_WR);
}

static void forward_signal(struct supervisor *s)
{
    struct signalfd_siginfo info;
    if (read(s->signals, &info, sizeof info) <= 0)
        return;
    if (info.ssi_signo == SANDBOX_STEER_SIGNAL && info.ssi_int == STEER_STOP)
        end_run(s, "the command was ended by cordon session stop");
    else if (info.ssi_signo == SANDBOX_STEER_SIGNAL)
        ticker_tick(&s->ticker, true);
    s->stop_asked |= info.ssi_signo == SIGTSTP;
    /* The relay resizes the command's terminal, which then tells the command itself. */
    if (info.ssi_signo == SIGWINCH && s->relay.running)
        return;
    for (size_t i = 0; i < COUNT(forwarded); i++)
        if (forwarded[i].number == (int)info.ssi_signo)
            send_signal(s, forwarded[i].number, forwarded[i].to_group);
}

static void take_network(struct supervisor *s, const struct message *message)
{
    proxy_link_init(&s->proxy, s->plan, s->request, message);
    s->proxy.doors.fds[DOOR_BROKER] = fd_move(&s->init.proxy_channel);
    s->proxy.doors.fds[DOOR_NAMES] = fd_move(&s->init.session.names);
    s->has_proxy_link = true;
    s->ticker.proxy = &s->proxy;
}

static void on_started(struct supervisor *s, const struct message *message)
{
    s->state = RUNNING;
    s->proxy.has_started = true;
    ticker_start(&s->ticker);
    if (s->request->confinement)
        *s->request->confinement = plan_confinement(s->plan);
    mender_schedule(&s->mender, s->plan);
    if (message->fd_count == TERMINAL_ENDS) {
        relay_start(&s->relay, &s->terminal, message->fds);
        s->terminal.fd = -1;
    }
    if (!s->request->streams)
        fd_release_streams(STDERR_FILENO);
}

static void on_stopped(struct supervisor *s, const struct message *message)
{
    (void)message;
    /* With no job control around, a stopped command waits for whoever stopped it. */
    if ((!s->relay.running && !s->stop_asked) || limiter_has_stopped_it(&s->limiter))
        return;
    s->stop_asked = false;
    relay_suspend(&s->relay);
    send_signal(s, SIGCONT, true);
}

static void on_failed(struct supervisor *s, const struct message *message)
{
    int error = (int)message->failure.error;
    s->state = NOT_STARTED;
    s->outcome->status = (int)message->failure.status;
    s->outcome->lack = tier_error_is_lack(error) ? (unsigned)message->failure.lack : 0;
    err_format(s->err, error, "%s", message->text);
}

static void on_view(struct supervisor *s, const struct message *message)
{
    limiter_begin(&s->limiter, message, s->init.channel);
}

static void on_blocked(struct supervisor *s, const struct message *message)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct blocked blocked;
    if (!message_blocked(&arena, message, &blocked))
        return;
    struct denial denial = denial_for_blocked(&arena, &s->plan->policy.places, &blocked);
    on_denial(s, &denial);
}

static void on_told(struct supervisor *s, const struct message *message)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct notice notice;
    if (message_notice(message, &notice))
        on_notice(s, notice_words(&arena, notice));
}

static void on_questions(struct supervisor *s, const struct message *message)
{
    proxy_link_take_questions(&s->proxy, *message, s->report);
}

static void on_pid_file(struct supervisor *s, const struct message *message)
{
    struct message owned = *message;
    (void)s;
    doubles_start(&owned);
    message_close_fds(&owned);
}

static void on_exited(struct supervisor *s, const struct message *message)
{
    int waited = (int)message->exit.wait_status;
    int status = WIFSIGNALED(waited) ? 128 + WTERMSIG(waited) : WEXITSTATUS(waited);
    s->state = EXITED;
    s->lingers = message->exit.lingers && s->request->session;
    s->outcome->status = limiter_conclude(&s->limiter, message, status, s->report);
}

/* All that init may say, and when. Anything else is dropped. */
static const struct handler {
    enum message_type type;
    bool while_setting_up, while_running;
    bool takes_fds;
    void (*handle)(struct supervisor *s, const struct message *message);
} handlers[] = {
    { MSG_VIEW, .while_setting_up = true, .takes_fds = true, .handle = on_view },
    { MSG_NETWORK, .while_setting_up = true, .takes_fds = true, .handle = take_network },
    { MSG_STARTED, .while_setting_up = true, .takes_fds = true, .handle = on_started },
    { MSG_FAILED, .while_setting_up = true, .handle = on_failed },
    /* The broker serves the command's exec, which comes before MSG_STARTED. */
    { MSG_BLOCKED, .while_setting_up = true, .while_running = true, .handle = on_blocked },
    { MSG_NOTICE, .while_setting_up = true, .while_running = true, .handle = on_told },
    { MSG_QUESTIONS, .while_setting_up = true, .while_running = true, .takes_fds = true,
      .handle = on_questions },
    { MSG_PID_FILE, .while_setting_up = true, .while_running = true, .takes_fds = true,
      .handle = on_pid_file },
    { MSG_STOPPED, .while_running = true, .handle = on_stopped },
    { MSG_EXITED, .while_running = true, .handle = on_exited },
};

static const struct handler *find_handler(const struct supervisor *s, enum message_type type)
{
    for (const struct handler *row = handlers; row < handlers + COUNT(handlers); row++)
        if (row->type == type && (s->state == RUNNING ? row->while_running : row->while_setting_up))
            return row;
    return NULL;
}

static void receive(struct supervisor *s)
{
    struct message message;
    static struct message_space space; /* on the stack, each of its pages would be touched */
    if (message_receive(s->init.channel, &message, &space) <= 0) {
        s->state = LOST;
        return;
    }
    const struct handler *handler = find_handler(s, message.type);
    if (!handler || !handler->takes_fds)
        message_close_fds(&message);
    if (handler)
        handler->handle(s, &message);
}

/* A flood of denials delays the follower, but does not shut it out. */
static void serve_follower(struct supervisor *s, bool others_wait)
{
    struct follower *follower = s->request->follower;
    if (follower->after_reports && others_wait && ++s->deferrals < DEFERRALS_MAX)
        return;
    s->deferrals = 0;
    ticker_steer(&s->ticker, false);
    struct follower_order order = follower->on_input(follower);
    struct err err;
    if (order.hosts && proxy_link_update(&s->proxy, order.hosts, &err) < 0) {
        report_notice(s->report, "the command was ended under old rules: %s", err.text);
        order.signal = SIGKILL;
    }
    if (order.signal)
        send_signal(s, order.signal, true);
}

static void serve_mender(struct supervisor *s, const struct pollfd *poll)
{
    struct err err;
    if (mender_serve(&s->mender, poll, s->plan, s->init.channel, &err) == 0)
        return;
    report_notice(s->report, "the command was ended, since what is hidden could not be kept so: %s",
                  err.text);
    shutdown(s->init.channel, SHUT_WR);
}

static void serve(struct supervisor *s)
{
    enum {
        INIT,
        SIGNALS,
        FOLLOWER,
        SESSION,
        CONVERSATION,
        MENDER,
        RELAY,
        PROXY = RELAY + RELAY_POLLS
    };
    const struct follower *follower = s->in_background ? NULL : s->request->follower;
    while (s->state <= RUNNING) {
        struct pollfd polls[PROXY + PROXY_LINK_POLL_MAX] = {
            [INIT] = { s->init.channel, POLLIN, 0 },
            [SIGNALS] = { s->state == RUNNING ? s->signals : -1, POLLIN, 0 },
            [FOLLOWER] = { s->state == RUNNING && follower ? follower->input : -1, POLLIN, 0 },
            [SESSION] = { s->init.session.holder, POLLIN, 0 },
            [CONVERSATION] = { s->state == RUNNING ? s->conversation : -1, POLLIN, 0 },
        };
        struct terminal_relay paused = { 0 };
        struct terminal_relay *relay = proxy_link_has_terminal(&s->proxy) ? &paused : &s->relay;
        int timeout =
            mender_prepare(&s->mender, polls + MENDER, relay_prepare(relay, polls + RELAY));
        size_t count = s->has_proxy_link
                           ? proxy_link_poll_fds(&s->proxy, polls + PROXY, PROXY_LINK_POLL_MAX)
                           : 0;
        timeout = limiter_timeout(&s->limiter, timeout);
        if (s->state == RUNNING)
            timeout = ticker_timeout(&s->ticker, s->in_background, timeout);
        int ready = poll(polls, PROXY + count, timeout);
        if (polls[CONVERSATION].revents)
            end_run(s, "the agent has ended, and the command with it");
        relay_pump(relay, polls + RELAY);
        if (polls[SIGNALS].revents)
            forward_signal(s);
        if (s->request->follower && polls[FOLLOWER].revents)
            serve_follower(s, ready > 1);
        if (count > 0)
            proxy_link_handle(&s->proxy, polls + PROXY, count, &s->sink);
        serve_mender(s, polls + MENDER);
        if (polls[INIT].revents)
            receive(s);
        else if (polls[SESSION].revents)
            s->state = LOST;
        if (s->state <= RUNNING)
            limiter_look(&s->limiter);
        if (s->state == RUNNING)
            ticker_serve(&s->ticker, s->in_background, ready != 0);
    }
}

static int catch_signals(sigset_t *before)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        sigaddset(&caught, forwarded[i].number);
    sigaddset(&caught, SANDBOX_STEER_SIGNAL);
    int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    /* An inherited SIG_IGN would have the kernel throw exit statuses away. */
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&caught, SIGCHLD);
    sigprocmask(SIG_BLOCK, &caught, before);
    return fd;
}

/* An init that is not this process's child ends its processes once the channel closes, and only
 * then goes. `session stop` counts on this process staying that long. */
static void await_other_init(const struct supervisor *s)
{
    enum {
        WAIT_MS = 2000
    };
    if (s->state == LOST && s->init.pid < 0 && shutdown(s->init.channel, SHUT_WR) == 0)
        poll(&(struct pollfd){ .fd = s->init.channel }, 1, WAIT_MS);
}

static void clear_up(struct supervisor *s)
{
    relay_end(&s->relay);
    fd_drop(&s->terminal.fd);
    fd_drop(&s->signals);
    await_other_init(s);
    fd_drop(&s->init.channel);
    fd_drop(&s->init.proxy_channel);
    mender_end(&s->mender);
    if (s->has_proxy_link)
        proxy_link_finish(&s->proxy, &s->sink);
    spawn_reap(&s->init, s->state == EXITED && !s->lingers);
    /* Without a process namespace, those that a killed init left are now this one's. */
    if (s->state == LOST && plan_has(s->plan, TRAIT_HOST_PROCESSES)) {
        AUTO_FD int proc = open("/proc", O_PATH | O_CLOEXEC);
        leftovers_kill(proc);
    }
    /* In a session, nobody could tell what a killed init left from the other commands. */
    if ((s->state == LOST && !s->why_ended) || s->outcome->lack)
        session_end(&s->init.session, s->state != LOST);
    if (s->state >= EXITED && !plan_has(s->plan, TRAIT_BROKER) && !s->plan->policy.files.disabled)
        sweep(s->plan, s->report, s->in_background);
    limiter_close(&s->limiter);
    session_leave(&s->init.session);
}

static void tell_stage(const struct supervisor *s, enum background_stage stage)
{
    if (s->request->on_background)
        s->request->on_background(s->request->context, stage);
}

/* A copy of this process serves what the command has left, and this one returns to the caller. */
static void hand_over(struct supervisor *s)
{
    relay_end(&s->relay);
    fd_drop(&s->terminal.fd);
    if (s->has_proxy_link)
        proxy_link_collect(&s->proxy, &s->sink);
    tell_stage(s, BACKGROUND_BEGINS);
    int ready[2] = { -1, -1 };
    pid_t copy = message_pair(ready, &(struct err){ 0 }) < 0 ? -1 : fork();
    if (copy == 0) {
        setsid();
        fd_leave_caller();
        title_set("cordon (background)");
        s->state = RUNNING;
        s->in_background = true;
        s->init.pid = s->mender.pid = -1;
        tell_stage(s, BACKGROUND_TAKEN_OVER);
        ticker_tick(&s->ticker, false);
        close(ready[0]);
        close(ready[1]);
        serve(s);
        clear_up(s);
        tell_stage(s, BACKGROUND_HAS_ENDED);
        _exit(0);
    }
    /* The copy has its record before this one's ends, so `session list` misses nothing. */
    AUTO_FD int done = ready[0];
    fd_drop(&ready[1]);
    if (copy < 0) {
        report_notice(s->report, "what the command left running cannot be kept: %s",
                      strerror(errno));
        return;
    }
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ done, POLLIN, 0 }, 1, -1));
    tell_stage(s, BACKGROUND_HANDED_OVER);
    s->has_proxy_link = false;
    s->init.pid = s->mender.pid = -1;
}

static const char *why_lost(const struct supervisor *s)
{
    if (s->why_ended)
        return s->why_ended;
    return session_has_ended(&s->init.session)
               ? "the session was stopped, and the command with it"
               : "the sandbox's init was killed, and the command with it";
}

int supervisor_run(const struct plan *plan, const struct sandbox_request *request, int runtime,
                   struct report *report, struct outcome *out, struct err *err)
{
    struct supervisor s = { plan,
                            request,
                            report,
                            out,
                            err,
                            .init = { -1, -1, -1, SESSION_NONE, -1 },
                            .terminal = { .fd = -1 },
                            .mender = MENDER_NONE,
                            .ticker = { .plan = plan,
                                        .request = request,
                                        .report = report,
                                        .init = &s.init,
                                        .census = &s.limiter.census },
                            .conversation = request->conversation > 0 ? request->conversation : -1,
                            .sink = { &s, on_denial, on_notice, on_question, report,
                                      &s.limiter.census.proc } };
    *out = (struct outcome){ EXIT_CANNOT_START, 0 };
    sigset_t before;
    s.signals = catch_signals(&before);
    if (!request->streams)
        terminal_find(&s.terminal);

    struct ceilings ceilings = limiter_open(&s.limiter, plan);
    int result = s.signals < 0 ? err_sys(err, "catch signals")
                               : spawn_init(plan, request, runtime, &s.terminal, ceilings, &s.init,
                                            &out->lack, err);
    if (result == 0) {
        s.ticker.first_init = s.init.pid;
        limiter_find_disks(&s.limiter, request->streams);
        mender_hold(plan);
        spawn_release(&s.init);
        serve(&s);
    }
    if (s.lingers)
        hand_over(&s);
    if (s.state == LOST) {
        report_notice(report, "%s", why_lost(&s));
        out->status = limiter_conclude(&s.limiter, NULL, 128 + SIGKILL, report);
    }
    clear_up(&s);
    proxy_link_save_answers(&s.proxy);
    /* After a run they stay blocked, so that a late one cannot cost the report. */
    if (s.state != EXITED || request->streams)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return result < 0 || s.state == NOT_STARTED ? err_result(err) : 0;
}
