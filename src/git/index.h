/* index: does git track a path? Reads index versions 2 to 4 without running git.
 *
 * Trust: a sandboxed command can write the index, so every read is bounded. */
#pragma once

enum tracked {
    TRACKED_NO,
    TRACKED_YES,
    TRACKED_UNKNOWN, /* the index is damaged, unreadable or of a later version */
};

/* `path` is relative to the top of the checkout. It counts as tracked if it is in the index, if
 * something below it is, or if it lies in a submodule, symlink or sparse directory that is.
 * A split index may also answer yes for a path that was tracked until lately.
 * Entries are sorted, so the cost grows only with those that come before `path`. */
enum tracked git_index_tracks(const char *git_dir, const char *path);
