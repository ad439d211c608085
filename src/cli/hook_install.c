/* cordon hook install and uninstall. */
#include "agents/install.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/change.h"
#include "cli/hook.h"
#include "cli/load.h"
#include "cli/screen.h"
#include "record/json.h"

static int edit(void *install, struct buf *bytes, struct err *err)
{
    return install_edit(install, bytes, err);
}

/* The setting that keeps Claude Code's own sandbox on, whatever the user's file says. */
static const struct entry *find_outer_sandbox(const struct settings *settings)
{
    return settings_find_true(settings, KEY_ENABLED, SCOPES_ALL & ~SCOPE_BIT(SCOPE_USER));
}

static void add_warnings(struct install *install, const struct settings *settings)
{
    struct arena *arena = install->arena;
    if (install->agent->hook.sandbox_advice)
        vec_push(arena, &install->warnings, install->agent->hook.sandbox_advice);
    if (install->exclude)
        vec_push(
            arena, &install->warnings,
            arena_printf(arena,
                         "%s keeps Claude Code's own sandbox on, so cordon's lines are "
                         "excluded from it. While it is on, `cd` lasts for one call",
                         settings_show_origin(settings, &find_outer_sandbox(settings)->origin)));
}

static json_t *list_json(const struct strings *list)
{
    json_t *array = json_array();
    vec_each (text, list)
        json_array_append_new(array, json_text(*text));
    return array;
}

static void print_result(const struct install *install, const struct settings *settings)
{
    struct screen screen = { 0 };
    const char *outcome = install->changes.len ? install->remove ? "uninstalled" : "installed"
                          : install->remove    ? "not installed"
                                               : "already installed";
    screen_put(&screen, install->changes.len ? GREEN : PLAIN, "%s", outcome);
    screen_put(&screen, PLAIN, ": the hook for %s, in %s", install->agent->title,
               settings_show_path(settings, install->file));
    screen_end(&screen);
    vec_each (change, &install->changes)
        screen_field(&screen, "", 2, *change);
    vec_each (warning, &install->warnings)
        screen_field(&screen, "note:", 8, *warning);
}

int hook_install(struct arena *arena, const struct options *options, const struct agent *agent,
                 bool remove, struct err *err)
{
    /* A broken file blocks every call, which is when people want to uninstall. */
    struct settings_request request = cli_request(options);
    request.reads_nothing = remove;
    struct settings settings;
    struct install install = { .arena = arena, .agent = agent, .remove = remove };
    if (settings_load(arena, &request, &settings, err) < 0 ||
        hook_own_path(arena, &install.cordon, err) < 0)
        return err_result(err);
    install.file = path_join(arena, agent_dir(agent, &settings), agent->hook.file);
    install.exclude = !remove && !agent->hook.sandbox_advice && find_outer_sandbox(&settings);

    struct source source = { .scope = SCOPE_USER, .file = install.file };
    if (settings_rewrite(&settings, &source, edit, &install, err) < 0)
        return change_failed(err);
    if (!remove)
        add_warnings(&install, &settings);
    if (options->json)
        screen_json(json_pack("{ss so sb so so}", "agent", agent->name, "file",
                              json_text(install.file), "changed", install.changes.len > 0,
                              "changes", list_json(&install.changes), "notes",
                              list_json(&install.warnings)));
    else if (!options->quiet)
        print_result(&install, &settings);
    return 0;
}
