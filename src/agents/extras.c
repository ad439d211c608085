#include "agents/extras.h"

#include "agents/codex.h"
#include "agents/config.h"
#include "agents/gemini.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "edit/cut.h"
#include "edit/edit.h"
#include "edit/splice.h"
#include "record/json.h"

#include <errno.h>
#include <unistd.h>

#define KEY "mcpServers.cordon"

struct editing {
    struct install *install;
    const char *file, *program;
    const char *change; /* what was done, if anything */
    bool is_left_empty;
};

/* A managed list of servers would replace the user's own. */
static const char *mcp_file(const struct install *install)
{
    const struct settings *settings = install->settings;
    if (install->agent->id != AGENT_CLAUDE || install->scope == SCOPE_MANAGED)
        return NULL;
    return install->scope == SCOPE_USER
               ? settings->claude_state
               : path_join(settings->arena, settings->policy.places.project, ".mcp.json");
}

static bool is_own(const struct editing *editing, const json_t *server)
{
    const char *command = config_text(server, "command");
    return text_is(command, editing->program) || text_is(path_leaf(command), "cordon");
}

static bool is_servers(const char *key)
{
    return text_is(key, "mcpServers");
}

static int edit_mcp_file(void *context, struct buf *bytes, struct err *err)
{
    struct editing *editing = context;
    struct install *install = editing->install;
    AUTO_DOCUMENT struct document document = { 0 };
    AUTO_BUF struct buf text = { 0 };
    if (document_parse(editing->file, bytes, is_servers, &document, err) < 0)
        return err_result(err);
    const json_t *old = config_get(document.root, KEY);
    if (install->remove ? !old || !is_own(editing, old)
                        : old && text_is(config_text(old, "command"), editing->program))
        return 0;
    if (old && !is_own(editing, old))
        return err_set(err, EEXIST, "%s has another server named cordon", editing->file);

    AUTO_JSON json_t *server =
        json_pack("{ss ss s[s]}", "type", "stdio", "command", editing->program, "args", "mcp");
    AUTO_MEM char *json = json_dumps(server, 0);
    if (install->remove ? !cut_value(&document, KEY, &text)
                        : !json || !splice_value(&document, KEY, json, false, &text))
        return err_set(err, EINVAL, "%s: mcpServers is not an object", editing->file);
    editing->is_left_empty = !text.data[strspn(text.data, "{} \t\r\n")];
    editing->change = arena_printf(install->settings->arena, "%s: " KEY " in %s",
                                   install->remove ? "removed" : "set",
                                   settings_show_path(install->settings, editing->file));
    buf_truncate(bytes, 0);
    document_encode(document.encoding, &text, bytes);
    return 0;
}

/* The hook works without it, so a failure is only told. */
static void set_mcp_entry(struct install *install)
{
    struct editing editing = { install, mcp_file(install),
                               .program =
                                   install->scope == SCOPE_PROJECT ? "cordon" : install->cordon };
    if (!editing.file || (install->remove && access(editing.file, F_OK) < 0))
        return;
    /* Claude Code goes on to keep the user's account in this file. */
    mode_t mask = umask(077);
    if (install->scope != SCOPE_USER)
        umask(mask);
    struct source source = { .scope = install->scope, .file = editing.file };
    struct err err;
    int result = settings_rewrite(install->settings, &source, edit_mcp_file, &editing, &err);
    umask(mask);
    struct stat st;
    if (result == 0 && editing.is_left_empty && lstat(editing.file, &st) == 0 &&
        S_ISREG(st.st_mode))
        unlink(editing.file);
    if (result < 0)
        text_warn("the entry for cordon mcp is unchanged: %s", err.text);
    else if (editing.change)
        vec_push(install->settings->arena, &install->changes, editing.change);
}

const char *extras_door_file(const struct agent *agent, const struct settings *settings,
                             enum scope scope)
{
    if (agent->id != AGENT_CODEX && agent->id != AGENT_GEMINI)
        return NULL;
    return path_join(settings->arena, agent_dir_in(agent, settings, scope),
                     agent->id == AGENT_CODEX ? "rules/cordon.rules" : "policies/cordon.toml");
}

static const char *door_text(const struct install *install)
{
    struct arena *arena = install->settings->arena;
    if (install->agent->id != AGENT_CODEX)
        return gemini_door(arena, install->cordon);
    if (install->scope != SCOPE_PROJECT)
        return codex_door(arena, install->cordon);
    struct strings places = agent_list(arena, INSTALL_SYSTEM_PLACES);
    const char *text = "";
    vec_each (place, &places)
        text = arena_printf(arena, "%s%s", text, codex_door(arena, *place));
    return text;
}

static void tell(struct install *install, const char *verb)
{
    const struct settings *settings = install->settings;
    const char *door = extras_door_file(install->agent, settings, install->scope);
    vec_push(settings->arena, &install->changes,
             arena_printf(settings->arena, "%s: %s", verb, settings_show_path(settings, door)));
}

static int fill_door(void *context, struct buf *bytes, struct err *err)
{
    struct install *install = context;
    const char *text = door_text(install);
    if (!text)
        return err_set(err, EINVAL, "cordon's path is not UTF-8, so a rule cannot hold it");
    if (!text_is(buf_str(bytes), text))
        tell(install, "wrote");
    buf_truncate(bytes, 0);
    buf_puts(bytes, text);
    return 0;
}

int extras_set(struct install *install, struct err *err)
{
    const struct settings *settings = install->settings;
    struct source door = { install->scope,
                           .file = extras_door_file(install->agent, settings, install->scope) };
    set_mcp_entry(install);
    if (!door.file)
        return 0;
    /* Gemini CLI ignores a project's policies. */
    if (!install->remove && (install->scope != SCOPE_PROJECT || install->agent->id == AGENT_CODEX))
        return settings_rewrite(settings, &door, fill_door, install, err);
    if (unlink(door.file) < 0)
        return errno == ENOENT ? 0 : err_sys(err, "remove %s", door.file);
    rmdir(path_parent(settings->arena, door.file)); /* if that was all in it */
    tell(install, "removed");
    return 0;
}
