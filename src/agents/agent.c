#include "agents/agent.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum {
    SESSION_ID_MAX = 40
};

/* clang-format off */
static const struct agent agents[] = {
    {
        .name = "claude", .title = "Claude Code",
        .dir = ".claude", .dir_variable = "CLAUDE_CONFIG_DIR",
        .hook = {
            .dialect = DIALECT_CLAUDE,
            .file = "settings.json", .event = "PreToolUse", .tools = "Bash Monitor",
            .registration = "{\"type\": \"command\", \"timeout\": 10, \"onFailure\": \"block\"}",
            .project_variable = "CLAUDE_PROJECT_DIR",
            .takes_args = true, .can_ask = true, .keeps_cwd = true, .has_scratch = true,
        },
        .profile = {
            .state = "projects sessions session-env shell-snapshots backups plans debug todos tasks "
                     "file-history paste-cache history.jsonl* .credentials.json* "
                     ".oauth_refresh.lock",
            .frozen = "session-env shell-snapshots",
            .control = "settings.json settings.local.json hooks skills agents commands workflows "
                       "plugins scheduled_tasks.json rm-guard local",
            .routine = "/.claude.json.lock /.claude.json.tmp.",
            .hosts = "api.anthropic.com:443 platform.claude.com:443",
            .url_variable = "ANTHROPIC_BASE_URL", .temp_variable = "CLAUDE_CODE_TMPDIR",
            .prefix_variable = "CLAUDE_CODE_SHELL_PREFIX",
        },
    },
    {
        .name = "codex", .title = "Codex",
        .dir = ".codex", .dir_variable = "CODEX_HOME",
        .hook = {
            .dialect = DIALECT_CLAUDE,
            .file = "hooks.json", .event = "PreToolUse", .tools = "Bash",
            .registration = "{\"type\": \"command\", \"timeout\": 10}",
            .sandbox_advice = "cordon cannot start inside Codex's own sandbox. Once Codex has "
                              "accepted the hook, set sandbox_mode = \"danger-full-access\" in "
                              "its config.toml",
        },
        .profile = {
            .state = "sessions archived_sessions shell_snapshots log tmp history.jsonl auth.json "
                     "session_index.jsonl models_cache.json version.json installation_id *.sqlite*",
            .frozen = "shell_snapshots",
            .control = "config.toml hooks.json rules skills plugins",
            .hosts = "api.openai.com:443 auth.openai.com:443 chatgpt.com:443",
            .url_variable = "OPENAI_BASE_URL",
        },
    },
    {
        .name = "gemini", .title = "Gemini CLI",
        .dir = ".gemini",
        .hook = {
            .dialect = DIALECT_GEMINI,
            .file = "settings.json", .event = "BeforeTool", .tools = "run_shell_command",
            .registration = "{\"type\": \"command\", \"name\": \"cordon\", \"timeout\": 10000}",
            .project_variable = "GEMINI_PROJECT_DIR",
            .sandbox_advice = "cordon cannot start inside Gemini CLI's own sandbox. Leave "
                              "tools.sandbox, --sandbox and GEMINI_SANDBOX off",
        },
        .profile = {
            .state = "tmp history oauth_creds.json google_accounts.json installation_id "
                     "state.json projects.json*",
            .control = "settings.json trustedFolders.json .env hooks extensions commands policies "
                       "skills",
            .hosts = "generativelanguage.googleapis.com:443 cloudcode-pa.googleapis.com:443 "
                     "oauth2.googleapis.com:443",
            .url_variable = "GOOGLE_GEMINI_BASE_URL",
        },
    },
    {
        .name = "cursor", .title = "Cursor",
        .dir = ".cursor",
        .hook = {
            .dialect = DIALECT_CURSOR,
            .file = "hooks.json", .event = "preToolUse", .tools = "Shell",
            .registration = "{\"timeout\": 10, \"failClosed\": true}",
            .project_variable = "CURSOR_PROJECT_DIR",
            .keeps_cwd = true,
            .sandbox_advice = "cordon cannot start inside Cursor's own sandbox. Turn that off in "
                              "Cursor's agent settings",
        },
        .profile = {
            .state = "chats projects",
            .control = "hooks.json mcp.json cli.json cli-config.json sandbox.json hooks",
            .hosts = "*.cursor.sh:443",
        },
    },
};
/* clang-format on */

int agent_find(const char *name, const struct agent **out, struct err *err)
{
    for (*out = agents; *out < agents + COUNT(agents); ++*out)
        if (text_is(name, (*out)->name))
            return 0;
    return err_set(err, EINVAL, "\"%s\" is not " AGENT_NAMES, name);
}

const char *agent_dir(const struct agent *agent, const struct settings *settings)
{
    const char *moved = agent->dir_variable ? getenv(agent->dir_variable) : NULL;
    const struct places *places = &settings->policy.places;
    const char *in_home = moved && *moved ? text_after(moved, "~/") : agent->dir;
    return path_join(settings->arena, in_home ? places->home : places->project,
                     in_home ? in_home : moved);
}

const char *agent_session(struct arena *arena, const char *id)
{
    if (!id || !*id)
        return NULL;
    size_t len = 0;
    while (isalnum((unsigned char)id[len]) || (len && (id[len] == '-' || id[len] == '_')))
        len++;
    if (!id[len] && len <= SESSION_ID_MAX)
        return id;
    return arena_printf(arena, "%016" PRIx64, text_hash(id, strlen(id)));
}

/* In the project's name, each character but a letter or digit becomes a dash. */
const char *agent_scratch(const struct agent *agent, const struct settings *settings,
                          const char *session)
{
    const struct places *places = &settings->policy.places;
    session = agent_session(settings->arena, session);
    if (!agent->hook.has_scratch || !session)
        return NULL;
    AUTO_BUF struct buf project = { 0 };
    for (const char *c = places->project; *c; c++)
        if ((*c & 0xc0) != 0x80)
            buf_putc(&project, (char)(isalnum((unsigned char)*c) ? *c : '-'));
    return arena_printf(settings->arena, "%s/%s/%s/scratchpad",
                        path_parent(settings->arena, places->runtime), project.data, session);
}
