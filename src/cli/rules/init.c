/* cordon init: propose settings from the project's toolchain, the credentials present, and what
 * runs under --learn have needed. */
#include "base/mem.h"
#include "base/prompt.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/period.h"
#include "cli/load.h"
#include "cli/rules/access.h"
#include "cli/rules/change.h"
#include "cli/rules/learned.h"
#include "cli/screen.h"
#include "edit/grants.h"
#include "edit/toolchain.h"
#include "lint/exposure.h"
#include "record/json.h"
#include "settings/preset.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LINE_SHOWN_MAX = 60,
    VALUE_COLUMN = 14,
    REASON_COLUMN = 46,
};

struct proposal {
    struct edit edit;
    const char *label, *reason;
    const char *saved_in, *refusal;
};

struct plan {
    struct VEC(struct proposal) proposals; /* denies first, in case the rest cannot be saved */
    struct strings notes;
};

static void propose_denies(struct arena *arena, struct plan *plan, enum key key,
                           struct strings names)
{
    bool file = key == KEY_CREDENTIAL_FILES;
    /* Every project can reach a store. */
    unsigned scopes = file ? SCOPE_BIT(SCOPE_USER) | SCOPE_BIT(SCOPE_BARE) : 0;
    vec_each (name, &names) {
        /* Claude Code does not take the bare string. These names need no escaping. */
        const char *json = arena_printf(arena, "{\"%s\": \"%s\", \"mode\": \"deny\"}",
                                        file ? "path" : "name", *name);
        vec_push(arena, &plan->proposals,
                 { .edit = { .key = key, .item = *name, .json = json, .scopes = scopes },
                   .label = file ? "deny read" : "deny env",
                   .reason = file ? "holds credentials" : "named like a secret" });
    }
}

/* A wildcard stands for each character that a rule, or JSON, would not take as it is. */
static const char *rule_to_hide(struct arena *arena, const char *name)
{
    AUTO_BUF struct buf pattern = { 0 };
    for (size_t size; *name; name += size ? size : 1) {
        uint32_t point;
        size = text_decode(name, strlen(name), &point);
        bool is_plain = size && point > ' ' && !strchr("*?[]\\(),", *name);
        buf_add(&pattern, is_plain ? name : "?", is_plain ? size : 1);
    }
    return arena_printf(arena, "Read(./%s)", buf_str(&pattern));
}

static void propose_env_files(const struct settings *settings, struct plan *plan)
{
    struct strings names = exposed_env_files(settings);
    vec_each (name, &names)
        vec_push(settings->arena, &plan->proposals,
                 { .edit = { KEY_DENY, .item = rule_to_hide(settings->arena, *name) },
                   .label = "deny rule",
                   .reason = "holds a secret; the project's code loses it too" });
}

static bool is_needed(const struct settings *settings, const char *host)
{
    struct answer answer;
    return access_ask(settings->arena, &settings->policy, "connect", host, &answer,
                      &(struct err){ 0 }) == 0 &&
           answer.decision.verdict != VERDICT_ALLOW && answer.decision.liftable;
}

static void propose_hosts(const struct settings *settings, bool read_only, struct plan *plan)
{
    struct arena *arena = settings->arena;
    struct toolchain_hosts hosts = toolchain_find(arena, &settings->policy.places);
    struct edits edits = { 0 };
    vec_each (found, &hosts) {
        size_t first = edits.len;
        if (!found->host)
            vec_push(arena, &plan->notes,
                     arena_printf(arena,
                                  "No file names the hosts that %s (%s) downloads from, so the "
                                  "public ones are assumed.",
                                  found->tool, found->file));
        else if (is_needed(settings, found->host))
            grant_edits(settings, &(struct grant){ found->host, .read_only = read_only }, &edits);
        for (size_t i = first; i < edits.len; i++) {
            const struct edit *edit = &edits.items[i];
            vec_push(arena, &plan->proposals,
                     { .edit = *edit,
                       .label = edit->item ? "allow host" : "read HTTPS",
                       .reason = edit->item
                                     ? arena_printf(arena, "%s, in %s", found->tool, found->file)
                                     : "to tell reads from writes" });
        }
    }
    if (edits.len > 0 && !read_only)
        vec_push(arena, &plan->notes,
                 "Commands can also send data to an allowed host. To allow only downloads: "
                 "cordon init --read-only");
}

static bool is_proposed(const struct plan *plan, const struct edit *edit)
{
    return vec_find(
        proposal, &plan->proposals,
        proposal->edit.key == edit->key &&
            (!edit->item || (proposal->edit.item && text_is(proposal->edit.item, edit->item))));
}

static void propose_lesson(const struct settings *settings, const struct lesson *lesson,
                           bool read_only, struct plan *plan)
{
    struct arena *arena = settings->arena;
    struct edits edits = { 0 };
    const char *label = "allow host";
    if (lesson->key == KEY_ALLOWED_DOMAINS) {
        grant_edits(settings, &(struct grant){ lesson->value, .read_only = read_only }, &edits);
    } else if (lesson->key == KEY_ALLOW_WRITE) {
        label = "allow write";
        vec_push(arena, &edits,
                 { lesson->key, grant_path_entry(settings, lesson->value, false),
                   .check = change_check_roots });
    } else {
        label = "allow rule";
        vec_push(arena, &edits, { lesson->key, .item = lesson->value });
    }
    vec_each (edit, &edits)
        if (!is_proposed(plan, edit))
            vec_push(arena, &plan->proposals,
                     { .edit = *edit,
                       .label = edit->item ? label : "read HTTPS",
                       .reason = arena_printf(arena, "learned from: %.*s", LINE_SHOWN_MAX,
                                              lesson->line) });
}

static int propose_learned(const struct settings *settings, const struct options *options,
                           struct plan *plan, struct err *err)
{
    time_t since = 0;
    struct lessons lessons;
    if (period_since(options, &since, err) < 0)
        return err_result(err);
    learned_find(settings, since, &lessons);
    vec_each (lesson, &lessons.list)
        propose_lesson(settings, lesson, options->read_only, plan);
    vec_each (note, &lessons.notes)
        vec_push(settings->arena, &plan->notes, *note);
    return 0;
}

static const char *value_of(const struct proposal *proposal)
{
    return proposal->edit.item ? proposal->edit.item : proposal->edit.json;
}

static void print_plan(struct screen *screen, const struct plan *plan)
{
    screen_heading(screen, plan->proposals.len ? "Proposed settings" : "Nothing to propose.");
    vec_each (proposal, &plan->proposals) {
        screen_put(screen, text_after(proposal->label, "deny") ? GREEN : YELLOW, "  %s",
                   proposal->label);
        screen_tab(screen, VALUE_COLUMN);
        screen_put(screen, PLAIN, "%s", value_of(proposal));
        screen_tab(screen, REASON_COLUMN);
        screen_wrap(screen, DIM, "%s", proposal->reason);
        screen_end(screen);
    }
    vec_each (note, &plan->notes) {
        screen_wrap(screen, PLAIN, "%s", *note);
        screen_end(screen);
    }
}

static bool is_accepted(struct arena *arena, const struct options *options)
{
    if (options->yes || options->json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return options->yes;
    struct prompt prompt = { .choices = "yes no" };
    vec_push(arena, &prompt.lines, "Add these to the settings?");
    fflush(stdout);
    return prompt_ask(&prompt) == 0;
}

/* A lock that refuses one entry does not hold up the others. */
static int save(const struct settings *settings, const struct options *options, unsigned scopes,
                struct plan *plan, struct err *err)
{
    struct arena *arena = settings->arena;
    struct settings_request request = cli_request(options);
    struct options silent = { .quiet = true };
    AUTO_JSON json_t *told = json_array();
    vec_each (proposal, &plan->proposals) {
        struct edit_result result;
        proposal->edit.scopes = scopes ? scopes : proposal->edit.scopes;
        if (settings_edit(arena, &request, &proposal->edit, &result, err) == 0) {
            proposal->saved_in = result.file;
            change_tell(settings, &silent, "", &proposal->edit, &result, told);
        } else if (err->code == EPERM) {
            proposal->refusal = arena_strdup(arena, err->text);
        } else {
            return change_failed(err);
        }
    }
    change_reach_runs(settings, options, told);
    return 0;
}

static void print_saved(struct screen *screen, const struct settings *settings,
                        const struct plan *plan)
{
    const char *last = "";
    vec_each (proposal, &plan->proposals) {
        if (proposal->refusal)
            screen_wrap(screen, RED, "%s: %s", value_of(proposal), proposal->refusal);
        else if (!text_is(last, proposal->saved_in))
            screen_wrap(screen, GREEN, "Saved in %s",
                        settings_show_path(settings, last = proposal->saved_in));
        if (screen->column > 0)
            screen_end(screen);
    }
}

static void print_json(const struct settings *settings, const struct plan *plan)
{
    json_t *proposals = json_array();
    vec_each (proposal, &plan->proposals)
        json_array_append_new(proposals, json_pack("{ss so so so so}", "key",
                                                   key_name(proposal->edit.key, settings->dialect),
                                                   "value", json_text(value_of(proposal)), "reason",
                                                   json_text(proposal->reason), "file",
                                                   json_text(proposal->saved_in), "refusal",
                                                   json_text(proposal->refusal)));
    screen_json(json_pack("{so so}", "proposals", proposals, "notes", json_texts(&plan->notes)));
}

/* Without any of these options, it would save something else, or somewhere else. */
static void print_how_to_save(struct arena *arena, const struct options *options)
{
    const char *valued[][2] = { { "--project", options->project },
                                { "--scope", options->scope },
                                { "--since", options->since } };
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, options->read_only ? "cordon init --read-only" : "cordon init");
    for (size_t i = 0; i < COUNT(valued); i++)
        if (valued[i][1])
            text_shell_words(&line, &(struct strings){ .items = valued[i], .len = 2 });
    screen_heading(&(struct screen){ 0 },
                   arena_printf(arena, "Nothing was saved. To save these: %s --yes", line.data));
}

int command_init(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len > 0)
        return err_set(err, EINVAL, "init takes no arguments; name a project with --project DIR");
    const struct settings *settings;
    unsigned scopes;
    if (change_scope(options, &scopes, err) < 0 || cli_load(arena, options, &settings, err) < 0)
        return err_result(err);
    struct plan plan = { 0 };
    propose_denies(arena, &plan, KEY_CREDENTIAL_FILES, preset_exposed(settings));
    propose_denies(arena, &plan, KEY_CREDENTIAL_VARIABLES, exposed_variables(settings));
    propose_env_files(settings, &plan);
    propose_hosts(settings, options->read_only, &plan);
    if (propose_learned(settings, options, &plan, err) < 0)
        return err_result(err);

    struct screen screen = { 0 };
    if (!options->json)
        print_plan(&screen, &plan);
    bool accepted = plan.proposals.len > 0 && is_accepted(arena, options);
    if (accepted && save(settings, options, scopes, &plan, err) < 0)
        return err_result(err);
    if (options->json)
        print_json(settings, &plan);
    else if (accepted)
        print_saved(&screen, settings, &plan);
    else if (plan.proposals.len > 0)
        print_how_to_save(arena, options);
    return 0;
}
