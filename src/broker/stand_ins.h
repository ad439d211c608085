/* stand_ins: with brokered reads, what the command gets when it opens a masked file. */
#pragma once

#include "broker/call.h"

/* NULL unless `path` is masked. */
const struct stand_in *stand_ins_find(const struct call *call, const char *path);
/* Answers the open with a sealed memory file. Returns a handler's result. */
int stand_ins_open(const struct call *call, const struct stand_in *file, int flags);
