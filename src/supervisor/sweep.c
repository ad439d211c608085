#include "supervisor/sweep.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/pointer.h"
#include "git/vet.h"
#include "plan/guarded.h"
#include "policy/git_paths.h"
#include "record/planted.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PASSES_MAX = 8
};

struct opened {
    const char *path;
    mode_t mode;
};

struct sweep {
    const struct plan *plan;
    struct report *report;
    struct arena *arena;
    const char *shelves;
    const char *shelf; /* this run's directory for what it moves aside, once made */
    unsigned moved;
    struct VEC(struct opened) opened;
    bool changed, is_last_pass;
};

static int compare(const void *path, const void *item)
{
    return path_compare(path, *(const char *const *)item);
}

static bool was_there(void *context, const char *path, size_t len)
{
    const struct sweep *s = context;
    const struct strings *known = &s->plan->guarded;
    return known->len > 0 && bsearch(arena_strndup(s->arena, path, len), known->items, known->len,
                                     sizeof *known->items, compare);
}

static bool was_covered(struct sweep *s, const char *path)
{
    for (; path[1]; path = path_parent(s->arena, path))
        if (was_there(s, path, strlen(path)))
            return true;
    return false;
}

static bool is_git_dir(const struct sweep *s, const char *dir, const char *path)
{
    struct strings links = { 0 };
    enum git_role role =
        git_paths_role(&s->plan->policy, path_resolve(s->arena, dir, path, &links), false);
    return links.len == 0 && (role == GIT_DOT || role == GIT_NESTED);
}

static bool is_in_bare_worktree(const struct sweep *s, const char *dir)
{
    const char *common = path_join(s->arena, dir, "../..");
    return vec_find(bare, &s->plan->bare_repositories, text_is(*bare, common));
}

static bool is_harmless_config(const struct sweep *s, const char *dir, const struct buf *text)
{
    struct git_change change = { &(struct buf){ 0 }, .after = text };
    if (git_vet_config(s->arena, &change).kind)
        return false;
    vec_each (worktree, &change.worktrees) {
        const char *checkout = path_resolve(s->arena, dir, *worktree, NULL);
        const char *back = git_pointer_read(s->arena, checkout, ".git", "gitdir: ");
        if (!back || !text_is(back, dir))
            return false;
    }
    return true;
}

/* What git init, clone, submodule and worktree leave may stay. */
static bool is_harmless(const struct sweep *s, const char *path)
{
    const char *dir = path_parent(s->arena, path), *target;
    AUTO_BUF struct buf text = { 0 };
    struct stat st;
    if (path_rules_find(&s->plan->policy.files.deny_write, path) || lstat(path, &st) < 0 ||
        !S_ISREG(st.st_mode) || st.st_nlink > 1 ||
        file_read(AT_FDCWD, path, GIT_VET_MAX, &text) < 0)
        return false;
    switch (guarded_role(s->plan, path)) {
    case GIT_CONFIG:
        return is_harmless_config(s, dir, &text);
    case GIT_DOT:
        return (target = git_vet_pointer(s->arena, &text)) && is_git_dir(s, dir, target);
    case GIT_COMMONDIR:
        return text_is(buf_str(&text), "../..\n") &&
               (is_git_dir(s, dir, "../..") || is_in_bare_worktree(s, dir));
    case GIT_SAMPLE:
        return true;
    default:
        return false;
    }
}

static bool set_mode(int dir, mode_t mode)
{
    return dir >= 0 && chmod(fd_full_name(dir).text, mode) == 0;
}

/* The command may have taken the owner's rights away, to keep the sweep out. */
static bool open_up(struct sweep *s, const char *path)
{
    AUTO_FD int dir = dir_pin(AT_FDCWD, path);
    struct stat st;
    if (dir < 0 || fstat(dir, &st) < 0 || (st.st_mode & S_IRWXU) == S_IRWXU ||
        !set_mode(dir, st.st_mode | S_IRWXU))
        return false;
    vec_push(s->arena, &s->opened, { arena_strdup(s->arena, path), st.st_mode });
    return true;
}

static const char *make_shelf(const struct sweep *s, const char *parent, const char *pattern)
{
    char *name = arena_printf(s->arena, "%s/%s", parent, pattern);
    struct err ignored;
    return dir_create(parent, 0700, &ignored) == 0 ? mkdtemp(name) : NULL;
}

static const char *move_to(struct sweep *s, const char *path, const char *shelf)
{
    AUTO_FD int from = dir_pin(AT_FDCWD, path_parent(s->arena, path));
    AUTO_FD int to = shelf ? dir_pin(AT_FDCWD, shelf) : -1;
    const char *name = arena_printf(s->arena, "%u-%.200s.blocked", s->moved + 1, path_leaf(path));
    if (from < 0 || to < 0 || renameat2(from, path_leaf(path), to, name, RENAME_NOREPLACE) < 0)
        return NULL;
    s->moved++;
    return path_join(s->arena, shelf, name);
}

static void move_aside(struct sweep *s, const char *path, const struct decision *decision)
{
    const struct places *places = &s->plan->policy.places;
    open_up(s, path_parent(s->arena, path));
    open_up(s, path);
    if (!s->shelf)
        s->shelf = make_shelf(s, s->shelves, "XXXXXX");
    const char *place = move_to(s, path, s->shelf);
    /* The state directory may be on another filesystem. */
    if (!place) {
        const char *root = plan_root_of(s->plan, path);
        open_up(s, root);
        place = move_to(s, path, make_shelf(s, root, "cordon-aside-XXXXXX"));
    }
    int error = errno;

    struct denial denial = denial_for_path(s->arena, places, "write", path, decision);
    report_denial(s->report, &s->plan->policy, &denial);
    AUTO_BUF struct buf shown = { 0 };
    path_abbreviate(&shown, place ? path_parent(s->arena, place) : path, places->project,
                    places->home);
    if (place)
        report_notice(s->report, "what was made under a denied name is now in %s", shown.data);
    else
        report_notice(s->report, "%s is denied, but cannot be moved aside (%s): remove it",
                      shown.data, strerror(error));
    s->changed |= place != NULL;
}

static void on_guarded(void *context, const char *path, const struct decision *decision)
{
    struct sweep *s = context;
    struct stat st;
    if (was_covered(s, path) || lstat(path, &st) < 0 || is_harmless(s, path))
        return;
    bool is_hooks = S_ISDIR(st.st_mode) && guarded_role(s->plan, path) == GIT_HOOKS &&
                    !path_rules_find(&s->plan->policy.files.deny_write, path);
    bool opened = (!decision || is_hooks) && open_up(s, path);
    AUTO_DIR DIR *hooks = decision && is_hooks ? dir_open(AT_FDCWD, path) : NULL;
    for (struct dirent *entry; hooks && (entry = dir_next(hooks));)
        on_guarded(s, path_join(s->arena, path, entry->d_name), decision);
    if (decision && !hooks)
        move_aside(s, path, decision);
    else if (!decision && opened && !s->is_last_pass)
        s->changed = true;
    else if (!decision)
        move_aside(s, path, &(struct decision){ .reason = "cannot be searched for denied names" });
}

static void on_unguarded(void *context, const char *dir)
{
    struct sweep *s = context;
    AUTO_FD int list = planted_open(&s->plan->policy.places);
    if (!planted_add(list, dir))
        report_notice(s->report,
                      "%s/" LOCAL_FILE " may be a command's, and that cannot be recorded: read it",
                      dir);
}

void sweep(const struct plan *plan, struct report *report, bool is_unheard)
{
    const struct places *places = &plan->policy.places;
    struct strings checkouts = plan->checkouts, bare = plan->bare_repositories,
                   local_files = plan->local_files;
    struct sweep s = { plan, report, plan->arena, .changed = true };
    s.shelves = is_unheard ? places->unclaimed : path_join(s.arena, places->state, "aside");
    /* A change can uncover more, or void what had passed, such as a pointer's git directory. */
    for (int pass = 1; s.changed && pass <= PASSES_MAX; pass++) {
        s.changed = false;
        s.is_last_pass = pass == PASSES_MAX;
        guarded_find(&(struct guarded_search){ plan, was_there, on_guarded, &s, true, &checkouts,
                                               &bare, &local_files, on_unguarded });
    }
    while (s.opened.len-- > 0) {
        AUTO_FD int dir = dir_pin(AT_FDCWD, s.opened.items[s.opened.len].path);
        set_mode(dir, s.opened.items[s.opened.len].mode);
    }
}
