#include "agents/claude.h"

#include "agents/config.h"
#include "agents/wrap.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo.h"
#include "line/bash/parse.h"

/* A value may list several rules, with commas or blanks between them. */
static void add_rules(const char *text, json_t *rules)
{
    while (*(text += strspn(text, ", "))) {
        size_t len = 0;
        for (int depth = 0; text[len] && (depth > 0 || !strchr(", ", text[len])); len++)
            depth += (text[len] == '(') - (text[len] == ')');
        json_array_append_new(rules, json_stringn(text, len));
        text += len;
    }
}

/* The value of an option that takes every word up to the next option. */
static struct strings take_values(struct arena *arena, const struct strings *words, size_t *at,
                                  const char *names)
{
    struct strings values = { 0 };
    const char *first = agent_option(words, at, names);
    if (first)
        vec_push(arena, &values, first);
    while (first && *at + 1 < words->len && words->items[*at + 1][0] != '-')
        vec_push(arena, &values, words->items[++*at]);
    return values;
}

void claude_adopt_flags(struct arena *arena, struct strings *settings, struct strings *add_dirs)
{
    struct strings words = agent_arguments(arena, getenv("CLAUDE_PID"));
    AUTO_JSON json_t *denied = json_array();
    for (size_t at = 1; at < words.len && !text_is(words.items[at], "--"); at++) {
        /* A prompt is no option, whatever it says. */
        if (agent_option(&words, &at, "--system-prompt --append-system-prompt"))
            continue;
        const char *value = agent_option(&words, &at, "--settings");
        if (value) {
            vec_push(arena, settings, value);
            continue;
        }
        struct strings dirs = take_values(arena, &words, &at, "--add-dir");
        vec_each (dir, &dirs)
            vec_push(arena, add_dirs, *dir);
        struct strings lists =
            take_values(arena, &words, &at, "--disallowedTools --disallowed-tools");
        vec_each (list, &lists)
            add_rules(*list, denied);
    }
    if (json_array_size(denied) == 0)
        return;
    AUTO_MEM char *list = json_dumps(denied, 0);
    vec_push(arena, settings, arena_printf(arena, "{\"permissions\": {\"deny\": %s}}", list));
}

bool claude_sandbox_is_on(const struct settings *settings)
{
    return settings_find_true(settings, KEY_ENABLED, SCOPES_ALL);
}

const char *claude_exclusion(struct arena *arena, const char *cordon)
{
    return arena_printf(arena, "%s *", wrap_door(arena, cordon, "claude"));
}

/* The transcript moves to the name of a worktree that the agent enters. */
static bool has_transcript_in(struct arena *arena, const struct hook_call *call, const char *dir)
{
    const char *file = path_join(arena, "/", call->transcript ? call->transcript : "");
    return text_is(path_leaf(path_parent(arena, file)), agent_slug(arena, dir));
}

/* A plain `cd` can lead to a worktree too, but only within the working directories. */
static bool has_entered(const struct settings *settings, const struct hook_call *call,
                        const char *root)
{
    bool is_within =
        vec_find(dir, &settings->policy.commands.working_dirs, path_below(call->request.cwd, *dir));
    if (!is_within || has_transcript_in(settings->arena, call, root))
        return true;
    return strstr(root, "/.claude/worktrees/") &&
           (call->is_subagent ||
            !has_transcript_in(settings->arena, call, settings->policy.places.project));
}

const char *claude_entered_worktree(const struct settings *settings, const struct hook_call *call)
{
    const struct places *places = &settings->policy.places;
    if (!places->git_common || text_is(call->request.cwd, places->project))
        return NULL;
    struct git_repo repo = git_repo_find(settings->arena, call->request.cwd);
    if (!repo.common || repo.dir == repo.common || !text_is(repo.common, places->git_common) ||
        text_is(repo.root, places->git_root))
        return NULL;
    return has_entered(settings, call, repo.root) ? repo.root : NULL;
}

bool claude_forgives_failure(struct arena *arena, const char *line)
{
    const struct shell_tree *tree = shell_parse(arena, line);
    const struct shell_node *last = tree->root->last_child;
    last = last ? last->last_child : NULL;
    if (tree->error || !last || last->kind != SHELL_SIMPLE || last->words.len == 0)
        return false;
    const char *name = last->words.items[0]->value;
    if (text_is(name, "git"))
        return last->words.len > 1 && text_among(last->words.items[1]->value, "diff grep");
    return text_among(name, "grep egrep fgrep rg find diff test [");
}

/* One value of the wrong type makes the agent pass over a whole file, unless it is managed. These
 * are the keys of 2.1.358 that do so, beside those that cordon reads itself. */
/* clang-format off */
static const struct typed_keys {
    json_type type;
    const char *wanted, *names;
} typed_keys[] = {
    { JSON_TRUE, "true or false",
      "respectGitignore syncClaudeAiSkills syncClaudeAiPlugins wslInheritsWindowsSettings "
      "includeCoAuthoredBy includeGitInstructions enforceAvailableModels "
      "enableAllProjectMcpServers disableClaudeAiConnectors disableBundledSkills "
      "disableAllHooks disableReplyCheck disableAgentView disableRemoteControl disableWorkflows "
      "disableArtifact enableArtifact enableWorkflows workflowKeywordTriggerEnabled "
      "disableSkillShellExecution disableWindowsBashCommandSplit bashEditDiffEnabled "
      "respondToBashCommands allowManagedHooksOnly allowManagedPermissionRulesOnly "
      "allowManagedMcpServersOnly allowAllClaudeAiMcps allowClaudeInChromeWithManagedMcp "
      "disableCommandPluginSources disableSideloadFlags allowNestedModelAccessUnderForceLogin "
      "forceRemoteSettingsRefresh skipWebFetchPreflight spinnerTipsEnabled "
      "syntaxHighlightingDisabled terminalTitleFromRename alwaysThinkingEnabled fastMode "
      "fastModePerSessionOptIn promptSuggestionEnabled emojiCompletionEnabled "
      "showClearContextOnPlanAccept channelsEnabled prefersReducedMotion autoMemoryEnabled "
      "autoDreamEnabled showThinkingSummaries skipDangerousModePermissionPrompt verbose "
      "autoCompactEnabled precomputeCompactionEnabled idleCompaction switchModelsOnFlag "
      "autoContinueAtUsageLimit autoScrollEnabled wheelScrollAccelerationEnabled "
      "fileCheckpointingEnabled showTurnDuration showMessageTimestamps "
      "terminalProgressBarEnabled todoFeatureEnabled remoteControlAtStartup isolatePeerMachines "
      "autoUploadSessions inputNeededNotifEnabled agentPushNotifEnabled "
      "skipAutoPermissionPrompt useAutoModeDuringPlan voiceEnabled" },
    { JSON_STRING, "a string",
      "$schema apiKeyHelper customHeadersHelper proxyAuthHelper awsCredentialExport "
      "awsAuthRefresh gcpAuthRefresh processWrapper attributionProject model prUrlTemplate "
      "otelHeadersHelper outputStyle language advisorModel agent minimumVersion "
      "requiredMinimumVersion requiredMaximumVersion downloadsMirrorUrl plansDirectory timeZone "
      "autoMemoryDirectory claudeMd pluginTrustMessage workflowSizeGuideline defaultShell "
      "parentSettingsBehavior managedSourcesBehavior feedbackDrafts autoUpdatesChannel tui "
      "timeFormat disableAutoMode disableDeepLinkRegistration daemonColdStart defaultView" },
    { JSON_REAL, "a number",
      "cleanupPeriodDays desktopSessionCleanupPeriodDays skillListingMaxDescChars "
      "skillListingBudgetFraction feedbackSurveyRate" },
    { JSON_ARRAY, "a list",
      "fallbackModel availableModels enabledMcpjsonServers disabledMcpjsonServers "
      "allowedHttpHookUrls httpHookAllowedEnvVars pluginSuggestionMarketplaces "
      "companyAnnouncements claudeMdExcludes allowedChannelPlugins sshConfigs "
      "strictKnownMarketplaces allowedMarketplaces blockedMarketplaces" },
    { JSON_OBJECT, "an object",
      "fileSuggestion env permissions modelOverrides skillOverrides worktree statusLine "
      "enabledPlugins sandbox spinnerVerbs pluginConfigs remote voice autoMode" },
};
/* clang-format on */

static bool has_type(const json_t *value, json_type type)
{
    return type == JSON_TRUE ? json_is_boolean(value) : json_typeof(value) == type;
}

/* What the value of one of cordon's own keys should be, or NULL if it is that. */
static const char *misfit(const struct key_info *info, const json_t *value)
{
    enum mode mode;
    if (info->type == TYPE_BOOL)
        return json_is_boolean(value) ? NULL : "true or false";
    if (info->type == TYPE_MODE)
        return json_is_string(value) && mode_parse(json_string_value(value), &mode)
                   ? NULL
                   : "the name of a mode";
    if (info->type == TYPE_RULES || info->type == TYPE_FILE_RULES ||
        info->type == TYPE_REQUEST_RULES || info->type == TYPE_CREDENTIALS)
        return json_is_array(value) ? NULL : "a list";
    if (info->type != TYPE_STRINGS && info->type != TYPE_HOSTS && info->type != TYPE_PATHS)
        return NULL;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return "a list of strings";
    return json_is_array(value) ? NULL : "a list of strings";
}

static void fail_on_type(struct standing *standing, const char *file, const char *key,
                         const char *wanted)
{
    standing_fail(standing, arena_printf(standing->settings->arena, "make %s %s", key, wanted),
                  "%s: %s is not %s, so Claude Code passes over the whole file",
                  standing_path(standing, file), key, wanted);
}

static void check_handlers(struct standing *standing, const char *file, const json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *handlers = json_object_get(json_array_get(groups, i), "hooks");
        bool is_whole = json_is_array(handlers);
        for (size_t j = 0; j < json_array_size(handlers); j++) {
            const json_t *handler = json_array_get(handlers, j);
            const char *type = config_text(handler, "type");
            is_whole &= *type && (!text_is(type, "command") || *config_text(handler, "command"));
        }
        if (!is_whole)
            fail_on_type(standing, file,
                         arena_printf(standing->settings->arena, "hooks.PreToolUse[%zu]", i),
                         "a group of whole handlers");
    }
}

static void check_types(struct standing *standing, const char *file, json_t *root)
{
    const char *name;
    json_t *value;
    json_object_foreach (root, name, value)
        for (size_t i = 0; i < COUNT(typed_keys); i++)
            if (text_among(name, typed_keys[i].names) && !has_type(value, typed_keys[i].type))
                fail_on_type(standing, file, name, typed_keys[i].wanted);
    value = json_object_get(root, "cleanupPeriodDays");
    double days = json_number_value(value);
    if (value && (days < 1 || (days < 1e9 && days > (double)(long)days)))
        fail_on_type(standing, file, "cleanupPeriodDays", "a whole number from 1 up");
    value = json_object_get(root, "statusLine");
    if (value && !(text_is(config_text(value, "type"), "command") && config_get(value, "command")))
        fail_on_type(standing, file, "statusLine", "an object with a type and a command");
    json_object_foreach (json_object_get(root, "enabledPlugins"), name, value)
        if (!json_is_boolean(value) && !json_is_array(value))
            fail_on_type(standing, file, "each of enabledPlugins", "true or false");

    for (enum key key = 0; key < KEY_COUNT; key++) {
        name = key_name(key, &claude_dialect);
        value = name && !text_after(name, "cordon.") ? config_get(root, name) : NULL;
        if (value && misfit(key_info(key), value))
            fail_on_type(standing, file, name, misfit(key_info(key), value));
    }
    check_handlers(standing, file, config_get(root, "hooks.PreToolUse"));
}

/* The keys that turn hooks off. Only the administrator's reach the administrator's hooks. */
static void check_switches(struct standing *standing, enum scope scope)
{
    const char *managed = standing_install(standing, SCOPE_MANAGED);
    bool decided = false;
    vec_each (item, &standing->settings->sources) {
        const struct source *source = *item;
        AUTO_JSON json_t *root = NULL;
        if (source->file[0] != '/' || (scope == SCOPE_MANAGED && source->scope != SCOPE_MANAGED) ||
            config_read_strict(source->file, &root, &(struct err){ 0 }) < 0)
            continue;
        const char *file = standing_path(standing, source->file);
        const json_t *off = json_object_get(root, "disableAllHooks");
        const json_t *plugins = json_object_get(root, "strictPluginOnlyCustomization");
        if (json_is_true(off) && !decided)
            standing_fail(standing, "remove that key", "%s: disableAllHooks is true", file);
        decided |= json_is_boolean(off);
        if (*config_text(root, "env.CLAUDE_CODE_SIMPLE"))
            standing_fail(standing, "remove that key", "%s: env.CLAUDE_CODE_SIMPLE is set", file);
        if (source->scope != SCOPE_MANAGED || scope == SCOPE_MANAGED)
            continue;
        if (json_is_true(json_object_get(root, "allowManagedHooksOnly")))
            standing_fail(standing, managed, "%s: allowManagedHooksOnly is true", file);
        if (json_is_true(plugins) || config_has(plugins, "hooks"))
            standing_fail(standing, managed, "%s: strictPluginOnlyCustomization covers hooks",
                          file);
    }
    const char *simple = getenv("CLAUDE_CODE_SIMPLE");
    if (simple && text_among(simple, "1 true yes on"))
        standing_fail(standing, "unset CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SIMPLE turns hooks off");
}

static void check_sandbox(struct standing *standing, const struct registration *registration)
{
    const struct settings *settings = standing->settings;
    const char *door = wrap_door(settings->arena, standing->cordon, "claude");
    const char *again = standing_install(standing, registration->scope);
    const struct entry *on = settings_find_true(settings, KEY_ENABLED, SCOPES_ALL);
    if (registration_has_flag(registration, CLAUDE_SANDBOX_MARK))
        standing_note(standing,
                      "an older cordon turned Claude Code's own sandbox off. To have it "
                      "back as a second line of defence: %s",
                      again);
    else if (!on)
        standing_note(standing, "sandbox.enabled is off, so nothing confines a skill's inline "
                                "commands, or a project that turns hooks off");
    bool is_locked = settings_find_true(settings, KEY_MANAGED_EXCLUSIONS_ONLY, SCOPES_ALL);
    bool is_open = false;
    const char *wide =
        arena_printf(settings->arena, "%.*s *", (int)(strlen(door) - strlen(" --voucher")), door);
    vec_each (item, &settings->sources) {
        const struct source *source = *item;
        AUTO_JSON json_t *root = NULL;
        if (source->file[0] != '/' || (is_locked && source->scope != SCOPE_MANAGED) ||
            (settings->policy.admin_required && SCOPE_BIT(source->scope) & SCOPES_REPO))
            continue;
        config_read_strict(source->file, &root, &(struct err){ 0 });
        const json_t *excluded = config_get(root, "sandbox.excludedCommands");
        is_open |= config_has(excluded, wide) ||
                   config_has(excluded, claude_exclusion(settings->arena, standing->cordon));
        if (config_has(excluded, wide))
            standing_note(standing,
                          "the exclusion \"%s\" lets a model out of Claude Code's own sandbox "
                          "when hooks are off. To narrow it: %s",
                          wide, again);
    }
    if (on && !is_open)
        standing_fail(standing, standing_install(standing, is_locked ? SCOPE_MANAGED : SCOPE_USER),
                      "%s turns Claude Code's own sandbox on, and no exclusion in force lets "
                      "cordon out of it, so commands would fail",
                      settings_show_origin(settings, &on->origin));
}

void claude_examine(struct standing *standing, const struct registration *registration)
{
    AUTO_JSON json_t *root = NULL;
    struct err err;
    if (config_read_strict(registration->file, &root, &err) < 0)
        standing_fail(standing, "make the file strict JSON",
                      "%s, so Claude Code passes over the whole file", err.text);
    else if (registration->scope != SCOPE_MANAGED)
        check_types(standing, registration->file, root);
    check_switches(standing, registration->scope);
    check_sandbox(standing, registration);
}
