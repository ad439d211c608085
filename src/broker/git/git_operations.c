#include "broker/git/git_operations.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "broker/ask/parking.h"
#include "broker/git/installers.h"
#include "broker/git/originals.h"
#include "broker/git/repositories.h"
#include "broker/git/rewrites.h"
#include "broker/judge.h"
#include "broker/processes.h"
#include "git/pointer.h"
#include "git/verb.h"
#include "policy/git_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These make whole repositories or only objects, and clear up after a failure themselves. */
#define SELF_RELIANT "clone init worktree fetch gc maintenance"
/* These change files before they take a lock, if they ever do. */
#define LOCKLESS "apply am checkout-index"
/* These remove a submodule, and write no file anew. */
#define REMOVERS "rm submodule--helper"
/* Between their steps these trust the times of what they wrote, which a draft does not keep. */
#define SEQUENCERS "rebase cherry-pick revert am"

enum {
    ARGUMENTS_MAX = 1 << 22,
    SHOWN_MAX = 500,
    NESTING_MAX = 32,
};

/* One git, with the gits that it starts. */
struct operation {
    struct operation *next;
    pid_t root, last_member;
    int process; /* a pidfd of the root */
    enum {
        UNDER_WAY,
        DOOMED, /* a file was refused; git may go on until it lets go of the index */
        TAKEN_BACK,
    } stage;
    bool has_seen_error;
    unsigned index_locks;
    struct originals originals;
    struct rewrites rewrites;
};

struct git_operations {
    struct operation *first;
    pid_t seen[64]; /* by is_gits_first */
    struct installers installers;
};

static struct git_operations *state(struct broker *broker)
{
    if (!broker->git_operations)
        broker->git_operations = arena_new(&broker->arena, struct git_operations);
    return broker->git_operations;
}

/* Who is who. */

static struct strings arguments_of(const struct call *call, pid_t pid)
{
    struct strings argv = { 0 };
    AUTO_BUF struct buf text = { 0 };
    file_read(call->broker->config.proc, arena_printf(call->arena, "%d/cmdline", pid),
              ARGUMENTS_MAX, &text);
    for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
        vec_push(call->arena, &argv, arena_strdup(call->arena, text.data + at));
    return argv;
}

static const char *verb_of(const struct call *call, pid_t pid)
{
    struct strings argv = arguments_of(call, pid);
    return git_verb(&argv);
}

static bool is_worktree_call(const struct call *call, pid_t pid, const char *action)
{
    struct strings argv = arguments_of(call, pid);
    return vec_find(word, &argv,
                    word > argv.items && text_is(word[-1], "worktree") && text_is(*word, action));
}

/* `git worktree add` clears up a failed checkout, but if its directory is refused it would leave
 * its new branch behind, and then not run again. `child` is 0 if the git itself is the caller. */
static bool is_self_reliant(const struct call *call, pid_t git, pid_t child)
{
    return text_among(verb_of(call, git), SELF_RELIANT) &&
           !(is_worktree_call(call, git, "add") &&
             (!child || text_is(verb_of(call, child), "branch")));
}

/* The outermost of an unbroken line of gits that ends in `last`. Its `process` is 0 if that is
 * none. */
static struct process_status find_root(const struct call *call, pid_t last, bool of_any_kind)
{
    struct process_status root = { .parent = last }, above;
    for (int i = 0; i < NESTING_MAX; i++) {
        if (process_status(call->broker->config.proc, root.parent, &above) < 0 ||
            !text_is(above.name, "git") ||
            (!of_any_kind && is_self_reliant(call, above.process, root.process)))
            break;
        root = above;
    }
    return root;
}

static bool takes_lock(const struct file_change *change)
{
    return change->kind == MAKE_FILE && text_ends(change->at->name, ".lock");
}

static struct operation *begin(const struct call *call, const struct process_status *root)
{
    struct git_operations *all = state(call->broker);
    if (text_is(verb_of(call, root->process), "config"))
        installers_note(&all->installers, root->parent);
    int process = (int)syscall(SYS_pidfd_open, root->process, 0);
    if (process < 0)
        return NULL;
    struct operation *operation = mem_alloc(sizeof *operation);
    *operation = (struct operation){
        .next = all->first, .root = root->process, .last_member = call->tid, .process = process
    };
    return all->first = operation;
}

static struct operation *find_operation(const struct call *call, bool may_begin)
{
    struct git_operations *all = call->broker->git_operations;
    struct operation *first = all ? all->first : NULL;
    for (struct operation *each = first; each; each = each->next)
        if (each->last_member == call->tid)
            return each;
    if (!first && !may_begin)
        return NULL;
    struct process_status root = find_root(call, call->tid, false);
    for (struct operation *each = first; each; each = each->next)
        if (each->root == root.process) {
            each->last_member = call->tid;
            return each;
        }
    return may_begin && root.process ? begin(call, &root) : NULL;
}

/* Whether this is the first name that a git makes or removes. It is asked once for each thread, so
 * it passes over what a shell does for a redirection before it becomes another program. */
static bool is_gits_first(const struct call *call, const struct file_change *change,
                          struct process_status *git)
{
    struct git_operations *all = state(call->broker);
    pid_t *seen = &all->seen[(size_t)call->tid % COUNT(all->seen)];
    bool counts = change->kind == REMOVE_NAME || change->kind == MAKE_DIR ||
                  change->kind == MAKE_SYMLINK ||
                  (change->kind == MAKE_FILE && change->flags & O_EXCL);
    if (*seen == call->tid || !counts || text_after(change->at->name, "sh-thd"))
        return false;
    *seen = call->tid;
    return call_is_gits(call) && process_status(call->broker->config.proc, call->tid, git) == 0;
}

/* Refusing, and taking back. */

/* NULL if it is too long to show, or gone. */
static const char *show(const struct call *call, pid_t git)
{
    /* Nobody should paste the `git reset --hard` that `git worktree add` starts. */
    struct process_status typed = find_root(call, git, true);
    struct strings argv = arguments_of(call, typed.process ? typed.process : git);
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, "git");
    for (size_t i = 1; i < argv.len; i++) {
        buf_putc(&line, ' ');
        text_shell_quote(&line, argv.items[i]);
    }
    return argv.len > 1 && line.len < SHOWN_MAX ? arena_strdup(call->arena, line.data) : NULL;
}

static void doom(const struct call *call, struct operation *operation, struct blocked blocked)
{
    blocked.during = DURING_GIT;
    blocked.git_line = show(call, operation->root);
    call_report(call, &blocked);
    operation->stage = DOOMED;
}

static void check_rewrites(const struct call *call, struct operation *operation)
{
    struct blocked_list changes = rewrites_check(call, &operation->rewrites, true);
    vec_each (blocked, &changes)
        doom(call, operation, *blocked);
}

/* The outermost first, so that none sees another fail and goes on. */
static void end_gits(const struct call *call, pid_t last, pid_t root, int depth)
{
    struct process_status git;
    if (depth == NESTING_MAX || process_status(call->broker->config.proc, last, &git) < 0 ||
        !text_is(git.name, "git"))
        return;
    if (git.process != root)
        end_gits(call, git.parent, root, depth + 1);
    kill(git.process, SIGTERM);
}

static struct ruling take_back(const struct call *call, struct operation *operation)
{
    enum notice_kind outcome = originals_restore(call, &operation->originals)
                                   ? NOTICE_TAKEN_BACK
                                   : NOTICE_PARTLY_TAKEN_BACK;
    originals_free(&operation->originals);
    operation->stage = TAKEN_BACK;
    call_notice(call, (struct notice){ outcome, .name = show(call, operation->root) });
    /* `git checkout -p` and its like do not mind the failure of the `git apply` that they start. */
    if (call_process(call) != operation->root && text_is(verb_of(call, call->tid), "apply"))
        end_gits(call, call->tid, operation->root, 0);
    return (struct ruling){ .refusal = { .error = -EROFS } };
}

static void end_those_over(const struct call *call, bool all_are)
{
    for (struct operation **link = &call->broker->git_operations->first, *each; (each = *link);) {
        if (!all_are && poll(&(struct pollfd){ each->process, POLLIN, 0 }, 1, 0) <= 0) {
            link = &each->next;
            continue;
        }
        check_rewrites(call, each);
        originals_free(&each->originals);
        close(each->process);
        *link = each->next;
        free(each);
    }
}

static bool spoils_checkout(const struct call *call, const struct blocked *blocked)
{
    return blocked->target && !text_ends(blocked->target, "config.lock") &&
           git_paths_role(call_policy(call), blocked->target, false) == GIT_UNRELATED;
}

static bool releases_index(const struct file_change *change)
{
    const struct place *gone = change->kind == MOVE_NAME ? change->from : change->at;
    return (change->kind == MOVE_NAME || change->kind == REMOVE_NAME) &&
           text_is(gone->name, "index.lock");
}

static struct ruling review_refusal(const struct call *call, struct operation *operation,
                                    const struct file_change *change, struct ruling ruling)
{
    if (!spoils_checkout(call, &ruling.refusal.blocked))
        return ruling;
    struct ruling unreported = { .refusal = { .error = ruling.refusal.error } };
    /* Git tries each directory above a file that it removes, and does not mind a failure. */
    if (change->kind == REMOVE_NAME && change->flags & AT_REMOVEDIR)
        return unreported;
    /* A file that stays in a sparse checkout is still the one that the index has. */
    if (change->kind == REMOVE_NAME && text_is(verb_of(call, operation->root), "sparse-checkout"))
        return unreported;
    bool commits_later = operation->index_locks > 0;
    if (commits_later && rewrites_accept(call, &operation->rewrites, change, &ruling))
        return ruling;
    doom(call, operation, ruling.refusal.blocked);
    operation->has_seen_error = true;
    return commits_later ? unreported : take_back(call, operation);
}

/* What git may write anew in a bare repository that the project tracks. A `config` comes as a
 * draft, which is never executable, and whose refusal takes effect when the index is let go. */
static bool can_return(const struct call *call, const struct operation *operation,
                       const struct place *file)
{
    enum git_role role = repositories_role(call, file->path.data, false);
    return role == GIT_SAMPLE ||
           (role == GIT_CONFIG && !(file->st.st_mode & S_IXUSR) && operation->index_locks > 0 &&
            !text_among(verb_of(call, call_process(call)), SEQUENCERS));
}

/* A protected file of a worktree or a submodule may be removed, so that all of it can be. But git
 * also removes a file in order to write it anew, and could then neither do so nor have it back. */
static struct refusal judge_return(const struct call *call, const struct operation *operation,
                                   const struct file_change *change)
{
    if (change->kind != REMOVE_NAME || change->flags & AT_REMOVEDIR)
        return ALLOWED;
    struct write_query query = { .path = change->at->path.data,
                                 .git_vetted = can_return(call, operation, change->at) };
    struct refusal refusal = judge_write(call, query);
    return refusal.error && blocked_is_built_in(&refusal.blocked) &&
                   spoils_checkout(call, &refusal.blocked) &&
                   !text_among(verb_of(call, call_process(call)), REMOVERS)
               ? refusal
               : ALLOWED;
}

static struct ruling review_git(const struct call *call, struct operation *operation,
                                const struct file_change *change, struct ruling ruling)
{
    if (operation->stage == TAKEN_BACK)
        return (struct ruling){ .refusal = { .error = -EROFS } };
    if (!ruling.refusal.error)
        ruling.refusal = judge_return(call, operation, change);
    if (ruling.refusal.error)
        return review_refusal(call, operation, change, ruling);
    if (releases_index(change)) {
        check_rewrites(call, operation);
        /* With no index to commit, as in `git restore`, it would not mind this call's failure. */
        if (operation->stage == DOOMED && !operation->has_seen_error && change->kind == REMOVE_NAME)
            kill(call->tid, SIGTERM);
        if (operation->stage == DOOMED)
            return take_back(call, operation);
        operation->index_locks -= operation->index_locks > 0;
    }
    operation->index_locks += takes_lock(change) && text_is(change->at->name, "index.lock");
    vec_each (each, &ruling.changes)
        originals_keep(call, &operation->originals, each);
    return ruling;
}

/* `git worktree remove`, whose `.git` and protected names could not be put back. */

static struct refusal judge_removal(const struct call *call, const char *top)
{
    struct refusal refusal = ALLOWED;
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, top, top);
    while (!refusal.error && walk_next(&walk)) {
        struct place place = { .dir = AT_FDCWD, .object = -1, .name = walk_path(&walk) };
        place.path = walk.path;
        int flags = walk_enter(&walk) == 0 ? AT_REMOVEDIR : 0;
        refusal =
            decide(call, &(struct file_change){ REMOVE_NAME, &place, .flags = flags }).refusal;
    }
    return refusal;
}

/* The kernel keeps a writable root in its place, and says so before it looks inside. */
static struct refusal try_top(const struct call *call, const char *path, perform_fn *perform)
{
    AUTO_PLACE(top);
    struct file_change removal = { REMOVE_NAME, &top, .flags = AT_REMOVEDIR };
    if (resolve_from(call, call->broker->root, path, RESOLVE_ENTRY, &top) < 0 ||
        perform(call, &removal) == -ENOTEMPTY)
        return ALLOWED;
    return refusal_for(CAUSE_WRITABLE_ROOT, path, -EBUSY);
}

/* At its first removal, all the others are judged too. Returns whether one would be refused. */
static bool stops_worktree_removal(const struct call *call, const struct file_change *change,
                                   const struct process_status *git, perform_fn *perform)
{
    const char *path = change->at->path.data;
    if (change->kind != REMOVE_NAME || !is_worktree_call(call, git->process, "remove") ||
        git_paths_role(call_policy(call), path, false) > GIT_DOT)
        return false;
    while (path[1] && git_pointer_checkout(NULL, path, strlen(path)) != CHECKOUT_LINKED)
        path = path_parent(call->arena, path);

    struct refusal refusal = path[1] ? judge_removal(call, path) : ALLOWED;
    if (path[1] && !refusal.error)
        refusal = try_top(call, path, perform);
    struct operation *operation = refusal.blocked.target ? begin(call, git) : NULL;
    if (!operation)
        return false;
    doom(call, operation, refusal.blocked);
    take_back(call, operation);
    return true;
}

/* A grant of another repository would only lead on to the guard of its new worktree's `.git`. */
static void advise_on_worktree(const struct call *call, struct blocked *blocked)
{
    if (blocked->cause != CAUSE_UNGRANTED || spoils_checkout(call, blocked))
        return;
    pid_t git = find_root(call, call->tid, true).process;
    if (!git || !is_worktree_call(call, git, "add"))
        return;
    blocked->liftable = false;
    blocked->during = DURING_GIT;
    blocked->git_line = show(call, git);
}

struct ruling git_operations_review(const struct call *call, const struct file_change *change,
                                    struct ruling ruling, perform_fn *perform)
{
    struct git_operations *all = state(call->broker);
    end_those_over(call, false);
    struct process_status git;
    bool is_first = is_gits_first(call, change, &git);
    bool begins = (!ruling.refusal.error && takes_lock(change)) ||
                  (is_first && text_among(verb_of(call, git.process), LOCKLESS));
    struct operation *operation = find_operation(call, begins);
    if (operation) {
        operation->originals.perform = perform;
        return review_git(call, operation, change, ruling);
    }
    if (is_first && stops_worktree_removal(call, change, &git, perform))
        return (struct ruling){ .refusal = { .error = -EROFS } };
    if (!ruling.refusal.blocked.target)
        return ruling;
    advise_on_worktree(call, &ruling.refusal.blocked);
    return installers_review(call, &all->installers, change, ruling);
}

bool git_operations_admit_draft(const struct call *call, pid_t writer,
                                const struct file_change *change)
{
    pid_t root = find_root(call, writer, false).process;
    struct operation *operation = state(call->broker)->first;
    while (operation && operation->root != root)
        operation = operation->next;
    if (!operation || operation->index_locks == 0 ||
        git_paths_role(call_policy(call), change->at->path.data, false) != GIT_UNRELATED)
        return true;
    struct blocked blocked = decide(call, change).refusal.blocked;
    if (operation->stage == UNDER_WAY && blocked.target)
        doom(call, operation, blocked);
    if (operation->stage != UNDER_WAY)
        return false;
    originals_keep(call, &operation->originals, change);
    return true;
}

bool git_operations_have_removed(const struct call *call, const struct place *place)
{
    const struct git_operations *all = call->broker->git_operations;
    for (const struct operation *each = all ? all->first : NULL; each; each = each->next)
        if (rewrites_have_removed(&each->rewrites, place->path.data))
            return true;
    return false;
}

void git_operations_finish(struct broker *broker)
{
    if (!broker->git_operations)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    struct policy policy = parking_policy(broker);
    struct call call = { .broker = broker, .arena = &arena, .policy = &policy };
    end_those_over(&call, true);
    installers_finish(&call, &broker->git_operations->installers);
}
