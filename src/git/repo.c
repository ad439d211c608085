#include "git/repo.h"

#include "base/path.h"
#include "base/text.h"
#include "git/pointer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_head(struct arena *arena, const char *dir)
{
    return faccessat(AT_FDCWD, path_join(arena, dir, "HEAD"), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* The shared directory comes from where `dir` lies, not from its `commondir` file: whoever could
 * make up a git directory could make that say anything. */
static const char *worktree_common(struct arena *arena, const char *root, const char *dir)
{
    const char *worktrees = path_parent(arena, dir), *common = path_parent(arena, worktrees);
    const char *back = git_pointer_read(arena, dir, "gitdir", "");
    bool vouched = back && text_is(back, path_join(arena, root, ".git")) &&
                   text_is(path_leaf(worktrees), "worktrees") && has_head(arena, common);
    return vouched ? common : NULL;
}

static bool is_submodule(struct arena *arena, const char *root, const char *dir)
{
    if (text_is(root, "/"))
        return false;
    struct git_repo super = git_repo_find(arena, path_parent(arena, root));
    const char *name = super.dir ? path_below(dir, path_join(arena, super.dir, "modules")) : NULL;
    return name && *name && has_head(arena, dir);
}

static struct git_repo from_git_file(struct arena *arena, const char *root)
{
    const char *dir = git_pointer_read(arena, root, ".git", "gitdir: ");
    const char *common = dir ? worktree_common(arena, root, dir) : NULL;
    if (dir && !common && is_submodule(arena, root, dir))
        common = dir;
    return (struct git_repo){ root, common ? dir : NULL, common };
}

struct git_repo git_repo_find(struct arena *arena, const char *start)
{
    for (const char *root = start;; root = path_parent(arena, root)) {
        struct stat st;
        if (stat(path_join(arena, root, ".git"), &st) == 0) {
            if (S_ISREG(st.st_mode))
                return from_git_file(arena, root);
            const char *dir = path_resolve(arena, root, ".git", NULL);
            if (has_head(arena, dir))
                return (struct git_repo){ root, dir, dir };
        }
        if (text_is(root, "/"))
            return (struct git_repo){ 0 };
    }
}

const char *git_repo_top(struct arena *arena, struct git_repo repo)
{
    while (repo.dir && !path_below(repo.dir, repo.root) && is_submodule(arena, repo.root, repo.dir))
        repo = git_repo_find(arena, path_parent(arena, repo.root));
    return repo.root;
}
