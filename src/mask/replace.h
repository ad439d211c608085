/* replace: carry out one mask rule on the real variable or file. */
#pragma once

#include "ipc/masking.h"
#include "ipc/vault.h"

/* A mask that cannot be carried out is an outcome, a denial. Fails only where the rule asks for
 * that, with onExtractNoMatch "error". */
int replace_secrets(struct arena *arena, const struct mask_rule *rule, struct vault *vault,
                    struct masking_outcome *out, struct err *err);
