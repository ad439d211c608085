/* Bash(...) rules against the spellings of a command that each list sees through. */
#include "base/path.h"
#include "base/text.h"
#include "git/verb.h"
#include "git/vet.h"
#include "line/getopt.h"

static bool is_bare(const struct text_rule *rule)
{
    return text_is(rule->value, "*");
}

/* The value's pattern if the rule is `name:value`, or NULL. */
static const char *input_pattern(const struct text_rule *rule, const char *name)
{
    const char *rest = text_after(rule->value + strspn(rule->value, " \t"), name);
    if (!rest || rest[strspn(rest, " \t")] != ':')
        return NULL;
    return strchr(rest, ':') + 1;
}

const struct text_rule *rules_find_bare(const struct text_rules *rules)
{
    return vec_find(rule, rules, is_bare(rule));
}

static bool have_pattern(const struct text_rules *rules)
{
    return vec_find(rule, rules,
                    !is_bare(rule) && !input_pattern(rule, "dangerouslyDisableSandbox") &&
                        !input_pattern(rule, "run_in_background") &&
                        !input_pattern(rule, "description"));
}

static const struct text_rule *find_input(const struct text_rules *rules, struct tool_input input)
{
    vec_each (rule, rules) {
        const char *pattern = input_pattern(rule, input.name);
        if (pattern && command_pattern_matches(pattern, input.value))
            return rule;
    }
    return NULL;
}

static const struct text_rule *find_pattern(const struct text_rules *rules, const char *text)
{
    return vec_find(rule, rules, command_pattern_matches(rule->value, text) && !is_bare(rule));
}

/* The command with another spelling of its name. */
static const char *renamed(struct arena *arena, const char *name, struct argv argv)
{
    if (argv.count == 1)
        return name;
    return arena_printf(arena, "%s %s", name, argv_text(arena, argv_from(argv, 1), false));
}

/* The command as written, redirections included; NULL if it has none. */
static const char *with_redirects(struct arena *arena, const struct part *part)
{
    const struct shell_node *node = part->node;
    return node->redirects.len ? arena_strndup(arena, node->span.at, node->span.len) : NULL;
}

/* As written, without quotes, and without the name's directory. */
static const struct text_rule *restrict_step(const struct text_rules *rules, struct argv argv)
{
    AUTO_ARENA struct arena scratch = { 0 };
    const char *raw = argv_text(&scratch, argv, false), *plain = argv_text(&scratch, argv, true);
    const struct shell_word *name = argv.words[0];
    const char *leaf = name->flags & WORD_ASSIGNMENT ? name->value : path_leaf(name->value);

    const struct text_rule *rule = find_pattern(rules, raw);
    if (!rule && !text_is(raw, plain))
        rule = find_pattern(rules, plain);
    if (!rule && leaf > name->value)
        rule = find_pattern(rules, plain + (leaf - name->value));
    if (!rule && !text_is(leaf, name->raw))
        rule = find_pattern(rules, renamed(&scratch, leaf, argv));
    return rule;
}

/* `env -S'wget x'` carries its command in an option. */
static const struct text_rule *
restrict_split_string(struct arena *arena, const struct text_rules *rules, struct argv argv)
{
    struct option_set split = { "S", "split-string" };
    struct scanner scanner = { .argv = argv, .valued = split, .abbreviated = true };
    for (struct argument option;
         text_is(argv_name(argv), "env") && scanner_next(&scanner, &option);)
        if (option_in(&option, split) && option.value)
            return find_pattern(rules, renamed(arena, option.value, argv_from(argv, scanner.at)));
    return NULL;
}

static const struct text_rule *
restrict_part(const struct line *line, const struct text_rules *rules, const struct part *part)
{
    const char *whole = part->all.count ? with_redirects(line->arena, part) : part->text;
    const struct text_rule *rule = whole ? find_pattern(rules, whole) : NULL;
    for (size_t i = 0; !rule && i < part->step_count; i++) {
        struct argv step = argv_from(part->all, part->steps[i]);
        rule = restrict_step(rules, step);
        rule = rule ? rule : restrict_split_string(line->arena, rules, step);
    }
    return rule;
}

const struct text_rule *rules_restrict(const struct line *line, const struct text_rules *rules,
                                       const char **what)
{
    const struct text_rule *rule;
    if (!rules->len)
        return NULL;
    vec_each (part, &line->parts) {
        *what = part->text;
        if ((rule = restrict_part(line, rules, part)))
            return rule;
    }
    vec_each (input, &line->request->inputs) {
        *what = input->name;
        if ((rule = find_input(rules, *input)))
            return rule;
    }
    struct tool_input retry = { *what = "dangerouslyDisableSandbox", "true" };
    return line->request->retry ? find_input(rules, retry) : NULL;
}

static bool hides_its_command(const struct part *part)
{
    return part_evals(part) || part->step_count == STEPS_MAX ||
           (part->inner.count && part->inner.words[0]->flags & WORD_DYNAMIC);
}

/* `argv` is a command that the part runs, though rules are not matched against it. */
static bool would_dodge(const struct line *line, const struct part *outer, struct argv argv)
{
    const struct command_policy *rules = &line->policy->commands;
    struct part part = { .node = outer->node, .all = argv, .text = "" };
    part_strip(&part);
    return hides_its_command(&part) || part_script(&part) || text_is(argv_name(part.inner), "{}") ||
           restrict_part(line, &rules->deny.bash, &part) ||
           restrict_part(line, &rules->ask.bash, &part);
}

static bool find_dodges(const struct line *line, const struct part *part)
{
    struct argv argv = part->inner;
    for (size_t at = 1; at < argv.count; at++) {
        if (!text_among(argv.words[at]->value, "-exec -execdir -ok -okdir"))
            continue;
        size_t first = ++at;
        while (at < argv.count && !text_among(argv.words[at]->value, "; +"))
            at++;
        if (would_dodge(line, part, (struct argv){ argv.words + first, at - first }))
            return true;
    }
    return false;
}

static bool is_harmless_setting(const struct line *line, const char *setting)
{
    char *value = arena_strdup(line->arena, setting);
    const char *key = strsep(&value, "=");
    return git_vet_setting(line->arena, key, value);
}

/* `git -c KEY=VALUE push` is `git push`, and with some keys it is any command at all. */
static bool git_dodges(const struct line *line, const struct part *part)
{
    struct argv argv = part->inner;
    /* The command without its settings, and without any option before the subcommand. */
    struct shell_words plain = { 0 }, bare = { 0 };
    vec_push(line->arena, &plain, argv.words[0]);
    vec_push(line->arena, &bare, argv.words[0]);
    size_t at = 1;
    while (at < argv.count && argv.words[at]->value[0] == '-') {
        const char *option = argv.words[at]->value;
        bool has_value = git_option_takes_value(option) && at + 1 < argv.count;
        bool is_setting = has_value && text_is(option, "-c");
        if (text_after(option, "--config-env") ||
            (is_setting && !is_harmless_setting(line, argv.words[at + 1]->value)))
            return true;
        for (size_t end = at + 1 + has_value; at < end; at++)
            if (!is_setting)
                vec_push(line->arena, &plain, argv.words[at]);
    }
    if (plain.len == at)
        return false;
    for (; at < argv.count; at++) {
        vec_push(line->arena, &plain, argv.words[at]);
        vec_push(line->arena, &bare, argv.words[at]);
    }
    return would_dodge(line, part, (struct argv){ plain.items, plain.len }) ||
           would_dodge(line, part, (struct argv){ bare.items, bare.len });
}

bool rules_could_be_dodged(const struct line *line)
{
    const struct command_policy *rules = &line->policy->commands;
    if (!have_pattern(&rules->deny.bash) && !have_pattern(&rules->ask.bash))
        return false;
    vec_each (part, &line->parts) {
        const char *name = argv_name(part->inner);
        if (hides_its_command(part) || (text_is(name, "find") && find_dodges(line, part)) ||
            (text_is(name, "git") && git_dodges(line, part)))
            return true;
    }
    return line->tree->error || line->tree->doubts & DOUBT_NAME;
}

static const struct text_rule *find_allow(const struct text_rules *rules, const char *text,
                                          bool wildcards)
{
    return vec_find(rule, rules,
                    command_pattern_matches(rule->value, text) &&
                        (wildcards || !strchr(rule->value, '*')));
}

const struct text_rule *rules_allow(const struct line *line, const struct part *part,
                                    bool wildcards)
{
    const struct text_rules *rules = &line->policy->commands.allow.bash;
    struct argv argv = part->allowed;
    const struct text_rule *rule = NULL;
    if (argv.count) {
        const struct shell_word *name = argv.words[0];
        rule = find_allow(rules, argv_text(line->arena, argv, false), wildcards);
        /* A quoted blank would pass for the end of the name. */
        if (!rule && name->flags == WORD_QUOTED && !strpbrk(name->value, " \t\n="))
            rule = find_allow(rules, renamed(line->arena, name->value, argv), wildcards);
    }
    /* A rule that spells out the whole command approves it, wrappers and all. */
    if (!rule && (argv.count != part->all.count || !argv.count))
        rule = find_allow(rules, part->text, false);
    const char *whole = rule ? NULL : with_redirects(line->arena, part);
    return whole ? find_allow(rules, whole, false) : rule;
}
