/* path: absolute paths as text. Only resolving, listing and the lookups touch the disk.
 *
 * A normal path starts with '/' and has no empty, "." or ".." component and no final slash.
 * A canonical path is a normal one that passes through no symlink. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/err.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* The normal form of `path`, taken from the normal path `dir` unless it is absolute. */
char *path_join(struct arena *arena, const char *dir, const char *path);
/* The current directory, or NULL. */
char *path_current(struct arena *arena, struct err *err);
/* Appends one component to a normal path. */
void path_push(struct buf *path, const char *name);

/* Appends any path to a normal one, which stays normal. */
void path_append(struct buf *path, const char *more);

/* The part of `path` below `dir`: "" for `dir` itself, NULL if it is elsewhere. */
const char *path_below(const char *path, const char *dir);
/* Whether `path` is `top` or lies below it; both may be relative. With `fold`, ASCII letters match
 * in either case. */
static inline bool path_starts(const char *path, const char *top, bool fold)
{
    size_t len = strlen(top);
    int order = fold ? strncasecmp(path, top, len) : strncmp(path, top, len);
    return order == 0 && (path[len] == '/' || !path[len]);
}

/* The directory that holds `path`; "/" is its own. */
char *path_parent(struct arena *arena, const char *path);
const char *path_leaf(const char *path);
size_t path_depth(const char *path);
/* An order in which a directory comes straight before what it holds. */
int path_compare(const char *left, const char *right);
void paths_sort(struct strings *paths);

/* Appends `path` as a person would write it: from `project`, or from "~". Either may be NULL. */
void path_abbreviate(struct buf *out, const char *path, const char *project, const char *home);
const char *path_show(struct arena *arena, const char *path, const char *project, const char *home);

/* `path` if it is a directory, or else the nearest one above it. */
const char *path_nearest_dir(struct arena *arena, const char *path);

/* Whether a lookup that failed with `error` leaves open what is there, as an I/O error does. */
bool path_is_in_doubt(int error);
/* lstat for a guard: what is in doubt counts as being there, with a mode of 0. */
bool path_may_exist(const char *path, struct stat *st);
/* The file's number and time of birth, as text. NULL sets errno. */
const char *path_identity(struct arena *arena, const char *path);
/* Whether lstat finds the first `len` bytes of `path`. For write_query.existed. */
bool path_exists_now(void *arena, const char *path, size_t len);

/* The canonical path where `path` (from the canonical `dir`) lands. It need not exist: dangling
 * links are followed, and what is missing or looping is kept as written. If `links` is not NULL,
 * the canonical path of each link on the way is added to it. */
char *path_resolve(struct arena *arena, const char *dir, const char *path, struct strings *links);

/* What recent lookups found to be no link, for resolving many paths at one moment. */
struct path_memo {
    const char *canonical; /* optional: a path that is known to be */
    struct path_sight {
        const char *path;
        bool absent;
    } slots[256];
    /* A name whose bit is clear is not in that directory. */
    struct path_listing {
        const char *dir;
        uint64_t bits[32];
    } listings[4];
    size_t listing_count;
};

/* Lists the canonical `dir`, which is quicker than asking for many names that are not there. */
void path_memo_list(struct path_memo *memo, const char *dir);

/* As path_resolve. The memo points into `arena`. */
char *path_resolve_with(struct arena *arena, struct path_memo *memo, const char *dir,
                        const char *path, struct strings *links);
/* These two make no system call. The first goes by the listings alone. */
bool path_is_unlisted(const struct path_memo *memo, const char *path);
bool path_known_absent(struct path_memo *memo, const char *path);
