/* cordon trust: accept what this project's settings loosen, or take that back. */
#include "settings/trust.h"
#include "cli/change.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/screen.h"
#include "record/json.h"

#include <errno.h>

static bool was_waiting(const struct entry *entry)
{
    return entry->drop == DROP_UNTRUSTED && !entry_repeats(entry);
}

static void print_json(const struct settings *settings, bool trusted)
{
    json_t *accepted = json_array();
    vec_each (entry, &settings->entries)
        if (trusted && was_waiting(entry))
            json_array_append_new(accepted,
                                  json_pack("{so so}", "key", json_text(entry->origin.key), "value",
                                            json_text(entry->origin.text)));
    screen_json(json_pack("{so sb so}", "project", json_text(trust_subject(settings)), "trusted",
                          trusted, "accepted", accepted));
}

static void print_text(const struct settings *settings, bool revoked, bool trusted)
{
    struct screen screen = { 0 };
    screen_wrap(&screen, BOLD, "%s is %s", settings_show_path(settings, trust_subject(settings)),
                !trusted  ? "not trusted"
                : revoked ? "still trusted, by Claude Code's record in .claude.json"
                          : "trusted");
    screen_end(&screen);
    vec_each (entry, &settings->entries)
        if (!revoked && was_waiting(entry))
            screen_field(&screen, entry->origin.key, 38, entry->origin.text);
}

int command_trust(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "trust takes no arguments; name a project with --project DIR");
    struct settings settings;
    struct settings_request request = cli_request(options);
    request.trust_project = false;
    /* Taking trust back must work even if a file is broken. */
    request.reads_nothing = options->revoke;
    if (settings_load(arena, &request, &settings, err) < 0)
        return err_result(err);
    if (trust_set(&settings, !options->revoke, err) < 0)
        return change_failed(err);

    bool trusted = !options->revoke || trust_recorded_by_claude(&settings);
    if (options->json)
        print_json(&settings, trusted);
    else if (!options->quiet)
        print_text(&settings, options->revoke, trusted);
    return 0;
}
