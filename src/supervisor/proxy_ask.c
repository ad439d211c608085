#include "supervisor/proxy_ask.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/prompt.h"
#include "base/text.h"
#include "record/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REQUEST_SHOWN_MAX = 1000
};

static int open_terminal(const struct policy *policy)
{
    if (policy->agents_terminal)
        return -1;
    AUTO_FD int terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp() ? fd_move(&terminal) : -1;
}

bool question_has_person(const struct policy *policy)
{
    AUTO_FD int terminal = open_terminal(policy);
    bool is_agents;
    return terminal >= 0 || booths_are_open(policy->places.state, &is_agents);
}

struct topic question_topic(struct arena *arena, const struct policy *policy, const char *line)
{
    struct topic topic = { .offered = 1U << RESPONSE_ONCE | 1U << RESPONSE_NO,
                           .seconds = policy->net.ask_seconds };
    const char *project = path_show(arena, policy->places.project, NULL, policy->places.home);
    vec_push(arena, &topic.facts, { "project", project });
    vec_push(arena, &topic.facts, { "line", audit_line(arena, policy, line ? line : "") });
    return topic;
}

struct topic question_about_host(struct arena *arena, const struct policy *policy, const char *line,
                                 const struct host_topic *host)
{
    struct topic topic = question_topic(arena, policy, line);
    char target[HOST_PORT_TEXT_SIZE];
    host_port_format(&host->host, host->port, target);
    bool is_cut = strlen(host->request) > REQUEST_SHOWN_MAX;
    topic.question = *host->request
                         ? arena_printf(arena, "let the command send %.*s%s?", REQUEST_SHOWN_MAX,
                                        host->request, is_cut ? " (and more, not shown)" : "")
                         : arena_printf(arena, "let the command connect to %s?", target);
    topic.offered |=
        (host->session ? 1U << RESPONSE_SESSION : 0) | (host->can_save ? 1U << RESPONSE_ALWAYS : 0);
    if (host->program)
        vec_push(arena, &topic.facts, { "program", host->program });
    if (host->can_save)
        vec_push(arena, &topic.facts,
                 { "always", arena_printf(arena, "saves %s, on every port", host->host.text) });
    if (*host->rule)
        vec_push(arena, &topic.facts, { "rule", arena_printf(arena, "%.500s", host->rule) });
    return topic;
}

/* The child's side. The first line of its output is the answer. */

struct asking {
    const struct policy *policy;
    const struct topic *topic;
    const struct question *question;
};

static _Noreturn void say(enum response response)
{
    _exit(dprintf(STDOUT_FILENO, "%s\n", response_name(response)) < 0);
}

static _Noreturn void *ask_booths(void *argument)
{
    const struct asking *asking = argument;
    int terminal = asking->question->terminal;
    enum response response = booths_ask(asking->policy->places.state, asking->topic, terminal >= 0);
    if (terminal >= 0) {
        tcsetattr(terminal, TCSAFLUSH, &asking->question->modes);
        dprintf(terminal, "(%s, in cordon review)\r\n", response_name(response));
    }
    say(response);
}

static _Noreturn void ask_person(struct asking *asking)
{
    const struct topic *topic = asking->topic;
    pthread_t booths;
    if (asking->question->terminal < 0)
        ask_booths(asking);
    pthread_create(&booths, NULL, ask_booths, asking);

    struct arena arena = { 0 };
    enum response offered[RESPONSE_KINDS];
    struct buf choices = { 0 };
    size_t count = 0;
    for (enum response response = RESPONSE_ONCE; response < RESPONSE_NONE; response++) {
        if (!topic_offers(topic, response))
            continue;
        buf_printf(&choices, "%s%s", choices.len ? " " : "", response_name(response));
        offered[count++] = response;
    }
    struct prompt prompt = { .choices = choices.data };
    vec_push(&arena, &prompt.lines, "");
    vec_each (fact, &topic->facts)
        vec_push(&arena, &prompt.lines, arena_printf(&arena, "  %-8s %s", fact->label, fact->text));
    vec_push(&arena, &prompt.lines, arena_printf(&arena, "cordon: %s", topic->question));
    int choice = prompt_ask(&prompt);
    say(choice < 0 || (size_t)choice >= count ? RESPONSE_NONE : offered[choice]);
}

/* Not in the project, where it might pick up what the command has written. */
static _Noreturn void ask_program(const struct policy *policy, const struct host_topic *topic)
{
    char digits[8];
    snprintf(digits, sizeof digits, "%u", topic->port);
    if (chdir("/") == 0 &&
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) == STDIN_FILENO &&
        setenv("CORDON_PROJECT", policy->places.project, true) == 0 &&
        setenv("CORDON_SESSION", topic->session ? topic->session : "", true) == 0 &&
        setenv("CORDON_REQUEST", topic->request, true) == 0 &&
        setenv("CORDON_RULE", topic->rule, true) == 0)
        execl(policy->net.ask_program, policy->net.ask_program, topic->host.text, digits,
              (char *)NULL);
    text_warn("cordon.askProgram: run %s: %m", policy->net.ask_program);
    _exit(EXIT_FAILURE);
}

static void end_group(int number)
{
    (void)number;
    kill(0, SIGKILL);
}

/* Stays between the supervisor and the program, so that what that has started ends too if the
 * supervisor is killed. */
static _Noreturn void keep_program(const struct policy *policy, const struct host_topic *topic,
                                   pid_t supervisor)
{
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || signal(SIGTERM, end_group) == SIG_ERR ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 ||
        getppid() != supervisor)
        _exit(EXIT_FAILURE);
    int status = -1;
    pid_t program = fork();
    if (program == 0)
        ask_program(policy, topic);
    if (program > 0)
        TEMP_FAILURE_RETRY(waitpid(program, &status, 0));
    _exit(status != 0);
}

/* An agent that has a booth has its user's attention, and perhaps the terminal too. */
static int choose_terminal(const struct policy *policy)
{
    bool is_agents;
    booths_are_open(policy->places.state, &is_agents);
    return is_agents ? -1 : open_terminal(policy);
}

int question_start(struct question *question, const struct policy *policy,
                   const struct topic *topic, const struct host_topic *host,
                   void (*pause)(void *context), void *context, struct err *err)
{
    bool by_program = host && policy->net.ask_program;
    AUTO_FD int terminal = by_program ? -1 : choose_terminal(policy);
    struct question asked = { .terminal = terminal };
    AUTO_FD int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct itimerspec limit = { .it_value.tv_sec = policy->net.ask_seconds };
    int ends[2];
    if (!by_program && !question_has_person(policy))
        return err_set(err, ENXIO,
                       "cordon is not in a terminal's foreground, and no review is open");
    if (terminal >= 0)
        pause(context);
    if (terminal >= 0 && tcgetattr(terminal, &asked.modes) < 0)
        return err_sys(err, "read the terminal's modes");
    if (timer < 0 || timerfd_settime(timer, 0, &limit, NULL) < 0 ||
        pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return err_sys(err, "prepare the question");
    AUTO_FD int output = ends[0], theirs = ends[1];

    pid_t supervisor = getpid();
    asked.pid = fork();
    if (asked.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(theirs, STDOUT_FILENO);
        fd_close_others(&terminal, 1);
        if (by_program)
            keep_program(policy, host, supervisor);
        ask_person(&(struct asking){ policy, topic, &asked });
    }
    if (asked.pid < 0)
        return err_sys(err, "fork");
    asked.exit = (int)syscall(SYS_pidfd_open, asked.pid, 0);
    asked.timer = fd_move(&timer);
    asked.output = fd_move(&output);
    asked.terminal = fd_move(&terminal);
    *question = asked;
    return 0;
}

/* Without pidfds, the end of the output is the next best sign that the child has gone. */
void question_polls(const struct question *question, struct pollfd polls[QUESTION_POLLS])
{
    polls[0] = question->exit >= 0 ? (struct pollfd){ question->exit, POLLIN, 0 }
                                   : (struct pollfd){ question->output, 0, 0 };
    polls[1] = (struct pollfd){ question->timer, POLLIN, 0 };
}

bool question_has_expired(const struct question *question)
{
    return poll(&(struct pollfd){ question->timer, POLLIN, 0 }, 1, 0) > 0;
}

static enum response read_response(int output)
{
    char text[32] = "";
    if (read(output, text, sizeof text - 1) > 0)
        text[strcspn(text, "\r\n")] = '\0';
    return response_parse(text);
}

enum response question_end(struct question *question)
{
    if (question->pid == 0)
        return RESPONSE_NONE;
    /* One that has exited keeps its status. */
    int status = -1;
    kill(question->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(question->pid, &status, 0));
    if (WIFSIGNALED(status) && question->terminal < 0) {
        kill(-question->pid, SIGKILL);
    } else if (WIFSIGNALED(status) && tcgetpgrp(question->terminal) == getpgrp()) {
        tcsetattr(question->terminal, TCSAFLUSH, &question->modes);
        dprintf(question->terminal, "(no answer)\r\n");
    }
    enum response response = status == 0 ? read_response(question->output) : RESPONSE_NONE;
    fd_drop(&question->exit);
    fd_drop(&question->timer);
    fd_drop(&question->output);
    fd_drop(&question->terminal);
    question->pid = 0;
    return response;
}
