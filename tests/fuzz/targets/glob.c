/* "PATTERN\nPATH": matching, and the promise that lets a walk skip a directory. */
#include "base/glob.h"

#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    char *path = fuzz_text(&arena, data, size);
    const struct glob *glob = glob_compile(&arena, strsep(&path, "\n"));
    if (!glob)
        return 0;
    for (int fold = 0; fold < 2; fold++) {
        char *rest = path ? arena_strdup(&arena, path) : NULL;
        glob_state state = glob_start(glob);
        bool open = true;
        for (const char *name; (name = strsep(&rest, "/"));) {
            open = open && glob_can_go_on(glob, state);
            state = glob_step(glob, state, name, strlen(name), fold);
            CHECK(open || !glob_matched(glob, state));
        }
    }
    return 0;
}
