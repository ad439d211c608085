/* cordon mcp: a booth in the agent's own interface, as an MCP server that only elicits.
 *
 * Trust: it has no tool, prompt or resource, so the model has nothing to call. An answer counts
 * only as the client's reply to a request of this server's. */
#include "agents/profile.h"
#include "ask/booth.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "settings/settings.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define NEWEST_PROTOCOL "2025-11-25"
#define PROTOCOLS "2024-11-05 2025-03-26 2025-06-18 " NEWEST_PROTOCOL

enum {
    LINE_BYTES_MAX = 1 << 20,
    READ_BYTES = 1 << 16,
    PARSE_ERROR = -32700,
    NO_SUCH_METHOD = -32601,
};

/* One question is shown at a time. The others wait at the listener. */
struct server {
    const char *state;
    struct booth *booth;
    bool can_elicit;
    int asker;
    json_int_t request; /* the ID of the last one that was sent */
};

static void send_line(json_t *message)
{
    AUTO_JSON json_t *whole = message;
    AUTO_BUF struct buf line = { 0 };
    json_object_set_new(whole, "jsonrpc", json_string("2.0"));
    json_line(&line, whole);
    fd_write_all(STDOUT_FILENO, line.data, line.len);
}

static void send_error(json_t *id, int code, const char *text)
{
    send_line(json_pack("{sO? s{si ss}}", "id", id, "error", "code", code, "message", text));
}

static json_t *form_for(const struct topic *topic)
{
    static const char *const titles[] = {
        [RESPONSE_ONCE] = "Yes, for this command",
        [RESPONSE_SESSION] = "Yes, for this conversation",
        [RESPONSE_ALWAYS] = "Yes, always",
        [RESPONSE_NO] = "No",
    };
    json_t *values = json_array(), *names = json_array();
    for (enum response response = RESPONSE_ONCE; response < RESPONSE_NONE; response++) {
        if (!topic_offers(topic, response))
            continue;
        json_array_append_new(values, json_string(response_name(response)));
        json_array_append_new(names, json_string(titles[response]));
    }
    return json_pack("{ss s{s{ss ss so so}} s[s]}", "type", "object", "properties", "answer",
                     "type", "string", "title", "Answer", "enum", values, "enumNames", names,
                     "required", "answer");
}

static void elicit(struct server *server)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf text = { 0 };
    struct topic topic;
    server->asker = booth_take(server->booth, &arena, &topic);
    if (server->asker < 0)
        return;
    buf_puts(&text, "cordon: ");
    text_escape(&text, topic.question);
    vec_each (fact, &topic.facts) {
        buf_putc(&text, '\n');
        text_escape(&text, arena_printf(&arena, "%s: %s", fact->label, fact->text));
    }
    buf_printf(&text, "\nNo answer within %u seconds is a no.", topic.seconds);
    send_line(json_pack("{sI ss s{so so}}", "id", ++server->request, "method", "elicitation/create",
                        "params", "message", json_text(text.data), "requestedSchema",
                        form_for(&topic)));
}

static void withdraw(struct server *server)
{
    fd_drop(&server->asker);
    send_line(json_pack("{ss s{sI ss}}", "method", "notifications/cancelled", "params", "requestId",
                        server->request, "reason", "the command no longer waits"));
}

/* A client that fails, or a user who dismisses the form, leaves the question to a review. */
static void take_reply(struct server *server, json_t *message)
{
    const char *action = "", *word = "";
    json_t *result = json_object_get(message, "result");
    if (server->asker < 0 || json_integer_value(json_object_get(message, "id")) != server->request)
        return;
    json_unpack(result, "{ss}", "action", &action);
    json_unpack(result, "{s{ss}}", "content", "answer", &word);
    if (text_is(action, "accept"))
        booth_answer(&server->asker, response_parse(word));
    else
        booth_answer(&server->asker, text_is(action, "decline") ? RESPONSE_NO : RESPONSE_NONE);
}

static json_t *initialize(struct server *server, json_t *params)
{
    const char *version = "";
    json_unpack(params, "{ss}", "protocolVersion", &version);
    json_t *ways = json_object_get(json_object_get(params, "capabilities"), "elicitation");
    server->can_elicit =
        json_is_object(ways) && (json_object_size(ways) == 0 || json_object_get(ways, "form"));
    return json_pack("{ss s{} s{ss ss}}", "protocolVersion",
                     *version && text_among(version, PROTOCOLS) ? version : NEWEST_PROTOCOL,
                     "capabilities", "serverInfo", "name", "cordon", "version", CORDON_VERSION);
}

/* Inside a sandbox the server is of no use. Under a whole agent, trying would log a denial. */
static void open_booth(const struct server *server)
{
    struct err err;
    if (!server->can_elicit || profile_is_active() || server->booth->listener >= 0 ||
        booth_open(server->state, BOOTH_AGENT, server->booth, &err) == 0)
        return;
    booth_close(server->booth);
    text_warn("no questions will be asked here: %s", err.text);
}

static void take_line(struct server *server, const char *line, size_t len)
{
    AUTO_JSON json_t *message = json_loadb(line, len, 0, NULL);
    json_t *id = json_object_get(message, "id"), *params = json_object_get(message, "params");
    const char *method = json_string_value(json_object_get(message, "method"));
    if (!json_is_object(message))
        send_error(NULL, PARSE_ERROR, "expected one JSON object on each line");
    else if (!method)
        take_reply(server, message);
    else if (text_is(method, "notifications/initialized"))
        open_booth(server);
    else if (!id)
        return;
    else if (text_is(method, "initialize"))
        send_line(json_pack("{sO so}", "id", id, "result", initialize(server, params)));
    else if (text_is(method, "ping"))
        send_line(json_pack("{sO s{}}", "id", id, "result"));
    else if (text_is(method, "tools/list"))
        send_line(json_pack("{sO s{s[]}}", "id", id, "result", "tools"));
    else
        send_error(id, NO_SUCH_METHOD, "this server only asks questions");
}

/* Returns false at the end of the input. */
static bool take_input(struct server *server, struct buf *input)
{
    ssize_t len = read(STDIN_FILENO, buf_reserve(input, READ_BYTES), READ_BYTES);
    if (len <= 0)
        return len < 0 && errno == EAGAIN;
    buf_commit(input, (size_t)len);
    char *line = input->data, *end = input->data + input->len;
    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1)
        if (line + strspn(line, " \t\r") < stop)
            take_line(server, line, (size_t)(stop - line));
    memmove(input->data, line, (size_t)(end - line));
    buf_truncate(input, (size_t)(end - line));
    return true;
}

static int catch_endings(void)
{
    sigset_t endings = process_signals((const int[]){ SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0 });
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return signalfd(-1, &endings, SFD_CLOEXEC);
}

int command_mcp(struct arena *arena, const struct options *options, struct err *err)
{
    struct places places;
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "usage: cordon mcp");
    if (settings_locate(arena, &places, err) < 0)
        return err_result(err);
    AUTO_BOOTH struct booth booth = BOOTH_NONE;
    AUTO_BUF struct buf input = { 0 };
    AUTO_FD int endings = catch_endings();
    struct server server = { .state = places.state, .booth = &booth, .asker = -1 };
    while (input.len <= LINE_BYTES_MAX) {
        bool is_asking = server.asker >= 0;
        struct pollfd polls[] = { { STDIN_FILENO, POLLIN, 0 },
                                  { is_asking ? server.asker : booth.listener, POLLIN, 0 },
                                  { endings, POLLIN, 0 } };
        poll(polls, 3, -1);
        if (polls[1].revents)
            (is_asking ? withdraw : elicit)(&server);
        if (polls[2].revents || (polls[0].revents && !take_input(&server, &input)))
            return 0;
    }
    return err_set(err, E2BIG, "a message is longer than %d bytes", LINE_BYTES_MAX);
}
