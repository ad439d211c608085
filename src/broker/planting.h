/* planting: lists a directory in record/planted.h before it is given a local settings file. */
#pragma once

#include "broker/decide.h"

/* Returns the ruling's own refusal, or one for a change that has to be listed and cannot be. */
struct refusal planting_note(const struct call *call, const struct ruling *ruling);
