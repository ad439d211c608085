/* cache_place: where this project's tool caches are, and the rules that open it. */
#include "base/path.h"
#include "policy/files.h"
#include "settings/stages.h"

#include <stdlib.h>

/* One for each project, so that a command in one cannot poison the builds of another. */
static const char *place_in_home(struct settings *s)
{
    const struct places *places = &s->policy.places;
    const char *xdg = getenv("XDG_CACHE_HOME");
    struct strings links = { 0 };
    const char *shelf =
        settings_resolve(s, places->home, xdg && xdg[0] == '/' ? xdg : ".cache", &links);
    if (paths_planted_link(s, &links))
        return NULL;
    /* The temp directory is named after the project. Nothing below the shelf is resolved: if
     * there is a link, the place it leads to is not granted. */
    const char *place =
        path_join(s->arena, shelf, arena_printf(s->arena, "cordon/%s", path_leaf(places->temp)));
    bool usable = policy_decide_read(&s->policy, place).verdict == VERDICT_ALLOW &&
                  !path_rules_find(&s->policy.files.deny_write, place) &&
                  !path_below(place, places->project);
    return usable ? place : NULL;
}

void cache_place_apply(struct settings *s)
{
    struct policy *policy = &s->policy;
    const struct entry *setting = settings_find(s, KEY_TOOL_CACHES, SCOPES_ALL);
    if (s->srt || policy->files.disabled || (setting && !setting->number))
        return;
    policy->places.cache = place_in_home(s);
    if (policy->places.cache)
        vec_push(s->arena, &policy->files.allow_write,
                 { policy->places.cache, NULL, 0, origin_built_in("writable", "the tool caches") });
    else
        policy->places.cache = path_join(s->arena, policy->places.temp, "caches");
}
