#include "record/tmp_names.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    IDENTITY_MAX = 80
};

static const char *entry_of(struct arena *arena, const struct places *places, const char *name)
{
    return arena_printf(arena, "%s/%s.tmp-%016" PRIx64, places->runtime, path_leaf(places->temp),
                        text_hash(name, strlen(name)));
}

bool tmp_names_are_ours(const struct places *places, const char *path, size_t len)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *name = arena_strndup(&arena, path, len), *identity = path_identity(&arena, name);
    if (!identity)
        return errno == ENOENT;
    char noted[IDENTITY_MAX] = "";
    return readlink(entry_of(&arena, places, name), noted, sizeof noted - 1) > 0 &&
           text_is(noted, identity);
}

void tmp_names_note(const struct places *places, const char *path)
{
    const char *leaf = text_after(path, POLICY_SHARED_TMP "/");
    if (!leaf || strchr(leaf, '/'))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    const char *entry = entry_of(&arena, places, path), *identity = path_identity(&arena, path);
    unlink(entry);
    if (identity && symlink(identity, entry) < 0)
        return; /* it counts as the host's */
}
