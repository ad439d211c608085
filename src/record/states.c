#include "record/states.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define LINKS "elsewhere-1"
#define MARK "linked-1"

enum {
    ABSENT_MAX =
        8 /* links that are kept for a disk that is unmounted, or out of this one's sight */
};

/* The mark comes first, or another run could take the link for a stale one. */
static void make_known(struct arena *arena, const char *links, const char *own)
{
    struct err err;
    if (file_store(path_join(arena, own, MARK), "", 0, &err) == 0 &&
        dir_create(links, 0700, &err) == 0)
        (void)!symlink(own,
                       arena_printf(arena, "%s/%016" PRIx64, links, text_hash(own, strlen(own))));
}

struct strings states_meet(struct arena *arena, const char *usual, const char *own)
{
    const char *links = path_join(arena, usual, LINKS);
    struct strings others = { 0 };
    bool is_known = text_is(own, usual);
    size_t absent = 0;
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, links);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        char text[PATH_MAX];
        ssize_t len = readlinkat(dirfd(listing), entry->d_name, text, sizeof text);
        if (len <= 0)
            continue;
        const char *state = path_join(arena, links, arena_strndup(arena, text, (size_t)len));
        struct stat st;
        if (!path_may_exist(path_join(arena, state, MARK), &st)) {
            if (++absent > ABSENT_MAX)
                unlinkat(dirfd(listing), entry->d_name, 0);
        } else if (text_is(state, own)) {
            is_known = true;
        } else {
            vec_push(arena, &others, state);
        }
    }
    if (!is_known)
        make_known(arena, links, own);
    return others;
}
