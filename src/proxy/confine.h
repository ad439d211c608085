/* confine: take from the proxy all that moving bytes between sockets does not need. */
#pragma once

#include "base/err.h"

/* From here on the process can open no file, start no program, reach no Unix socket and touch no
 * other process. It has no capabilities, and its memory cannot be read or dumped. */
int confine_proxy(struct err *err);
