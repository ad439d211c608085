/* read_index: the verdicts on many reads under many rules, without trying every rule on each.
 *
 * The broker's policy/nearby.h will not do here: it leaves every rule of a path's own directory,
 * and a plan asks about the path of each. */
#pragma once

#include "policy/policy.h"

/* By their bases, and then in their list's order. */
struct sorted_rules VEC(const struct path_rule *);

void sorted_rules_sort(struct sorted_rules *rules);

struct read_index {
    const struct policy *policy;
    struct sorted_rules denies, allows; /* empty where the rules are few */
};

struct read_index read_index_make(struct arena *arena, const struct policy *policy);

/* What policy_decide_read says of `path`. */
enum verdict read_index_verdict(const struct read_index *index, const char *path);
