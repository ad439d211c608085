#include "agents/codex.h"

#include "agents/config.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SYSTEM_DIR "/etc/codex"
#define REQUIREMENTS SYSTEM_DIR "/requirements.toml"

enum {
    RECORD_HEAD = 200, /* a record's type is within this many bytes of its start */
};

static const char *user_dir(const struct settings *settings)
{
    return agent_dir(agent_get(AGENT_CODEX), settings);
}

/* The .codex directories from the project up to its checkout's root. */
static struct strings project_dirs(const struct settings *settings)
{
    const struct places *places = &settings->policy.places;
    const char *top = places->git_root ? places->git_root : places->project;
    struct strings dirs = { 0 };
    for (const char *dir = places->project;; dir = path_parent(settings->arena, dir)) {
        if (!text_is(dir, places->home))
            vec_push(settings->arena, &dirs, path_join(settings->arena, dir, ".codex"));
        if (text_is(dir, top) || text_is(dir, "/"))
            return dirs;
    }
}

static bool trusts_project(const struct settings *settings)
{
    AUTO_JSON json_t *config = NULL;
    config_read(path_join(settings->arena, user_dir(settings), "config.toml"), &config,
                &(struct err){ 0 });
    const json_t *projects = json_object_get(config, "projects");
    const json_t *entry = json_object_get(projects, settings->policy.places.project);
    if (!entry && settings->main_checkout)
        entry = json_object_get(projects, settings->main_checkout);
    return text_is(config_text(entry, "trust_level"), "trusted");
}

/* The files of its configuration, highest rank first. */
static struct strings config_files(const struct settings *settings)
{
    struct arena *arena = settings->arena;
    struct strings files = { 0 }, dirs = { 0 };
    if (trusts_project(settings))
        dirs = project_dirs(settings);
    vec_push(arena, &dirs, user_dir(settings));
    vec_push(arena, &dirs, SYSTEM_DIR);
    vec_push(arena, &files, REQUIREMENTS);
    vec_push(arena, &files, SYSTEM_DIR "/managed_config.toml");
    vec_each (dir, &dirs)
        vec_push(arena, &files, path_join(arena, *dir, "config.toml"));
    return files;
}

/* The string that the highest of them gives a key, or NULL. */
static const char *find_setting(const struct settings *settings, const char *key)
{
    struct strings files = config_files(settings);
    vec_each (file, &files) {
        AUTO_JSON json_t *config = NULL;
        config_read(*file, &config, &(struct err){ 0 });
        if (*config_text(config, key))
            return arena_strdup(settings->arena, config_text(config, key));
    }
    return NULL;
}

/* One place of a pattern: a word, a list of words, or a table that holds either. */
static struct strings read_choices(struct arena *arena, const json_t *place)
{
    struct strings choices = { 0 };
    if (json_is_object(place))
        place = json_object_get(place, json_object_get(place, "token") ? "token" : "any_of");
    if (json_is_string(place))
        vec_push(arena, &choices, arena_strdup(arena, json_string_value(place)));
    for (size_t i = 0; json_is_string(json_array_get(place, i)); i++)
        vec_push(arena, &choices, arena_strdup(arena, json_string_value(json_array_get(place, i))));
    return choices;
}

static int add_rule(struct arena *arena, const char *file, const json_t *call, bool may_allow,
                    struct prefix_rules *out, struct err *err)
{
    const char *decision = config_text(call, "decision");
    const json_t *pattern = json_object_get(call, "pattern");
    if (json_array_size(pattern) == 0 ||
        (*decision && !text_among(decision, "allow prompt forbidden")))
        return err_set(err, EINVAL, "%s: a prefix rule has no pattern, or an unknown decision",
                       file);
    struct prefix_rule rule = { .verdict = VERDICT_ALLOW, .file = file };
    if (text_among(decision, "prompt forbidden"))
        rule.verdict = text_is(decision, "prompt") ? VERDICT_ASK : VERDICT_DENY;
    rule.rank = VERDICT_ALLOW - rule.verdict; /* the strictest wins */
    for (size_t i = 0; i < json_array_size(pattern); i++)
        vec_push(arena, &rule.words, read_choices(arena, json_array_get(pattern, i)));
    if (may_allow || rule.verdict != VERDICT_ALLOW)
        vec_push(arena, out, rule);
    return 0;
}

static int read_rules_file(struct arena *arena, const char *file, bool may_allow,
                           struct prefix_rules *out, struct err *err)
{
    AUTO_JSON json_t *root = NULL;
    if (config_read(file, &root, err) < 0)
        return err_wrap(err, "read Codex's own rules");
    const json_t *calls = json_is_array(root) ? root : config_get(root, "rules.prefix_rules");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        bool is_prefix_rule = calls != root || text_is(config_text(call, ""), "prefix_rule");
        if (is_prefix_rule && add_rule(arena, file, call, may_allow, out, err) < 0)
            return err_result(err);
    }
    return 0;
}

int codex_read_rules(const struct settings *settings, struct prefix_rules *out, struct err *err)
{
    struct arena *arena = settings->arena;
    struct strings files = { 0 }, dirs = project_dirs(settings);
    vec_push(arena, &files, REQUIREMENTS);
    config_list(arena, SYSTEM_DIR "/rules", ".rules", &files);
    config_list(arena, path_join(arena, user_dir(settings), "rules"), ".rules", &files);
    size_t users = files.len;
    vec_each (dir, &dirs)
        config_list(arena, path_join(arena, *dir, "rules"), ".rules", &files);
    bool trusted = files.len > users && trusts_project(settings);
    for (size_t i = 0; i < files.len; i++)
        if (read_rules_file(arena, files.items[i], i < users || trusted, out, err) < 0)
            return err_result(err);
    return 0;
}

static void read_permissions(const struct settings *settings, const json_t *context,
                             struct codex_turn *turn)
{
    const json_t *entries = config_get(context, "permission_profile.file_system.entries");
    const char *mode = config_text(context, "sandbox_policy.type");
    bool is_off = text_among(mode, "danger-full-access external-sandbox");
    turn->sandbox = is_off ? CODEX_SANDBOX_OFF : CODEX_SANDBOX_ON;
    turn->is_read_only = !is_off && !text_is(mode, "workspace-write");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *access = config_text(entry, "access"), *path = config_text(entry, "path.path");
        turn->hides_files |= !text_among(access, "read write");
        /* One above the project would give way to the project's own entry. */
        if (*path == '/' && text_is(access, "read") &&
            !path_below(settings->policy.places.project, path))
            vec_push(settings->arena, &turn->read_only, arena_strdup(settings->arena, path));
    }
}

static bool is_escalation(const json_t *payload, const char *id)
{
    AUTO_JSON json_t *arguments = json_loads(config_text(payload, "arguments"), 0, NULL);
    return text_is(config_text(payload, "type"), "function_call") &&
           text_is(config_text(payload, "call_id"), id) &&
           text_is(config_text(arguments, "sandbox_permissions"), "require_escalated");
}

/* Reads back from the end, past this call's record, to the one that opens its turn. */
static void scan_transcript(const struct settings *settings, const char *id, const char *text,
                            size_t len, struct codex_turn *turn)
{
    bool seen_call = !id;
    while (len > 0 && !turn->sandbox) {
        const char *newline = memrchr(text, '\n', len - 1), *line = newline ? newline + 1 : text;
        size_t size = len - (size_t)(line - text), head = size < RECORD_HEAD ? size : RECORD_HEAD;
        len -= size;
        bool may_be_call = !seen_call && memmem(line, head, "\"function_call\"", 15) &&
                           memmem(line, size, id, strlen(id));
        if (!may_be_call && !memmem(line, head, "\"turn_context\"", 14))
            continue;
        AUTO_JSON json_t *record = json_loadb(line, size, JSON_ALLOW_NUL, NULL);
        const json_t *payload = json_object_get(record, "payload");
        if (text_is(config_text(record, "type"), "turn_context")) {
            read_permissions(settings, payload, turn);
        } else if (may_be_call && text_is(config_text(payload, "call_id"), id)) {
            turn->is_escalated = is_escalation(payload, id);
            seen_call = true;
        }
    }
}

static void read_transcript(const struct settings *settings, const struct hook_call *call,
                            struct codex_turn *turn)
{
    AUTO_FD int file = open(call->transcript, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    if (file < 0 || fstat(file, &st) < 0)
        return;
    char *text = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (text == MAP_FAILED)
        return;
    scan_transcript(settings, call->id, text, (size_t)st.st_size, turn);
    munmap(text, (size_t)st.st_size);
}

/* For `codex exec --ephemeral`, which keeps no transcript. */
static void infer_turn(const struct settings *settings, struct codex_turn *turn)
{
    struct strings words =
        agent_arguments(settings->arena, agent_process(settings->arena, agent_get(AGENT_CODEX)));
    const char *mode = find_setting(settings, "sandbox_mode");
    if (!mode && words.len > 0)
        mode = trusts_project(settings) ? "workspace-write" : "read-only";
    for (size_t at = 1; at < words.len && !text_is(words.items[at], "--"); at++) {
        const char *value = agent_option(&words, &at, "-s --sandbox");
        const char *set = value ? NULL : strstr(words.items[at], "sandbox_mode=");
        if (set)
            value = strstr(set, "workspace-write") ? "workspace-write" : "read-only";
        if (text_among(words.items[at], "--yolo --dangerously-bypass-approvals-and-sandbox"))
            value = "danger-full-access";
        mode = value ? value : mode;
    }
    turn->is_read_only = mode && text_is(mode, "read-only");
    struct strings names = agent_list(settings->arena, ".git .agents .codex .aws");
    if (words.len > 0 && mode && text_is(mode, "workspace-write"))
        vec_each (name, &names)
            vec_push(settings->arena, &turn->read_only,
                     path_join(settings->arena, settings->policy.places.project, *name));
}

struct codex_turn codex_read_turn(const struct settings *settings, const struct hook_call *call)
{
    struct codex_turn turn = { 0 };
    if (call->transcript)
        read_transcript(settings, call, &turn);
    if (!turn.sandbox)
        infer_turn(settings, &turn);
    return turn;
}

void codex_offer_patching(const struct settings *settings)
{
    struct arena *arena = settings->arena;
    const char *path = getenv("PATH");
    glob_t found = { 0 };
    if (path &&
        glob(path_join(arena, user_dir(settings), "tmp/arg0*/*/apply_patch"), 0, NULL, &found) == 0)
        setenv("PATH", arena_printf(arena, "%s:%s", path, path_parent(arena, found.gl_pathv[0])),
               1);
    globfree(&found);
}

const char *codex_server(const struct settings *settings)
{
    struct arena *arena = settings->arena;
    const char *files[] = { SYSTEM_DIR "/config.toml",
                            path_join(arena, user_dir(settings), "config.toml"),
                            SYSTEM_DIR "/managed_config.toml" };
    AUTO_JSON json_t *merged = json_object();
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_JSON json_t *config = NULL;
        config_read(files[i], &config, &(struct err){ 0 });
        json_object_update_recursive(merged, config);
    }
    const json_t *provider = json_object_get(json_object_get(merged, "model_providers"),
                                             config_text(merged, "model_provider"));
    const char *url =
        provider ? config_text(provider, "base_url") : config_text(merged, "openai_base_url");
    return *url ? arena_strdup(arena, url) : NULL;
}

void codex_add_flags(const struct settings *settings, struct strings *argv)
{
    if (!text_is(argv->items[0], "codex") && !text_ends(argv->items[0], "/codex"))
        return;
    const char *mode = find_setting(settings, "sandbox_mode");
    /* cordon stands in for workspace-write, but not for what is stricter. */
    bool keeps_sandbox =
        (mode && text_is(mode, "read-only")) || find_setting(settings, "default_permissions");

    struct strings words = { 0 };
    vec_push(settings->arena, &words, argv->items[0]);
    if (!strings_have(argv, "--no-daemon"))
        vec_push(settings->arena, &words, "--no-daemon");
    if (!keeps_sandbox) /* a later flag of the user's outranks this */
        vec_push(settings->arena, &words, "--config=sandbox_mode=danger-full-access");
    for (size_t i = 1; i < argv->len; i++)
        vec_push(settings->arena, &words, argv->items[i]);
    *argv = words;
}

const char *codex_door(struct arena *arena, const char *cordon)
{
    AUTO_JSON json_t *words = json_pack("[ssss]", cordon, "--caller", "codex", "--voucher");
    AUTO_MEM char *pattern = json_dumps(words, 0);
    return pattern ? arena_printf(arena,
                                  "# Written by `cordon hook install`. cordon cannot start inside "
                                  "Codex's sandbox, so this\n# lets it out. It runs such a line "
                                  "only if its hook has left the voucher.\n"
                                  "prefix_rule(pattern=%s, decision=\"allow\")\n",
                                  pattern)
                   : NULL;
}

/* What keeps Codex from running a hook: its file, the switches, and trust. */

static void check_switches(struct standing *standing, enum scope scope)
{
    struct strings files = config_files(standing->settings);
    bool decided = false;
    vec_each (path, &files) {
        AUTO_JSON json_t *config = NULL;
        struct err err;
        if (config_read(*path, &config, &err) < 0)
            standing_fail(standing, "correct the file", "%s", err.text);
        const char *file = standing_path(standing, *path);
        const json_t *on = config_get(config, "features.hooks");
        on = on ? on : config_get(config, "features.codex_hooks");
        if (json_is_false(on) && !decided)
            standing_fail(standing, "remove that key", "%s: features.hooks is false", file);
        decided |= on != NULL;
        if (scope != SCOPE_MANAGED && text_is(*path, REQUIREMENTS) &&
            json_is_true(config_get(config, "allow_managed_hooks_only")))
            standing_fail(standing, standing_install(standing, SCOPE_MANAGED),
                          "%s: allow_managed_hooks_only is true", file);
    }
}

/* What Codex hashes: the handler with its defaults, its matcher and its event, keys in order. */
static json_t *identity_of(const struct registration *registration)
{
    const json_t *handler = registration->handler, *timeout = json_object_get(handler, "timeout");
    return json_pack("{ss sO* s[{ss ss sI sb sO*}]}", "event_name", "pre_tool_use", "matcher",
                     json_object_get(registration->entry, "matcher"), "hooks", "type", "command",
                     "command", config_text(handler, "command"), "timeout",
                     timeout ? (json_int_t)json_number_value(timeout) : (json_int_t)600, "async",
                     false, "statusMessage", json_object_get(handler, "statusMessage"));
}

/* By coreutils: a library for this one digest would slow every start. */
static bool has_digest(const json_t *value, const char *digest)
{
    AUTO_FD int file = memfd_create("hook", 0);
    if (file < 0 || json_dumpfd(value, file, JSON_COMPACT | JSON_SORT_KEYS) < 0)
        return false;
    char command[64], sum[72] = "sha256:";
    snprintf(command, sizeof command, "command -p sha256sum </dev/fd/%d", file);
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): the line is fixed */
    size_t len = output ? fread(sum + strlen(sum), 1, 64, output) : 0;
    if (output)
        pclose(output);
    return len == 64 && text_is(sum, digest);
}

static void check_trust(struct standing *standing, const struct registration *registration)
{
    const struct settings *settings = standing->settings;
    const char *review = "start codex here, and trust the hook under /hooks";
    const char *path = path_join(settings->arena, user_dir(settings), "config.toml");
    AUTO_JSON json_t *config = NULL, *identity = identity_of(registration);
    config_read(path, &config, &(struct err){ 0 });
    const char *spellings[] = { registration->file,
                                path_resolve(settings->arena, "/", registration->file, NULL) };
    const json_t *state = NULL;
    for (size_t i = 0; i < COUNT(spellings) && !state; i++)
        state =
            json_object_get(config_get(config, "hooks.state"),
                            arena_printf(settings->arena, "%s:pre_tool_use:%zu:%zu", spellings[i],
                                         registration->position, registration->position_in_group));
    const char *digest = config_text(state, "trusted_hash");
    if (registration->scope == SCOPE_PROJECT && !trusts_project(settings))
        standing_fail(standing, "start codex here, and trust the project",
                      "Codex reads no hook of a project that %s does not trust",
                      standing_path(standing, path));
    else if (json_is_false(json_object_get(state, "enabled")))
        standing_fail(standing, "start codex here, and turn the hook on under /hooks",
                      "%s: hooks.state has the hook disabled", standing_path(standing, path));
    else if (!*digest || !has_digest(identity, digest))
        standing_fail(standing, review, "Codex skips a hook until it is trusted, and %s has %s",
                      standing_path(standing, path),
                      *digest ? "a trusted_hash only for an earlier form of this one"
                              : "no trusted_hash for this one");
}

static void check_file(struct standing *standing, const char *file)
{
    AUTO_JSON json_t *root = NULL;
    AUTO_BUF struct buf bytes = { 0 };
    struct err err;
    if (config_read_strict(file, &root, &err) < 0)
        standing_fail(standing, "make the file strict JSON",
                      "%s, so Codex passes over the whole file", err.text);
    if (file_read(AT_FDCWD, file, 8 << 20, &bytes) == 0 && (unsigned char)*buf_str(&bytes) > 127)
        standing_fail(standing, "save the file as plain UTF-8",
                      "%s:1:1: a byte order mark makes Codex pass over the whole file",
                      standing_path(standing, file));
    const char *name;
    json_t *value;
    json_object_foreach (root, name, value)
        if (!text_among(name, "hooks description"))
            standing_fail(standing, "remove that key",
                          "%s: the key \"%s\" makes Codex pass over the whole file",
                          standing_path(standing, file), name);
}

void codex_examine(struct standing *standing, const struct registration *registration)
{
    const struct settings *settings = standing->settings;
    struct prefix_rules rules = { 0 };
    struct err err;
    check_file(standing, registration->file);
    check_switches(standing, registration->scope);
    if (registration->scope != SCOPE_MANAGED)
        check_trust(standing, registration);
    if (codex_read_rules(settings, &rules, &err) < 0)
        standing_fail(standing, "write the rule with plain strings and lists",
                      "every command is blocked: %s", err.text);
    const char *mode = find_setting(settings, "sandbox_mode");
    if (mode && text_is(mode, "danger-full-access"))
        standing_note(standing,
                      "sandbox_mode is danger-full-access, so nothing confines Codex when it skips "
                      "the hook. cordon does not need that: workspace-write works");
}
