/* fold: the spellings that a case-insensitive filesystem takes for an ASCII name. */
#pragma once

#include <stdbool.h>

bool fold_is_ascii(const char *path);

/* A heap copy of `path` in which each character that folds to ASCII letters is replaced by them,
 * and characters that such filesystems ignore are gone. ASCII case is left to the matcher. */
char *fold_to_ascii(const char *path);
