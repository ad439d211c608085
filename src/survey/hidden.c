#include "survey/hidden.h"

#include "base/mem.h"
#include "base/path.h"
#include "git/index.h"
#include "survey/aliases.h"
#include "survey/expand.h"
#include "survey/link_targets.h"

#include <limits.h>
#include <unistd.h>

struct surveyor {
    struct arena *arena;
    struct hidden_survey *survey;
    struct path_rules reached; /* what denies name through links */
    struct path_rules carried; /* and the patterns that go on where links lead */
    struct hidden_links links;
    size_t matches;
    struct expansion expansion; /* the one in hand */
};

static bool is_tracked(const struct places *places, const char *path)
{
    const char *inside = places->git_dir ? path_below(path, places->git_root) : NULL;
    return inside && *inside && git_index_tracks(places->git_dir, inside) != TRACKED_NO;
}

static bool look_at(const struct surveyor *s, const char *path, struct stat *st)
{
    if (!s->expansion.seen)
        return path_may_exist(path, st);
    *st = *s->expansion.seen;
    return true;
}

static struct border *push_border(struct surveyor *s, const char *path, enum border_role role,
                                  const struct stat *st)
{
    char link[PATH_MAX];
    ssize_t len = S_ISLNK(st->st_mode) ? readlink(path, link, sizeof link) : -1;
    vec_push(s->arena, &s->survey->borders,
             { .path = arena_strdup(s->arena, path),
               .role = role,
               .type = st->st_mode & S_IFMT,
               .link = len < 0 ? NULL : arena_strndup(s->arena, link, (size_t)len) });
    return &s->survey->borders.items[s->survey->borders.len - 1];
}

static void add_border(struct surveyor *s, const char *path, enum border_role role)
{
    struct stat st;
    if (look_at(s, path, &st))
        push_border(s, path, role, &st);
}

static void on_denied(void *context, const struct path_rule *rule, const char *path)
{
    struct surveyor *s = context;
    struct stat st;
    if (!look_at(s, path, &st))
        return;
    struct border *border = push_border(s, path, rule ? BORDER_DENIED : BORDER_SHUT, &st);
    if (!rule)
        return;
    border->by_pattern = rule->glob != NULL;
    s->matches += border->by_pattern;
    link_targets_note(s->arena, &s->reached, rule, path);
    /* The preset has hidden the targets of those that matter in its stores. */
    if (hard_links_add_hidden(s->arena, &s->links, rule, path, &st))
        s->survey->hides_symlinks |= !(rule->flags & RULE_SECRET);
}

static void on_crossing(void *context, const struct path_rule *rule, glob_state state,
                        const char *target)
{
    struct surveyor *s = context;
    link_targets_note_rest(s->arena, &s->carried, rule, state, target);
}

static void on_allowed(void *context, const struct path_rule *rule, const char *path)
{
    (void)rule;
    add_border(context, path, BORDER_ALLOWED);
}

static int compare_borders(const void *left, const void *right)
{
    const struct border *first = left, *second = right;
    int order = path_compare(first->path, second->path);
    return order ? order : (int)first->role - (int)second->role;
}

static void add_denies(struct surveyor *s, const struct path_rules *more)
{
    struct path_rules *denies = &s->survey->policy.files.deny_read;
    denies->cap = denies->len; /* the items are still the caller's */
    vec_each (rule, more)
        vec_push(s->arena, denies, *rule);
}

/* Adds the rules' copies for other mounts, and returns those. */
static struct path_rules add_aliases(struct surveyor *s, const struct path_rules *rules)
{
    struct path_rules aliases = { 0 };
    if (rules->len > 0)
        aliases = aliases_of_rules(s->arena, &s->survey->mounts, rules);
    add_denies(s, &aliases);
    return aliases;
}

/* Each lookup reads the index, and one tracked file settles how all reads are served. */
static void find_tracked(struct hidden_survey *survey)
{
    bool found = survey->too_many_denied;
    vec_each (border, &survey->borders) {
        bool matters = !found || (S_ISDIR(border->type) && !border->by_pattern);
        if (border->role == BORDER_DENIED && matters)
            border->is_tracked = is_tracked(&survey->policy.places, border->path);
        found |= border->is_tracked;
    }
}

int hidden_survey(struct arena *arena, const struct policy *policy, const char *cwd,
                  struct survey_limits limits, struct hidden_survey *out, struct err *err)
{
    *out = (struct hidden_survey){ .policy = *policy };
    const struct file_policy *files = &out->policy.files;
    struct surveyor s = { arena, out,
                          .links = { &out->policy, &out->mounts, .files = &out->linked } };
    if (files->disabled) {
        vec_each (file, &policy->credentials.stand_ins)
            add_border(&s, file->path, BORDER_DENIED);
        return 0;
    }
    if (mount_table_read(&out->mounts, err) < 0)
        return err_result(err);
    add_aliases(&s, &files->deny_read);

    struct path_memo *memo = arena_new(arena, struct path_memo);
    path_memo_list(memo, policy->places.home);
    path_memo_list(memo, path_join(arena, policy->places.home, ".config"));
    s.expansion = (struct expansion){ .found = on_denied,
                                      .context = &s,
                                      .budget = limits.entries,
                                      .unmetered = limits.unmetered,
                                      .crossing = on_crossing,
                                      .memo = memo,
                                      .follows_links = true,
                                      .reports_shut = true };
    out->too_many_denied =
        !expand_rules(&files->deny_read, &s.expansion) || s.matches > limits.matches;
    const struct path_rules reached_elsewhere = add_aliases(&s, &s.reached);
    expand_rules(&reached_elsewhere, &s.expansion);
    s.expansion = (struct expansion){
        .found = on_allowed, .context = &s, .budget = limits.entries, .memo = memo
    };
    out->too_many_allowed = !expand_rules(&files->allow_read, &s.expansion);
    add_denies(&s, &s.reached);
    /* Otherwise the broker serves reads and minds the links, one of which may lead to "/". */
    if (!out->too_many_denied) {
        add_denies(&s, &s.carried);
        add_aliases(&s, &s.carried);
    }

    add_border(&s, "/dev", BORDER_OWN);
    add_border(&s, "/proc", BORDER_OWN);
    add_border(&s, cwd, BORDER_CWD);
    vec_each (link, &files->kept_links)
        add_border(&s, *link, BORDER_LINK);
    vec_sort(&out->borders, compare_borders);
    hard_links_sort(&out->linked);
    find_tracked(out);
    return 0;
}
