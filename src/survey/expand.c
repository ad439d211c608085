#include "survey/expand.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "survey/read_index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_MAX = 4, /* linked directories within one another */
};

struct search {
    struct expansion *expansion;
    struct arena arena;
    struct VEC(const struct path_rule *) rules;
    struct strings visited; /* the targets of links that have been followed */
    int links;
};

static void report_shut(const struct expansion *expansion, const char *dir)
{
    struct stat st;
    if (expansion->reports_shut &&
        (stat(dir, &st) < 0 ? path_is_in_doubt(errno)
                            : st.st_uid == geteuid() || access(dir, X_OK) == 0))
        expansion->found(expansion->context, NULL, dir);
}

static bool may_exist(const struct expansion *expansion, const char *path, struct stat *st)
{
    return path_may_exist(path, st) && (st->st_mode || expansion->reports_shut);
}

static void report_literal(const struct path_rule *rule, struct expansion *expansion)
{
    if (expansion->memo && path_is_unlisted(expansion->memo, rule->base))
        return;
    AUTO_MEM char *path = mem_strdup(rule->base);
    struct stat st;
    if (may_exist(expansion, path, &st)) {
        expansion->seen = &st;
        expansion->found(expansion->context, rule, path);
        expansion->seen = NULL;
        return;
    }
    while (errno == EACCES) {
        *strrchr(path, '/') = '\0';
        if (lstat(path, &st) == 0) {
            report_shut(expansion, path);
            break;
        }
    }
}

static void walk_dir(struct search *search, const char *top, const glob_state *start,
                     size_t depth_max);

/* A place below the base is walked anyway, which covers every pattern that has not begun. */
static bool adds_nothing(struct search *search, const char *target, const glob_state *states)
{
    for (size_t i = 0; i < search->rules.len; i++) {
        const struct glob *glob = search->rules.items[i]->glob;
        if (states[i] && (states[i] != glob_start(glob) || !(glob->spans & 1)))
            return false;
    }
    vec_each (seen, &search->visited)
        if (path_below(target, *seen))
            return true;
    vec_push(&search->arena, &search->visited, target);
    return false;
}

static void follow(struct search *search, struct walk *walk, const struct path_rule *matched,
                   const glob_state *states)
{
    const struct expansion *expansion = search->expansion;
    const char *target = path_resolve(&search->arena, "/", walk_path(walk), NULL);
    if (path_below(target, "/proc") || path_below(target, "/dev") || path_below(target, "/sys"))
        return;
    struct stat st;
    bool exists = may_exist(expansion, target, &st), dangles = !exists && errno == ENOENT;
    if (matched && exists)
        expansion->found(expansion->context, matched, target);
    if (!states || !(dangles || S_ISDIR(st.st_mode)) || search->links == LINKS_MAX ||
        adds_nothing(search, target, states))
        return;
    for (size_t i = 0; expansion->crossing && i < search->rules.len; i++)
        expansion->crossing(expansion->context, search->rules.items[i], states[i], target);
    if (dangles)
        return;
    search->links++;
    walk_dir(search, target, states, walk->depth_max - walk->depth);
    search->links--;
}

static bool is_wanted(const struct expansion *expansion, const char *path)
{
    if (!expansion->within)
        return true;
    vec_each (dir, expansion->within)
        if (path_below(path, *dir) || path_below(*dir, path))
            return true;
    return false;
}

/* Steps from `states` to `next` by the entry in hand. Returns whether to go into it. */
static bool visit(struct search *search, struct walk *walk, const glob_state *states,
                  glob_state *next)
{
    const struct path_rule *matched = NULL;
    bool goes_on = false;
    size_t len = strlen(walk->name);
    /* Nothing lies below a file, so only a pattern that could end in its name matters. */
    uint64_t absent = S_ISREG(walk->type) ? ~glob_letters(walk->name, len) : 0;
    for (size_t i = 0; i < search->rules.len; i++) {
        const struct glob *glob = search->rules.items[i]->glob;
        if (glob->letters & absent)
            continue;
        next[i] = states[i] ? glob_step(glob, states[i], walk->name, len, false) : 0;
        if (!matched && glob_matched(glob, next[i]))
            matched = search->rules.items[i];
        goes_on |= glob_can_go_on(glob, next[i]);
    }
    if (!matched && (!goes_on || S_ISREG(walk->type)))
        return false;

    const struct expansion *expansion = search->expansion;
    const char *path = walk_path(walk);
    mode_t type = walk_type(walk);
    if (S_ISLNK(type) && expansion->follows_links)
        follow(search, walk, matched, goes_on ? next : NULL);
    else if (matched && (!S_ISLNK(type) || expansion->reports_links))
        expansion->found(expansion->context, matched, path);
    return goes_on && S_ISDIR(type) && !text_among(path, "/proc /sys") &&
           is_wanted(expansion, path);
}

static void check_listing(const struct expansion *expansion, struct walk *walk, int error)
{
    if (error && error != -ENOENT && error != -ENOTDIR)
        report_shut(expansion, walk_path(walk));
}

static void walk_dir(struct search *search, const char *top, const glob_state *start,
                     size_t depth_max)
{
    struct expansion *expansion = search->expansion;
    size_t count = search->rules.len;
    /* A row for each depth, with each rule's state. */
    AUTO_MEM glob_state *states = mem_resize(NULL, count, sizeof *states);
    memcpy(states, start, count * sizeof *states);
    AUTO_WALK struct walk walk = walk_at(AT_FDCWD, top, top);
    walk.depth_max = depth_max;
    bool is_metered = !expansion->unmetered || !path_below(top, expansion->unmetered);
    while (expansion->budget > 0 && walk_step(&walk)) {
        if (walk.is_back) {
            check_listing(expansion, &walk, walk.error);
            continue;
        }
        glob_state *row = states + walk.depth * count;
        expansion->budget -= is_metered && walk.depth > 0;
        if (walk.depth > 0 && !visit(search, &walk, row - count, row))
            continue;
        if (expansion->listing)
            expansion->listing(expansion->context, walk_path(&walk));
        check_listing(expansion, &walk, walk_enter(&walk));
        states = mem_resize(states, (walk.depth + 2) * count, sizeof *states);
    }
}

/* Walks for the rules from `first` on that share its base. Returns how many they are. */
static size_t walk_base(const struct path_rule **first, size_t count, struct expansion *expansion)
{
    const char *base = first[0]->base;
    struct search search = { .expansion = expansion, .rules.items = first };
    while (search.rules.len < count && text_is(first[search.rules.len]->base, base))
        search.rules.len++;
    const char *top = expansion->from && path_below(expansion->from, base) ? expansion->from : base;
    if (!is_wanted(expansion, base) ||
        (expansion->memo && path_is_unlisted(expansion->memo, base)) ||
        (expansion->from && !path_below(top, expansion->from)))
        return search.rules.len;

    struct VEC(glob_state) states = { 0 };
    bool goes_on = false;
    vec_each (rule, &search.rules) {
        const struct glob *glob = (*rule)->glob;
        vec_push(&search.arena, &states, path_rule_glob_state(*rule, top));
        goes_on |= glob_can_go_on(glob, path_rule_glob_state(*rule, top));
        if (glob_matched(glob, glob_start(glob)))
            report_literal(*rule, expansion);
    }
    vec_push(&search.arena, &search.visited, base);
    if (goes_on)
        walk_dir(&search, top, states.items, WALK_DEPTH_MAX);
    arena_free(&search.arena);
    return search.rules.len;
}

bool expand_rules(const struct path_rules *rules, struct expansion *expansion)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct sorted_rules globs = { 0 };
    vec_each (rule, rules) {
        if (rule->glob)
            vec_push(&arena, &globs, rule);
        else
            report_literal(rule, expansion);
    }
    sorted_rules_sort(&globs);
    for (size_t at = 0; at < globs.len;)
        at += walk_base(globs.items + at, globs.len - at, expansion);
    return expansion->budget > 0;
}
