/* random: bytes from the kernel. */
#pragma once

#include <stddef.h>

/* Ends the process if there are none. */
void random_fill(void *bytes, size_t len);
