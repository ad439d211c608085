#include "broker/recording.h"

#include "journal/coverage.h"
#include "journal/journal.h"

#include <errno.h>
#include <fcntl.h>

static struct journal_entry entry_at(const struct place *place)
{
    return (struct journal_entry){ .dir = place->dir,
                                   .object = place->object,
                                   .name = place->name,
                                   .path = place->unlinked ? "" : place->path.data,
                                   .st = place->exists ? &place->st : NULL };
}

static bool is_covered(const struct broker *broker, const struct place *place)
{
    return place && journal_covers(broker->config.policy, place->path.data);
}

/* A change between two names of which only one is recorded. */
static void describe_crossing(struct journal *journal, const struct file_change *change,
                              bool inwards)
{
    struct journal_entry at = entry_at(change->at), from = entry_at(change->from);
    const struct journal_entry *inside = inwards ? &at : &from, *outside = inwards ? &from : &at;
    if (change->kind == SWAP_NAMES) {
        journal_depart(journal, inside);
        journal_arrive(journal, outside, inside);
    } else if (change->kind == MAKE_LINK && inwards) {
        journal_create(journal, &at, change->from->st.st_mode & S_IFMT);
    } else if (change->kind == MAKE_LINK) { /* a write through the new name would not be seen */
        journal_write(journal, &from);
        journal_touch(journal, &from);
    } else if (inwards) {
        if (at.st)
            journal_remove(journal, &at);
        journal_arrive(journal, &from, &at);
    } else {
        journal_depart(journal, &from);
    }
}

static void describe_pair(struct journal *journal, const struct file_change *change)
{
    struct journal_entry at = entry_at(change->at), from = entry_at(change->from);
    if (change->kind == MAKE_LINK)
        journal_link(journal, &from, &at);
    else if (change->kind == MOVE_NAME)
        journal_move(journal, &from, &at);
    else
        journal_swap(journal, &from, &at);
}

static void describe_replacement(struct journal *journal, struct journal_entry at)
{
    struct stat st;
    at.st = &st;
    if (fstatat(at.dir, at.name, &st, AT_SYMLINK_NOFOLLOW) == 0)
        journal_remove(journal, &at);
    at.st = NULL;
    journal_create(journal, &at, S_IFREG);
}

static void describe_one(struct journal *journal, const struct file_change *change)
{
    struct journal_entry at = entry_at(change->at);
    switch (change->kind) {
    case MAKE_FILE:
        return journal_create(journal, &at, S_IFREG);
    case MAKE_DIR:
        return journal_create(journal, &at, S_IFDIR);
    case MAKE_NODE:
        return journal_create(journal, &at, change->mode & S_IFMT ? change->mode : S_IFREG);
    case MAKE_SYMLINK:
        return journal_create(journal, &at, S_IFLNK);
    case MAKE_SOCKET:
        return journal_create(journal, &at, S_IFSOCK);
    case REMOVE_NAME:
        return journal_remove(journal, &at);
    case REPLACE_FILE:
        return describe_replacement(journal, at);
    case OPEN_TO_WRITE:
    case SET_LENGTH:
        return journal_write(journal, &at);
    case SET_MODE:
    case SET_OWNER:
    case SET_TIMES:
    case SET_FLAGS:
        return journal_touch(journal, &at);
    case SET_XATTR:
    case REMOVE_XATTR:
        return journal_touch_extras(journal, &at);
    case MAKE_NAMELESS:
    case MAKE_LINK:
    case MOVE_NAME:
    case SWAP_NAMES:
        return;
    }
}

/* The supervisor may end the run at any moment, and waits only for a change that it can see. */
static uint64_t claim_run(struct journal_control *control)
{
    uint64_t run;
    do
        control->serving = run = control->run;
    while (run != control->run);
    return run;
}

static struct journal *journal_for(struct broker *broker, uint64_t run)
{
    const struct broker_config *config = &broker->config;
    if (run != broker->journal_run) {
        journal_close(broker->journal);
        broker->journal = journal_open(config->journal.desk, name_of_run(run).text,
                                       config->host_root, &config->policy->undo);
        broker->journal_run = run;
    }
    return broker->journal;
}

static bool leaves_no_trace(const struct file_change *change)
{
    if (change->kind == OPEN_TO_WRITE)
        return !S_ISREG(change->at->st.st_mode);
    /* The kernel removes no name that is spelt with dots. */
    return change->kind == MAKE_NAMELESS || (change->kind == REMOVE_NAME && change->at->dots);
}

void recording_begin(struct broker *broker, const struct file_change *change)
{
    struct journal_control *control = broker->config.journal.control;
    if (!control || leaves_no_trace(change))
        return;
    bool covers_at = is_covered(broker, change->at), covers_from = is_covered(broker, change->from);
    if (!covers_at && !covers_from)
        return;

    uint64_t run = claim_run(control);
    struct journal *journal = journal_for(broker, run);
    broker->is_recording = true;
    if (!change->from)
        describe_one(journal, change);
    else if (covers_at && covers_from)
        describe_pair(journal, change);
    else
        describe_crossing(journal, change, covers_at);
    int result = journal_commit(journal);
    if (result < 0) {
        control->error = -result;
        control->failed = run;
    }
}

void recording_end(struct broker *broker, const struct file_change *change, int result)
{
    if (!broker->is_recording)
        return;
    if (change->kind == MAKE_FILE)
        journal_made_as(broker->journal, result);
    /* An open that has to wait is finished by a waiter. */
    journal_settle(broker->journal, result >= 0 || result == -EWOULDBLOCK);
    broker->is_recording = false;
    broker->config.journal.control->serving = 0;
}

void recording_finish(struct broker *broker)
{
    struct journal_control *control = broker->config.journal.control;
    if (!broker->journal)
        return;
    if (claim_run(control) == broker->journal_run)
        journal_end(broker->journal);
    control->serving = 0;
}
