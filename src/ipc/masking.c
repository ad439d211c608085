#include "ipc/masking.h"

#include "ipc/codec.h"

static void code_mask(struct codec *codec, struct mask_rule *mask)
{
    code_text(codec, &mask->variable);
    code_text(codec, &mask->path);
    code_vec(codec, &mask->hosts, code_rule);
    code_text(codec, &mask->extract);
    code_vec(codec, &mask->claims, code_text);
    code_value(codec, &mask->jwt);
    code_value(codec, &mask->repeats_from);
    code_value(codec, &mask->on_no_match);
    code_origin(codec, &mask->origin);
}

static void code_job(struct codec *codec, void *value)
{
    struct masking_job *job = value;
    code_vec(codec, &job->masks, code_mask);
    code_value(codec, &job->tls.terminate);
    code_text(codec, &job->tls.ca_cert);
    code_text(codec, &job->tls.ca_key);
    code_vec(codec, &job->tls.roots, code_text);
    code_text(codec, &job->dir);
}

static void code_outcome(struct codec *codec, struct masking_outcome *outcome)
{
    code_value(codec, &outcome->state);
    code_text(codec, &outcome->text);
    code_text(codec, &outcome->notice);
}

static void code_outcomes(struct codec *codec, void *value)
{
    struct masking_outcomes *outcomes = value;
    code_vec(codec, outcomes, code_outcome);
}

bool masking_shapes_plan(const struct mask_rules *masks)
{
    return vec_find(mask, masks, mask->path || mask->extract || mask->jwt);
}

int masking_job_write(struct masking_job *job, struct err *err)
{
    return codec_write(code_job, job, err);
}

int masking_job_read(struct arena *arena, int fd, struct masking_job *out, struct err *err)
{
    *out = (struct masking_job){ 0 };
    return codec_read(arena, fd, code_job, out, err);
}

int masking_outcomes_write(int fd, struct masking_outcomes *outcomes, struct err *err)
{
    return codec_fill(fd, code_outcomes, outcomes, err);
}

int masking_outcomes_read(struct arena *arena, int fd, struct masking_outcomes *out,
                          struct err *err)
{
    *out = (struct masking_outcomes){ 0 };
    return codec_read(arena, fd, code_outcomes, out, err);
}
