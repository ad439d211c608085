#include "proxy/admit.h"

#include "base/text.h"
#include "ipc/message.h"
#include "proxy/names.h"
#include "proxy/task.h"
#include "proxy/tell.h"

#include <errno.h>

enum {
    QUESTIONS_MAX = 64 /* in one run, so that a command cannot wear the user down */
};

struct question {
    struct target target;
    enum host_answer answer;
};

/* One question is open at a time: the last. */
struct admit {
    struct VEC(struct question) questions;
    bool open;
    struct task_bell answered;
};

void admit_init(struct proxy *proxy)
{
    proxy->admit = arena_new(&proxy->arena, struct admit);
}

void admit_answer(struct proxy *proxy, enum host_answer answer)
{
    struct admit *state = proxy->admit;
    if (!state->open)
        return;
    struct question *question = &state->questions.items[state->questions.len - 1];
    question->answer = answer;
    if (answer == ANSWER_SESSION)
        names_approve(proxy->names, &question->target.host);
    state->open = false;
    task_ring(&state->answered);
}

void admit_stop_asking(struct proxy *proxy)
{
    proxy->config.can_ask = false;
    admit_answer(proxy, ANSWER_NOBODY);
}

static const struct question *find_answered(const struct admit *state, const struct target *target)
{
    for (size_t i = 0; i + state->open < state->questions.len; i++) {
        const struct question *question = &state->questions.items[i];
        if (question->target.port == target->port &&
            text_is(question->target.host.text, target->host.text))
            return question;
    }
    return NULL;
}

static enum host_answer ask(struct proxy *proxy, const struct target *target)
{
    struct admit *state = proxy->admit;
    do {
        if (names_approved(proxy->names, &target->host))
            return ANSWER_SESSION;
        const struct question *known = find_answered(state, target);
        if (known)
            return known->answer;
        if (state->open)
            continue;
        struct message message = { MSG_ASK, .num = { target->port },
                                   .text = { target->host.text } };
        if (!proxy->config.can_ask || state->questions.len == QUESTIONS_MAX ||
            message_send(proxy->control, &message) < 0)
            break;
        vec_push(&proxy->arena, &state->questions, { *target, ANSWER_NOBODY });
        state->open = true;
    } while (task_wait_bell(&state->answered) == 0);
    return ANSWER_NOBODY;
}

int admit(struct proxy *proxy, const struct target *target, struct failure *failure)
{
    struct decision decision =
        policy_decide_host(&proxy->config.policy, &target->host, target->port);
    if (decision.verdict == VERDICT_ALLOW)
        return 0;
    if (decision.verdict == VERDICT_ASK) {
        task_limit(0); /* the supervisor times the question */
        enum host_answer answer = ask(proxy, target);
        if (answer == ANSWER_ONCE || answer == ANSWER_SESSION)
            return 0;
        if (answer == ANSWER_NO)
            decision.reason = "not an allowed host, and the answer was no";
    }
    return tell_refused(proxy, target, &decision, failure);
}

bool admit_lookup(struct proxy *proxy, const struct host *name)
{
    bool asks = proxy->config.can_ask || names_approved(proxy->names, name);
    return policy_opens_some_port(&proxy->config.policy, name, asks ? VERDICT_ASK : VERDICT_ALLOW);
}
