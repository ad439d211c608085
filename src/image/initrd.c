#include "image/initrd.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Overlay is for containers. One that the kernel does not list is taken to be built in. */
#define WANTED "virtio_mmio,virtio_console,9pnet_virtio,9pnet_fd,9p,overlay"

enum {
    FILE_BYTES_MAX = 64 << 20,
    CHUNK = 1 << 16,
};

struct maker {
    struct arena arena;
    const char *dir;
    struct buf order; /* modules.order, which unlike modules.dep comes with the package */
    struct strings seen;
    struct archive *archive;
    int count;
};

static la_ssize_t append(struct archive *archive, void *out, const void *bytes, size_t len)
{
    (void)archive;
    buf_add(out, bytes, len);
    return (la_ssize_t)len;
}

static void add_entry(struct archive *archive, const char *name, mode_t mode,
                      const struct buf *content)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_nlink(entry, 1);
    archive_entry_set_size(entry, (la_int64_t)content->len);
    archive_write_header(archive, entry);
    archive_write_data(archive, content->data, content->len);
    archive_entry_free(entry);
}

static bool is_module(const char *path, const char *name)
{
    const char *leaf = path_leaf(path);
    for (; *name && (*leaf == *name || (strchr("-_", *name) && *leaf && strchr("-_", *leaf)));
         name++)
        leaf++;
    return !*name && text_is(leaf, ".ko");
}

static const char *find_module(struct maker *m, const char *name)
{
    for (char *rest = arena_strdup(&m->arena, buf_str(&m->order)), *line;
         (line = strsep(&rest, "\n"));)
        if (strchr(line, '/') && is_module(line, name))
            return path_join(&m->arena, m->dir, line);
    return NULL;
}

static int read_module(struct arena *arena, const char *listed, struct buf *out, struct err *err)
{
    static const char *const endings[] = { ".xz", ".zst", ".gz", NULL };
    const char *path = listed;
    for (const char *const *ending = endings; *ending && access(path, F_OK) < 0; ending++)
        path = arena_printf(arena, "%s%s", listed, *ending);
    if (access(path, R_OK) < 0)
        return err_sys(err, "read the module %s", listed);
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    la_ssize_t len = -1;
    if (archive_read_open_filename(archive, path, CHUNK) == ARCHIVE_OK &&
        archive_read_next_header(archive, &(struct archive_entry *){ NULL }) == ARCHIVE_OK)
        while ((len = archive_read_data(archive, buf_reserve(out, CHUNK), CHUNK)) > 0)
            buf_commit(out, (size_t)len);
    archive_read_free(archive);
    return len < 0 || out->len == 0 ? err_set(err, EINVAL, "the module %s is damaged", path) : 0;
}

/* `names` are separated by commas. Each comes after those that it depends on. */
static int add_modules(struct maker *m, const char *names, struct err *err)
{
    for (char *rest = arena_strdup(&m->arena, names), *name; (name = strsep(&rest, ","));) {
        const char *path = find_module(m, name);
        AUTO_BUF struct buf module = { 0 };
        if (!path || strings_have(&m->seen, path))
            continue;
        vec_push(&m->arena, &m->seen, path);
        if (read_module(&m->arena, path, &module, err) < 0)
            return err_result(err);
        const char *needs = memmem(buf_str(&module), module.len, "depends=", strlen("depends="));
        if (needs && add_modules(m, needs + strlen("depends="), err) < 0)
            return err_result(err);
        add_entry(m->archive, arena_printf(&m->arena, "module-%d", m->count++), S_IFREG | 0400,
                  &module);
    }
    return 0;
}

static int fill(struct maker *m, const char *init, struct err *err)
{
    AUTO_BUF struct buf program = { 0 };
    const char *order = path_join(&m->arena, m->dir, "modules.order");
    if ((errno = -file_read(AT_FDCWD, order, FILE_BYTES_MAX, &m->order)))
        return err_sys(err, "read %s", order);
    if ((errno = -file_read(AT_FDCWD, init, FILE_BYTES_MAX, &program)))
        return err_sys(err, "read %s", init);
    add_entry(m->archive, "init", S_IFREG | 0500, &program);
    return add_modules(m, WANTED, err);
}

int initrd_make(const char *modules, const char *init, struct buf *out, struct err *err)
{
    struct maker m = { .dir = modules, .archive = archive_write_new() };
    archive_write_set_format_cpio_newc(m.archive);
    archive_write_open(m.archive, out, NULL, append, NULL);
    int result = fill(&m, init, err);
    archive_write_free(m.archive);
    buf_free(&m.order);
    arena_free(&m.arena);
    return result;
}
