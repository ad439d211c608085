#include "survey/read_index.h"

#include "policy/files.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEW_RULES = 300 /* below this, sorting takes longer than it saves */
};

static int by_base_then_rank(const void *left, const void *right)
{
    const struct path_rule *const *first = left, *const *second = right;
    int order = strcmp((*first)->base, (*second)->base);
    return order ? order : (*first > *second) - (*first < *second);
}

void sorted_rules_sort(struct sorted_rules *rules)
{
    vec_sort(rules, by_base_then_rank);
}

static struct sorted_rules sort(struct arena *arena, const struct path_rules *rules)
{
    struct sorted_rules sorted = { 0 };
    vec_each (rule, rules)
        vec_push(arena, &sorted, rule);
    sorted_rules_sort(&sorted);
    return sorted;
}

struct read_index read_index_make(struct arena *arena, const struct policy *policy)
{
    if (policy->files.deny_read.len + policy->files.allow_read.len < FEW_RULES)
        return (struct read_index){ .policy = policy };
    return (struct read_index){ .policy = policy,
                                .denies = sort(arena, &policy->files.deny_read),
                                .allows = sort(arena, &policy->files.allow_read) };
}

static void add_based_at(struct arena *arena, const struct sorted_rules *rules, const char *dir,
                         size_t len, struct path_rules *out)
{
    size_t at = 0;
    for (size_t end = rules->len; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (strncmp(rules->items[middle]->base, dir, len) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < rules->len; at++) {
        const char *base = rules->items[at]->base;
        if (strncmp(base, dir, len) != 0 || base[len])
            return;
        vec_push(arena, out, *rules->items[at]);
    }
}

/* No other rule can match. */
static struct path_rules on_the_way(struct arena *arena, const struct sorted_rules *rules,
                                    const char *path)
{
    struct path_rules found = { 0 };
    add_based_at(arena, rules, "/", 1, &found);
    for (const char *end = path; end[0] && end[1];) {
        end = strchrnul(end + 1, '/');
        add_based_at(arena, rules, path, (size_t)(end - path), &found);
    }
    return found;
}

enum verdict read_index_verdict(const struct read_index *index, const char *path)
{
    if (index->denies.len == 0)
        return policy_decide_read(index->policy, path).verdict;
    AUTO_ARENA struct arena arena = { 0 };
    struct policy narrowed = *index->policy;
    narrowed.files.deny_read = on_the_way(&arena, &index->denies, path);
    narrowed.files.allow_read = on_the_way(&arena, &index->allows, path);
    return policy_decide_read(&narrowed, path).verdict;
}
