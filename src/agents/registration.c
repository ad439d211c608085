#include "agents/registration.h"

#include "agents/config.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "line/bash/parse.h"

/* A handler's program and arguments, whether it has `args` or is a shell line. */
static struct handler_words words_of(struct arena *arena, const struct agent *agent,
                                     const json_t *handler)
{
    struct handler_words words = { 0 };
    const char *command = arena_strdup(arena, config_text(handler, agent->hook.command_key));
    const json_t *args = json_object_get(handler, "args");
    if (args)
        vec_push(arena, &words, { .value = command });
    for (size_t i = 0; json_is_string(json_array_get(args, i)); i++)
        vec_push(arena, &words,
                 { .value = arena_strdup(arena, json_string_value(json_array_get(args, i))) });
    const struct shell_node *first = args ? NULL : shell_parse(arena, command)->root->child;
    if (first && first->child)
        vec_each (word, &first->child->words) {
            if ((*word)->flags & WORD_ASSIGNMENT && words.len == 0)
                continue;
            bool expands = (*word)->flags & WORD_DYNAMIC || (*word)->raw[0] == '~';
            vec_push(arena, &words, { (*word)->value, expands ? (*word)->raw : NULL });
        }
    return words;
}

static bool is_own(const struct agent *agent, const char *cordon, const struct handler_words *words)
{
    if (words->len < 3)
        return false;
    const char *program = words->items[0].value;
    return text_is(words->items[1].value, "hook") && text_is(words->items[2].value, agent->name) &&
           (text_is(program, "cordon") || text_ends(program, "/cordon") ||
            text_is(program, cordon));
}

struct registration registration_find(struct arena *arena, const struct agent *agent,
                                      const char *cordon, const json_t *root, const char *event)
{
    const json_t *list = json_object_get(json_object_get(root, "hooks"), event);
    struct registration found = { 0 };
    size_t others = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i), *group = json_object_get(entry, "hooks");
        for (size_t j = 0; j < (group ? json_array_size(group) : 1); j++) {
            const json_t *handler = group ? json_array_get(group, j) : entry;
            struct handler_words words = words_of(arena, agent, handler);
            if (is_own(agent, cordon, &words))
                found = (struct registration){ entry, handler, i, j, .words = words };
            else
                others++;
        }
    }
    found.others = others;
    return found;
}

bool registration_has_flag(const struct registration *registration, const char *flag)
{
    return vec_find(word, &registration->words, text_is(word->value, flag));
}

void standing_fail(struct standing *standing, const char *fix, const char *fmt, ...)
{
    if (standing->cause)
        return;
    AUTO_MEM char *text = mem_format(fmt);
    standing->cause = arena_strdup(standing->settings->arena, text);
    standing->fix = fix;
}

void standing_note(struct standing *standing, const char *fmt, ...)
{
    AUTO_MEM char *text = mem_format(fmt);
    const char *note = arena_strdup(standing->settings->arena, text);
    vec_push(standing->settings->arena, &standing->notes, note);
}

const char *standing_install(const struct standing *standing, enum scope scope)
{
    const char *flag = scope == SCOPE_USER ? "" : " --scope project";
    return arena_printf(standing->settings->arena, "%scordon hook install %s%s",
                        scope == SCOPE_MANAGED ? "sudo " : "", standing->agent->name,
                        scope == SCOPE_MANAGED ? " --scope managed" : flag);
}

const char *standing_path(const struct standing *standing, const char *path)
{
    return settings_show_path(standing->settings, path);
}
