/* judge: puts the broker's questions to the policy, and reports each refusal.
 *
 * All return 0, or the negative errno that the command should get. */
#pragma once

#include "broker/resolve.h"
#include "policy/files.h"

/* Fills in the parts of the query that concern the run and the filesystem. */
struct decision judge_decide(const struct call *call, struct write_query query);
int judge_query(const struct call *call, struct write_query query);

/* A new name, or the removal of one. */
int judge_entry(const struct call *call, const struct place *place, enum change change,
                bool is_dir);
/* A change to what is there already, by any of its names. */
int judge_change(const struct call *call, const struct place *place);
/* The same, if only its times change, or its permissions become `mode`. */
int judge_touch(const struct call *call, const struct place *place, mode_t mode);
int judge_read(const struct call *call, const struct place *place);
/* `mode` must not make a program set-id; `had` is its mode so far. */
int judge_mode(const struct call *call, const struct place *place, mode_t mode, mode_t had);

/* Passes on a failure to resolve, after reporting it if a hidden directory was in the way. */
int judge_failure(const struct call *call, const struct place *place, const char *operation,
                  int error);
/* Reports the decision, and returns `error`. */
int judge_report(const struct call *call, const char *operation, const char *path,
                 const struct decision *decision, int error);
/* Reports a refusal that no setting lifts. */
int judge_refuse(const struct call *call, const char *operation, const char *target,
                 const char *reason, int error);
