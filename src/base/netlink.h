/* netlink: tell the kernel to change a network namespace. */
#pragma once

#include <stddef.h>

/* Sends whole messages that ask for no reply. Returns 0, or -1 with errno set to the first error.
 */
int netlink_command(int netlink, const void *messages, size_t size);
