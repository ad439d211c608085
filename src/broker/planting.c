#include "broker/planting.h"

#include "base/mem.h"
#include "base/path.h"
#include "broker/judge.h"
#include "policy/fold.h"
#include "record/planted.h"

#include <errno.h>

/* However the filesystem folds names. */
static bool is_named(const char *path, const char *name)
{
    const char *leaf = path_leaf(path);
    AUTO_MEM char *folded = fold_is_ascii(leaf) ? NULL : fold_to_ascii(leaf);
    return strcasecmp(folded ? folded : leaf, name) == 0;
}

/* The directory whose local file `place` is, or brings once `coming` is there; or NULL. */
static const char *owner_of(struct arena *arena, const struct place *place,
                            const struct place *coming)
{
    const char *dir = place->path.data;
    struct stat st;
    if (is_named(dir, LOCAL_NAME))
        dir = path_parent(arena, dir);
    else if (!coming || !is_named(dir, LOCAL_DIR) ||
             !path_may_exist(path_join(arena, coming->path.data, LOCAL_NAME), &st))
        return NULL;
    return is_named(dir, LOCAL_DIR) ? path_parent(arena, dir) : NULL;
}

static struct refusal note(const struct call *call, const struct place *place,
                           const struct place *coming)
{
    static const struct origin rule = { SCOPE_BUILT_IN, NULL, "protected path",
                                        "cordon's state cannot record that a command wrote it" };
    const char *dir = owner_of(call->arena, place, coming);
    /* With no file rules, a command could as well empty the list. */
    if (!dir || call->policy->files.disabled || planted_add(call->broker->config.planted, dir))
        return ALLOWED;
    struct decision denied = { .verdict = VERDICT_DENY, .rule = &rule, .cause = CAUSE_PROTECTED };
    return judge_denied(call, ACCESS_WRITE, place->path.data, &denied, -EROFS);
}

static struct refusal note_change(const struct call *call, const struct file_change *change)
{
    enum change_kind kind = change->kind;
    bool fills = kind == OPEN_TO_WRITE || (change_is_to_a_name(change) && kind != REMOVE_NAME);
    if (!fills)
        return ALLOWED;
    struct refusal refusal = note(call, change->at, change->from);
    /* A file can be written through its new link, and a swap is two moves. */
    if (!refusal.error && (kind == MAKE_LINK || kind == SWAP_NAMES))
        return note(call, change->from, change->at);
    return refusal;
}

struct refusal planting_note(const struct call *call, const struct ruling *ruling)
{
    struct refusal refusal = ruling->refusal;
    for (size_t i = 0; !refusal.error && i < ruling->changes.len; i++)
        refusal = note_change(call, &ruling->changes.items[i]);
    return refusal;
}
