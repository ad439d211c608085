/* links: the policy's say in each symlink that a call follows. */
#pragma once

#include "broker/call.h"

/* Refuses a link in a hidden directory, as a mount would. Otherwise the deny patterns that reach
 * the link hold where it leads, for the rest of the call. */
bool links_pass(const struct call *call, const char *dir, const char *name);
