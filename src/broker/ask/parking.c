#include "broker/ask/parking.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "base/text.h"
#include "base/thread.h"
#include "broker/decide.h"
#include "broker/judge.h"
#include "broker/processes.h"
#include "ipc/message.h"
#include "policy/consent.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PARKED_MAX = 256,
    TICK_MS = 50,
    QUIET_MS = 1000, /* after hearing that nobody is there */
};

struct access {
    char path[PATH_MAX]; /* "" if there is none */
    bool writes, is_dir;
};

struct lot {
    struct seccomp_notif calls[PARKED_MAX];
    size_t count;
};

struct parking {
    struct file_policy files;
    struct file_policy lasting; /* the same, less a yes that is for one call */
    struct strings trees;
    int channel, deputy;
    parking_serve_fn *serve;
    sem_t asked;
    int64_t quiet_until;

    struct access wish;     /* of the call in hand */
    struct access question; /* the one that is open */
    struct access declined; /* while the parked calls are served again */
    struct lot lot;
};

static struct parking *state(struct broker *broker)
{
    if (!broker->parking) {
        broker->parking = arena_new(&broker->arena, struct parking);
        broker->parking->files = broker->parking->lasting = broker->config.policy->files;
        broker->parking->channel = broker->parking->deputy = -1;
        sem_init(&broker->parking->asked, 0, 0);
    }
    return broker->parking;
}

struct policy parking_policy(const struct broker *broker)
{
    struct policy policy = *broker->config.policy;
    if (broker->parking)
        policy.files = broker->parking->files;
    return policy;
}

int parking_deputy(const struct broker *broker, const struct file_change *change)
{
    if (!broker->parking || change->at->unlinked)
        return -1;
    vec_each (tree, &broker->parking->trees)
        if (path_below(change->at->path.data, *tree) ||
            (change->from && path_below(change->from->path.data, *tree)))
            return broker->parking->deputy;
    return -1;
}

/* Asking. */

static bool may_wait(const struct call *call, const struct refusal *refusal)
{
    const struct blocked *blocked = &refusal->blocked;
    bool is_about_file = blocked->access == ACCESS_READ || blocked->access == ACCESS_WRITE;
    if ((refusal->error != -EROFS && refusal->error != -EACCES) || !is_about_file ||
        call->broker->before_exec || strlen(blocked->target) >= PATH_MAX)
        return false;
    const struct parking *parking = state(call->broker);
    return parking->lot.count < PARKED_MAX && clock_ms() >= parking->quiet_until &&
           !text_is(blocked->target, parking->declined.path);
}

/* Where covers do the hiding, no answer could show what is under them. */
static struct call with_every_yes(const struct call *call)
{
    struct call trial = *call;
    trial.policy = arena_new(call->arena, struct policy);
    *trial.policy = *call->policy;
    consent_apply_all(call->arena, &trial.policy->files, call_has(call, TRAIT_READS));
    return trial;
}

static void wish_for(const struct call *call, const struct refusal *refusal, bool is_dir)
{
    struct access *wish = &call->broker->parking->wish;
    snprintf(wish->path, sizeof wish->path, "%s", refusal->blocked.target);
    wish->writes = refusal->blocked.access == ACCESS_WRITE;
    wish->is_dir = is_dir;
}

bool parking_holds_change(const struct call *call, const struct file_change *change,
                          const struct refusal *refusal)
{
    if (change->kind == MAKE_SOCKET || !may_wait(call, refusal))
        return false;
    struct call trial = with_every_yes(call);
    if (decide(&trial, change).refusal.error)
        return false;
    wish_for(call, refusal, change->kind == MAKE_DIR);
    return true;
}

int parking_refuse_read(const struct call *call, const struct place *place, struct refusal refusal)
{
    if (!may_wait(call, &refusal))
        return call_refuse(call, refusal);
    struct call trial = with_every_yes(call);
    if (judge_read(&trial, place).error)
        return call_refuse(call, refusal);
    wish_for(call, &refusal, false);
    return refusal.error;
}

static void ask(const struct call *call, struct parking *parking)
{
    char name[32], program[PATH_MAX] = "";
    snprintf(name, sizeof name, "%d/exe", call->tid);
    if (readlinkat(call->broker->config.proc, name, program, sizeof program - 1) < 0)
        program[0] = '\0';
    const struct access *question = memcpy(&parking->question, &parking->wish, sizeof *question);
    struct message message = { MSG_ASK_FILE, .access = { question->writes, question->is_dir },
                               .wanted = { question->path, program } };
    if (message_send(parking->channel, &message) < 0)
        shutdown(parking->channel, SHUT_RDWR); /* the channel's end is then the answer */
    sem_post(&parking->asked);
}

/* Waiting. */

/* A caller sleeps where only a fatal signal wakes it. After any other it makes its call again. */
static void release_signalled(struct broker *broker)
{
    struct lot *lot = &broker->parking->lot;
    size_t kept = 0;
    for (size_t i = 0; i < lot->count; i++) {
        struct call call = { .broker = broker, .id = lot->calls[i].id };
        if (call_confirm(&call) < 0)
            continue;
        if (process_has_signal(broker->config.proc, (pid_t)lot->calls[i].pid))
            call_answer(broker, call.id, -KERNEL_ERESTARTSYS);
        else
            lot->calls[kept++] = lot->calls[i];
    }
    lot->count = kept;
}

static void take_answer(struct broker *broker)
{
    struct parking *parking = broker->parking;
    struct message answer;
    struct message_space space;
    if (message_expect(parking->channel, MSG_FILE_ANSWER, &answer, &space) <= 0) {
        parking->quiet_until = INT64_MAX;
        return;
    }
    if (answer.granted.outcome == FILE_NOBODY)
        parking->quiet_until = clock_ms() + QUIET_MS;
    if (answer.granted.outcome != FILE_YES) {
        parking->declined = parking->question;
        return;
    }
    struct consent yes = { answer.granted.writes, answer.opened.entry,
                           (enum scope)answer.granted.scope, answer.opened.tree };
    consent_apply(&broker->arena, &parking->files, &yes);
    if (!answer.granted.is_single)
        parking->lasting = parking->files;
    if (answer.fd_count == 0)
        return;
    vec_push(&broker->arena, &parking->trees, arena_strdup(&broker->arena, yes.tree));
    fd_drop(&parking->deputy);
    parking->deputy = answer.fds[0];
}

/* Those that the answer did not settle come back, and the first of them asks next. */
static void serve_again(struct broker *broker)
{
    struct parking *parking = broker->parking;
    size_t count = parking->lot.count;
    parking->lot.count = 0;
    parking->question.path[0] = '\0';
    for (size_t i = 0; i < count; i++) {
        struct seccomp_notif request = parking->lot.calls[i];
        parking->serve(broker, &request);
        parking->files = parking->lasting;
    }
    parking->files = parking->lasting;
    parking->declined.path[0] = '\0';
}

_Noreturn static void *attend(void *argument)
{
    struct broker *broker = argument;
    struct parking *parking = broker->parking;
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&parking->asked));
        while (poll(&(struct pollfd){ parking->channel, POLLIN, 0 }, 1, TICK_MS) <= 0) {
            pthread_mutex_lock(&broker->busy);
            release_signalled(broker);
            pthread_mutex_unlock(&broker->busy);
        }
        pthread_mutex_lock(&broker->busy);
        take_answer(broker);
        serve_again(broker);
        pthread_mutex_unlock(&broker->busy);
    }
}

static bool open_channel(struct broker *broker)
{
    int ends[2];
    if (message_pair(ends, &(struct err){ 0 }) < 0)
        return false;
    AUTO_FD int ours = ends[0], theirs = ends[1];
    if (thread_start_detached(attend, broker) < 0)
        return false;
    message_send(broker->config.reports,
                 &(struct message){ MSG_QUESTIONS, .fds = { theirs }, .fd_count = 1 });
    broker->parking->channel = fd_move(&ours);
    return true;
}

bool parking_take(const struct call *call, const struct seccomp_notif *request, int result,
                  parking_serve_fn *serve)
{
    struct parking *parking = call->broker->parking;
    if (!parking || !*parking->wish.path)
        return false;
    parking->serve = serve;
    bool parks = (result == -EROFS || result == -EACCES) &&
                 (parking->channel >= 0 || open_channel(call->broker));
    if (parks)
        parking->lot.calls[parking->lot.count++] = *request;
    if (parks && !*parking->question.path)
        ask(call, parking);
    parking->wish.path[0] = '\0';
    return parks;
}
