/* A line is a mark, a directory's identity, and the hash of its path. */
#include "record/planted.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define WRITTEN "+"
#define CLEARED "-"

static const char *list_path(struct arena *arena, const struct places *places)
{
    return path_join(arena, places->state, "planted-1");
}

/* NULL if there is no such directory. */
static char *line_for(struct arena *arena, const char *mark, const char *dir)
{
    const char *identity = path_identity(arena, dir);
    if (!identity)
        return NULL;
    return arena_printf(arena, "%s%s %016" PRIx64 "\n", mark, identity,
                        text_hash(dir, strlen(dir)));
}

/* How much of the list is left after the last `text` in it; -1 if there is none. */
static ssize_t left_after(const struct buf *list, const char *text)
{
    ssize_t left = -1;
    size_t len = strlen(text);
    const char *at = buf_str(list), *end = at + list->len;
    for (; (at = memmem(at, (size_t)(end - at), text, len)); at += len)
        left = end - at - (ssize_t)len;
    return left;
}

/* Whether no later line, and so nothing else, speaks for the path of `line`. */
static bool is_last_word(const struct buf *list, const char *line)
{
    ssize_t left = left_after(list, line);
    return left >= 0 && left == left_after(list, strchr(line, ' '));
}

static bool add(int list, const char *mark, const char *dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf text = { 0 };
    const char *line = line_for(&arena, mark, dir);
    return line && lseek(list, 0, SEEK_SET) == 0 && fd_read_all(list, SIZE_MAX, &text) == 0 &&
           (is_last_word(&text, line) || fd_write_all(list, line, strlen(line)) == 0);
}

int planted_open(const struct places *places)
{
    AUTO_ARENA struct arena arena = { 0 };
    return open(list_path(&arena, places), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

bool planted_add(int list, const char *dir)
{
    return add(list, WRITTEN, dir);
}

const char *planted_doubt(const struct places *places, const char *dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf list = { 0 };
    int result = file_read(AT_FDCWD, list_path(&arena, places), SIZE_MAX, &list);
    /* One that cannot be opened is hidden by a sandbox around this run, which bounds it too. */
    if (result == -ENOENT || result == -ENOTDIR || result == -EACCES)
        return NULL;
    char *line = line_for(&arena, WRITTEN, dir);
    if (result < 0 || !line)
        return "cordon cannot read its list of the local settings that commands wrote";
    const char *path = strchr(line, ' ');
    if (memmem(buf_str(&list), list.len, line, (size_t)(path + 1 - line)))
        return "a sandboxed command may have written local settings in this directory";
    *line = *CLEARED;
    if (left_after(&list, path) >= 0 && !is_last_word(&list, line))
        return "a sandboxed command wrote local settings in an earlier directory of this name";
    return NULL;
}

void planted_clear_path(const struct places *places, const char *dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct stat st;
    /* A restored link could still be written from elsewhere. */
    bool is_linked = path_may_exist(path_join(&arena, dir, LOCAL_FILE), &st) &&
                     (!S_ISREG(st.st_mode) || st.st_nlink > 1);
    if (is_linked || !planted_doubt(places, dir))
        return;
    AUTO_FD int list = planted_open(places);
    add(list, CLEARED, dir);
}
