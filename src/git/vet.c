#include "git/vet.h"

#include "base/mem.h"
#include "base/text.h"
#include "git/url.h"

#include <ctype.h>
#include <errno.h>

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

/* "!command" is the other form. */
static bool is_update_mode(const char *value)
{
    return text_among(value, "checkout rebase merge none");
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

struct harmless {
    const char *section; /* with ".*" if it has subsections */
    const char *names;
    bool (*accepts)(const char *value);
};

static const struct harmless config_keys[] = {
    /* What init, clone and sparse-checkout write. */
    { "core",
      "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase "
      "precomposeunicode sparsecheckout sparsecheckoutcone worktree",
      is_word },
    { "extensions", "objectformat refstorage worktreeconfig relativeworktrees", is_word },
    { "index", "sparse version", is_word },
    { "lfs", "repositoryformatversion", is_word },
    { "lfs.*", "access locksverify", is_word },
    /* Remotes and tracking. Where a remote's name is expected, git also takes a URL. */
    { "remote.*", "url pushurl", is_plain_url },
    { "remote.*", "fetch prune followremotehead promisor partialclonefilter gh-resolved", is_word },
    { "remote.*", "tagopt mirror", any_text },
    { "remote", "pushdefault", is_plain_url },
    { "branch.*", "remote pushremote", is_plain_url },
    { "branch.*", "merge rebase gh-merge-base vscode-merge-base", is_word },
    { "branch.*", "description", any_text },
    { "submodule.*", "url", is_plain_url },
    { "submodule.*", "active branch ignore shallow", is_word },
    { "submodule.*", "update", is_update_mode },
    { "submodule", "active", is_word },
    /* Identity, and preferences that only choose among git's own behaviours. */
    { "user", "name email", any_text },
    { "author", "name email", any_text },
    { "committer", "name email", any_text },
    { "core",
      "autocrlf eol safecrlf quotepath longpaths untrackedcache commentchar whitespace abbrev",
      is_word },
    { "commit", "gpgsign", is_word },
    { "tag", "gpgsign", is_word },
    { "init", "defaultbranch", is_word },
    { "pull", "rebase ff", is_word },
    { "push", "default autosetupremote followtags", is_word },
    { "fetch", "prune", is_word },
    { "merge", "ff conflictstyle", is_word },
    { "rebase", "autostash autosquash", is_word },
    { "diff", "renames algorithm", is_word },
    { "rerere", "enabled", is_word },
    { "gc", "auto", is_word },
    { "maintenance", "auto", is_word },
    { "advice", "detachedhead", is_word },
    { "color", "ui", is_word },
    { 0 },
};

static const struct harmless gitmodules_keys[] = {
    { "submodule.*", "path", is_inner_path },
    { "submodule.*", "url", is_plain_url },
    { "submodule.*", "branch ignore shallow fetchrecursesubmodules", is_word },
    { "submodule.*", "update", is_update_mode },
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

static bool is_harmless(const struct harmless *table, const struct git_entry *entry)
{
    for (const struct harmless *row = table; row->section; row++)
        if (is_listed(row, entry->key))
            return has_safe_name(entry->key) && row->accepts(entry->value ? entry->value : "true");
    return false;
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

int git_vet_config(struct arena *arena, struct git_change *change, struct err *err)
{
    const struct harmless *table = change->is_gitmodules ? gitmodules_keys : config_keys;
    struct git_config before = { 0 }, after = { 0 };
    if (change->before->len > GIT_VET_MAX || change->after->len > GIT_VET_MAX)
        return err_set(err, EFBIG, "it is larger than %d bytes", GIT_VET_MAX);
    /* Programs that read git's files do not agree on what a NUL means. */
    if (strlen(buf_str(change->after)) != change->after->len)
        return err_set(err, EINVAL, "the new file has a NUL byte");
    if (git_config_parse(arena, change->before, &before, err) < 0)
        return err_wrap(err, "the present file");
    if (git_config_parse(arena, change->after, &after, err) < 0)
        return err_wrap(err, "the new file");

    struct git_config was = select_risky(arena, table, &before);
    struct git_config is = select_risky(arena, table, &after);
    const struct git_entry *changed = first_difference(&was, &is);
    if (changed)
        return err_set(err, EPERM, "git's %.200s is not known to be harmless", changed->key);
    if (!find_added(arena, find_worktrees(arena, &before), find_worktrees(arena, &after),
                    &change->worktrees) ||
        !find_added(arena, git_url_push_dirs(arena, &before), git_url_push_dirs(arena, &after),
                    &change->push_dirs))
        return err_set(err, E2BIG, "it names too many paths on this machine");
    return 0;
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
