#include "record/planted.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
    LIST_BYTES_MAX = 64 << 20
};

static const char *list_path(struct arena *arena, const struct places *places)
{
    return path_join(arena, places->state, "planted-1");
}

/* A line is the identity and then this. */
static const char *ending_for(struct arena *arena, const char *dir)
{
    return arena_printf(arena, " %016" PRIx64 "\n", text_hash(dir, strlen(dir)));
}

int planted_open(const struct places *places)
{
    AUTO_ARENA struct arena arena = { 0 };
    return open(list_path(&arena, places), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

bool planted_add(int list, const char *dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *identity = path_identity(&arena, dir);
    if (!identity)
        return false;
    const char *line = arena_printf(&arena, "%s%s", identity, ending_for(&arena, dir));
    return fd_write_all(list, line, strlen(line)) == 0;
}

bool planted_in(const struct places *places, const char *dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf list = { 0 };
    int result = file_read(AT_FDCWD, list_path(&arena, places), LIST_BYTES_MAX, &list);
    /* One that cannot be opened is hidden by a sandbox around this run, which bounds it too. */
    if (result < 0)
        return result != -ENOENT && result != -ENOTDIR && result != -EACCES;
    const char *identity = path_identity(&arena, dir), *ending = ending_for(&arena, dir);
    if (!identity)
        return true;
    const char *start = arena_printf(&arena, "%s ", identity);
    return memmem(buf_str(&list), list.len, start, strlen(start)) ||
           memmem(buf_str(&list), list.len, ending, strlen(ending));
}
