/* pairing: connect a socket of the command's to the relay listener, and take the other end.
 *
 * Trust: other processes may reach the listener. Only the peer just connected is kept. */
#pragma once

#include "base/arena.h"

struct pairing *pairing_new(struct arena *arena, int listener);
/* Returns our end, non-blocking, or a negative errno. */
int pairing_join(struct pairing *pairing, int theirs);
