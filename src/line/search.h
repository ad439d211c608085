/* search: whether a line only searches, and where its searches go. */
#pragma once

#include "line/command.h"
#include "policy/searched.h"

struct searched search_find(struct arena *arena, const struct policy *policy,
                            const struct line_request *request);
