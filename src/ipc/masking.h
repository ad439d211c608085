/* masking: what the supervisor asks of cordon-mask, and the part of the answer that is no secret.
 */
#pragma once

#include "policy/policy.h"

/* Written by cordon-mask into the job's directory, when TLS is terminated. */
#define MASKING_BUNDLE "ca-bundle.pem"
#define MASKING_JAVA_STORE "ca-bundle.p12"
#define MASKING_WGETRC "wgetrc"

enum {
    MASKING_SECONDS_MAX = 10 /* PCRE2 limits each attempt at a match, not their sum */
};

struct masking_job {
    struct mask_rules masks;
    struct tls_policy tls;
    const char *dir;
};

struct masking_outcome {
    enum {
        MASK_DENIED,
        MASK_EXPOSED, /* the command gets the real thing */
        MASK_REPLACED,
    } state;
    const char *text;   /* what replaces it */
    const char *notice; /* for the user, or NULL */
};

/* One for each of the job's masks. */
struct masking_outcomes VEC(struct masking_outcome);

/* False if every mask is of a whole variable. Those cannot stop a run or change its rules, so the
 * sandbox is set up without waiting for them. */
bool masking_shapes_plan(const struct mask_rules *masks);

/* Returns a descriptor, or a negative errno. */
int masking_job_write(struct masking_job *job, struct err *err);
int masking_job_read(struct arena *arena, int fd, struct masking_job *out, struct err *err);
/* `fd` is from codec_create. */
int masking_outcomes_write(int fd, struct masking_outcomes *outcomes, struct err *err);
int masking_outcomes_read(struct arena *arena, int fd, struct masking_outcomes *out,
                          struct err *err);
