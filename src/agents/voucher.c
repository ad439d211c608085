#include "agents/voucher.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "record/news.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* The file is a row of strings, each with its NUL: this one, the directory, the arguments. */
#define FORMAT "cordon voucher 1"

enum {
    VOUCHER_SECONDS = 3600, /* a prompt may wait that long for its answer */
    VOUCHER_BYTES_MAX = 16 << 20,
    ID_LENGTH = 16,
};

static bool has_expired(int dir, const char *name)
{
    struct stat st;
    return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
           st.st_mtime < time(NULL) - VOUCHER_SECONDS;
}

static void add_string(struct buf *bytes, const char *text)
{
    buf_add(bytes, text, strlen(text) + 1);
}

int voucher_issue(struct arena *arena, const char *state_dir, const struct voucher *voucher,
                  const char **id, struct err *err)
{
    const char *path = path_join(arena, state_dir, "vouchers");
    if (dir_create(path, 0700, err) < 0)
        return err_result(err);
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, path);
    uint64_t number;
    if (!listing || getrandom(&number, sizeof number, 0) < 0)
        return err_sys(err, "leave a voucher in %s", path);
    /* Those of lines that the user turned down. */
    news_forget_old(path, VOUCHER_SECONDS);

    AUTO_BUF struct buf bytes = { 0 };
    add_string(&bytes, FORMAT);
    add_string(&bytes, voucher->cwd ? voucher->cwd : "");
    vec_each (argument, &voucher->arguments)
        add_string(&bytes, *argument);
    *id = arena_printf(arena, "%016" PRIx64, number);
    AUTO_FD int file = openat(dirfd(listing), *id, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int result = file < 0 ? -errno : fd_write_all(file, bytes.data, bytes.len);
    return result < 0 ? err_set(err, -result, "leave a voucher in %s: %s", path, strerror(-result))
                      : 0;
}

int voucher_redeem(struct arena *arena, const char *state_dir, const char *id, struct voucher *out,
                   struct err *err)
{
    const char *path = arena_printf(arena, "%s/vouchers/%s", state_dir, id);
    AUTO_BUF struct buf bytes = { 0 };
    /* Of two runs with one ID, only one can remove the file. */
    if (strlen(id) != ID_LENGTH || strspn(id, "0123456789abcdef") != ID_LENGTH ||
        has_expired(AT_FDCWD, path) || file_read(AT_FDCWD, path, VOUCHER_BYTES_MAX, &bytes) < 0 ||
        !text_is(buf_str(&bytes), FORMAT) || bytes.len <= sizeof FORMAT || unlink(path) < 0)
        return err_set(err, EACCES,
                       "cordon's hook has left no voucher for this line, or it is used up or over "
                       "an hour old. Send the command itself again");

    const char *cwd = bytes.data + sizeof FORMAT;
    *out = (struct voucher){ .cwd = *cwd ? arena_strdup(arena, cwd) : NULL };
    for (const char *at = cwd + strlen(cwd) + 1; at < bytes.data + bytes.len; at += strlen(at) + 1)
        vec_push(arena, &out->arguments, arena_strdup(arena, at));
    return 0;
}
