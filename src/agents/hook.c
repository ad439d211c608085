#include "agents/hook.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "record/json.h"

#include <errno.h>

#define RETRY_FIELD "dangerouslyDisableSandbox"

static const char *nonempty(const char *text)
{
    return text && *text ? text : NULL;
}

static const char *field(const json_t *object, const char *name)
{
    return nonempty(json_string_value(json_object_get(object, name)));
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static void read_inputs(struct arena *arena, json_t *input, struct line_request *request)
{
    const char *name;
    json_t *value;
    json_object_foreach (input, name, value) {
        AUTO_MEM char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        const char *text = dumped ? arena_strdup(arena, dumped) : json_string_value(value);
        if (text_is(name, RETRY_FIELD))
            request->retry = text_is(text, "true");
        else if (!text_is(name, "command"))
            vec_push(arena, &request->inputs, { name, text });
    }
}

/* The project is where the agent started. Its shell may have moved since. */
static int read_places(struct arena *arena, const struct agent *agent, struct hook_call *call,
                       struct err *err)
{
    const char *variable = agent->hook.project_variable, *cwd = field(call->root, "cwd");
    const json_t *roots = json_object_get(call->root, "workspace_roots");
    call->project = either(variable ? nonempty(getenv(variable)) : NULL,
                           either(nonempty(json_string_value(json_array_get(roots, 0))), cwd));
    if (!call->project || call->project[0] != '/')
        return err_set(err, EINVAL, "the call names no absolute project directory or cwd");

    const char *dir =
        either(field(call->tool_input, "working_directory"), field(call->tool_input, "dir_path"));
    cwd = path_resolve(arena, "/", either(cwd, call->project), NULL);
    call->request.cwd = dir ? path_resolve(arena, cwd, dir, NULL) : cwd;
    call->request.resolve = path_resolve;
    return 0;
}

int hook_read(struct arena *arena, const struct agent *agent, const struct buf *bytes,
              struct hook_call *out, struct err *err)
{
    json_error_t error;
    out->root = json_loadb(buf_str(bytes), bytes->len, JSON_REJECT_DUPLICATES, &error);
    if (!out->root)
        return err_set(err, EINVAL, "the call is not JSON: column %d: %s", error.column,
                       json_error_code(&error) == json_error_null_character
                           ? "a NUL, which no shell line can hold"
                           : error.text);

    const char *event = field(out->root, "hook_event_name"), *tool = field(out->root, "tool_name");
    if (event && !text_is(event, agent->hook.event))
        return err_set(err, EINVAL, "the event is %s; register the hook for %s", event,
                       agent->hook.event);
    if (!tool)
        return err_set(err, EINVAL, "the call has no tool_name");
    out->tool_input = json_object_get(out->root, "tool_input");
    const json_t *command = json_object_get(out->tool_input, "command");
    /* A Monitor call may watch a WebSocket instead. */
    if (!text_among(tool, agent->hook.tools) || (text_is(tool, "Monitor") && !command))
        return 0;
    out->request.line = json_string_value(command);
    if (!out->request.line)
        return err_set(err, EINVAL, "tool_input.command is missing or not a string");

    enum mode mode;
    const char *named = field(out->root, "permission_mode");
    if (named)
        out->mode = mode_name(mode_parse(named, &mode) ? mode : MODE_DEFAULT);
    out->session = agent_session(
        arena, either(field(out->root, "session_id"), field(out->root, "conversation_id")));
    out->scratch = field(out->root, "scratchpad_dir");
    read_inputs(arena, out->tool_input, &out->request);
    return read_places(arena, agent, out, err);
}

void hook_call_free(struct hook_call *call)
{
    json_decref(call->root);
}

/* The agents replace the input with this one, so the other fields are copied. */
static json_t *new_input(const struct hook_call *call, const char *line)
{
    json_t *input = line ? json_copy(call->tool_input) : NULL;
    if (input)
        json_object_set_new(input, "command", json_string_nocheck(line));
    return input;
}

json_t *hook_answer(const struct agent *agent, const struct hook_call *call, enum verdict verdict,
                    const char *reason, const char *line)
{
    const char *word = verdict_name(verdict), *event = agent->hook.event;
    AUTO_JSON json_t *why = json_text(reason), *input = new_input(call, line);
    json_t *refusal = verdict == VERDICT_DENY ? why : NULL;
    switch (agent->hook.dialect) {
    case DIALECT_CLAUDE:
        return json_pack("{s{ss ss sO sO*}}", "hookSpecificOutput", "hookEventName", event,
                         "permissionDecision", word, "permissionDecisionReason", why,
                         "updatedInput", input);
    case DIALECT_GEMINI:
        return json_pack("{ss sO* so*}", "decision", word, "reason", refusal, "hookSpecificOutput",
                         input ? json_pack("{ss sO}", "hookEventName", event, "tool_input", input)
                               : NULL);
    case DIALECT_CURSOR:
        return json_pack("{ss sO* sO* sO*}", "permission", word, "user_message", refusal,
                         "agent_message", refusal, "updated_input", input);
    }
    return NULL;
}
