#include "base/path.h"

#include "base/text.h"

#include <limits.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40
}; /* the kernel's own limit */

static void push(struct buf *path, const char *name, size_t len)
{
    if (path->len != 1)
        buf_putc(path, '/');
    buf_add(path, name, len);
}

void path_push(struct buf *path, const char *name)
{
    push(path, name, strlen(name));
}

static void pop(struct buf *path)
{
    size_t slash = (size_t)(strrchr(path->data, '/') - path->data);
    buf_truncate(path, slash ? slash : 1);
}

/* Applies the first component of `*rest`. Returns whether it added a name. */
static bool advance(struct buf *path, const char **rest)
{
    const char *name = *rest;
    size_t len = strcspn(name, "/");
    *rest += len + strspn(name + len, "/");
    if (len == 0) {
        buf_truncate(path, 1);
    } else if (len == 2 && name[0] == '.' && name[1] == '.') {
        pop(path);
    } else if (len > 1 || name[0] != '.') {
        push(path, name, len);
        return true;
    }
    return false;
}

void path_append(struct buf *path, const char *more)
{
    while (*more)
        advance(path, &more);
}

char *path_join(struct arena *arena, const char *dir, const char *path)
{
    AUTO_BUF struct buf out = { 0 };
    buf_puts(&out, dir);
    path_append(&out, path);
    return arena_strndup(arena, out.data, out.len);
}

char *path_resolve(struct arena *arena, const char *dir, const char *path, struct strings *links)
{
    AUTO_BUF struct buf out = { 0 };
    buf_puts(&out, dir);
    for (int followed = 0; *path;) {
        if (!advance(&out, &path) || followed == LINKS_MAX)
            continue;
        char target[PATH_MAX];
        ssize_t len = readlink(out.data, target, sizeof target);
        if (len <= 0)
            continue;
        followed++;
        if (links)
            vec_push(arena, links, arena_strdup(arena, out.data));
        pop(&out);
        path = arena_printf(arena, "%.*s/%s", (int)len, target, path);
    }
    return arena_strndup(arena, out.data, out.len);
}

const char *path_below(const char *path, const char *dir)
{
    if (text_is(dir, "/"))
        return path[0] == '/' ? path + 1 : NULL;
    const char *rest = text_after(path, dir);
    if (!rest || (*rest && *rest != '/'))
        return NULL;
    return *rest ? rest + 1 : rest;
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(struct arena *arena, const char *path)
{
    size_t len = (size_t)(path_leaf(path) - path);
    return arena_strndup(arena, path, len > 1 ? len - 1 : len);
}

size_t path_depth(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += path[0] == '/' && path[1];
    return depth;
}

void path_abbreviate(struct buf *out, const char *path, const char *project, const char *home)
{
    const char *in_project = project && !text_is(project, "/") ? path_below(path, project) : NULL;
    const char *in_home = home && !text_is(home, "/") ? path_below(path, home) : NULL;
    if (in_project && *in_project && *in_project != '~')
        buf_puts(out, in_project);
    else if (in_home)
        buf_printf(out, "~%s%s", *in_home ? "/" : "", in_home);
    else
        buf_puts(out, path);
}

int path_compare(const char *left, const char *right)
{
    const unsigned char *a = (const void *)left, *b = (const void *)right;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : *a * 2) - (*b == '/' ? 1 : *b * 2);
}
