#include "line/target.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "line/getopt.h"

#include <ctype.h>
#include <limits.h>

/* One place where a target may be, under both of its names. */
struct location {
    const char *given, *resolved;
};

struct locations {
    struct location items[DIRS_MAX];
    size_t len;
    const char *path; /* as spelled out, from the root or from each of the target's directories */
    bool certain;     /* it is at one of them */
};

const char *target_resolve(const struct line *line, const char *dir, const char *path)
{
    if (!line->request->resolve)
        return path_join(line->arena, dir, path);
    return line->request->resolve(line->arena, dir, path, NULL);
}

const char *target_spell_out(const struct line *line, const struct shell_word *word,
                             const char *text)
{
    const char *home = line->policy->places.home;
    if (strlen(text) >= PATH_MAX)
        return NULL;
    if (!word)
        return text;
    if (word->flags & (WORD_DYNAMIC & ~(unsigned)(WORD_HOME | WORD_GLOB)))
        return NULL;
    /* Before Bash 5.2, a pattern that starts with a dot can match "..". */
    if (word->flags & WORD_GLOB)
        for (const char *dot = text; (dot = strchr(dot, '.')); dot++)
            if ((dot == text || dot[-1] == '/') && strchr("*?[", dot[strspn(dot, ".")]))
                return NULL;
    if (text == word->value && word->raw[0] == '~')
        text = text[1] && text[1] != '/' ? NULL : text + 1;
    else if (!(word->flags & WORD_HOME))
        return text;
    else if (text == word->value && word->pieces.items[0].kind == PIECE_PARAMETER)
        text += word->pieces.items[0].len;
    else
        return NULL;
    if (!text || (word->flags & WORD_HOME && strchr(text, '$')))
        return NULL;
    return arena_printf(line->arena, "%s%s", home, text);
}

const char *target_of_cd(const struct line *line, struct argv argv)
{
    struct scanner scanner = { .argv = argv };
    bool is_cd = text_is(argv_name(argv), "cd");
    if (text_is(argv_name(argv), "popd"))
        return NULL;
    for (struct argument argument; scanner_next(&scanner, &argument);) {
        if (!is_operand(&argument) && is_cd && !strstr(argv.words[argv.count - 1]->value, ".."))
            continue;
        if (!is_operand(&argument) || strchr("-+", *argument.value) ||
            argument.word->flags & WORD_GLOB)
            return NULL;
        return target_spell_out(line, argument.word, argument.value);
    }
    return is_cd ? line->policy->places.home : NULL;
}

/* `$PWD/a` and `~+/a` as `./a`. NULL for any other word. */
static const char *from_pwd(const struct line *line, const struct target *target)
{
    static const char *const spellings[] = { "$PWD/", "${PWD}/", "$(pwd)/", "`pwd`/", "~+/" };
    for (size_t i = 0; i < COUNT(spellings) && strlen(target->text) < PATH_MAX; i++)
        if (text_after(target->text, spellings[i]))
            return arena_printf(line->arena, "./%s", text_after(target->text, spellings[i]));
    return NULL;
}

static struct locations locate(const struct line *line, const struct target *target)
{
    struct locations found = { 0 };
    const char *spelled = target_spell_out(line, target->word, target->text);
    const char *path = spelled ? spelled : from_pwd(line, target);
    if (!path)
        return found;
    bool absolute = *path == '/';
    found.path = path;
    found.certain = spelled && (absolute || !target->dirs->lost);
    for (; found.len < (absolute ? 1 : target->dirs->count); found.len++) {
        const char *dir = absolute ? "/" : target->dirs->paths[found.len];
        found.items[found.len] =
            (struct location){ path_join(line->arena, dir, path), target_resolve(line, dir, path) };
    }
    return found;
}

static bool is_stream(const struct shell_word *word)
{
    const char *number = text_after(word->value, "/dev/fd/");
    if (number)
        return *number && !number[strspn(number, "0123456789")];
    bool is_process =
        word->pieces.len == 1 && word->flags & WORD_SUBSTITUTION && strchr("<>", word->raw[0]);
    return is_process || text_among(word->value, "/dev/null /dev/stdin /dev/stdout /dev/stderr");
}

struct targets targets_of_streams(const struct line *line)
{
    struct targets targets = { 0 };
    vec_each (placed, &line->redirects) {
        const struct shell_word *word = placed->redirect->target;
        enum shell_redirect_kind kind = placed->redirect->kind;
        bool reads = kind == REDIRECT_INPUT || kind == REDIRECT_BOTH;
        bool writes = kind == REDIRECT_OUTPUT || kind == REDIRECT_BOTH;
        if ((reads || writes) && !is_stream(word))
            vec_push(line->arena, &targets,
                     { word, word->value, placed->dirs, reads, writes, .redirected = true,
                       .is_stream = true });
    }
    vec_each (part, &line->parts) {
        if (!text_is(argv_name(part->inner), "tee"))
            continue;
        struct scanner scanner = { .argv = part->inner };
        for (struct argument file; scanner_next(&scanner, &file);)
            if (is_operand(&file) && !is_stream(file.word))
                vec_push(line->arena, &targets,
                         { file.word, file.value, part->dirs, .writes = true, .is_stream = true });
    }
    return targets;
}

/* A later `!pattern` of the same file exempts a path from a relative rule, but as in gitignore
 * not one inside a directory that the rule names. */
static bool is_exempt(const struct line *line, const struct path_rules *rules,
                      const struct path_rule *rule, const char *path)
{
    const char *written = strchr(rule->origin.text, '(');
    if (written && (written[1] == '/' || written[1] == '~'))
        return false;
    ssize_t len = path_rule_match(rule, path, false);
    for (const struct path_rule *later = rule + 1; later < rules->items + rules->len; later++) {
        if (!(later->flags & RULE_NEGATED) || !text_is(later->origin.file, rule->origin.file) ||
            path_rule_match(later, path, false) != len)
            continue;
        const char *named = arena_strndup(line->arena, path, (size_t)len);
        return path_rule_match(rule, path_parent(line->arena, named), false) < 0;
    }
    return false;
}

/* A deny or ask rule needs to cover only one name of one location. */
static const struct origin *find_restriction(const struct line *line,
                                             const struct path_rules *rules,
                                             const struct locations *locations)
{
    vec_each (rule, rules) {
        for (size_t i = 0; !(rule->flags & RULE_NEGATED) && i < 2 * locations->len; i++) {
            const struct location *location = &locations->items[i / 2];
            const char *path = i % 2 ? location->resolved : location->given;
            if (path_rule_match(rule, path, false) >= 0 && !is_exempt(line, rules, rule, path))
                return &rule->origin;
        }
    }
    return NULL;
}

const struct origin *target_denied(const struct line *line, const struct target *target)
{
    const struct permission_rules *deny = &line->policy->commands.deny;
    struct locations locations = locate(line, target);
    const struct origin *rule = target->writes && !target->is_source
                                    ? find_restriction(line, &deny->edit, &locations)
                                    : NULL;
    return rule ? rule : find_restriction(line, &deny->read, &locations);
}

const struct origin *target_matches_denied(const struct line *line, const struct target *target)
{
    if (!line->request->expand || !target->word || !(target->word->flags & WORD_GLOB))
        return NULL;
    /* Here a pattern that could match ".." is no obstacle: the matches are known. */
    struct shell_word word = *target->word;
    word.flags &= ~(unsigned)WORD_GLOB;
    struct target match = *target;
    match.word = &word;
    struct locations locations = locate(line, &match);
    match.word = NULL;
    for (size_t i = 0; i < locations.len; i++) {
        struct strings paths = line->request->expand(line->arena, locations.items[i].given);
        vec_each (path, &paths) {
            match.text = *path;
            const struct origin *rule = target_denied(line, &match);
            if (rule)
                return rule;
        }
    }
    return NULL;
}

/* Goes a name at a time, as the shell does, since any may be a symlink. `top` is among `paths`. */
static void add_matches(const struct line *line, const char *dir, const char *pattern,
                        const char *top, struct strings *paths)
{
    const char *wild = strpbrk(pattern, "*?["), *name = wild ? wild : strchr(pattern, '\0');
    while (wild && name > pattern && name[-1] != '/')
        name--;
    dir = target_resolve(line, dir, arena_strndup(line->arena, pattern, (size_t)(name - pattern)));
    if (!top || !path_below(dir, top))
        vec_push(line->arena, paths, top = dir);
    if (!wild)
        return;
    const char *rest = strchrnul(wild, '/');
    struct strings found = line->request->expand(
        line->arena, arena_printf(line->arena, "%s/%.*s", dir, (int)(rest - name), name));
    vec_each (path, &found)
        add_matches(line, target_resolve(line, dir, path_leaf(*path)), rest + strspn(rest, "/"),
                    top, paths);
}

bool target_add_paths(const struct line *line, const struct target *target, struct strings *paths)
{
    struct locations locations = locate(line, target);
    for (size_t i = 0; i < locations.len; i++)
        if (target->word && target->word->flags & WORD_GLOB && line->request->expand)
            add_matches(line, *locations.path == '/' ? "/" : target->dirs->paths[i], locations.path,
                        NULL, paths);
        else
            vec_push(line->arena, paths, locations.items[i].resolved);
    return locations.certain;
}

bool target_holds_denied(const struct line *line, const struct target *target)
{
    struct locations locations = locate(line, target);
    bool has_glob = target->word && target->word->flags & WORD_GLOB;
    vec_each (rule, &line->policy->commands.deny.read)
        for (size_t i = 0; !(rule->flags & RULE_NEGATED) && i < locations.len; i++)
            if (has_glob || path_rule_reaches_below(rule, locations.items[i].resolved, false))
                return true;
    return false;
}

/* The part of `path` below a working directory, or NULL. */
static const char *in_working_dirs(const struct line *line, const char *path)
{
    vec_each (dir, &line->policy->commands.working_dirs)
        if (path_below(path, *dir))
            return path_below(path, *dir);
    return NULL;
}

bool target_is_inside(const struct line *line, const struct target *target)
{
    struct locations locations = locate(line, target);
    for (size_t i = 0; i < locations.len; i++)
        if (!in_working_dirs(line, locations.items[i].resolved))
            return false;
    return locations.certain;
}

/* Names through which a write gets code run later. */
static bool is_guarded(const struct line *line, const char *path)
{
    static const char directories[] = ".git .vscode .idea .husky .cargo .devcontainer .yarn .mvn "
                                      ".claude";
    static const char files[] =
        ".gitconfig .gitmodules .bashrc .bash_profile .bash_login .bash_aliases .bash_logout "
        ".zshrc .zprofile .zshenv .zlogin .zlogout .profile .envrc .npmrc .yarnrc .yarnrc.yml "
        ".pnp.cjs .pnp.loader.mjs .pnpmfile.cjs bunfig.toml .bunfig.toml .bazelrc .bazelversion "
        ".bazeliskrc .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml "
        ".lefthook.yaml gradle-wrapper.properties maven-wrapper.properties .devcontainer.json "
        ".ripgreprc pyrightconfig.json .mcp.json .claude.json";
    /* The project itself may lie under such a name, as worktrees in .claude do. */
    const char *below = path_below(path, line->policy->places.project);
    char *names = arena_strdup(line->arena, below ? below : path);
    for (char *c = names; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    for (const char *name, *previous = ""; (name = strsep(&names, "/")); previous = name)
        if (text_among(name, directories) || (!names && text_among(name, files)) ||
            (text_is(previous, ".config") && text_is(name, "git")))
            return true;
    return false;
}

static bool is_allowed(const struct path_rules *rules, const struct location *location)
{
    return path_rules_find(rules, location->given) && path_rules_find(rules, location->resolved);
}

/* What no allow rule can overcome. */
static const char *fixed_objection(const struct line *line, const struct target *target,
                                   const struct locations *locations)
{
    const struct permission_rules *ask = &line->policy->commands.ask;
    bool has_glob = target->word && target->word->flags & WORD_GLOB;
    if (!locations->certain || (has_glob && (target->writes || target->redirected)))
        return "cannot be located";
    if (target->reads && target->redirected && target->dirs->moved &&
        *target_spell_out(line, target->word, target->text) != '/')
        return "is a relative input after a `cd`";
    if (target->writes && target->is_stream && target->text[0] == '~')
        return "is written through `~`";
    for (size_t i = 0; target->writes && i < locations->len; i++)
        if (is_guarded(line, locations->items[i].given) ||
            is_guarded(line, locations->items[i].resolved))
            return "has a guarded name";
    if ((target->reads && find_restriction(line, &ask->read, locations)) ||
        (target->writes && find_restriction(line, &ask->edit, locations)))
        return "is covered by an ask rule";
    return NULL;
}

const char *target_objection(const struct line *line, const struct target *target, const char **fix)
{
    const struct permission_rules *allow = &line->policy->commands.allow;
    struct locations locations = locate(line, target);
    const char *objection = fixed_objection(line, target, &locations);
    bool accepts_edits =
        line->policy->mode == MODE_ACCEPT_EDITS || line->policy->mode == MODE_BYPASS;
    *fix = NULL;
    for (size_t i = 0; !objection && i < locations.len; i++) {
        const struct location *location = &locations.items[i];
        bool inside = in_working_dirs(line, location->resolved);
        bool may_write =
            !target->writes || is_allowed(&allow->edit, location) || (inside && accepts_edits);
        bool may_read = !target->reads || inside || is_allowed(&allow->read, location);
        if (may_write && may_read)
            continue;
        objection = may_write ? "is outside the working directories"
                              : "is written, and no Edit rule allows that";
        /* A rule for a directory covers all it holds: offer none for the home or above. */
        if (locations.len == 1 && may_write != may_read && !strpbrk(location->given, "*?[\\") &&
            text_is(location->given, location->resolved) &&
            !path_below(line->policy->places.home, location->given))
            *fix =
                arena_printf(line->arena, "%s(/%s)", may_write ? "Read" : "Edit", location->given);
    }
    return objection;
}
