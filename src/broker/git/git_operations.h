/* git_operations: makes what one git command does to a checkout all or nothing.
 *
 * Git goes on after it could not update a file, and then records that it did. So from its first
 * lock file on, the originals of what it changes are kept. If a file of the checkout is refused,
 * they are put back before git can commit its index, and all its further changes fail.
 *
 * Trust: any program can call itself git. It gains only that its own changes are taken back, and
 * that a refusal comes later. */
#pragma once

#include "broker/decide.h"
#include "broker/git/originals.h"

/* Comes between deciding and acting, for a change that a caller waits for. `perform` makes those
 * that take an operation back. */
struct ruling git_operations_review(const struct call *call, const struct file_change *change,
                                    struct ruling ruling, perform_fn *perform);

/* Whether a draft that `writer` has closed may be put in place. If it is a git's, and a file of the
 * checkout, it is a part of that operation, which its refusal dooms. */
bool git_operations_admit_draft(const struct call *call, pid_t writer,
                                const struct file_change *change);

/* Whether the caller was told that it had removed what is still at `place`. */
bool git_operations_have_removed(const struct call *call, const struct place *place);

/* Reports what is left open when the command's processes are gone. */
void git_operations_finish(struct broker *broker);
