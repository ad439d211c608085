#include "agents/status.h"

#include "agents/claude.h"
#include "agents/codex.h"
#include "agents/config.h"
#include "agents/extras.h"
#include "agents/gemini.h"
#include "agents/install.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <unistd.h>

struct place {
    enum scope scope;
    const char *file;
};

struct places_to_look VEC(struct place);

static struct places_to_look find_files(const struct agent *agent, const struct settings *settings)
{
    static const enum scope scopes[] = { SCOPE_MANAGED, SCOPE_PROJECT, SCOPE_USER };
    struct places_to_look places = { 0 };
    if (agent->id == AGENT_CLAUDE)
        vec_each (source, &settings->sources)
            if ((*source)->scope != SCOPE_CLI && (*source)->file[0] == '/')
                vec_push(settings->arena, &places, { (*source)->scope, (*source)->file });
    bool has_sources = places.len > 0;
    for (size_t i = 0; i < COUNT(scopes) && !has_sources; i++)
        if (agent_file(agent, settings, scopes[i]))
            vec_push(settings->arena, &places,
                     { scopes[i], agent_file(agent, settings, scopes[i]) });
    /* In the home directory, the project's file is the user's. */
    vec_each (place, &places)
        if (text_is(place->file, agent_file(agent, settings, SCOPE_USER)))
            place->scope = SCOPE_USER;
    return places;
}

static bool matcher_covers(struct arena *arena, const char *matcher, const char *tool)
{
    regex_t pattern;
    if (!*matcher || text_is(matcher, "*"))
        return true;
    if (regcomp(&pattern, arena_printf(arena, "^(%s)$", matcher), REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool covers = regexec(&pattern, tool, 0, NULL, 0) == 0;
    regfree(&pattern);
    return covers;
}

/* As the entry of a project's file looks for it. */
static bool is_on_path(const struct standing *standing, const char *name)
{
    struct arena *arena = standing->settings->arena;
    const char *search = getenv("PATH");
    char *dirs = arena_printf(arena, "/usr/local/bin:/usr/bin:%s/.local/bin:%s",
                              standing->settings->policy.places.home, search ? search : "");
    for (const char *dir; (dir = strsep(&dirs, ":"));)
        if (*dir == '/' && access(path_join(arena, dir, name), X_OK) == 0)
            return true;
    return false;
}

static void check_handler(struct standing *standing, const struct registration *registration)
{
    struct arena *arena = standing->settings->arena;
    const char *again = standing_install(standing, registration->scope);
    const char *file = standing_path(standing, registration->file);
    const struct handler_word *program = &registration->words.items[0];
    const struct agent_tool *tools = standing->agent->hook.tools;
    const char *matcher = config_text(registration->entry, "matcher");
    if (!program->raw && program->value[0] == '/' && access(program->value, X_OK) < 0)
        standing_fail(standing, again, "%s names %s, which is gone", file, program->value);
    if (text_is(program->value, "cordon") && !is_on_path(standing, "cordon"))
        standing_fail(
            standing, arena_printf(arena, "add %s to PATH", path_parent(arena, standing->cordon)),
            "%s looks for cordon on PATH, where it is not, so every call is blocked", file);
    if (!matcher_covers(arena, matcher, tools[0].name))
        standing_fail(standing, again, "%s: the matcher \"%s\" misses %s", file, matcher,
                      tools[0].name);
    if (json_is_true(json_object_get(registration->handler, "async")))
        standing_fail(standing, again, "%s: the hook is async, so no call waits for it", file);

    AUTO_BUF struct buf missed = { 0 };
    for (const struct agent_tool *tool = tools; tool->name; tool++)
        if (!matcher_covers(arena, matcher, tool->name))
            buf_printf(&missed, "%s%s", missed.len ? ", " : "", tool->name);
    if (missed.len > 0)
        standing_note(standing, "the hook is not called for %s. To cover them: %s", missed.data,
                      again);
    if (registration->others > 0)
        standing_note(standing,
                      "%s has other hooks for the event; none of them may rewrite shell "
                      "commands",
                      file);
}

/* Without the door Codex's sandbox keeps cordon in, and Gemini CLI's rules refuse the wrapper. */
static void check_door(struct standing *standing, enum scope scope)
{
    if (scope == SCOPE_PROJECT && (standing->agent->id != AGENT_CODEX ||
                                   !text_among(standing->cordon, INSTALL_SYSTEM_PLACES)))
        scope = SCOPE_USER;
    const char *door = extras_door_file(standing->agent, standing->settings, scope);
    if (door && access(door, R_OK) < 0)
        standing_note(standing,
                      "%s is missing, so %s's own %s may stop cordon itself. To add it: %s",
                      standing_path(standing, door), standing->agent->title,
                      standing->agent->id == AGENT_CODEX ? "sandbox" : "rules",
                      standing_install(standing, scope));
}

static void examine_copilot(struct standing *standing, const json_t *root)
{
    if (json_is_true(json_object_get(root, "disableAllHooks")))
        standing_fail(standing, "remove that key", "%s: disableAllHooks is true",
                      standing_path(standing, standing->file));
    struct arena *arena = standing->settings->arena;
    const char *words[] = { "--allow-tool", arena_printf(arena, "shell(%s)", standing->cordon),
                            "--add-dir", path_parent(arena, standing->cordon) };
    AUTO_BUF struct buf flags = { 0 };
    text_shell_words(&flags, &(struct strings){ .items = words, .len = COUNT(words) });
    standing_note(standing, "Copilot CLI asks about cordon's own program. Headless, give it %s",
                  flags.data);
}

static void examine_hook(struct standing *standing, struct place place, const json_t *root)
{
    const struct agent *agent = standing->agent;
    struct registration registration = registration_find(standing->settings->arena, agent,
                                                         standing->cordon, root, agent->hook.event);
    if (!registration.entry)
        return;
    registration.scope = place.scope;
    standing->file = registration.file = place.file;
    check_handler(standing, &registration);
    check_door(standing, place.scope);
    if (agent->id == AGENT_CLAUDE)
        claude_examine(standing, &registration);
    else if (agent->id == AGENT_CODEX)
        codex_examine(standing, &registration);
    else if (agent->id == AGENT_GEMINI)
        gemini_examine(standing, &registration);
    else if (agent->id == AGENT_COPILOT)
        examine_copilot(standing, root);
    else if (agent->id == AGENT_CURSOR)
        standing_note(standing,
                      "commands fail inside Cursor's own sandbox, where cordon cannot start");
}

static struct standing examine_hooks(struct standing blank)
{
    struct places_to_look places = find_files(blank.agent, blank.settings);
    struct standing best = blank;
    vec_each (place, &places) {
        AUTO_JSON json_t *root = NULL;
        struct standing standing = blank;
        struct err err;
        if (config_read(place->file, &root, &err) < 0)
            standing_fail(&standing, "correct the file", "%s", err.text);
        examine_hook(&standing, *place, root);
        if (standing.file && !standing.cause)
            return standing;
        if (!best.file && (standing.file || standing.cause))
            best = standing;
    }
    return best;
}

/* `where` gives the agent this shell. The first that does so decides. */
static void weigh_shell(struct standing *standing, const char *where, const char *shell,
                        enum scope scope)
{
    if (!shell || !*shell || standing->file)
        return;
    const char *again = standing_install(standing, scope);
    AUTO_BUF struct buf pointed = { 0 };
    if (text_is(shell, INSTALL_SHARED_SHELL)) {
        const struct settings *settings = standing->settings;
        const char *file =
            path_join(settings->arena, settings->policy.places.home, INSTALL_POINTER);
        shell = file_read(AT_FDCWD, file, PATH_MAX, &pointed) == 0 ? buf_str(&pointed) : file;
    } else if (!text_ends(shell, "/cordon-shell")) {
        standing_fail(standing,
                      arena_printf(standing->settings->arena, "remove that, then: %s", again),
                      "%s names the shell %s", standing_path(standing, where), shell);
        return;
    }
    standing->file = where;
    if (access(shell, X_OK) < 0)
        standing_fail(standing, again, "%s names %s, which is gone", standing_path(standing, where),
                      shell);
    standing_note(standing, "%s's file tools do not go through its shell", standing->agent->title);
}

static void weigh_file(struct standing *standing, const char *file, enum scope scope)
{
    AUTO_JSON json_t *root = NULL;
    struct err err;
    if (config_read(file, &root, &err) < 0)
        standing_fail(standing, "correct the file", "%s", err.text);
    weigh_shell(standing, file, config_text(root, standing->agent->shell.key), scope);
}

static void examine_shell(struct standing *standing)
{
    const struct agent *agent = standing->agent;
    const struct settings *settings = standing->settings;
    if (agent->shell.variable)
        weigh_shell(standing, agent->shell.variable, getenv(agent->shell.variable), SCOPE_USER);
    if (agent->id == AGENT_PI) {
        const char *dir = agent_dir_in(agent, settings, SCOPE_PROJECT);
        weigh_file(standing, path_join(settings->arena, dir, agent->file), SCOPE_USER);
    }
    struct places_to_look places = find_files(agent, settings);
    vec_each (place, &places) {
        /* opencode also takes each name with a final "c", and the project's at its top. */
        if (agent->id == AGENT_OPENCODE)
            weigh_file(standing, arena_printf(settings->arena, "%sc", place->file), place->scope);
        weigh_file(standing, place->file, place->scope);
        if (agent->id != AGENT_OPENCODE || place->scope != SCOPE_PROJECT)
            continue;
        const char *top = path_join(settings->arena, settings->policy.places.project, agent->file);
        weigh_file(standing, arena_printf(settings->arena, "%sc", top), place->scope);
        weigh_file(standing, top, place->scope);
    }
}

struct standing status_examine(const struct agent *agent, const struct settings *settings,
                               const char *cordon)
{
    struct standing standing = { .agent = agent, .settings = settings, .cordon = cordon };
    if (agent->hook.event)
        standing = examine_hooks(standing);
    else
        examine_shell(&standing);
    if (!standing.file)
        standing_fail(&standing, standing_install(&standing, SCOPE_USER), "it has no hook");
    return standing;
}
