#include "cli/rules/change.h"

#include "base/text.h"
#include "cli/load.h"
#include "cli/run/live.h"
#include "cli/screen.h"
#include "edit/grants.h"
#include "lint/lint.h"
#include "plan/make.h"
#include "record/json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int change_scope(const struct options *options, unsigned *scopes, struct err *err)
{
    *scopes = 0;
    for (enum scope scope = SCOPE_LOCAL; options->scope && scope <= SCOPE_USER; scope++)
        if (text_is(options->scope, scope_name(scope)))
            *scopes = SCOPE_BIT(scope);
    if (options->scope && !*scopes)
        return err_set(err, EINVAL, "--scope: \"%s\" is not local, project or user",
                       options->scope);
    return 0;
}

/* The kernel is what refuses; the variable only words the message. */
int change_failed(struct err *err)
{
    if (getenv("SANDBOX_RUNTIME") && (err->code == EACCES || err->code == EROFS))
        return err_wrap(err, "ask the user to run this in their own terminal, since settings "
                             "cannot be changed from inside the sandbox");
    return err_result(err);
}

static const char *value_of(const struct edit *edit)
{
    if (edit->item || edit->json)
        return edit->item ? edit->item : edit->json;
    return edit->on ? "true" : "false";
}

void change_tell(const struct settings *settings, const struct options *options, const char *verb,
                 const struct edit *edit, const struct edit_result *result, json_t *told)
{
    const char *key = key_name(edit->key, settings->dialect), *value = value_of(edit);
    json_array_append_new(
        told, json_pack("{ss so so ss sb}", "key", key, "value",
                        edit->item || edit->json ? json_text(value) : json_boolean(edit->on),
                        "file", json_text(result->file), "scope", scope_name(result->scope),
                        "changed", result->changed));
    if (options->json || options->quiet)
        return;
    struct screen screen = { 0 };
    const char *file = settings_show_path(settings, result->file);
    screen_put(&screen, result->changed ? GREEN : PLAIN, "%s",
               result->changed ? verb : "already set");
    screen_put(&screen, PLAIN, ": %s %s", key, value);
    screen_end(&screen);
    screen_field(&screen, "in", 5,
                 result->scope == SCOPE_USER
                     ? arena_printf(settings->arena, "%s, for every project", file)
                     : file);
}

static enum live_effect effect_of(enum key key, const struct options *options)
{
    if (key == KEY_ALLOWED_DOMAINS || key == KEY_DENIED_DOMAINS)
        return LIVE_APPLIES;
    if (key == KEY_NETWORK_ALLOW || key == KEY_NETWORK_DENY || key == KEY_TLS_TERMINATE)
        return options->remove ? LIVE_APPLIES : LIVE_NEEDS_TERMINATION;
    return key == KEY_ALLOW_WRITE && !options->remove && !options->glob ? LIVE_APPLIES : LIVE_WAITS;
}

void change_reach_runs(const struct settings *settings, const struct options *options,
                       const json_t *told)
{
    const struct places *places = &settings->policy.places;
    /* The local file serves the whole checkout. */
    const char *project = places->git_root ? places->git_root : places->project;
    enum live_effect effect = LIVE_APPLIES;
    bool has_changed = false;
    for (size_t i = 0; i < json_array_size(told); i++) {
        const char *key, *scope;
        int changed;
        if (json_unpack(json_array_get(told, i), "{ss ss sb}", "key", &key, "scope", &scope,
                        "changed", &changed) < 0 ||
            !changed)
            continue;
        enum live_effect own = effect_of(key_find(key, settings->dialect), options);
        effect = own > effect ? own : effect;
        project = text_among(scope, "local project") ? project : NULL;
        has_changed = true;
    }
    if (has_changed)
        live_tell_change(places, project, effect, options->quiet);
}

void change_conclude(const struct settings *settings, const struct options *options, json_t *told)
{
    fflush(stdout);
    change_reach_runs(settings, options, told);
    if (!options->json)
        return;
    json_t *whole = json_copy(json_array_get(told, 0));
    json_object_set(whole, "changes", told);
    screen_json(whole);
}

struct edit change_for_every_clone(const struct settings *s, struct edit edit)
{
    if (key_info(edit.key)->type != TYPE_PATHS)
        return edit;
    const char *project = grant_path_entry(s, s->policy.places.project, false);
    const char *rest = text_after(edit.item, project);
    /* After a wildcard, backslashes have been doubled. */
    if (rest && (!*rest || *rest == '/') && !(strpbrk(project, "?[") && strchr(rest, '\\')))
        edit.item = arena_printf(s->arena, ".%s", rest);
    return edit;
}

/* A deny by the project's whole path would lapse in silence when the project is renamed. */
static struct edit follow_project(const struct settings *s, struct edit edit)
{
    bool is_top = !s->main_checkout || text_is(s->main_checkout, s->policy.places.project);
    struct edit relative = change_for_every_clone(s, edit);
    if (s->is_bare || !is_top || !(key_info(edit.key)->flags & KEY_RESTRICTS) ||
        relative.item == edit.item)
        return edit;
    relative.scopes = SCOPE_BIT(SCOPE_LOCAL);
    return relative;
}

static int edit_each(const struct settings *settings, const struct options *options,
                     const struct edits *edits, json_t *told, struct err *err)
{
    struct settings_request request = cli_request(options);
    vec_each (each, edits) {
        /* Each edit loads the settings twice, and there may be hundreds. */
        AUTO_ARENA struct arena arena = { 0 };
        struct edit edit = *each;
        struct edit_result result;
        edit.only_tried = !told;
        if (change_scope(options, &edit.scopes, err) < 0)
            return err_result(err);
        if (edit.scopes == SCOPE_BIT(SCOPE_PROJECT))
            edit = change_for_every_clone(settings, edit);
        else if (edit.scopes != SCOPE_BIT(SCOPE_USER))
            edit = follow_project(settings, edit);
        if (settings_edit(&arena, &request, &edit, &result, err) < 0)
            return change_failed(err);
        if (told)
            change_tell(settings, options, edit.item ? "added" : "set", &edit, &result, told);
    }
    return 0;
}

/* A pattern that misses, or frees too much, is best pointed out to whoever has just typed it. */
static int warn_of_patterns(struct arena *arena, const struct options *options,
                            const struct edits *edits, struct err *err)
{
    const struct settings *after;
    if (cli_load(arena, options, &after, err) < 0)
        return err_result(err);
    vec_each (edit, edits) {
        if (key_info(edit->key)->type == TYPE_PATHS && !options->glob && strstr(edit->item, "[*]"))
            text_warn("\"%s\" names a file with a * in its name; for a pattern, give --glob",
                      edit->item);
        if (edit->key == KEY_DENY && text_after(edit->item, "Bash(") && !strchr(edit->item, '*'))
            text_warn("\"%s\" matches only the command with no further arguments; end the pattern "
                      "with \" *\" for any",
                      edit->item);
    }
    vec_each (entry, &after->entries)
        vec_each (edit, edits) {
            if (entry->drop || entry->key != edit->key || !edit->item ||
                !text_is(entry->origin.text, edit->item))
                continue;
            struct findings findings = lint_command_entry(after, entry);
            vec_each (finding, &findings)
                text_warn("%s; %s", finding->message, finding->fix);
        }
    return 0;
}

int change_apply_all(const struct settings *settings, const struct options *options,
                     const struct edits *edits, struct err *err)
{
    AUTO_JSON json_t *told = json_array();
    if ((edits->len > 1 && edit_each(settings, options, edits, NULL, err) < 0) ||
        edit_each(settings, options, edits, told, err) < 0)
        return err_result(err);
    change_conclude(settings, options, told);
    return options->quiet ? 0 : warn_of_patterns(settings->arena, options, edits, err);
}

int change_apply(const struct settings *settings, const struct options *options, struct edit edit,
                 struct err *err)
{
    return change_apply_all(settings, options, &(struct edits){ &edit, 1, 1 }, err);
}

int change_count_roots(const struct settings *after, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    __attribute__((cleanup(plan_free))) struct plan plan = { 0 };
    const char *const argv[] = { "true", NULL };
    struct plan_request request = {
        .policy = &after->policy, .program = *argv, .argv = argv, .tier = TIER_STRONGEST
    };
    return plan_make(&arena, &request, &plan, err) == -E2BIG ? -E2BIG : 0;
}

int change_check_roots(const struct settings *after, struct err *err)
{
    return change_count_roots(after, err) < 0
               ? err_wrap(err, "not added, since no command could start")
               : 0;
}
