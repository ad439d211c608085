#include "undo/desk.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/walk.h"
#include "undo/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    DESKS_MAX = 4096,
    PATIENCE_MS = 2000, /* for the init of a killed run, which ends its processes first */
};

struct desk_name {
    char text[32];
};

static struct desk_name name_of(unsigned number, const char *ending)
{
    struct desk_name name;
    snprintf(name.text, sizeof name.text, "desks/%u%s", number, ending);
    return name;
}

const char *desk_dir_of(struct arena *arena, const struct desk *desk, uint64_t id)
{
    return arena_printf(arena, "desks/%u/%s", desk->number, name_of_run(id).text);
}

void desk_leave(struct desk *desk)
{
    fd_drop(&desk->dir);
    fd_drop(&desk->claim);
}

static int open_desk(int store, struct desk *desk, int creates)
{
    struct desk_name dir = name_of(desk->number, "");
    desk->claim = openat(store, name_of(desk->number, ".run").text,
                         O_RDWR | O_NOFOLLOW | O_CLOEXEC | creates, 0600);
    if (desk->claim < 0)
        return -errno;
    desk->dir = openat(store, dir.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (desk->dir < 0 && errno == ENOENT &&
        (mkdirat(store, dir.text, 0700) == 0 || errno == EEXIST))
        desk->dir = openat(store, dir.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return desk->dir < 0 ? -errno : 0;
}

static bool lock_desk(const struct desk *desk, int patience_ms)
{
    if (flock(desk->claim, LOCK_EX | LOCK_NB) < 0)
        return false;
    while (flock(desk->dir, LOCK_EX | LOCK_NB) < 0) {
        if (patience_ms-- == 0)
            return false;
        usleep(1000);
    }
    return true;
}

/* Each directory on the desk is one run, and the desk's description fits them all. Returns false
 * if there is one, and that cannot be read. */
static bool list_runs(struct arena *arena, int store, const struct desk *desk, struct runs *out)
{
    AUTO_DIR DIR *listing = dir_open(desk->dir, ".");
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        struct run *run = arena_new(arena, struct run);
        if (run_read(arena, store, name_of(desk->number, ".run").text, run) < 0)
            return false;
        run->id = strtoull(entry->d_name, NULL, 16);
        run->dir = desk_dir_of(arena, desk, run->id);
        run->is_live = true;
        run->end = INT64_MAX;
        if (run->id && text_is(entry->d_name, name_of_run(run->id).text))
            vec_push(arena, out, run);
    }
    return listing;
}

/* Returns true if the desk is empty now. */
static bool seal_leftovers(int store, const struct desk *desk)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct runs runs = { 0 };
    bool is_clear = list_runs(&arena, store, desk, &runs);
    vec_each (run, &runs) {
        struct sealed sealed;
        const char *taken = store_dir_of(&arena, (*run)->id);
        (*run)->is_killed = true;
        /* A broker chose the name, and must not get another run's description replaced. */
        if (faccessat(store, taken, F_OK, 0) == 0)
            tree_remove(store, (*run)->dir);
        else if (seal_run(&arena, store, *run, NULL, &sealed) < 0)
            is_clear = false;
    }
    return is_clear;
}

/* A description ends itself, so the file is not cut short, which would cost more than the rest. */
int desk_describe(const struct desk *desk, const struct run *run)
{
    AUTO_BUF struct buf text = { 0 };
    run_encode(&text, run);
    return fd_write_at(desk->claim, text.data, text.len, 0);
}

int desk_take(int store, const struct run *run, struct desk *out)
{
    for (unsigned number = 0; number < DESKS_MAX; number++) {
        *out = DESK_NONE;
        out->number = number;
        int result = open_desk(store, out, O_CREAT);
        bool is_free = result == 0 && lock_desk(out, 0) && seal_leftovers(store, out);
        if (is_free)
            result = desk_describe(out, run);
        if (is_free && result == 0)
            return 0;
        desk_leave(out);
        if (result < 0)
            return result;
    }
    return -EBUSY;
}

void desk_clear_all(struct arena *arena, int store, struct runs *live)
{
    for (unsigned number = 0; number < DESKS_MAX; number++) {
        __attribute__((cleanup(desk_leave))) struct desk desk = DESK_NONE;
        desk.number = number;
        if (open_desk(store, &desk, 0) < 0)
            return;
        if (lock_desk(&desk, PATIENCE_MS))
            seal_leftovers(store, &desk);
        else
            list_runs(arena, store, &desk, live);
    }
}
