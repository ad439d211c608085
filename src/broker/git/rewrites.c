#include "broker/git/rewrites.h"

#include "base/fd.h"
#include "base/text.h"
#include "broker/judge.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    REWRITES_MAX = 200, /* at one time; more are refused */
    BYTES_MAX = 16 << 20,
};

struct rewrite {
    struct blocked blocked; /* its target is the file */
    int memory;             /* -1 while it is only removed */
};

static struct rewrite *find(const struct rewrites *rewrites, const char *path)
{
    return vec_find(rewrite, &rewrites->all, text_is(rewrite->blocked.target, path));
}

bool rewrites_have_removed(const struct rewrites *rewrites, const char *path)
{
    const struct rewrite *rewrite = find(rewrites, path);
    return rewrite && rewrite->memory < 0;
}

struct file_change rewrites_open_memory(struct arena *arena, int memory, int flags)
{
    struct place *place = place_by_path(arena, "memory");
    place->object = memory;
    place->exists = place->unlinked = true;
    place->st.st_mode = S_IFREG;
    return (struct file_change){ .kind = OPEN_TO_WRITE,
                                 .at = place,
                                 .flags = flags & (O_ACCMODE | O_TRUNC) };
}

bool rewrites_accept(const struct call *call, struct rewrites *rewrites,
                     const struct file_change *change, struct ruling *ruling)
{
    const struct place *at = change->at;
    const struct rewrite *known = find(rewrites, at->path.data);
    /* The second half of an open that truncates. */
    if (change->kind == SET_LENGTH && change->length == 0 && known && known->memory >= 0) {
        *ruling = (struct ruling){ 0 };
        return true;
    }
    bool writes = change->kind == MAKE_FILE ||
                  (change->kind == OPEN_TO_WRITE && !(change->flags & (O_APPEND | O_RDWR)));
    /* The comparison would tell what a hidden file holds. */
    if (!(writes || change->kind == REMOVE_NAME) || !at->exists || !S_ISREG(at->st.st_mode) ||
        at->st.st_size > BYTES_MAX || (!known && rewrites->all.len == REWRITES_MAX) ||
        !text_is(ruling->refusal.blocked.target, at->path.data) || judge_read(call, at).error)
        return false;
    AUTO_FD int memory = writes ? memfd_create("rewrite", MFD_CLOEXEC) : -1;
    mode_t mode = change->kind == MAKE_FILE ? change->mode : at->st.st_mode;
    if (writes && (memory < 0 || fchmod(memory, (mode & ACCESSPERMS) | S_IRUSR | S_IWUSR) < 0))
        return false;

    if (!known)
        vec_push(&rewrites->arena, &rewrites->all,
                 { blocked_copy(&rewrites->arena, &ruling->refusal.blocked), -1 });
    struct rewrite *rewrite = find(rewrites, at->path.data);
    fd_drop(&rewrite->memory);
    rewrite->memory = fd_move(&memory);
    *ruling = (struct ruling){ 0 };
    if (writes)
        vec_push(call->arena, &ruling->changes,
                 rewrites_open_memory(call->arena, rewrite->memory, change->flags));
    return true;
}

static bool is_same(const struct call *call, const struct rewrite *rewrite)
{
    AUTO_BUF struct buf real = { 0 };
    AUTO_BUF struct buf written = { 0 };
    AUTO_PLACE(place);
    struct stat st;
    return rewrite->memory >= 0 &&
           resolve_from(call, call->broker->root, rewrite->blocked.target, 0, &place) == 0 &&
           place_pin(&place) == 0 && !judge_read(call, &place).error &&
           fstat(rewrite->memory, &st) == 0 && !((st.st_mode ^ place.st.st_mode) & S_IXUSR) &&
           file_read(AT_FDCWD, fd_full_name(place.object).text, BYTES_MAX, &real) == 0 &&
           fd_read_all(rewrite->memory, BYTES_MAX, &written) == 0 && real.len == written.len &&
           memcmp(buf_str(&real), buf_str(&written), real.len) == 0;
}

struct blocked_list rewrites_check(const struct call *call, struct rewrites *rewrites, bool is_over)
{
    struct blocked_list changes = { 0 };
    size_t kept = 0;
    vec_each (rewrite, &rewrites->all) {
        if (rewrite->memory < 0 && !is_over)
            rewrites->all.items[kept++] = *rewrite;
        else if (!is_same(call, rewrite))
            vec_push(call->arena, &changes, blocked_copy(call->arena, &rewrite->blocked));
        fd_drop(&rewrite->memory);
    }
    rewrites->all.len = kept;
    if (kept == 0) {
        arena_free(&rewrites->arena);
        *rewrites = (struct rewrites){ 0 };
    }
    return changes;
}
