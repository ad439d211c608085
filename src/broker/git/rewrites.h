/* rewrites: refused writes that may turn out to leave a file's bytes as they are.
 *
 * Git and hook installers remove a file and write it anew. The removal is only noted, and the
 * writing goes to a file in memory, which is compared afterwards. The real file is never touched.
 */
#pragma once

#include "broker/decide.h"

/* Zero is empty. */
struct rewrites {
    struct arena arena;
    struct VEC(struct rewrite) all;
};

/* Turns the refusal of `change` into a ruling that changes nothing, if it could be a rewrite. */
bool rewrites_accept(const struct call *call, struct rewrites *rewrites,
                     const struct file_change *change, struct ruling *ruling);
/* Whether the writer takes `path` to be gone. */
bool rewrites_have_removed(const struct rewrites *rewrites, const char *path);

struct blocked_list VEC(struct blocked);

/* Returns what was blocked for those that were changes after all, in the call's arena, and forgets
 * all that it has looked at. Unless `is_over`, a removal can still be made good, and is kept. */
struct blocked_list rewrites_check(const struct call *call, struct rewrites *rewrites,
                                   bool is_over);

/* A change that opens the file in memory, for a caller that asked for `flags`. */
struct file_change rewrites_open_memory(struct arena *arena, int memory, int flags);
