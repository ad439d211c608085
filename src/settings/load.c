/* load: the stages of stages.h, in their order. */
#include "settings/stages.h"

#include <errno.h>

static int run_stages(struct settings *s, const struct settings_request *request, struct err *err)
{
    if (places_find(s, request, err) < 0)
        return err_result(err);
    if (s->is_bare)
        s->dialect->begin(s);
    if (sources_load(s, request, err) < 0)
        return err_result(err);
    locks_apply_scopes(s);
    /* Some locks compare paths, and which links count depends on the grants that survive. */
    paths_resolve(s);
    preset_find(s);
    locks_apply(s, request->trust_project);
    paths_check_links(s);
    if (build_policy(s, request, err) < 0)
        return err_result(err);
    read_block_apply(s);
    preset_apply(s);
    places_grant_scratch(s);
    if (protect_paths(s, err) < 0 || boundary_apply(s, request, err) < 0)
        return err_result(err);
    return request->profile ? request->profile->apply(request->profile, s, err) : 0;
}

/* A run derives policies of its own from copies of this one. With no room to spare, a list that
 * is added to moves first, so two copies never share an addition. */
static void seal(struct policy *p)
{
    p->files.allow_read.cap = p->files.deny_read.cap = 0;
    p->files.allow_write.cap = p->files.deny_write.cap = 0;
    p->net.allow.cap = p->net.requests.cap = p->net.unix_sockets.cap = 0;
    p->credentials.stand_ins.cap = 0;
}

int settings_load(struct arena *arena, const struct settings_request *request,
                  const struct settings **out, struct err *err)
{
    struct settings *s = arena_new(arena, struct settings);
    *s = (struct settings){ .arena = arena, .is_bare = request->bare_policy != NULL };
    s->dialect = s->is_bare ? request->bare_dialect : &claude_dialect;
    *out = s;
    int result = run_stages(s, request, err);
    seal(&s->policy);
    return result;
}

int settings_locate(struct arena *arena, struct places *out, struct err *err)
{
    /* The log and the sessions are the user's, so a directory that is gone does not matter. */
    int result = settings_locate_at(arena, NULL, out, err);
    return result == -ENOENT ? settings_locate_at(arena, "/", out, err) : result;
}

int settings_locate_at(struct arena *arena, const char *project, struct places *out,
                       struct err *err)
{
    struct settings settings = { .arena = arena };
    int result = places_find(&settings, &(struct settings_request){ .project = project }, err);
    *out = settings.policy.places;
    return result;
}
