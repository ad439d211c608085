/* target: what the command meant by an address. */
#pragma once

#include "proxy/proxy.h"

/* Puts in the name behind a synthetic address, or one that /etc/hosts lists for the address. */
void target_recover_name(struct proxy *proxy, struct target *target);
