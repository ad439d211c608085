#include "git/vet.h"

#include "base/mem.h"
#include "base/text.h"
#include "git/url.h"

#include <ctype.h>
#include <strings.h>

enum {
    PATHS_MAX = 256
};

static bool has_control(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return true;
    return false;
}

static bool any_text(const char *value)
{
    (void)value;
    return true;
}

/* Git passes such values on as arguments. */
static bool is_word(const char *value)
{
    return value[0] != '-' && !has_control(value);
}

static bool is_plain_url(const char *value)
{
    return is_word(value) && git_url_is_plain(value);
}

/* A boolean or a number. */
static bool is_scalar(const char *value)
{
    static const char *const booleans[] = { "true", "false", "yes", "no", "on", "off", "" };
    for (size_t i = 0; i < COUNT(booleans); i++)
        if (strcasecmp(value, booleans[i]) == 0)
            return true;
    size_t digits = strspn(value, "0123456789");
    return digits && (!value[digits] || text_among(value + digits, "k m g K M G"));
}

static bool is_object_filter(const char *value)
{
    return is_word(value) && (text_after(value, "blob:") || text_after(value, "tree:") ||
                              text_after(value, "object:") || text_after(value, "combine:"));
}

/* Each directory straight under modules/ is guarded as a git directory. */
static bool is_module_dir(const char *value)
{
    const char *name = text_after(value, ".git/modules/");
    return name && *name && *name != '.' && is_word(name) && !strpbrk(name, "/\\");
}

static bool stays_below(const char *path)
{
    for (const char *at = path; (at = strstr(at, "..")); at++)
        if ((at == path || strchr("/\\", at[-1])) && strchr("/\\", at[2]))
            return false;
    return true;
}

static bool is_inner_path(const char *value)
{
    return is_word(value) && value[0] != '/' && stays_below(value);
}

/* A later git may give a key a form that names a path or a program, as it did with refStorage. So
 * a value passes only if it is one of `words`, or `accepts` knows its form. */
struct harmless {
    const char *section; /* with ".*" if it has subsections */
    const char *names;
    bool (*accepts)(const char *value);
    const char *words;
};

/* "!command" is the other form. */
#define UPDATE_MODES "checkout rebase merge none"
#define IGNORE_MODES "all dirty untracked none"
#define REBASE_MODES "merges interactive m i"

static const struct harmless config_keys[] = {
    /* clang-format off */
    /* What init, clone, sparse-checkout and scalar write. */
    { "core", "repositoryformatversion filemode bare symlinks ignorecase precomposeunicode "
              "sparsecheckout sparsecheckoutcone multipackindex preloadindex fscache",
      .accepts = is_scalar },
    { "core", "logallrefupdates", is_scalar, "always" },
    { "core", "worktree", .accepts = is_word },
    /* No mode that lets everybody write. */
    { "core", "sharedrepository",
      .words = "0 1 2 true false umask group all world everybody 0600 0640 0644 0660 0664" },
    /* Any other word is a program, and to an old git so are these two. */
    { "core", "fsmonitor", .words = "true false" },
    { "extensions", "worktreeconfig relativeworktrees submodulepathconfig", .accepts = is_scalar },
    { "extensions", "objectformat", .words = "sha1 sha256" },
    { "extensions", "refstorage", .words = "files reftable" },
    { "index", "sparse version skiphash threads", .accepts = is_scalar },
    { "receive", "denynonfastforwards autogc", .accepts = is_scalar },
    { "commitgraph", "changedpaths generationversion", .accepts = is_scalar },
    { "credential", "validate usehttppath", .accepts = is_scalar },
    { "credential.*", "usehttppath", .accepts = is_scalar },
    { "feature", "experimental manyfiles", .accepts = is_scalar },
    { "pack", "usebitmaps usepathwalk usesparse", .accepts = is_scalar },
    { "am", "keepcr", .accepts = is_scalar },
    { "gui", "gcwarning", .accepts = is_scalar },
    { "log", "excludedecoration", .accepts = is_word },
    { "lfs", "repositoryformatversion", .accepts = is_scalar },
    { "lfs.*", "locksverify", .accepts = is_scalar },
    { "lfs.*", "access", .words = "none basic private negotiate ntlm" },

    /* Remotes and tracking. Where a remote's name is expected, git also takes a URL. */
    { "remote.*", "url pushurl", .accepts = is_plain_url },
    { "remote.*", "fetch followremotehead gh-resolved", .accepts = is_word },
    { "remote.*", "prune promisor mirror", .accepts = is_scalar },
    { "remote.*", "partialclonefilter", is_object_filter, "auto" },
    { "remote.*", "tagopt", .words = "--tags --no-tags" },
    { "remote", "pushdefault", .accepts = is_plain_url },
    { "branch.*", "remote pushremote", .accepts = is_plain_url },
    { "branch.*", "merge gh-merge-base vscode-merge-base", .accepts = is_word },
    { "branch.*", "rebase", is_scalar, REBASE_MODES },
    { "branch.*", "description", .accepts = any_text },
    { "submodule.*", "url", .accepts = is_plain_url },
    { "submodule.*", "gitdir", .accepts = is_module_dir },
    { "submodule.*", "active shallow", .accepts = is_scalar },
    { "submodule.*", "branch", .accepts = is_word },
    { "submodule.*", "ignore", .words = IGNORE_MODES },
    { "submodule.*", "update", .words = UPDATE_MODES },
    { "submodule", "active", .accepts = is_word },

    /* Identity, and preferences that only choose among git's own behaviours. */
    { "user", "name email", .accepts = any_text },
    { "author", "name email", .accepts = any_text },
    { "committer", "name email", .accepts = any_text },
    { "core", "autocrlf safecrlf quotepath longpaths untrackedcache abbrev compression",
      is_scalar, "input warn keep auto" },
    { "core", "eol", .words = "lf crlf native" },
    { "core", "commentchar whitespace", .accepts = is_word },
    { "commit", "gpgsign verbose", .accepts = is_scalar },
    { "tag", "gpgsign", .accepts = is_scalar },
    { "init", "defaultbranch", .accepts = is_word },
    { "init", "defaultsubmodulepathconfig", .accepts = is_scalar },
    { "pull", "rebase ff", is_scalar, "only " REBASE_MODES },
    { "push", "autosetupremote followtags", .accepts = is_scalar },
    { "push", "default", .words = "nothing current upstream tracking simple matching" },
    { "fetch", "prune showforcedupdates unpacklimit writecommitgraph", .accepts = is_scalar },
    { "http", "postbuffer", .accepts = is_scalar },
    { "merge", "ff renames stat", is_scalar, "only" },
    { "merge", "conflictstyle", .words = "merge diff3 zdiff3" },
    { "rebase", "autostash autosquash updaterefs", .accepts = is_scalar },
    { "diff", "renames", is_scalar, "copy copies" },
    { "diff", "algorithm", .words = "default myers minimal patience histogram" },
    { "rerere", "enabled autoupdate", .accepts = is_scalar },
    { "status", "aheadbehind", .accepts = is_scalar },
    { "gc", "auto", .accepts = is_scalar },
    { "maintenance", "auto", .accepts = is_scalar },
    { "maintenance", "strategy", .words = "none gc geometric incremental" },
    { "advice", "detachedhead fetchshowforcedupdates", .accepts = is_scalar },
    { "color", "ui", is_scalar, "auto always never" },
    { 0 },
    /* clang-format on */
};

static const struct harmless gitmodules_keys[] = {
    { "submodule.*", "path", .accepts = is_inner_path },
    { "submodule.*", "url", .accepts = is_plain_url },
    { "submodule.*", "branch", .accepts = is_word },
    { "submodule.*", "shallow fetchrecursesubmodules", is_scalar, "on-demand" },
    { "submodule.*", "ignore", .words = IGNORE_MODES },
    { "submodule.*", "update", .words = UPDATE_MODES },
    { 0 },
};

static bool is_listed(const struct harmless *row, const char *key)
{
    const char *name = strrchr(key, '.');
    size_t len = strcspn(row->section, ".");
    if (!name || strncmp(key, row->section, len) != 0 || key[len] != '.')
        return false;
    bool has_subsection = name > key + len;
    return has_subsection == (row->section[len] == '.') && text_among(name + 1, row->names);
}

/* A submodule's name becomes a path under .git/modules, where refs/ is not guarded. */
static bool has_safe_name(const char *key)
{
    const char *name = text_after(key, "submodule.");
    return is_word(key) && !strstr(key, ".-") &&
           (!name || (stays_below(name) && !strstr(name, "...") && !strcasestr(name, "/refs/")));
}

static const struct harmless *find_row(const struct harmless *table, const char *key)
{
    for (const struct harmless *row = table; row->section; row++)
        if (is_listed(row, key))
            return has_safe_name(key) ? row : NULL;
    return NULL;
}

static bool row_accepts(const struct harmless *row, const char *value)
{
    return (row->words && text_among(value, row->words)) || (row->accepts && row->accepts(value));
}

static bool is_harmless(const struct harmless *table, const struct git_entry *entry)
{
    const struct harmless *row = find_row(table, entry->key);
    return row && row_accepts(row, entry->value ? entry->value : "true");
}

bool git_vet_setting(struct arena *arena, const char *typed_key, const char *value)
{
    char *key = arena_strdup(arena, typed_key);
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');
    for (char *c = key; first_dot && *c; c++)
        if (c < first_dot || c > last_dot)
            *c = (char)tolower((unsigned char)*c);
    const struct harmless *row = find_row(config_keys, key);
    return row && !text_is(key, "core.worktree") && (!value || row_accepts(row, value));
}

static bool is_same(const struct git_entry *a, const struct git_entry *b)
{
    return text_is(a->key, b->key) &&
           (a->value && b->value ? text_is(a->value, b->value) : a->value == b->value);
}

static struct git_config select_risky(struct arena *arena, const struct harmless *table,
                                      const struct git_config *config)
{
    struct git_config risky = { 0 };
    vec_each (entry, config)
        if (!is_harmless(table, entry))
            vec_push(arena, &risky, *entry);
    return risky;
}

/* Order counts: the last value wins, and an include takes effect where it stands. */
static const struct git_entry *first_difference(const struct git_config *before,
                                                const struct git_config *after)
{
    const struct git_config *longer = before->len > after->len ? before : after;
    for (size_t i = 0; i < longer->len; i++)
        if (i >= before->len || i >= after->len || !is_same(&before->items[i], &after->items[i]))
            return &longer->items[i];
    return NULL;
}

static struct strings find_worktrees(struct arena *arena, const struct git_config *config)
{
    struct strings paths = { 0 };
    vec_each (entry, config)
        if (entry->value && text_is(entry->key, "core.worktree"))
            vec_push(arena, &paths, entry->value);
    return paths;
}

/* Returns false if there are too many to compare. */
static bool find_added(struct arena *arena, struct strings before, struct strings after,
                       struct strings *added)
{
    vec_each (path, &after) {
        bool known = false;
        vec_each (old, &before)
            known = known || text_is(*old, *path);
        if (!known && after.len > PATHS_MAX)
            return false;
        if (!known)
            vec_push(arena, added, *path);
    }
    return true;
}

struct flaw git_vet_config(struct arena *arena, struct git_change *change)
{
    const struct harmless *table = change->is_gitmodules ? gitmodules_keys : config_keys;
    struct git_config before = { 0 }, after = { 0 };
    if (change->before->len > GIT_VET_MAX || change->after->len > GIT_VET_MAX)
        return (struct flaw){ FLAW_TOO_LARGE, .number = GIT_VET_MAX };
    /* Programs that read git's files do not agree on what a NUL means. */
    if (strlen(buf_str(change->after)) != change->after->len)
        return (struct flaw){ .kind = FLAW_NUL };
    struct flaw flaw = git_config_parse(arena, change->before, &before);
    flaw.in_present_file = flaw.kind != FLAW_NONE;
    if (!flaw.kind)
        flaw = git_config_parse(arena, change->after, &after);
    if (flaw.kind)
        return flaw;

    struct git_config was = select_risky(arena, table, &before);
    struct git_config is = select_risky(arena, table, &after);
    const struct git_entry *changed = first_difference(&was, &is);
    if (changed)
        return (struct flaw){ find_row(table, changed->key) ? FLAW_VALUE : FLAW_KEY,
                              .name = changed->key };
    if (!find_added(arena, find_worktrees(arena, &before), find_worktrees(arena, &after),
                    &change->worktrees) ||
        !find_added(arena, git_url_push_dirs(arena, &before), git_url_push_dirs(arena, &after),
                    &change->push_dirs))
        return (struct flaw){ .kind = FLAW_MANY_PATHS };
    return FLAWLESS;
}

const char *git_vet_pointer(struct arena *arena, const struct buf *text)
{
    const char *line = text_after(buf_str(text), "gitdir: ");
    if (!line || strlen(text->data) != text->len || !text_ends(line, "\n"))
        return NULL;
    const char *path = arena_strndup(arena, line, strlen(line) - 1), *rest = path;
    while (text_after(rest, "../"))
        rest += strlen("../");
    bool plain = *rest && !has_control(rest) && stays_below(rest) && !text_ends(rest, " ");
    return plain ? path : NULL;
}
