#include "supervisor/prepare.h"

#include "base/fd.h"
#include "base/path.h"
#include "plan/mounted.h"

#include <errno.h>
#include <unistd.h>

struct strings prepare_directories(struct arena *arena, const struct plan_request *request)
{
    struct strings needs = mounted_needs(arena, request->tier, request->policy);
    struct strings made = { 0 };
    struct err ignored;
    /* It stays. The broker could make it only if a directory above, such as ~, were a root. */
    if (request->policy->places.cache)
        dir_create(request->policy->places.cache, 0700, &ignored);
    vec_each (dir, &needs) {
        size_t first = made.len;
        for (const char *way = *dir; access(way, F_OK) < 0 && errno == ENOENT;
             way = path_parent(arena, way))
            vec_push(arena, &made, way);
        /* In a session, a process that is kept may still want it. */
        if (dir_create(*dir, 0777, &ignored) < 0 || request->in_session)
            made.len = first;
    }
    return made;
}

void prepare_clear(const struct strings *made)
{
    /* Two grants can share a parent, which is empty only once both have gone. */
    for (int pass = 0; pass < 2; pass++)
        vec_each (dir, made)
            rmdir(*dir);
}
