#include "broker/decide.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "broker/git/git_guard.h"
#include "broker/git/repositories.h"
#include "broker/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl_xattr.h>
#include <unistd.h>

/* New names and removals. */

static struct refusal refuse_set_id(const struct place *place, mode_t mode, mode_t had)
{
    if (S_ISDIR(had) || !(mode & ~had & (S_ISUID | S_ISGID)))
        return ALLOWED;
    return refusal_for(CAUSE_SET_ID, place->path.data, -EPERM);
}

static struct refusal decide_new_file(const struct call *call, const struct file_change *change)
{
    struct write_query query = {
        .path = change->at->path.data,
        .change = CHANGE_FILE,
        .is_private = change->flags & O_EXCL && !(change->mode & 077),
    };
    if (change->kind == MAKE_NAMELESS) { /* judged by its directory, and again if it gets a name */
        query.path = path_join(call->arena, query.path, "#tmpfile");
        query.is_private = true;
    }
    struct refusal refusal = judge_write(call, query);
    if (refusal.error)
        return refusal;
    return refuse_set_id(change->at, change->mode, 0);
}

static struct refusal decide_new_dir(const struct call *call, const struct file_change *change)
{
    return judge_write(call, (struct write_query){ .path = change->at->path.data,
                                                   .change = CHANGE_MAKE_DIR,
                                                   .is_dir = true,
                                                   .is_private = !(change->mode & 077) });
}

/* For a name that may be a symlink, which could show any directory in a repository's place. */
static struct refusal judge_name(const struct call *call, struct write_query query)
{
    static const struct origin rule = { SCOPE_BUILT_IN, NULL, "protected path",
                                        "a repository was here when the command started" };
    struct decision denied = { .verdict = VERDICT_DENY, .rule = &rule, .cause = CAUSE_PROTECTED };
    if (query.change == CHANGE_SYMLINK && repositories_would_displace(call, NULL, query.path))
        return judge_denied(call, ACCESS_WRITE, query.path, &denied, -EROFS);
    return judge_write(call, query);
}

static struct refusal decide_new_symlink(const struct call *call, const struct file_change *change)
{
    return judge_name(call, (struct write_query){ .path = change->at->path.data,
                                                  .change = CHANGE_SYMLINK,
                                                  .link_target = change->target });
}

static bool git_lets_go(const struct call *call, const struct place *place)
{
    struct git_question question = { .topic = GIT_ON_REMOVAL, .at = place };
    return git_guard(call, &question).stance == GIT_PASSES;
}

/* Judged as what the call can remove, since that is what may be there by then. */
static struct refusal decide_removal(const struct call *call, const struct place *place,
                                     bool is_dir)
{
    if (place->dots)
        return ALLOWED; /* the kernel has its own errors for these */
    return judge_write(call, (struct write_query){ .path = place->path.data,
                                                   .change = CHANGE_REMOVE,
                                                   .is_dir = is_dir,
                                                   .is_link = S_ISLNK(place->st.st_mode),
                                                   .git_vetted = git_lets_go(call, place) });
}

/* Moves and links, which must never give a file a name with more access than it had. */

/* The new name `path` of the thing at `name` in `dir`. */
static struct refusal judge_arrival(const struct call *call, int dir, const char *name, mode_t type,
                                    const char *path, bool git_vetted)
{
    char target[PATH_MAX] = "";
    struct write_query query = {
        .path = path,
        .change = S_ISLNK(type) ? CHANGE_SYMLINK : CHANGE_FILE,
        .is_dir = S_ISDIR(type),
        .git_vetted = git_vetted,
    };
    if (S_ISLNK(type) && readlinkat(dir, name, target, sizeof target - 1) > 0)
        query.link_target = target;
    return judge_name(call, query);
}

static struct refusal decide_link(const struct call *call, const struct file_change *change)
{
    const struct place *from = change->from;
    /* A second name would make a file writable that was not. Programs take EXDEV as the cue to
     * copy, so a file that is merely outside the writable paths gets that, and no report. */
    if (!from->unlinked) {
        struct decision decision = judge_decide(
            call, (struct write_query){ .path = from->path.data, .change = CHANGE_FILE });
        if (decision.verdict != VERDICT_ALLOW && !decision.rule)
            return (struct refusal){ .error = -EXDEV };
    }
    struct refusal refusal = judge_existing(call, from, false);
    if (refusal.error)
        return refusal;
    return judge_arrival(call, from->object, "", from->st.st_mode, change->at->path.data, false);
}

/* A move is judged by everything that moves, under its old name and its new one. */
struct move {
    const struct call *call;
    struct file_changes *changes;
    const char *top;     /* the new path of the whole */
    struct buf from, to; /* of the entry in hand; `from` is the walk's */
    bool concerns_git;
};

static struct refusal judge_entry(struct move *move, int dir, const char *name, mode_t type)
{
    const struct call *call = move->call;
    struct place from = { .dir = dir, .object = -1, .name = name, .path = move->from };
    struct place to = { .dir = -1, .object = -1, .path = move->to };
    struct refusal refusal =
        judge_write(call, (struct write_query){ .path = from.path.data,
                                                .change = CHANGE_REMOVE,
                                                .is_dir = S_ISDIR(type),
                                                .git_vetted = !move->concerns_git ||
                                                              git_lets_go(call, &from) });
    if (refusal.error)
        return refusal;
    if (!move->concerns_git || !S_ISREG(type))
        return judge_arrival(call, dir, name, type, to.path.data, !move->concerns_git);

    struct git_answer git =
        git_guard(call, &(struct git_question){
                            .topic = GIT_ON_ARRIVAL, .at = &to, .from = &from, .top = move->top });
    if (git.stance == GIT_REFUSES)
        return git.refusal;
    vec_each (copy, &git.changes)
        vec_push(call->arena, move->changes, *copy);
    return judge_arrival(call, dir, name, type, to.path.data, git.stance == GIT_REPLACES);
}

static bool may_hold_guarded(const struct move *move)
{
    return move->concerns_git || judge_has_rules_below(move->call, move->from.data) ||
           judge_has_rules_below(move->call, move->to.data);
}

/* Most files of a tree need no verdict of their own, since their directory has had one. */
static struct initials find_initials(const struct move *move)
{
    const struct call *call = move->call;
    struct initials initials;
    memset(&initials, move->concerns_git, sizeof initials);
    const char *dirs[] = { move->from.data, move->to.data };
    for (size_t i = 0; i < COUNT(dirs); i++) {
        const struct path_rules *git = judge_git_rules(call, path_join(call->arena, dirs[i], "*"));
        nearby_initials(&call_policy(call)->files, git, dirs[i], &initials);
    }
    return initials;
}

static void take_in_hand(struct move *move, struct walk *walk, size_t top_len)
{
    const char *below = walk_path(walk) + top_len;
    move->from = walk->path;
    buf_truncate(&move->to, strlen(move->top));
    buf_puts(&move->to, below);
}

static struct refusal judge_tree(struct move *move, const struct place *top)
{
    struct initials initials[WALK_DEPTH_MAX]; /* of each directory on the way */
    AUTO_WALK struct walk walk = walk_at(top->dir, top->name, top->path.data);
    walk.type = top->st.st_mode & S_IFMT;
    while (walk_next(&walk)) {
        if (walk.depth > 0 && S_ISREG(walk.type) &&
            !initials[walk.depth - 1].has[(unsigned char)walk.name[0]])
            continue;
        if (walk.depth > 0 && !walk_type(&walk))
            return (struct refusal){ .error = -errno };
        take_in_hand(move, &walk, top->path.len);
        struct refusal refusal = judge_entry(move, walk.dir, walk.name, walk.type);
        if (refusal.error)
            return refusal;
        if (!S_ISDIR(walk.type) || !may_hold_guarded(move))
            continue;
        if (walk_enter(&walk) < 0)
            return refusal_for(CAUSE_UNLISTABLE, arena_strdup(move->call->arena, move->from.data),
                               -EACCES);
        initials[walk.depth] = find_initials(move);
    }
    return (struct refusal){ .error = walk.error }; /* 0, unless a listing was cut short */
}

static struct refusal judge_move(const struct call *call, const struct place *from,
                                 const struct place *to, struct file_changes *changes)
{
    struct move move = {
        .call = call,
        .changes = changes,
        .top = to->path.data,
        .concerns_git = git_guard_watches_move(call, from, to->path.data),
    };
    buf_puts(&move.to, to->path.data);
    struct refusal refusal = judge_tree(&move, from);
    buf_free(&move.to);
    return refusal;
}

static struct refusal decide_move(const struct call *call, const struct file_change *change,
                                  struct file_changes *changes)
{
    const struct place *from = change->from, *to = change->at;
    repositories_note_move(call, from, to->path.data);
    if (change->kind == SWAP_NAMES)
        repositories_note_move(call, to, from->path.data);
    struct refusal refusal = judge_move(call, from, to, changes);
    if (refusal.error || !to->exists)
        return refusal;
    if (change->kind == SWAP_NAMES)
        return judge_move(call, to, from, changes);
    return decide_removal(call, to, S_ISDIR(to->st.st_mode));
}

/* Changes to what is there. */

static struct refusal decide_open(const struct call *call, const struct file_change *change)
{
    struct refusal refusal = judge_existing(call, change->at, false);
    if (refusal.error || (change->flags & O_ACCMODE) == O_WRONLY)
        return refusal;
    return judge_read(call, change->at);
}

static struct git_answer ask_about_mode(const struct call *call, const struct place *place,
                                        mode_t mode)
{
    return git_guard(call,
                     &(struct git_question){ .topic = GIT_ON_MODE, .at = place, .mode = mode });
}

/* Only the times change, or the permissions become `mode`. */
static struct refusal decide_touch(const struct call *call, const struct place *place, mode_t mode)
{
    if (place->unlinked)
        return judge_existing(call, place, false);
    struct git_answer git = ask_about_mode(call, place, mode);
    struct refusal refusal = judge_existing(call, place, git.stance == GIT_PASSES);
    if (refusal.error)
        return refusal;
    return git.refusal;
}

static struct refusal decide_mode(const struct call *call, const struct file_change *change)
{
    const struct place *place = change->at;
    struct refusal refusal = decide_touch(call, place, change->mode);
    if (refusal.error)
        return refusal;
    if (S_ISLNK(place->st.st_mode))
        return (struct refusal){ .error = -EOPNOTSUPP };
    return refuse_set_id(place, change->mode, place->st.st_mode);
}

/* An access list sets the mode too. Its first entry, after a header, has the owner's part. */
static struct refusal decide_xattr(const struct call *call, const struct file_change *change)
{
    size_t at =
        sizeof(struct posix_acl_xattr_header) + offsetof(struct posix_acl_xattr_entry, e_perm);
    struct refusal refusal = judge_existing(call, change->at, false);
    if (refusal.error || !text_is(change->xattr, "system.posix_acl_access") ||
        change->bytes.len <= at)
        return refusal;
    const uint8_t *list = change->bytes.data;
    return ask_about_mode(call, change->at, (mode_t)(list[at] << 6) & S_IRWXU).refusal;
}

/* `first` takes what has to be done before the change. */
static struct refusal judge_change(const struct call *call, const struct file_change *change,
                                   struct file_changes *first)
{
    const struct place *at = change->at;
    switch (change->kind) {
    case MAKE_FILE:
    case MAKE_NAMELESS:
    case MAKE_NODE:
    case MAKE_SOCKET:
        return decide_new_file(call, change);
    case MAKE_DIR:
        return decide_new_dir(call, change);
    case MAKE_SYMLINK:
        return decide_new_symlink(call, change);
    case MAKE_LINK:
        return decide_link(call, change);
    case REMOVE_NAME:
        return decide_removal(call, at, change->flags & AT_REMOVEDIR);
    case MOVE_NAME:
    case SWAP_NAMES:
        return decide_move(call, change, first);
    case OPEN_TO_WRITE:
        return decide_open(call, change);
    case SET_MODE:
        return decide_mode(call, change);
    case SET_TIMES:
        return decide_touch(call, at, at->st.st_mode & ALLPERMS);
    case SET_XATTR:
        return decide_xattr(call, change);
    case SET_LENGTH:
    case SET_OWNER:
    case REMOVE_XATTR:
    case SET_FLAGS:
        return judge_existing(call, at, false);
    case REPLACE_FILE: /* only git's guard can allow one */
        break;
    }
    return (struct refusal){ .error = -EPERM };
}

/* Git's two ways to write a control file, which its guard takes over. */
static struct git_answer ask_git_first(const struct call *call, const struct file_change *change)
{
    struct git_question question = {
        .at = change->at, .from = change->from, .mode = change->mode, .bytes = change->bytes
    };
    if (change->kind == MOVE_NAME)
        question.topic = GIT_ON_RENAME;
    else if (change->kind == REPLACE_FILE)
        question.topic = GIT_ON_CONTENT;
    else
        return (struct git_answer){ .stance = GIT_SILENT };
    return git_guard(call, &question);
}

struct ruling decide(const struct call *call, const struct file_change *change)
{
    struct git_answer git = ask_git_first(call, change);
    if (git.stance != GIT_SILENT)
        return (struct ruling){ .refusal = git.refusal, .changes = git.changes };

    struct file_changes changes = { 0 };
    struct refusal refusal = judge_change(call, change, &changes);
    if (refusal.error)
        return (struct ruling){ .refusal = refusal };
    vec_push(call->arena, &changes, *change);
    return (struct ruling){ .changes = changes };
}
