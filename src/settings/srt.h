/* srt: translates a settings file of sandbox-runtime: what it takes for granted, and what srt
 * refuses there although Claude Code would accept it. */
#pragma once

#include "settings/dialect.h"

extern const struct dialect srt_dialect;
