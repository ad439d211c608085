/* journal: writes down each change before it is made, and keeps what it would destroy.
 *
 * A change is described by one or more of the calls below, then committed, made, and settled. What
 * the run made itself is never kept. Nothing here can fail a change: the caller learns what went
 * unrecorded, and chooses.
 *
 * Trust: runs in the broker, on names that the command chose, and outside for undo itself and for
 * the agents' edit tools. It follows no link. */
#pragma once

#include "base/buf.h"
#include "journal/format.h"
#include "journal/keep.h"
#include "policy/policy.h"

struct journal;

/* Makes the directory `name` in `desk`. `limits` may be NULL. Where the store is on a mount of its
 * own, `host_root` is a "/" that has both it and the files; else it is -1. Never returns NULL. */
struct journal *journal_open(int desk, const char *name, int host_root,
                             const struct undo_policy *limits);
/* Records that the run has ended. Nothing more can be. */
void journal_end(struct journal *journal);
void journal_close(struct journal *journal);

void journal_note(struct journal *journal, const struct journal_entry *entry);
/* The directory that holds `entry`, whose time moves with its entries. Those below imply it. */
void journal_note_parent(struct journal *journal, const struct journal_entry *entry);
void journal_touch(struct journal *journal, const struct journal_entry *entry);
/* Its extended attributes are set or removed. */
void journal_touch_extras(struct journal *journal, const struct journal_entry *entry);
void journal_write(struct journal *journal, const struct journal_entry *entry);
void journal_create(struct journal *journal, const struct journal_entry *entry, mode_t type);
void journal_remove(struct journal *journal, const struct journal_entry *entry);
/* The same, and nothing is kept: the file has another name, which has been noted. */
void journal_remove_spare(struct journal *journal, const struct journal_entry *entry);
void journal_link(struct journal *journal, const struct journal_entry *from,
                  const struct journal_entry *to);
/* Whatever is at `to` is removed. */
void journal_move(struct journal *journal, const struct journal_entry *from,
                  const struct journal_entry *to);
void journal_swap(struct journal *journal, const struct journal_entry *one,
                  const struct journal_entry *other);
/* For NOTE_LINK_TAKEN and NOTE_LINK_GIVEN. */
void journal_note_link(struct journal *journal, const struct journal_entry *entry,
                       enum record_flag what, uint64_t run);
/* A whole tree goes to a place that is not recorded, or comes from one. */
void journal_depart(struct journal *journal, const struct journal_entry *entry);
void journal_arrive(struct journal *journal, const struct journal_entry *from,
                    const struct journal_entry *to);

/* Returns 0, or the negative errno of why this change is not on record. After one such failure
 * none is. */
int journal_commit(struct journal *journal);
/* 0, or the negative errno of why something that this change destroys was not kept. */
int journal_loss(const struct journal *journal);
/* Optional: the new file, which then need not be looked up. */
void journal_made_as(struct journal *journal, int fd);
/* Takes the description back, unless the change `happened`. */
void journal_settle(struct journal *journal, bool happened);

/* Appends one record, in the file's format. */
void journal_encode(struct buf *out, struct record record, const char *path, const char *other);
