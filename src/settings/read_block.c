/* read_block: blockReadsOutsideWorkingDirectories, as denyRead and allowRead rules. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "git/config.h"
#include "settings/stages.h"
#include "settings/trust.h"

#include <fcntl.h>

enum {
    INCLUDES_MAX = 64,
    GIT_CONFIG_BYTES_MAX = 1 << 20,
};

struct block {
    struct settings *s;
    const struct entry *setting;
    struct path_rules denied; /* by the settings, before the block adds its own */
};

static bool is_credential_store(const char *path)
{
    return text_ends(path, "/.git-credentials") || text_ends(path, "/git/credentials");
}

/* Returns the canonical path, or NULL if it stays hidden. */
static const char *reopen(struct block *block, const char *path, bool beats_denies)
{
    struct settings *s = block->s;
    struct strings links = { 0 };
    const char *base = settings_resolve(s, "/", path, &links);
    if (paths_planted_link(s, &links) || is_credential_store(base) ||
        (!beats_denies && path_rules_find(&block->denied, base)))
        return NULL;
    vec_push(s->arena, &s->policy.files.allow_read, { base, NULL, 0, block->setting->origin });
    vec_each (link, &links)
        vec_push(s->arena, &s->policy.files.kept_links, *link);
    return base;
}

static void find_includes(struct settings *s, const char *file, struct strings *files)
{
    AUTO_BUF struct buf text = { 0 };
    struct git_config config = { 0 };
    if (file_read(AT_FDCWD, file, GIT_CONFIG_BYTES_MAX, &text) == 0)
        git_config_parse(s->arena, &text, &config);
    vec_each (entry, &config) {
        if (!git_entry_includes(entry) || files->len == INCLUDES_MAX)
            continue;
        const char *in_home = text_after(entry->value, "~/");
        vec_push(s->arena, files,
                 in_home ? path_join(s->arena, s->policy.places.home, in_home)
                         : path_join(s->arena, path_parent(s->arena, file), entry->value));
    }
}

static void reopen_git_config(struct block *block)
{
    static const char *const names[] = { ".gitconfig", ".config/git/config", ".config/git/ignore",
                                         ".config/git/attributes" };
    struct settings *s = block->s;
    struct strings files = { 0 };
    for (size_t i = 0; i < COUNT(names); i++)
        vec_push(s->arena, &files, path_join(s->arena, s->policy.places.home, names[i]));
    for (size_t i = 0; i < files.len; i++) {
        const char *file = reopen(block, files.items[i], false);
        /* A file that a sandboxed command can write could include any secret. */
        if (file && !path_rules_find(&s->policy.files.allow_write, file))
            find_includes(s, files.items[i], &files);
    }
}

static bool is_the_users_directory(const struct settings *s, const struct entry *entry)
{
    if (entry->feeds != KEY_ADDITIONAL_DIRECTORIES || entry->drop)
        return false;
    return entry->origin.scope == SCOPE_LOCAL ? !trust_local_is_shared(s, entry->source)
                                              : entry->origin.scope != SCOPE_PROJECT;
}

static void hide(struct block *block, const struct path_rules *working, const char *root)
{
    struct settings *s = block->s;
    const char *base = settings_resolve(s, "/", root, NULL);
    if (!text_is(base, "/") && !path_rules_find(working, base))
        vec_push(s->arena, &s->policy.files.deny_read, { base, NULL, 0, block->setting->origin });
}

void read_block_apply(struct settings *s)
{
    static const char *const roots[] = { "/home", "/root",  "/Users",     "/Volumes",
                                         "/mnt",  "/media", "/run/media", "/srv" };
    const struct places *places = &s->policy.places;
    struct block block = { s, settings_find_true(s, KEY_READ_BLOCK, SCOPES_ALL),
                           s->policy.files.deny_read };
    if (!block.setting || s->policy.files.disabled ||
        settings_find_true(s, KEY_MANAGED_READS_ONLY, SCOPES_ALL))
        return;
    s->policy.commands.read_block_enforced = true;

    /* A repository must not undo the user's denyRead by turning the block on. */
    bool beats_denies = entry_in(block.setting, SCOPES_TRUSTED);
    struct path_rules working = { 0 };
    vec_push(s->arena, &working, { .base = places->project });
    vec_each (entry, &s->entries)
        if (is_the_users_directory(s, entry))
            vec_push(s->arena, &working, entry->rules.items[0]);
    vec_each (dir, &working)
        reopen(&block, dir->base, beats_denies);
    vec_push(s->arena, &s->policy.files.allow_read,
             { places->temp, NULL, 0, block.setting->origin });
    reopen(&block, path_join(s->arena, s->config_dir, "skills"), beats_denies);
    reopen(&block, path_join(s->arena, s->config_dir, "plugins"), beats_denies);
    if (places->git_common && path_rules_find(&s->policy.files.allow_write, places->git_common))
        reopen(&block, places->git_common, false);
    reopen_git_config(&block);

    hide(&block, &working, places->home);
    for (size_t i = 0; i < COUNT(roots); i++)
        hide(&block, &working, roots[i]);
}
