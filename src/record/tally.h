/* tally: sums over past runs. */
#pragma once

#include "record/history.h"

struct counts {
    uint64_t commands, hit_boundary, retries_asked, retries_approved;
};

/* The denials that one change would lift. Without a fix, those of one target. */
struct cause {
    struct denial denial;
    uint64_t commands;
    size_t last_run;  /* so that a run counts once */
    size_t directory; /* 1 + the index of the wider cause that also lifts it, or 0 */
    size_t members;   /* of a directory: how many narrower causes it stands for */
};

struct causes VEC(struct cause);

/* Set `arena` and `home`; the rest starts as zero. */
struct tally {
    struct arena *arena;
    const char *home;
    struct causes causes;
    json_t *index;   /* a cause's key -> its place in `causes` */
    json_t *pending; /* the retries that an agent asked about, by line */
    size_t runs;
};

/* Returns what the run adds to the counts of its day. */
struct counts tally_add(struct tally *tally, const struct past_run *run);
/* The causes that touched the most commands, first. Ends the tally. */
struct causes tally_finish(struct tally *tally);

json_t *cause_json(const struct cause *cause);
