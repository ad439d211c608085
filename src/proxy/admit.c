#include "proxy/admit.h"

#include "base/text.h"
#include "ipc/message.h"
#include "proxy/dns/names.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "record/request_denial.h"
#include "wire/encoding.h"

#include <openssl/sha.h>

enum {
    QUESTIONS_MAX = 64 /* in one run, so that a command cannot wear the user down */
};

struct question {
    struct target target;
    const char *what;    /* NULL if it is about the connection itself */
    const char *subject; /* what a yes for this command covers; NULL for nothing further */
    const char *lasting; /* the same for a yes for the session, as its row among the names */
    enum host_answer answer;
};

/* One question is open at a time: the last. */
struct admit {
    struct question questions[QUESTIONS_MAX];
    size_t count;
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
    struct question *question = &state->questions[state->count - 1];
    question->answer = answer;
    if (answer == ANSWER_SESSION && question->lasting) {
        names_approve(proxy->names, question->lasting);
        names_approve(proxy->names, question->target.host.text); /* to be looked up */
    }
    state->open = false;
    task_ring(&state->answered);
}

void admit_stop_asking(struct proxy *proxy)
{
    proxy->config.can_ask = false;
    admit_answer(proxy, ANSWER_NOBODY);
}

static const struct question *find_answered(const struct admit *state, const char *subject,
                                            const struct question *own)
{
    for (size_t i = 0; i + state->open < state->count; i++) {
        const struct question *question = &state->questions[i];
        if (question == own ||
            (subject && question->subject && text_is(question->subject, subject)))
            return question;
    }
    return NULL;
}

static bool is_learned(const struct proxy *proxy, const struct origin *rule)
{
    return proxy->config.learns && origin_lets_learn(rule);
}

static int send_question(struct proxy *proxy, const struct question *question,
                         const struct origin *rule)
{
    struct message message = {
        MSG_ASK,
        .question = { question->target.port, question->lasting != NULL, is_learned(proxy, rule),
                      task_client()->inode, task_client()->port },
        .asked = { question->target.host.text, question->what, rule ? rule->text : NULL },
    };
    return message_send(proxy->control, &message);
}

/* Returns NULL if nobody can be asked. */
static const struct question *open_question(struct proxy *proxy, const struct question *question,
                                            const struct origin *rule)
{
    struct admit *state = proxy->admit;
    if (!proxy->config.can_ask || state->count == QUESTIONS_MAX ||
        send_question(proxy, question, rule) < 0)
        return NULL;
    state->open = true;
    state->questions[state->count] = (struct question){
        .target = question->target,
        .subject = arena_copy(&proxy->arena, question->subject),
        .lasting = arena_copy(&proxy->arena, question->lasting),
    };
    return &state->questions[state->count++];
}

static enum host_answer ask(struct proxy *proxy, const struct question *question,
                            const struct origin *rule)
{
    struct admit *state = proxy->admit;
    const struct question *own = NULL;
    if (is_learned(proxy, rule))
        return send_question(proxy, question, rule) < 0 ? ANSWER_NOBODY : ANSWER_ONCE;
    task_limit(0); /* the supervisor times the question */
    do {
        if (question->lasting && names_approved(proxy->names, question->lasting))
            return ANSWER_SESSION;
        const struct question *known = find_answered(state, question->subject, own);
        if (known)
            return known->answer;
        if (!state->open && !(own = open_question(proxy, question, rule)))
            break;
    } while (task_wait_bell(&state->answered) == 0);
    return ANSWER_NOBODY;
}

/* Turns an ask into the user's answer. Returns whether that, or the policy, allows it. */
static bool settle(struct proxy *proxy, struct arena *arena, const struct question *question,
                   struct decision *decision)
{
    if (decision->verdict != VERDICT_ASK)
        return decision->verdict == VERDICT_ALLOW;
    enum host_answer answer = ask(proxy, question, decision->rule);
    if (answer == ANSWER_NO)
        decision->reason = arena_printf(arena, "%s, and the answer was no", decision->reason);
    return answer == ANSWER_ONCE || answer == ANSWER_SESSION;
}

/* A row for a subject of any length, which cannot be taken for a host's. */
static const char *row_for(struct arena *arena, const char *subject)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf hex = { 0 };
    hex_encode(&hex, SHA256((const unsigned char *)subject, strlen(subject), hash), sizeof hash);
    return arena_printf(arena, "#%s", hex.data);
}

int admit(struct proxy *proxy, const struct target *target, struct failure *failure)
{
    struct decision decision =
        policy_decide_host(&proxy->config.policy, &target->host, target->port);
    if (decision.verdict == VERDICT_ALLOW)
        return 0;
    AUTO_ARENA struct arena arena = { 0 };
    struct target_text name = tell_target(target);
    struct question question = { *target, .subject = name.text,
                                 .lasting = row_for(&arena, name.text) };
    if (settle(proxy, &arena, &question, &decision))
        return 0;
    return tell_refused(proxy, target, &decision, failure);
}

int admit_unread(struct proxy *proxy, const struct target *target, struct failure *failure)
{
    const struct policy *policy = &proxy->config.policy;
    struct decision decision = policy_decide_unread(policy, &target->host, target->port);
    if (decision.verdict == VERDICT_ALLOW)
        return 0;
    AUTO_ARENA struct arena arena = { 0 };
    const char *what = arena_printf(&arena, "an unread stream to %s", tell_target(target).text);
    struct question question = {
        .target = *target, .what = what, .subject = what, .lasting = row_for(&arena, what)
    };
    if (settle(proxy, &arena, &question, &decision))
        return 0;
    struct denial denial =
        denial_for_unread(&arena, &policy->places, &target->host, target->port, &decision);
    return tell_denial(proxy, &denial, BLAME_HOST_LISTS, failure);
}

/* What matters most comes first, since the command chooses the length of the URL. */
static const char *describe(struct arena *arena, const struct net_request *request)
{
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "%.40s ", request->method);
    vec_each (name, &request->mutations)
        buf_printf(&text, "%s%s ", name == request->mutations.items ? "mutation " : "", *name);
    return arena_printf(arena, "%s%s%s", text.data, request_origin(arena, request),
                        request->target);
}

int admit_request(struct proxy *proxy, const struct net_request *request,
                  const struct request_ruling *ruling, struct failure *failure)
{
    struct decision decision = ruling->decision;
    if (decision.verdict == VERDICT_ALLOW)
        return 0;
    AUTO_ARENA struct arena arena = { 0 };
    struct question question = {
        .target = { request->host, request->port },
        .what = describe(&arena, request),
        .subject = ruling->subject,
        .lasting = ruling->subject ? row_for(&arena, ruling->subject) : NULL,
    };
    if (settle(proxy, &arena, &question, &decision))
        return 0;
    struct denial denial =
        denial_for_request(&arena, &proxy->config.policy.places, request, &decision);
    return tell_denial(proxy, &denial, ruling->is_ambiguous ? BLAME_AMBIGUITY : BLAME_HOST_LISTS,
                       failure);
}

bool admit_lookup(struct proxy *proxy, const struct host *name)
{
    bool asks = proxy->config.can_ask || names_approved(proxy->names, name->text);
    return policy_opens_some_port(&proxy->config.policy, name, asks ? VERDICT_ASK : VERDICT_ALLOW);
}
