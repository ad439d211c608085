#include "broker/git/git_drafts.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/thread.h"
#include "broker/apply.h"
#include "broker/ask/parking.h"
#include "broker/git/git_checks.h"
#include "broker/git/git_guard.h"
#include "broker/git/git_operations.h"
#include "broker/handlers.h"
#include "broker/judge.h"
#include "broker/naming.h"
#include "git/vet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DRAFTS_MAX = 64
};

struct git_drafts {
    struct draft {
        int dir, memory;
        char name[sizeof "config.worktree"];
        bool replaces;
        pid_t writer;
        int number;     /* of the writer's descriptor */
        bool is_judged; /* and, if so, with which content: */
        uint64_t judged_hash;
    } items[DRAFTS_MAX];
    size_t len;
};

/* Safety does not rest on this. A shell's redirection is better refused at once, with an error. */
static bool is_worth_a_draft(const struct call *call, const struct place *place, int flags)
{
    if (call_is_gits(call))
        return !place->exists || (text_is(place->name, ".git") && flags & O_TRUNC);
    /* Other clients write it anew. That drops no more than its removal would. */
    if (place->exists && flags & O_TRUNC && flags & O_CLOEXEC)
        return git_guard(call, &(struct git_question){ .topic = GIT_ON_REMOVAL, .at = place })
                   .stance == GIT_PASSES;
    return !place->exists && flags & (O_EXCL | O_CLOEXEC);
}

static int put(const struct call *call, pid_t writer, const struct place *place, struct bytes bytes,
               mode_t mode)
{
    struct file_change change = { .kind = REPLACE_FILE, .at = place, .mode = mode, .bytes = bytes };
    return git_operations_admit_draft(call, writer, &change) ? perform_unattended(call, &change)
                                                             : -EROFS;
}

struct watch {
    struct broker *broker;
    int memory;
};

/* So that a draft does not wait for a call that may be long in coming. */
static void *await_close(void *argument)
{
    AUTO_MEM struct watch *watch = argument;
    TEMP_FAILURE_RETRY(flock(watch->memory, LOCK_SH));
    close(watch->memory);
    git_drafts_settle_apart(watch->broker);
    return NULL;
}

static void start_watch(struct broker *broker, int memory)
{
    struct watch *watch = mem_alloc(sizeof *watch);
    *watch = (struct watch){ broker, fcntl(memory, F_DUPFD_CLOEXEC, 0) };
    if (watch->memory >= 0 && thread_start_detached(await_close, watch) == 0)
        return;
    fd_drop(&watch->memory);
    free(watch);
}

static bool is_free(const struct call *call, int number)
{
    const char *link = arena_printf(call->arena, "%d/fd/%d", call->tid, number);
    return faccessat(call->broker->config.proc, link, F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
           errno == ENOENT;
}

/* Under a number whose close is trapped, unless the caller's own have come near those. */
static int give(const struct call *call, int fd, int flags)
{
    bool has_room = is_free(call, GIT_DRAFT_NUMBER / 2);
    for (int i = GIT_DRAFT_NUMBER; has_room && i < GIT_DRAFT_NUMBER + GIT_DRAFT_NUMBERS; i++)
        if (is_free(call, i) && call_replace_fd(call, fd, i, flags) == 0)
            return i;
    return call_give_fd(call, fd, flags);
}

static int begin(const struct call *call, const struct place *place, int flags, mode_t mode)
{
    struct broker *broker = call->broker;
    if (!broker->git_drafts)
        broker->git_drafts = arena_new(&broker->arena, struct git_drafts);
    struct git_drafts *drafts = broker->git_drafts;
    if (drafts->len == DRAFTS_MAX) {
        call_notice(call, (struct notice){ NOTICE_MANY_DRAFTS, .number = DRAFTS_MAX });
        return -EMFILE;
    }

    AUTO_FD int dir = fcntl(place->dir, F_DUPFD_CLOEXEC, 0);
    AUTO_FD int memory = memfd_create(place->name, MFD_CLOEXEC);
    if (dir < 0 || memory < 0)
        return -errno;
    /* The lock lasts until the command has closed its last copy. */
    AUTO_FD int theirs = open(fd_name(memory).text, (flags & O_ACCMODE) | O_CLOEXEC);
    if (theirs < 0 || flock(theirs, LOCK_EX) < 0 || fchmod(memory, mode | S_IRUSR) < 0)
        return -errno;
    int number = give(call, theirs, flags);
    if (number < 0)
        return number;
    start_watch(broker, memory);
    struct draft *draft = &drafts->items[drafts->len++];
    *draft = (struct draft){ fd_move(&dir), fd_move(&memory), .replaces = place->exists,
                             .writer = call_process(call), .number = number };
    snprintf(draft->name, sizeof draft->name, "%s", place->name);
    return number;
}

bool git_drafts_wanted(const struct call *call, const struct place *place, int flags)
{
    const char *path = place->path.data;
    if (!(flags & O_ACCMODE) || place->dir < 0 || (place->exists && !S_ISREG(place->st.st_mode)))
        return false;
    return git_guard_role(call, path) != GIT_UNRELATED &&
           !git_paths_is_own(call_policy(call), path) && is_worth_a_draft(call, place, flags);
}

int git_drafts_open(const struct call *call, const struct place *place, int flags, mode_t mode)
{
    const char *path = place->path.data;
    struct write_query query = { .path = path, .change = CHANGE_FILE, .git_vetted = true };
    int result = call_refuse(call, judge_write(call, query));
    if (result == 0)
        result = call_confirm_creation(call);
    if (result < 0)
        return result;
    mode = DEFFILEMODE & (place->exists ? place->st.st_mode : mode & ~call->broker->umask);
    /* Git reads this one back at once, and it has only one safe content. */
    if (git_guard_role(call, path) == GIT_COMMONDIR)
        result = put(call, call_process(call), place,
                     (struct bytes){ GIT_COMMONDIR_TEXT, strlen(GIT_COMMONDIR_TEXT) }, mode);
    return result < 0 ? result : begin(call, place, flags, mode);
}

/* The directory may have moved since the open, so everything is judged again. */
static void install(const struct call *call, struct draft *draft)
{
    AUTO_BUF struct buf path = { 0 };
    struct stat st;
    bool unlinked;
    if (naming_find(call->broker, draft->dir, &path, &unlinked) < 0 || unlinked ||
        fstat(draft->memory, &st) < 0)
        return;
    path_push(&path, draft->name);
    bool overtaken = !draft->replaces && git_guard_role(call, path.data) == GIT_CONFIG &&
                     faccessat(draft->dir, draft->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (overtaken)
        return;

    struct place place = { .dir = draft->dir, .object = -1, .name = draft->name, .path = path };
    AUTO_BUF struct buf text = { 0 };
    lseek(draft->memory, 0, SEEK_SET);
    int result = fd_read_all(draft->memory, GIT_VET_MAX, &text);
    uint64_t hash = text_hash(buf_str(&text), text.len) ^ st.st_mode;
    if (draft->is_judged && draft->judged_hash == hash)
        return;
    draft->is_judged = true;
    draft->judged_hash = hash;
    if (result == 0)
        result = put(call, draft->writer, &place, (struct bytes){ buf_str(&text), text.len },
                     st.st_mode);
    draft->replaces |= result == 0;
    if (result < 0 && result != -EROFS)
        call_notice(call, (struct notice){ NOTICE_NOT_WRITTEN, .number = (uint32_t)-result,
                                           .name = path.data });
}

/* Other descriptors may still lead to the draft, so it is looked at again after the last. */
int on_close(const struct call *call)
{
    struct git_drafts *drafts = call->broker->git_drafts;
    for (size_t i = 0; drafts && i < drafts->len; i++) {
        struct draft *draft = &drafts->items[i];
        if (draft->number == call->args.fd && draft->writer == call_process(call))
            install(call, draft);
    }
    return CALL_CONTINUE;
}

void git_drafts_settle(const struct call *call)
{
    struct git_drafts *drafts = call->broker->git_drafts;
    size_t kept = 0;
    for (size_t i = 0; drafts && i < drafts->len; i++) {
        struct draft draft = drafts->items[i];
        if (flock(draft.memory, LOCK_SH | LOCK_NB) < 0) {
            drafts->items[kept++] = draft;
            continue;
        }
        install(call, &draft);
        close(draft.dir);
        close(draft.memory);
    }
    if (drafts)
        drafts->len = kept;
}

void git_drafts_settle_apart(struct broker *broker)
{
    if (!broker->git_drafts)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    pthread_mutex_lock(&broker->busy);
    struct policy policy = parking_policy(broker);
    git_drafts_settle(&(struct call){ .broker = broker, .arena = &arena, .policy = &policy });
    pthread_mutex_unlock(&broker->busy);
}
