/* attributes: a file's extended attributes, which a copy of its bytes lacks. */
#pragma once

#include <stdbool.h>

#define ACCESS_LIST "system.posix_acl_access"

/* Copies all that it can of those whose names start with `prefix`. Returns whether that was all. */
bool attributes_copy(int from, int to, const char *prefix);
