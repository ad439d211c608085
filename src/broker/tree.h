/* tree: judges a move by everything that moves, under its old name and its new one. */
#pragma once

#include "broker/resolve.h"

/* Returns 0, or a negative errno after reporting the first refusal. */
int tree_judge_move(const struct call *call, const struct place *from, const char *to);

/* Judges only the new name of one file, whose `st` is known. */
int tree_judge_arrival(const struct call *call, const struct place *from, const char *to);
