/* cordon clean: the sizes of what cordon keeps, and emptying it. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/process.h"
#include "base/size.h"
#include "base/text.h"
#include "base/walk.h"
#include "boundary/images.h"
#include "boundary/machines.h"
#include "cli/commands.h"
#include "cli/screen.h"
#include "record/json.h"
#include "settings/settings.h"
#include "undo/desk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SIZE_COLUMN = 8,
    PATH_COLUMN = 20,
    STAT_BLOCK = 512,
};

/* It follows no link: commands fill the caches. */
static uint64_t measure(const char *path)
{
    uint64_t bytes = 0;
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, path, path);
    walk.depth_max = TREE_DEPTH_MAX;
    for (; walk_next(&walk); walk_enter(&walk))
        if (walk_stat(&walk))
            bytes += (uint64_t)walk.st.st_blocks * STAT_BLOCK;
    return bytes;
}

static uint64_t measure_undo(struct arena *arena, const char *path)
{
    uint64_t bytes = 0;
    const char *runs = path_join(arena, path, "runs");
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, runs);
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        bytes += measure(path_join(arena, runs, entry->d_name));
    return bytes;
}

static int empty_undo(struct arena *arena, const struct places *places, struct err *err)
{
    AUTO_FD int store = store_open(places);
    if (store == -ENOENT)
        return 0;
    if (store < 0)
        return err_set(err, -store, "open %s: %s", store_path(arena, places), strerror(-store));
    struct runs live = { 0 };
    desk_clear_all(arena, store, &live);
    store_empty(store);
    if (measure_undo(arena, store_path(arena, places)) > 0)
        return err_set(err, EIO, "not all of %s can be removed", store_path(arena, places));
    return 0;
}

/* Each project has one directory on the shelf, and the tools make theirs again. */
static int empty_caches(const char *shelf, struct err *err)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, shelf);
    size_t left = 0;
    if (!listing)
        return errno == ENOENT ? 0 : err_sys(err, "list %s", shelf);
    for (struct dirent *entry; (entry = dir_next(listing));)
        if (text_after(entry->d_name, "cordon-"))
            left += tree_remove(dirfd(listing), entry->d_name) < 0;
    return left ? err_set(err, EIO, "not all of %s can be removed", shelf) : 0;
}

static void show(const struct places *places, const char *name, const char *path, uint64_t bytes)
{
    struct screen screen = { 0 };
    AUTO_BUF struct buf shown = { 0 };
    path_abbreviate(&shown, path, NULL, places->home);
    screen_put(&screen, BOLD, "%s", name);
    screen_tab(&screen, SIZE_COLUMN);
    screen_put(&screen, PLAIN, "%10s", size_show(bytes).text);
    screen_tab(&screen, PATH_COLUMN);
    screen_put(&screen, DIM, "%s", buf_str(&shown));
    screen_end(&screen);
}

/* Runs make again what they need of such a store. They hold its lock while they add to it. */
static int empty_store(const char *path, struct err *err)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, path);
    if (!listing)
        return errno == ENOENT ? 0 : err_sys(err, "list %s", path);
    TEMP_FAILURE_RETRY(flock(dirfd(listing), LOCK_EX));
    return tree_remove(AT_FDCWD, path) < 0 ? err_set(err, EIO, "not all of %s can be removed", path)
                                           : 0;
}

int command_clean(struct arena *arena, const struct options *options, struct err *err)
{
    const char *what = options->operands.len > 0 ? options->operands.items[0] : "";
    if (options->operands.len > 1 ||
        (options->operands.len > 0 && !text_among(what, "caches undo images vm")))
        return err_set(err, EINVAL, "usage: cordon clean [caches|undo|images|vm]");
    struct places places;
    if (settings_locate(arena, &places, err) < 0)
        return err_result(err);
    const char *caches =
        path_join(arena, path_resolve(arena, places.home, process_cache_dir(), NULL), "cordon");
    const char *undo = store_path(arena, &places);
    const char *images = path_join(arena, places.state, IMAGES_STORE);
    const char *machines = path_join(arena, places.state, MACHINES_STORE);
    if ((text_is(what, "undo") && empty_undo(arena, &places, err) < 0) ||
        (text_is(what, "caches") && empty_caches(caches, err) < 0) ||
        (text_is(what, "images") && empty_store(images, err) < 0) ||
        (text_is(what, "vm") && empty_store(machines, err) < 0))
        return err_result(err);

    const struct {
        const char *name, *path;
        uint64_t bytes;
    } rows[] = {
        { "caches", caches, measure(caches) },
        { "undo", undo, measure_undo(arena, undo) },
        { "images", images, measure(path_join(arena, images, "layers")) }, /* the rest is links */
        { "vm", machines, measure(machines) },
    };
    json_t *answer = options->json ? json_object() : NULL;
    for (size_t i = 0; i < COUNT(rows); i++)
        if (answer)
            json_object_set_new(answer, rows[i].name,
                                json_pack("{so sI}", "path", json_text(rows[i].path), "bytes",
                                          (json_int_t)rows[i].bytes));
        else if (!options->quiet)
            show(&places, rows[i].name, rows[i].path, rows[i].bytes);
    if (answer)
        screen_json(answer);
    return 0;
}
