/* sift: after a run, drops the denials that did no harm, and gives those of one cause one fix. */
#pragma once

#include "plan/plan.h"
#include "record/report.h"

void sift_denials(struct report *report, const struct policy *policy, int status);

/* Last: one fix for all the files that the line is seen to change, tried or not. */
void sift_by_line(struct report *report, const struct plan *plan);
