/* judge: puts the broker's questions about one path to the policy.
 *
 * It adds what the policy cannot know, since that does no I/O: whether a name is new, whether the
 * filesystem folds case, which other names a file has, and what git's configuration names. */
#pragma once

#include "broker/resolve.h"
#include "policy/files.h"

/* Fills in the parts of the query that concern the run and the filesystem. */
struct decision judge_decide(const struct call *call, struct write_query query);
struct refusal judge_write(const struct call *call, struct write_query query);

/* A change to what is there already, by any of its names. */
struct refusal judge_existing(const struct call *call, const struct place *place, bool git_vetted);
struct refusal judge_read(const struct call *call, const struct place *place);

/* Whether a rule could deny reading or writing something below `dir`. */
bool judge_has_rules_below(const struct call *call, const char *dir);

/* What git's configuration names near `path`. Valid until the next question. */
const struct path_rules *judge_git_rules(const struct call *call, const char *path);
/* For after a directory has moved, or that configuration has changed. */
void judge_forget_git_rules(const struct call *call);

/* A failure to resolve, with a denial if a hidden directory was in the way. `error` may be 0. */
struct refusal judge_failure(const struct call *call, const struct place *place,
                             enum access_kind access, int error);
/* The refusal for a decision of the policy's. */
struct refusal judge_denied(const struct call *call, enum access_kind access, const char *path,
                            const struct decision *decision, int error);
