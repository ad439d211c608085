/* searched: what a line that only searches is expected to read. It comes from the line's looks, so
 * it may choose how reads are denied, but no guard may rest on it. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct searched {
    /* Canonical. It lists and reads only at or below these; "/" where that cannot be told. Empty
     * for any other line, which may need the files that are made while it runs. */
    struct strings paths;
    bool is_whole_project; /* it reads every file there, also those that git ignores */
    /* In any line, the trees that are known to be read with opens that no trap tells apart: */
    struct strings walked; /* by grep -r */
    struct strings opened; /* by rg -L, which opens directories as it does files */
};
