#include "cli/run/cwd.h"

#include "agents/wrap.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "record/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LINK_PREFIX "cwd-"
#define MEMORY_PREFIX "of-"

enum {
    LINK_SECONDS = 60, /* the agent's shell follows a link as soon as cordon has ended */
    MEMORY_SECONDS = 7 * 24 * 3600,
};

const char *cwd_link_name(struct arena *arena)
{
    return arena_printf(arena, "%012" PRIx64, report_new_id());
}

const char *cwd_link_path(const struct settings *settings, const char *name)
{
    return arena_printf(settings->arena, "%s/" LINK_PREFIX "%s", settings->policy.places.runtime,
                        name);
}

const char *cwd_memory_name(struct arena *arena, const char *session, const char *dir)
{
    return arena_printf(arena, MEMORY_PREFIX "%s-%016" PRIx64, session,
                        text_hash(dir, strlen(dir)));
}

const char *cwd_recall(const struct settings *settings, const char *name)
{
    char dir[PATH_MAX];
    if (!realpath(cwd_link_path(settings, name), dir))
        return NULL;
    vec_each (working, &settings->policy.commands.working_dirs)
        if (path_below(dir, *working))
            return arena_strdup(settings->arena, dir);
    return NULL;
}

int cwd_note_begin(const struct settings *settings, bool on_host, struct cwd_note *out,
                   struct err *err)
{
    const struct places *places = &settings->policy.places;
    *out = (struct cwd_note){
        .dir = on_host ? places->runtime : places->temp,
        .name = arena_printf(settings->arena, ".cwd-%s", cwd_link_name(settings->arena)),
    };
    /* With no room for the note, the line still runs, and its directory is not followed. */
    int result = dir_create(places->runtime, 0700, err);
    return result == -ENOSPC || result == -EDQUOT ? 0 : result;
}

const char *cwd_note_script(struct arena *arena, const struct cwd_note *note)
{
    AUTO_BUF struct buf path = { 0 };
    wrap_word(&path, path_join(arena, note->dir, note->name));
    /* Through eval, an open here-document or a last backslash cannot take in what follows. With
     * stderr closed off, a `set -x` in the script does not show these commands. An image's
     * sh may be the one to run this. */
    return arena_printf(arena,
                        "_cordon=$1; set --; eval '' \"$_cordon\"; "
                        "{ set -- $?; command pwd -P >| %s || :; exit $1; } 2>/dev/null",
                        path.data);
}

const char *cwd_note_take(struct arena *arena, const struct cwd_note *note)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_FD int dir =
        fd_open_resolve(AT_FDCWD, note->dir, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    AUTO_FD int file = fd_open_resolve(dir, note->name, O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
    bool complete = fd_read_all(file, PATH_MAX, &text) == 0 && text_ends(buf_str(&text), "\n");
    unlinkat(dir, note->name, 0);

    struct stat st;
    buf_truncate(&text, text.len - complete);
    if (complete && text.data[0] == '/' && stat(text.data, &st) == 0 && S_ISDIR(st.st_mode))
        return arena_strdup(arena, text.data);
    AUTO_MEM char *current = getcwd(NULL, 0);
    return arena_strdup(arena, current ? current : "/");
}

static void remove_old_links(const char *path)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, path);
    struct stat st;
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (text_after(entry->d_name, LINK_PREFIX) &&
            fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
            st.st_mtime < time(NULL) - (text_after(entry->d_name, LINK_PREFIX MEMORY_PREFIX)
                                            ? MEMORY_SECONDS
                                            : LINK_SECONDS))
            unlinkat(dirfd(listing), entry->d_name, 0);
}

int cwd_link_write(const struct settings *settings, const char *name, const char *dir,
                   struct err *err)
{
    const char *path = cwd_link_path(settings, name);
    remove_old_links(settings->policy.places.runtime);
    unlink(path);
    return symlink(dir, path) < 0 ? err_sys(err, "create %s", path) : 0;
}
