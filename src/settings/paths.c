/* paths: a path as written becomes rules on canonical paths. Where it starts, and whether it
 * matches at any depth, depends on the list and the scope that it was written in. */
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "settings/readings.h"
#include "settings/stages.h"

#include <ctype.h>
#include <unistd.h>

static bool restricts(const struct entry *entry)
{
    return key_info(entry->key)->flags & KEY_RESTRICTS;
}

static void add_rule(struct settings *s, struct entry *entry, const char *base,
                     const struct glob *glob)
{
    unsigned flags = entry_is_rule(entry) && entry->value[0] == '!' ? RULE_NEGATED : 0;
    if (entry->key == KEY_FILES_ASK)
        flags |= RULE_ASK | (entry->asks_again ? RULE_ASK_AGAIN : 0);
    vec_push(s->arena, &entry->rules, { base, glob, flags, entry->origin });
}

static void add_literal(struct settings *s, struct entry *entry, const char *dir, const char *path)
{
    const char *named = path_join(s->arena, dir, path);
    const char *base = settings_resolve(s, dir, path, &entry->links);
    /* An allowRead that names a link keeps the link, and reopens nothing where it leads. */
    if (entry->feeds == KEY_ALLOW_READ && entry->links.len > 0 && !strstr(path, "..")) {
        const char *parent = settings_resolve(s, "/", path_parent(s->arena, named), NULL);
        base = path_join(s->arena, parent, path_leaf(named));
    }
    add_rule(s, entry, base, NULL);
    /* Shell lines are also judged by the name that they give. */
    if ((entry->feeds == KEY_READ_RULES || entry->feeds == KEY_EDIT_RULES) && !text_is(named, base))
        add_rule(s, entry, named, NULL);
}

static void note_path(struct settings *s, const struct entry *entry, const char *code,
                      bool is_error, const char *what, const char *fix)
{
    const char *message = arena_printf(s->arena, "\"%s\" %s", entry->origin.text, what);
    note_add(s, (struct note){ code, is_error, true, entry->origin, message, fix });
}

/* Reads are hidden by finding what matches, and the whole machine is too much to search. */
static void add_root_glob(struct settings *s, struct entry *entry, const struct glob *glob)
{
    const struct places *places = &s->policy.places;
    add_rule(s, entry, places->home, glob);
    if (!path_below(places->project, places->home))
        add_rule(s, entry, places->project, glob);
    note_path(s, entry, "root-glob", false, "is matched only in the project and the home directory",
              "start the pattern at the directory that it is meant for");
}

static bool has_parent_step(const char *pattern)
{
    return strstr(pattern, "/../") || text_ends(pattern, "/..");
}

static void add_pattern(struct settings *s, struct entry *entry, const char *dir, const char *path)
{
    size_t fixed = strcspn(path, entry_is_rule(entry) ? "*?[\\" : "*?[");
    if (entry->literal || !path[fixed]) {
        add_literal(s, entry, dir, path);
        return;
    }
    while (fixed > 0 && path[fixed - 1] != '/')
        fixed--;
    struct glob *glob = has_parent_step(path + fixed) ? NULL : glob_compile(s->arena, path + fixed);
    /* Brackets are also common in real names, such as app/[id]. */
    if (restricts(entry) && (!glob || !strpbrk(path, "*?")))
        add_literal(s, entry, dir, path);
    if (!glob) {
        note_path(s, entry, "invalid-value", true,
                  "is not a usable pattern: it is too deep, or has \"..\" after a wildcard",
                  "simplify the pattern");
        return;
    }

    glob->spares_git = entry->spares_git;
    const char *base =
        settings_resolve(s, dir, arena_strndup(s->arena, path, fixed), &entry->links);
    bool reads = entry->feeds == KEY_DENY_READ || entry->feeds == KEY_ALLOW_READ;
    if (reads && text_is(base, "/") && glob->spans & 1)
        add_root_glob(s, entry, glob);
    else
        add_rule(s, entry, base, glob);
}

/* A final slash or `**` adds nothing: an entry covers its whole tree. */
static const char *trim(struct settings *s, const struct entry *entry, const char *path)
{
    char *trimmed = arena_strdup(s->arena, path + strspn(path, "/"));
    for (size_t len = strlen(trimmed); len > 0; trimmed[len] = '\0') {
        if (trimmed[len - 1] == '/')
            len--;
        else if (!entry->literal && (text_ends(trimmed, "/**") || text_is(trimmed, "**")))
            len -= 2;
        else
            break;
    }
    return trimmed;
}

/* A rule's relative path follows gitignore: a single name matches at any depth. */
static void add_from_project(struct settings *s, struct entry *entry, const char *project,
                             const char *written)
{
    while (text_after(written, "./"))
        written += 2;
    const char *path = trim(s, entry, written);
    bool one_name = *path && !strchr(path, '/') && !text_among(path, ". ..");
    bool any_depth = one_name && (restricts(entry) || !text_ends(written, "/**"));

    /* The plain name too, so that it is followed if it is a link. */
    if (!any_depth || !glob_has_wildcard(path))
        add_pattern(s, entry, project, path);
    if (any_depth)
        add_pattern(s, entry, project, arena_printf(s->arena, "**/%s", path));
}

/* The directory of the entry's file, if its paths start there; else NULL. */
static const char *file_base(const struct entry *entry)
{
    if (entry->key == KEY_ADDITIONAL_DIRECTORIES)
        return NULL;
    bool defined = entry->origin.scope == SCOPE_USER ||
                   (entry->origin.scope == SCOPE_CLI && entry_is_rule(entry));
    return defined ? entry->source->dir : NULL;
}

static void add_from_scope(struct settings *s, struct entry *entry, const char *project,
                           const char *path)
{
    const char *base = file_base(entry);
    if (entry_in(entry, SCOPES_REPO | SCOPE_BIT(SCOPE_BARE))) {
        add_pattern(s, entry, project, path);
    } else if (base) {
        add_pattern(s, entry, base, path);
    } else if (restricts(entry)) {
        add_pattern(s, entry, project, path);
        if (entry->source->dir && !text_is(entry->source->dir, project))
            add_pattern(s, entry, entry->source->dir, path);
    } else if (!entry->second) {
        note_path(s, entry, "relative-path", false,
                  "is ignored: this scope has no directory to start it from",
                  entry_is_rule(entry) ? "start it with // or ~/" : "start it with / or ~/");
    }
}

/* `.env.*` and `keys/.*` are globs too, so it takes an anchor, an escape or a class to tell. */
static bool is_regex(const char *path)
{
    static const char *const marks[] = { ".*\\.", ".+\\.", "/.+", "[^/]", "(?", "\\d+", "\\w+" };
    for (size_t i = 0; i < COUNT(marks); i++)
        if (strstr(path, marks[i]))
            return true;
    return path[0] == '^' || text_ends(path, "$");
}

/* A pattern that no reading covers: `!(a)`, or a sign before a group with one choice. */
static bool is_extglob(const char *path)
{
    return strstr(path, "!(") || ((strstr(path, "@(") || strstr(path, "+(")) && !strchr(path, '|'));
}

/* Spellings that a shell or another system would have taken for a different path. */
static const char *likely_slip(const char *path)
{
    if (strchr(" \t", path[0]) || text_ends(path, " ") || text_ends(path, "\t"))
        return "remove the blank at its start or end";
    if (path[0] == '$' || path[0] == '%' || strstr(path, "${"))
        return "variables are not expanded; write ~/ or the whole path";
    if (text_after(path, "~\\") || text_after(path, ".\\"))
        return "write / between the names";
    if (path[0] == '~' && isalpha((unsigned char)path[1]) && strchr(path, '/'))
        return "only ~/ is expanded; write the whole path";
    if (is_regex(path))
        return "regular expressions are not understood; write a glob, such as **/*.env";
    if (is_extglob(path))
        return "extended globs are not understood; write one entry for each name";
    /* The first byte of U+0300 to U+033F, the accents that macOS stores apart. */
    if (strchr(path, '\xcc'))
        return "its accents are separate characters; type the name again";
    return NULL;
}

static void note_slip(struct settings *s, const struct entry *entry, const char *path)
{
    const char *fix = entry->second ? NULL : likely_slip(path);
    const struct path_rule *written = &entry->rules.items[0];
    if (fix && (written->glob || access(written->base, F_OK) < 0))
        note_path(s, entry, "odd-path", true,
                  arena_printf(s->arena, "names nothing as it is written: %s", fix), fix);
}

/* Another checkout's `.git` holds this one's git directory, with its own `logs` and `config`. */
static void add_from(struct settings *s, struct entry *entry, const char *project, const char *path)
{
    const char *root = s->policy.places.git_root;
    entry->spares_git = root && !path_below(project, root);
    if (entry_is_rule(entry) && path[0] != '/')
        add_from_project(s, entry, project, path);
    else
        add_from_scope(s, entry, project, trim(s, entry, path));
    entry->spares_git = false;
}

/* A new worktree lacks the untracked secrets that the repository's denies are about: they lie in
 * the main checkout. A deny there must spare the worktree and the git directory that it shares. */
static void add_from_main_checkout(struct settings *s, struct entry *entry, const char *path)
{
    const struct places *places = &s->policy.places;
    if (!places->git_root || text_is(s->main_checkout, places->git_root) ||
        path_below(places->home, s->main_checkout))
        return;
    const char *start = entry->source->anchor ? entry->source->anchor : places->project;
    struct entry there = *entry;
    there.rules = (struct path_rules){ 0 };
    add_from(s, &there, path_join(s->arena, s->main_checkout, path_below(start, places->git_root)),
             path);
    entry->links = there.links;
    vec_each (rule, &there.rules)
        if (path_rule_match(rule, places->project, false) < 0 &&
            path_rule_match(rule, places->git_dir, false) < 0)
            vec_push(s->arena, &entry->rules, *rule);
}

/* The repository's local file was written for its top, but Claude Code starts its paths here. */
static void add_relative(struct settings *s, struct entry *entry, const char *path)
{
    const struct source *source = entry->source;
    if (!source->denies_only || !source->anchor)
        add_from(s, entry, s->policy.places.project, path);
    if (source->anchor && (source->denies_only || restricts(entry)))
        add_from(s, entry, source->anchor, path);
    if (entry_in(entry, SCOPES_REPO) && restricts(entry) &&
        (entry->feeds == KEY_DENY_READ || (source->checkout && !entry_is_rule(entry))))
        add_from_main_checkout(s, entry, path);
}

static void add_anchored(struct settings *s, struct entry *entry, const char *path)
{
    if (text_is(path, "~") || text_after(path, "~/"))
        add_pattern(s, entry, s->policy.places.home, trim(s, entry, path + 1));
    else if (text_after(path, entry_is_rule(entry) ? "//" : "/"))
        add_pattern(s, entry, "/", trim(s, entry, path));
    else
        add_relative(s, entry, path);
    /* One slash is not the root in a rule, but whoever spells out the home directory thinks so. */
    if (entry_is_rule(entry) && restricts(entry) && entry->value[0] != '!' &&
        path_depth(s->policy.places.home) > 0 && path_below(path, s->policy.places.home))
        add_pattern(s, entry, "/", trim(s, entry, path));
}

/* NAME, if a grant is $NAME or ${NAME} and nothing else. */
static const char *variable_of(struct arena *arena, const struct entry *entry)
{
    const char *text = entry->value;
    if (entry->key != KEY_ALLOW_WRITE || !entry->source->dialect->has_variables || *text != '$')
        return NULL;
    bool is_braced = text[1] == '{';
    const char *name = text + 1 + is_braced;
    size_t len = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    return len && text_is(name + len, is_braced ? "}" : "") ? arena_strndup(arena, name, len)
                                                            : NULL;
}

/* A CI runner names new files for each step. Where the variable is unset, nothing is granted. */
static void add_variable(struct settings *s, struct entry *entry, const char *name)
{
    const char *path = getenv(name);
    if (path && *path == '/')
        add_literal(s, entry, "/", path);
    else
        entry_drop(entry, DROP_FAULT, "the variable holds no absolute path here", NULL);
}

static void resolve(struct settings *s, struct entry *entry)
{
    const char *variable = variable_of(s->arena, entry);
    if (variable) {
        add_variable(s, entry, variable);
        return;
    }
    const char *path = entry->value + (entry_is_rule(entry) && entry->value[0] == '!');
    struct strings readings = readings_of_path(s->arena, entry, path);
    vec_each (reading, &readings)
        add_anchored(s, entry, *reading);
    if (entry->rules.len == 0)
        entry_drop(entry, DROP_FAULT, "it names no path here", NULL);
    else
        note_slip(s, entry, path);
}

void paths_resolve(struct settings *s)
{
    vec_each (entry, &s->entries)
        if (!entry->drop && key_info(entry->feeds)->type == TYPE_PATHS)
            resolve(s, entry);
}

static bool is_writable_place(const struct settings *s, const char *path)
{
    const struct places *places = &s->policy.places;
    if (path_below(path, places->project) || path_below(path, places->temp) ||
        (places->git_common && path_below(path, places->git_common)))
        return true;
    if (path_below(path, POLICY_SHARED_TMP) && settings_find_true(s, KEY_SHARED_TMP, SCOPES_ALL))
        return true;
    /* A grant that is dropped for its own link still counts, so that order does not matter. */
    vec_each (entry, &s->entries)
        if (entry->feeds == KEY_ALLOW_WRITE && (!entry->drop || entry->drop == DROP_LINK) &&
            path_rules_find(&entry->rules, path))
            return true;
    return false;
}

const char *paths_planted_link(const struct settings *s, const struct strings *links)
{
    vec_each (link, links)
        if (is_writable_place(s, *link))
            return *link;
    return NULL;
}

/* The links that decide what the entry grants: for an allowRead, not the one that it names. */
static struct strings followed_links(const struct entry *entry)
{
    struct strings links = entry->links;
    for (size_t i = 0; i < links.len && entry->feeds == KEY_ALLOW_READ; i++)
        if (text_is(links.items[i], entry->rules.items[0].base))
            links.len = i;
    return links;
}

void paths_check_links(struct settings *s)
{
    vec_each (entry, &s->entries) {
        if (entry->drop || restricts(entry) || entry->links.len == 0)
            continue;
        struct strings links = followed_links(entry);
        const char *link = paths_planted_link(s, &links);
        if (!link)
            continue;
        const char *reason =
            arena_printf(s->arena, "%s is a symlink that a sandboxed command could have made",
                         settings_show_path(s, link));
        entry_drop(entry, DROP_LINK, reason, NULL);
        if (entry->feeds == KEY_ALLOW_WRITE || !entry_is_rule(entry))
            note_path(s, entry, "linked-grant", false,
                      arena_printf(s->arena, "grants nothing: %s", reason),
                      "name the real path instead");
    }
}
