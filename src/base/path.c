#include "base/path.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40, /* the kernel's own limit */
    LOOKS_MAX = 3,
};

static void push(struct buf *path, const char *name, size_t len)
{
    if (path->len != 1)
        buf_putc(path, '/');
    buf_add(path, name, len);
}

char *path_current(struct arena *arena, struct err *err)
{
    AUTO_MEM char *cwd = getcwd(NULL, 0);
    if (cwd)
        return arena_strdup(arena, cwd);
    if (errno == ENOENT)
        err_format(err, ENOENT, "the current directory has been removed; cd to one that exists");
    else
        err_format_errno(err, "find the current directory");
    return NULL;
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

static struct path_sight *slot_of(struct path_memo *memo, const char *path, size_t len)
{
    return &memo->slots[text_hash(path, len) % COUNT(memo->slots)];
}

static const struct path_sight *recall(struct path_memo *memo, const char *path, size_t len)
{
    const struct path_sight *slot = slot_of(memo, path, len);
    return slot->path && strncmp(slot->path, path, len) == 0 && !slot->path[len] ? slot : NULL;
}

enum {
    LISTED_MAX = 400
};

/* Without case, which the filesystem may fold. */
static size_t bit_of(const char *name)
{
    size_t hash = 0;
    for (; *name && *name != '/'; name++)
        hash = hash * 31 + ((unsigned char)*name | 0x20);
    return hash % (sizeof((struct path_listing *)NULL)->bits * CHAR_BIT);
}

void path_memo_list(struct path_memo *memo, const char *dir)
{
    struct path_listing listing = { .dir = dir };
    AUTO_DIR DIR *entries = memo->listing_count < COUNT(memo->listings) ? opendir(dir) : NULL;
    size_t count = 0;
    for (struct dirent *entry; entries && count < LISTED_MAX && (entry = dir_next(entries));
         count++) {
        size_t bit = bit_of(entry->d_name);
        listing.bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    if (entries && count < LISTED_MAX && !errno)
        memo->listings[memo->listing_count++] = listing;
}

/* Only for ASCII names: a filesystem may find others under another spelling. */
static bool is_unlisted(const struct path_listing *listing, const char *name)
{
    size_t bit = bit_of(name);
    for (const char *c = name; *c && *c != '/'; c++)
        if (*c & 0x80)
            return false;
    return *name && !(listing->bits[bit / 64] >> bit % 64 & 1);
}

bool path_is_unlisted(const struct path_memo *memo, const char *path)
{
    for (size_t i = 0; i < memo->listing_count; i++) {
        const char *rest = path_below(path, memo->listings[i].dir);
        if (rest && is_unlisted(&memo->listings[i], rest))
            return true;
    }
    return false;
}

/* The length of a link's text, 0 for something else, or -1 if nothing is there. */
static ssize_t look(struct arena *arena, struct path_memo *memo, const struct buf *path,
                    char target[PATH_MAX])
{
    if (memo && memo->canonical && path_below(memo->canonical, path->data))
        return 0;
    if (memo && path_is_unlisted(memo, path->data))
        return -1;
    const struct path_sight *known = memo ? recall(memo, path->data, path->len) : NULL;
    if (known)
        return -known->absent;
    ssize_t len = readlink(path->data, target, PATH_MAX);
    /* A link that is taken for a plain name leaves its target without the rule. */
    for (int tries = 1; len < 0 && errno != EINVAL && path_is_in_doubt(errno) && tries < LOOKS_MAX;
         tries++)
        len = readlink(path->data, target, PATH_MAX);
    if (len > 0)
        return len;
    bool absent = errno == ENOENT || errno == ENOTDIR;
    if (memo)
        *slot_of(memo, path->data, path->len) =
            (struct path_sight){ arena_strndup(arena, path->data, path->len), absent };
    return -absent;
}

char *path_resolve_with(struct arena *arena, struct path_memo *memo, const char *dir,
                        const char *path, struct strings *links)
{
    AUTO_BUF struct buf out = { 0 };
    buf_puts(&out, dir);
    size_t absent = SIZE_MAX; /* the length of a prefix of `out` that does not exist */
    for (int followed = 0; *path;) {
        bool added = advance(&out, &path);
        if (out.len < absent)
            absent = SIZE_MAX;
        if (!added || followed == LINKS_MAX || out.len > absent)
            continue;
        char target[PATH_MAX];
        ssize_t len = look(arena, memo, &out, target);
        if (len < 0)
            absent = out.len;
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

char *path_resolve(struct arena *arena, const char *dir, const char *path, struct strings *links)
{
    return path_resolve_with(arena, NULL, dir, path, links);
}

bool path_known_absent(struct path_memo *memo, const char *path)
{
    if (path_is_unlisted(memo, path))
        return true;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        const struct path_sight *known = recall(memo, path, (size_t)(end - path));
        if (known && known->absent)
            return true;
    }
    return false;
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

bool path_is_in_doubt(int error)
{
    return error != ENOENT && error != ENOTDIR && error != EACCES && error != ELOOP &&
           error != ENAMETOOLONG;
}

bool path_exists_now(void *arena, const char *path, size_t len)
{
    struct stat st;
    return lstat(len ? arena_strndup(arena, path, len) : "/", &st) == 0;
}

bool path_may_exist(const char *path, struct stat *st)
{
    *st = (struct stat){ 0 };
    return lstat(path, st) == 0 || path_is_in_doubt(errno);
}

const char *path_identity(struct arena *arena, const char *path)
{
    struct statx st = { 0 };
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st) < 0)
        return NULL;
    return arena_printf(arena, "%llx-%llx-%x", st.stx_ino, st.stx_btime.tv_sec,
                        st.stx_btime.tv_nsec);
}

int path_compare(const char *left, const char *right)
{
    const unsigned char *a = (const void *)left, *b = (const void *)right;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : *a * 2) - (*b == '/' ? 1 : *b * 2);
}

static int by_path(const void *left, const void *right)
{
    return path_compare(*(const char *const *)left, *(const char *const *)right);
}

void paths_sort(struct strings *paths)
{
    vec_sort(paths, by_path);
}

const char *path_show(struct arena *arena, const char *path, const char *project, const char *home)
{
    AUTO_BUF struct buf shown = { 0 };
    path_abbreviate(&shown, path, project, home);
    return arena_strdup(arena, buf_str(&shown));
}

const char *path_nearest_dir(struct arena *arena, const char *path)
{
    struct stat st;
    while (path[1] && (lstat(path, &st) < 0 || !S_ISDIR(st.st_mode)))
        path = path_parent(arena, path);
    return path;
}
