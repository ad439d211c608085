/* host_reads: how the read denies will be enforced without namespaces: by Landlock, which grants
 * everything else, or by the broker. */
#pragma once

#include "plan/plan.h"

/* How far it pays to look for what the patterns name. */
struct survey_limits host_reads_limits(const struct plan *plan);
void host_reads_plan(struct plan *plan, const struct hidden_survey *survey);

/* Why only the broker can hide it all, or NULL if Landlock may. These two do no I/O. */
const char *host_reads_why_no_grants(const struct plan *plan, const struct hidden_survey *survey);
/* The same, once it is known what Landlock would grant. */
const char *host_reads_why_not_these(const struct plan *plan, const struct readable *readable);
