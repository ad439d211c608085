#include "agents/gemini.h"

#include "agents/config.h"
#include "agents/wrap.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <ctype.h>

#define SHELL_TOOL "run_shell_command"

enum {
    /* A rule's rank is its tier's, plus its priority of up to 999. */
    RANK_USER = 4000,
    RANK_ALLOWED_TOOLS = 4300,
    RANK_ADMIN = 5000,
    DECOYS_MAX = 16,
};

enum layer {
    LAYER_SYSTEM,
    LAYER_PROJECT,
    LAYER_USER,
    LAYER_DEFAULTS,
    LAYER_COUNT,
};

/* The settings files, highest rank first. One that cannot be read counts as empty. */
struct layers {
    const char *files[LAYER_COUNT];
    json_t *roots[LAYER_COUNT];
    const char *fault;    /* of the first such file */
    const char *distrust; /* why the project is not trusted, or NULL */
};

#define AUTO_LAYERS __attribute__((cleanup(layers_free)))

static void layers_free(struct layers *layers)
{
    for (size_t i = 0; i < LAYER_COUNT; i++)
        json_decref(layers->roots[i]);
}

/* The layer that decides a key, or LAYER_COUNT. */
static enum layer find_layer(const struct layers *layers, const char *key)
{
    enum layer layer = 0;
    while (layer < LAYER_COUNT && !config_get(layers->roots[layer], key))
        layer++;
    return layer;
}

static const json_t *find_value(const struct layers *layers, const char *key)
{
    enum layer layer = find_layer(layers, key);
    return layer < LAYER_COUNT ? config_get(layers->roots[layer], key) : NULL;
}

static const char *in_user_dir(const struct settings *settings, const char *name)
{
    return path_join(settings->arena, agent_dir(agent_get(AGENT_GEMINI), settings), name);
}

/* The longest entry that covers the project decides. */
static bool lists_as_trusted(const struct settings *settings, const char *file)
{
    AUTO_JSON json_t *folders = NULL;
    config_read(file, &folders, &(struct err){ 0 });
    const char *path;
    json_t *level;
    size_t longest = 0;
    bool trusted = false;
    json_object_foreach (folders, path, level) {
        const char *dir = path_join(settings->arena, "/", path);
        if (config_has(level, "TRUST_PARENT"))
            dir = path_parent(settings->arena, dir);
        dir = path_resolve(settings->arena, "/", dir, NULL);
        if (strlen(path) <= longest || !path_below(settings->policy.places.project, dir))
            continue;
        longest = strlen(path);
        trusted = config_has(level, "TRUST_PARENT") || config_has(level, "TRUST_FOLDER");
    }
    return trusted;
}

static const char *find_distrust(const struct settings *settings, const struct layers *layers)
{
    const char *forced = process_variable("GEMINI_CLI_TRUST_WORKSPACE", "");
    if (text_is(process_variable("GEMINI_RESTRICTED_MODE", ""), "true"))
        return "GEMINI_RESTRICTED_MODE is true";
    if (*forced && text_among(forced, "true false"))
        return text_is(forced, "true") ? NULL : "GEMINI_CLI_TRUST_WORKSPACE is false";
    const char *file = process_variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH",
                                        in_user_dir(settings, "trustedFolders.json"));
    if (json_is_false(find_value(layers, "security.folderTrust.enabled")) ||
        lists_as_trusted(settings, file))
        return NULL;
    return arena_printf(settings->arena, "%s does not trust it",
                        settings_show_path(settings, file));
}

static void read_layer(struct arena *arena, struct layers *layers, enum layer layer,
                       const char *file)
{
    struct err err;
    layers->files[layer] = file;
    if (config_read(file, &layers->roots[layer], &err) < 0 && !layers->fault)
        layers->fault = arena_strdup(arena, err.text);
}

static struct layers read_layers(const struct settings *settings)
{
    const struct agent *agent = agent_get(AGENT_GEMINI);
    struct arena *arena = settings->arena;
    struct layers layers = { 0 };
    const char *system = process_variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH",
                                          agent_file(agent, settings, SCOPE_MANAGED));
    const char *defaults =
        path_join(arena, path_join(arena, "/", system), "../system-defaults.json");
    read_layer(arena, &layers, LAYER_SYSTEM, system);
    read_layer(arena, &layers, LAYER_USER, agent_file(agent, settings, SCOPE_USER));
    read_layer(arena, &layers, LAYER_DEFAULTS,
               process_variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", defaults));
    layers.distrust = find_distrust(settings, &layers);
    if (!layers.distrust)
        read_layer(arena, &layers, LAYER_PROJECT, agent_file(agent, settings, SCOPE_PROJECT));
    return layers;
}

bool gemini_can_ask(struct arena *arena)
{
    const char *pid = agent_process(arena, agent_get(AGENT_GEMINI));
    struct strings words = agent_arguments(arena, pid);
    for (size_t at = 0; at < words.len; at++)
        if (agent_option(&words, &at, "-p --prompt"))
            return false;
    if (!pid || getenv("CI") || getenv("GITHUB_ACTIONS"))
        return false;
    for (int fd = 0; fd <= 1; fd++) {
        const char *stream =
            path_resolve(arena, "/", arena_printf(arena, "/proc/%s/fd/%d", pid, fd), NULL);
        if (!text_after(stream, "/dev/pts/") && !text_after(stream, "/dev/tty"))
            return false;
    }
    return true;
}

bool gemini_ignores_env(const struct settings *settings)
{
    AUTO_LAYERS struct layers layers = read_layers(settings);
    return json_is_true(find_value(&layers, GEMINI_IGNORE_ENV));
}

static void add_prefix(struct arena *arena, struct prefix_rule rule, const char *prefix,
                       struct prefix_rules *out)
{
    struct strings words = agent_list(arena, prefix);
    vec_each (word, &words) {
        struct strings choices = { .items = word, .len = 1 };
        if (**word)
            vec_push(arena, &rule.words, choices);
    }
    vec_push(arena, out, rule);
}

/* What cannot be followed here is left to Gemini CLI: such a deny is dropped, and any other such
 * rule is taken to cover all that it might. */
static void add_policy(struct arena *arena, const json_t *policy, struct prefix_rule rule,
                       struct prefix_rules *out)
{
    const json_t *tool = json_object_get(policy, "toolName");
    const json_t *prefix = json_object_get(policy, "commandPrefix");
    if ((tool && !config_has(tool, SHELL_TOOL) && !config_has(tool, "*")) ||
        json_object_get(policy, "mcpName"))
        return;
    rule.verdict = text_is(config_text(policy, "decision"), "deny") ? VERDICT_DENY : VERDICT_ALLOW;
    double priority = json_number_value(json_object_get(policy, "priority"));
    rule.rank += priority > 0 && priority < 1000 ? (unsigned)priority : 0;
    static const char *const conditions[] = { "argsPattern", "commandRegex", "modes",
                                              "interactive", "subagent",     "toolAnnotations" };
    for (size_t i = 0; i < COUNT(conditions); i++)
        rule.is_guess |= json_object_get(policy, conditions[i]) != NULL;
    if (rule.verdict == VERDICT_DENY && rule.is_guess)
        return;
    rule.is_guess |= text_is(config_text(policy, "decision"), "ask_user");
    if (!json_is_array(prefix))
        add_prefix(arena, rule, json_string_value(prefix), out);
    for (size_t i = 0; json_is_string(json_array_get(prefix, i)); i++)
        add_prefix(arena, rule, json_string_value(json_array_get(prefix, i)), out);
}

static int read_policies(struct arena *arena, const char *dir, unsigned rank,
                         struct prefix_rules *out, struct err *err)
{
    struct strings files = { 0 };
    config_list(arena, dir, ".toml", &files);
    vec_each (file, &files) {
        AUTO_JSON json_t *root = NULL;
        if (config_read(*file, &root, err) < 0)
            return err_wrap(err, "read Gemini CLI's own rules");
        const json_t *policies = json_object_get(root, "rule");
        for (size_t i = 0; i < json_array_size(policies); i++)
            add_policy(arena, json_array_get(policies, i),
                       (struct prefix_rule){ .rank = rank, .file = *file }, out);
    }
    return 0;
}

static void add_allowed_tool(struct arena *arena, const char *entry, struct prefix_rules *out)
{
    struct prefix_rule rule = { .verdict = VERDICT_ALLOW, .rank = RANK_ALLOWED_TOOLS };
    const char *rest = text_after(entry, SHELL_TOOL);
    if (!rest)
        rest = text_after(entry, "ShellTool");
    if (rest && !*rest)
        add_prefix(arena, rule, "", out);
    else if (rest && *rest == '(' && text_ends(rest, ")"))
        add_prefix(arena, rule, arena_strndup(arena, rest + 1, strlen(rest) - 2), out);
}

int gemini_read_rules(const struct settings *settings, struct prefix_rules *out, struct err *err)
{
    struct arena *arena = settings->arena;
    const char *managed = path_join(arena, agent_get(AGENT_GEMINI)->managed_dir, "policies");
    if (read_policies(arena, managed, RANK_ADMIN, out, err) < 0 ||
        read_policies(arena, in_user_dir(settings, "policies"), RANK_USER, out, err) < 0)
        return err_result(err);
    AUTO_LAYERS struct layers layers = read_layers(settings);
    const json_t *allowed = find_value(&layers, "tools.allowed");
    for (size_t i = 0; json_is_string(json_array_get(allowed, i)); i++)
        add_allowed_tool(arena, json_string_value(json_array_get(allowed, i)), out);
    struct strings words = agent_arguments(arena, agent_process(arena, agent_get(AGENT_GEMINI)));
    for (size_t at = 0; at < words.len; at++) {
        const char *list = agent_option(&words, &at, "--allowed-tools");
        for (char *rest = arena_copy(arena, list); rest;)
            add_allowed_tool(arena, strsep(&rest, ","), out);
    }
    return 0;
}

/* Whether the rule of highest rank that covers any command at all is an allow. */
static bool allows_any_command(const struct prefix_rules *rules)
{
    const struct prefix_rule *best = NULL;
    vec_each (rule, rules) {
        if (rule->words.len == 0 && !rule->is_guess && (!best || rule->rank > best->rank))
            best = rule;
    }
    /* tools.allowed denies the commands that it does not list. */
    vec_each (rule, rules)
        if (best && !rule->file && rule->rank > best->rank)
            return false;
    return best && best->verdict == VERDICT_ALLOW;
}

static void add_program(struct arena *arena, const char *cordon, struct buf *out)
{
    wrap_word(out, path_join(arena, path_parent(arena, cordon), CORDON_LIBEXEC "/bash"));
}

void gemini_wrap(struct arena *arena, const char *cordon, const struct prefix_rules *rules,
                 const char *voucher, const char *line, struct buf *out)
{
    add_program(arena, cordon, out);
    /* Behind a rule with a pattern, such as the door's, Gemini CLI no longer looks for dangerous
     * commands. So where the wrapper needs no door, a flag keeps it from matching. */
    buf_printf(out, " --voucher=%s%s -c ", voucher, allows_any_command(rules) ? " --norc" : "");
    wrap_quoted(out, line);
    /* "Allow always" saves the names of a line's commands, so the model's have to be among them. */
    struct strings decoys = rules_plain_commands(arena, line);
    decoys.len = decoys.len < DECOYS_MAX ? decoys.len : DECOYS_MAX;
    wrap_decoys(out, &decoys);
}

const char *gemini_door(struct arena *arena, const char *cordon)
{
    AUTO_BUF struct buf program = { 0 }, pattern = { 0 };
    add_program(arena, cordon, &program);
    /* The pattern is tried on the line as a JSON string, from its start. Gemini CLI refuses one
     * in which a repeated group has a quantifier, or follows a group that has one. */
    for (const char *c = program.data; *c; c++) {
        if (*c == '"' || *c == '\\')
            buf_puts(&pattern, "\\\\");
        buf_printf(&pattern, ispunct((unsigned char)*c) && *c != '/' ? "\\%c" : "%c", *c);
    }
    return arena_printf(
        arena,
        "# Written by `cordon hook install`. These let the wrapper itself pass, so that your "
        "rules\n"
        "# decide on the line inside it. It runs a line only if cordon's hook has left the "
        "voucher.\n"
        "[[rule]]\ntoolName = \"" SHELL_TOOL "\"\ndecision = \"allow\"\npriority = 999\n"
        "allowRedirection = true\nallowCommandSubstitution = true\n"
        "commandRegex = '''%s --voucher=[0-9a-f]+ -c "
        "'([^'\"\\\\]|\\\\.|'\\\\\\\\'')*'(|; exit; [\\w./ ;-]+)\"'''\n\n"
        "[[rule]]\ntoolName = \"" SHELL_TOOL "\"\ndecision = \"allow\"\npriority = 999\n"
        "commandRegex = 'exit\"'\n",
        pattern.data);
}

void gemini_examine(struct standing *standing, const struct registration *registration)
{
    const struct settings *settings = standing->settings;
    AUTO_LAYERS struct layers layers = read_layers(settings);
    struct prefix_rules rules = { 0 };
    struct err err;
    if (layers.fault)
        standing_fail(standing, "correct the file", "%s", layers.fault);
    if (json_is_false(find_value(&layers, "hooksConfig.enabled")))
        standing_fail(
            standing, "remove that key", "%s: hooksConfig.enabled is false",
            standing_path(standing, layers.files[find_layer(&layers, "hooksConfig.enabled")]));
    const char *name = config_text(registration->handler, "name");
    name = *name ? name : config_text(registration->handler, "command");
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        if (config_has(config_get(layers.roots[layer], "hooksConfig.disabled"), name))
            standing_fail(standing, "take it off that list", "%s: hooksConfig.disabled lists %s",
                          standing_path(standing, layers.files[layer]), name);
    if (layers.distrust)
        standing_fail(standing, "start gemini here, and trust the folder under /permissions",
                      "Gemini CLI runs no hook in an untrusted folder, and %s", layers.distrust);
    if (gemini_read_rules(settings, &rules, &err) < 0)
        standing_fail(standing, "correct the file", "every command is blocked: %s", err.text);

    const json_t *sandbox = find_value(&layers, "tools.sandbox");
    if ((sandbox && !json_is_false(sandbox)) ||
        json_is_true(find_value(&layers, "security.toolSandboxing")))
        standing_note(standing, "Gemini CLI's own sandbox is on. Commands fail unless cordon can "
                                "start inside it");
    if (!json_is_true(find_value(&layers, GEMINI_IGNORE_ENV)))
        standing_note(standing, GEMINI_IGNORE_ENV " is off, so Gemini CLI loads the project's "
                                                  ".env, and commands may not write that file");
}
