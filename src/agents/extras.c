#include "agents/extras.h"

#include "agents/config.h"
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
    struct mcp_entry *entry;
    const char *file;
    bool is_left_empty;
};

/* A managed list of servers would replace the user's own. */
static const char *file_for(const struct mcp_entry *entry)
{
    const struct settings *settings = entry->settings;
    if (entry->agent->id != AGENT_CLAUDE || entry->scope == SCOPE_MANAGED)
        return NULL;
    return entry->scope == SCOPE_USER
               ? settings->claude_state
               : path_join(settings->arena, settings->policy.places.project, ".mcp.json");
}

static bool is_own(const struct mcp_entry *entry, const json_t *server)
{
    const char *command = config_text(server, "command");
    return text_is(command, entry->cordon) || text_is(path_leaf(command), "cordon");
}

static bool is_servers(const char *key)
{
    return text_is(key, "mcpServers");
}

static int change(void *context, struct buf *bytes, struct err *err)
{
    struct editing *editing = context;
    struct mcp_entry *entry = editing->entry;
    AUTO_DOCUMENT struct document document = { 0 };
    AUTO_BUF struct buf text = { 0 };
    if (document_parse(editing->file, bytes, is_servers, &document, err) < 0)
        return err_result(err);
    const json_t *old = config_get(document.root, KEY);
    if (entry->remove ? !old || !is_own(entry, old)
                      : old && text_is(config_text(old, "command"), entry->cordon))
        return 0;
    if (old && !is_own(entry, old))
        return err_set(err, EEXIST, "%s has another server named cordon", editing->file);

    AUTO_JSON json_t *server =
        json_pack("{ss ss s[s]}", "type", "stdio", "command", entry->cordon, "args", "mcp");
    AUTO_MEM char *json = json_dumps(server, 0);
    if (entry->remove ? !cut_value(&document, KEY, &text)
                      : !json || !splice_value(&document, KEY, json, false, &text))
        return err_set(err, EINVAL, "%s: mcpServers is not an object", editing->file);
    editing->is_left_empty = !text.data[strspn(text.data, "{} \t\r\n")];
    entry->change =
        arena_printf(entry->settings->arena, "%s: " KEY " in %s", entry->remove ? "removed" : "set",
                     settings_show_path(entry->settings, editing->file));
    buf_truncate(bytes, 0);
    document_encode(document.encoding, &text, bytes);
    return 0;
}

int mcp_entry_set(struct mcp_entry *entry, struct err *err)
{
    struct editing editing = { .entry = entry, .file = file_for(entry) };
    if (!editing.file || (entry->remove && access(editing.file, F_OK) < 0))
        return 0;
    /* Claude Code goes on to keep the user's account in this file. */
    mode_t mask = umask(077);
    if (entry->scope != SCOPE_USER)
        umask(mask);
    struct source source = { .scope = entry->scope, .file = editing.file };
    int result = settings_rewrite(entry->settings, &source, change, &editing, err);
    umask(mask);
    struct stat st;
    if (result == 0 && editing.is_left_empty && lstat(editing.file, &st) == 0 &&
        S_ISREG(st.st_mode))
        unlink(editing.file);
    return result;
}
