/* git_checks: would these bytes, at this path, let git on the host run the command's code?
 *
 * git/vet.c judges the text. This adds what depends on the disk: where a path in it leads. */
#pragma once

#include "base/buf.h"
#include "broker/change.h"
#include "policy/git_paths.h"

#define GIT_COMMONDIR_TEXT "../..\n"

struct git_content {
    const char *path;
    enum git_role role;  /* GIT_UNRELATED for a .gitmodules */
    struct buf before;   /* what is there now */
    struct buf after;    /* a pointer is rewritten into a form that stays safe */
    const char *arrival; /* if it comes with a directory, that one's new path */
    /* Filled in: files that it makes git obey. The command may still have them open, so each is
     * to be replaced by a copy of what was checked. */
    struct file_changes copies;
};

/* The change that puts a copy of `bytes` at `place`. */
struct file_change git_replacement(struct arena *arena, const struct place *place,
                                   const struct buf *bytes, mode_t mode);

void git_content_drop(struct git_content *content);

#define AUTO_GIT_CONTENT __attribute__((cleanup(git_content_drop)))

struct flaw git_check(const struct call *call, struct git_content *content);
