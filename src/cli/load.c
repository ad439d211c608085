#include "cli/load.h"

#include "base/text.h"
#include "record/span.h"
#include "settings/srt.h"
#include "settings/trust.h"
#include "survey/stalls.h"

#include <limits.h>
#include <stdlib.h>

enum {
    WARNINGS_MAX = 4,
    EXAMPLES_MAX = 3,
};

struct settings_request cli_request(const struct options *options)
{
    return (struct settings_request){
        .project = options->project,
        .settings = options->settings,
        .setting_sources = options->setting_sources,
        .add_dirs = options->add_dirs,
        .limits = options->limits,
        .permission_mode = options->permission_mode,
        .image = options->image,
        .boundary = options->boundary,
        .bare_policy = options->bare_policy,
        .bare_dialect = &srt_dialect,
        .trust_project = options->trust_project,
    };
}

int cli_load(struct arena *arena, const struct options *options, const struct settings **out,
             struct err *err)
{
    struct settings_request request = cli_request(options);
    return cli_load_request(arena, &request, out, err);
}

int cli_load_request(struct arena *arena, const struct settings_request *request,
                     const struct settings **out, struct err *err)
{
    WATCH_FOR_STALLS;
    if (settings_load(arena, request, out, err) < 0)
        return err_result(err);
    if (!trust_awaits_pin(*out))
        return 0;
    /* The trust was given for the top's settings too, which a subdirectory does not load. */
    const struct settings *top = NULL;
    struct settings_request at_top = { .project = (*out)->policy.places.git_root };
    bool has_top = at_top.project && settings_load(arena, &at_top, &top, &(struct err){ 0 }) == 0;
    trust_pin(*out, has_top ? top : *out);
    return 0;
}

static const char *anchor(struct arena *arena, const char *project, const char *path)
{
    return !*path || *path == '/' ? path : arena_printf(arena, "%s/%s", project, path);
}

static const char *anchor_settings(struct arena *arena, const char *project, const char *value)
{
    return !value || value[span_skip_space(value, 0)] == '{' ? value
                                                             : anchor(arena, project, value);
}

void cli_anchor_paths(struct arena *arena, struct options *options)
{
    char project[PATH_MAX];
    if (!options->project || !realpath(options->project, project))
        return; /* the project is the current directory, or loading will fail */
    options->bare_policy = anchor_settings(arena, project, options->bare_policy);
    vec_each (value, &options->settings)
        *value = anchor_settings(arena, project, *value);
    vec_each (dir, &options->add_dirs)
        *dir = text_after(*dir, "~/") ? *dir : anchor(arena, project, *dir);
}

bool cli_is_file_fault(const struct err *err)
{
    return err->text[0] == '/' || text_after(err->text, "--settings:") ||
           text_after(err->text, BARE_POLICY_FLAG ":");
}

static void warn_untrusted(const struct settings *settings)
{
    AUTO_BUF struct buf examples = { 0 };
    const struct entry *first = NULL;
    size_t count = 0, shown = 0;
    bool key_shown[KEY_COUNT] = { 0 };
    vec_each (entry, &settings->entries) {
        if (entry->drop != DROP_UNTRUSTED || entry_repeats(entry))
            continue;
        count++;
        first = first ? first : entry;
        if (shown < EXAMPLES_MAX && !key_shown[entry->key]) {
            key_shown[entry->key] = true;
            buf_printf(&examples, "%s%s %.60s", shown++ ? ", " : "",
                       key_last_word(entry->origin.key), entry->origin.text);
        }
    }
    if (count > shown)
        buf_printf(&examples, " and %zu more", count - shown);
    if (first)
        text_warn("%s, so %s is applied without: %s. To accept: cordon trust", first->drop_reason,
                  settings_show_path(settings, first->origin.file), examples.data);
}

/* One line stands for a run of notes that have the same cause. */
static bool repeats(const struct note *note, const struct note *last)
{
    return last && text_is(note->code, last->code) &&
           text_among(note->code, "root-glob mask-as-deny relative-path protected-link");
}

static void warn_notes(const struct settings *settings)
{
    const struct note *last = NULL;
    size_t shown = 0, more = 0;
    vec_each (note, &settings->notes) {
        if (!note->on_every_run)
            continue;
        if (shown == WARNINGS_MAX || repeats(note, last)) {
            more++;
            continue;
        }
        text_warn("%s: %s", settings_show_origin(settings, &note->origin), note->message);
        last = note;
        shown++;
    }
    if (more > 0)
        text_warn("%zu more like %s; see cordon lint", more, shown == 1 ? "this" : "these");
}

void cli_print_warnings(const struct settings *settings)
{
    warn_notes(settings);
    warn_untrusted(settings);
}
