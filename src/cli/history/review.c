/* cordon review: answer the questions that wait, and settle recent denials, one key each. */
#include "ask/booth.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/backlog.h"
#include "cli/screen.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum {
    DEFAULT_DAYS = 7,
    TEXT_COLUMN = 11,
    GATHER_MS = 450, /* a run that waits looks for new booths twice in this time */
    PAUSE_MS = 500,
    LOG_LOOK_MS = 1000,
    END_OF_INPUT = 4,
};

struct review {
    struct arena *arena;
    struct period period;
    struct booth *booth;
    struct screen screen;
    int signals;
    int status; /* once it is over */
    bool is_over;
};

/* Showing. */

static const char *show_path(const struct review *review, const char *path)
{
    return path_show(review->arena, path, NULL, review->period.places.home);
}

static void print_line(struct review *review, enum style style, const char *text)
{
    screen_wrap(&review->screen, style, "%s", text);
    screen_end(&review->screen);
}

static void print_topic(struct review *review, const struct topic *topic)
{
    print_line(review, YELLOW, arena_printf(review->arena, "Waiting: %s", topic->question));
    vec_each (fact, &topic->facts)
        screen_field(&review->screen, fact->label, TEXT_COLUMN, fact->text);
}

static void print_item(struct review *review, const struct backlog_item *item)
{
    const struct denial *denial = &item->cause.denial;
    struct screen *screen = &review->screen;
    print_line(review, BOLD,
               arena_printf(review->arena, "Blocked: %s %s", denial->operation,
                            show_path(review, denial->target)));
    screen_field(screen, "count", TEXT_COLUMN,
                 arena_printf(review->arena, "%" PRIu64 ", in %" PRIu64 " command%s", denial->count,
                              item->cause.commands, item->cause.commands == 1 ? "" : "s"));
    screen_field(screen, "project", TEXT_COLUMN, show_path(review, item->project));
    screen_field(screen, "why", TEXT_COLUMN, denial->rule);
    screen_field(screen, "fix", TEXT_COLUMN, denial->fix);
}

/* Without a terminal. */

static json_t *topic_json(const struct topic *topic)
{
    json_t *object = json_pack("{so}", "question", json_text(topic->question));
    vec_each (fact, &topic->facts)
        json_object_set_new(object, fact->label, json_text(fact->text));
    return object;
}

static json_t *item_json(const struct backlog_item *item)
{
    json_t *object = json_pack("{so}", "project", json_text(item->project));
    json_object_update_new(object, cause_json(&item->cause));
    return object;
}

static int list(struct review *review, bool as_json, struct err *err)
{
    struct VEC(struct topic) topics = { 0 };
    struct backlog backlog;
    for (int64_t end = clock_ms() + GATHER_MS, left; (left = end - clock_ms()) > 0;) {
        struct topic topic;
        poll(&(struct pollfd){ review->booth->listener, POLLIN, 0 }, 1, (int)left);
        AUTO_FD int asker = booth_take(review->booth, review->arena, &topic);
        if (asker >= 0)
            vec_push(review->arena, &topics, topic);
    }
    booth_close(review->booth);
    if (backlog_read(review->arena, &review->period, &backlog, err) < 0)
        return err_result(err);

    if (as_json) {
        json_t *questions = json_array(), *denials = json_array();
        vec_each (topic, &topics)
            json_array_append_new(questions, topic_json(topic));
        vec_each (item, &backlog)
            json_array_append_new(denials, item_json(item));
        screen_json(json_pack("{so so}", "questions", questions, "denials", denials));
        return 0;
    }
    vec_each (topic, &topics)
        print_topic(review, topic);
    vec_each (item, &backlog)
        print_item(review, item);
    if (topics.len + backlog.len == 0)
        print_line(review, PLAIN, "Nothing to review.");
    return 0;
}

/* On a terminal. */

/* Returns a key among `keys`, or 0 if `other` is ready first, the time is up or the review over. */
static int await_key(struct review *review, const char *keys, int other, int timeout)
{
    fflush(stdout);
    while (!review->is_over) {
        struct pollfd polls[] = { { review->signals, POLLIN, 0 },
                                  { other, POLLIN, 0 },
                                  { STDIN_FILENO, POLLIN, 0 } };
        struct signalfd_siginfo signal;
        unsigned char key;
        if (poll(polls, 3, timeout) == 0 || polls[1].revents)
            return 0;
        if (polls[0].revents && read(review->signals, &signal, sizeof signal) > 0) {
            review->status = 128 + (int)signal.ssi_signo;
            review->is_over = true;
        } else if (!polls[2].revents) {
            continue;
        } else if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == END_OF_INPUT) {
            review->is_over = true;
        } else if (key == '\033') { /* an arrow key ends in a letter */
            tcflush(STDIN_FILENO, TCIFLUSH);
        } else if (key && strchr(keys, key)) {
            return key;
        }
    }
    return 0;
}

/* Each choice is taken by its first letter. What was typed before it was shown does not count. */
static int choose(struct review *review, const struct strings *choices, int other)
{
    AUTO_BUF struct buf keys = { 0 }, line = { 0 };
    vec_each (choice, choices) {
        buf_putc(&keys, **choice);
        buf_printf(&line, "[%c]%s  ", **choice, *choice + 1);
    }
    tcflush(STDIN_FILENO, TCIFLUSH);
    screen_tab(&review->screen, 2);
    print_line(review, GREEN, arena_printf(review->arena, "%s[q]uit", buf_str(&line)));
    return await_key(review, buf_str(&keys), other, -1);
}

static void answer_question(struct review *review)
{
    struct topic topic;
    struct strings choices = { 0 };
    AUTO_FD int asker = booth_take(review->booth, review->arena, &topic);
    if (asker < 0)
        return;
    for (enum response response = RESPONSE_ONCE; response < RESPONSE_NONE; response++)
        if (topic_offers(&topic, response))
            vec_push(review->arena, &choices, response_name(response));
    screen_end(&review->screen);
    print_topic(review, &topic);
    int key = choose(review, &choices, asker);
    vec_each (choice, &choices) {
        if (**choice != key)
            continue;
        booth_answer(&asker, response_parse(*choice));
        screen_field(&review->screen, "answer", TEXT_COLUMN, *choice);
    }
    if (key || review->is_over)
        return;
    print_line(review, DIM, "The command no longer waits.");
    await_key(review, "", -1, PAUSE_MS);
}

/* Returns false if a question came first. */
static bool settle_item(struct review *review, const struct backlog_item *item)
{
    struct strings choices = { 0 };
    struct err err;
    if (item->grant.len > 0)
        vec_push(review->arena, &choices, "allow");
    if (backlog_can_deny(item))
        vec_push(review->arena, &choices, "deny");
    vec_push(review->arena, &choices, "ignore");
    vec_push(review->arena, &choices, "later");
    screen_end(&review->screen);
    print_item(review, item);
    int key = choose(review, &choices, review->booth->listener);
    if (!key) {
        /* A key that was meant for this must not answer the question. */
        await_key(review, "", -1, PAUSE_MS);
        return false;
    }
    if (((key == 'a' || key == 'd') && backlog_settle(item, key == 'a', &err) < 0) ||
        (key != 'l' && backlog_dismiss(&review->period.places, item, &err) < 0))
        print_line(review, RED, err.text);
    return true;
}

static off_t log_size(const struct review *review)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct strings files = audit_files(&arena, &review->period.places);
    struct stat st;
    return stat(files.items[files.len - 1], &st) == 0 ? st.st_size : 0;
}

static bool has_question(const struct review *review)
{
    return poll(&(struct pollfd){ review->booth->listener, POLLIN, 0 }, 1, 0) > 0;
}

static const char *key_of(struct arena *arena, const struct backlog_item *item)
{
    const struct denial *denial = &item->cause.denial;
    return arena_printf(arena, "%s\n%s\n%s", item->project, denial->operation, denial->target);
}

/* `seen` has the causes that were shown already. Returns how many more there were. */
static int go_through(struct review *review, struct strings *seen, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct backlog backlog;
    int shown = 0;
    if (backlog_read(&arena, &review->period, &backlog, err) < 0)
        return err_result(err);
    vec_each (item, &backlog) {
        if (strings_have(seen, key_of(&arena, item)))
            continue;
        do
            while (!review->is_over && has_question(review))
                answer_question(review);
        while (!review->is_over && !settle_item(review, item));
        vec_push(review->arena, seen, key_of(review->arena, item));
        shown++;
    }
    return shown;
}

static int converse(struct review *review, struct err *err)
{
    struct strings seen = { 0 };
    bool is_idle = false;
    await_key(review, "", review->booth->listener, GATHER_MS);
    for (off_t known = -1, size; !review->is_over; known = size) {
        size = log_size(review);
        int shown = size == known ? 0 : go_through(review, &seen, err);
        if (shown < 0)
            return shown;
        for (; !review->is_over && has_question(review); shown++)
            answer_question(review);
        if (!review->is_over && (shown > 0 || !is_idle)) {
            screen_end(&review->screen);
            print_line(review, DIM, "Nothing more to review. Waiting for questions; q quits.");
        }
        is_idle = true;
        await_key(review, "", review->booth->listener, LOG_LOOK_MS);
    }
    return review->status;
}

/* Ctrl-Z is off: a review that is stopped would keep commands waiting for nobody. */
static int converse_by_keys(struct review *review, struct err *err)
{
    sigset_t endings = process_signals((const int[]){ SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0 });
    sigprocmask(SIG_BLOCK, &endings, NULL);
    AUTO_FD int signals = review->signals = signalfd(-1, &endings, SFD_CLOEXEC);
    struct termios saved, keys;
    if (signals < 0 || tcgetattr(STDIN_FILENO, &saved) < 0)
        return err_sys(err, "prepare the terminal");
    keys = saved;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
    int status = converse(review, err);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
    return status;
}

int command_review(struct arena *arena, const struct options *options, struct err *err)
{
    AUTO_BOOTH struct booth booth = BOOTH_NONE;
    struct review review = { .arena = arena, .booth = &booth };
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "usage: cordon review [--project DIR] [--since TIME]");
    if (period_select(arena, options, &review.period, err) < 0)
        return err_result(err);
    if (!options->since)
        review.period.filter.since = period_midnight(time(NULL), -DEFAULT_DAYS);
    bool is_live = !options->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    if (booth_open(review.period.places.state, is_live ? BOOTH_REVIEW : BOOTH_LISTING, &booth,
                   err) < 0)
        return err_result(err);
    return is_live ? converse_by_keys(&review, err) : list(&review, options->json, err);
}
