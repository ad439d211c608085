/* git_front: without a broker, puts git/front/git first on the command's PATH and in the place of
 * the system's git and the user's, and tells it which names the sweep would take away. */
#pragma once

#include "plan/plan.h"

void git_front_add(struct plan *plan);
