/* programs: what well-known programs do with their arguments. */
#pragma once

#include "line/target.h"

enum effect {
    EFFECT_UNKNOWN,
    EFFECT_READS, /* nothing but read `files` */
    EFFECT_EDITS, /* nothing but make, change or remove `files` */
};

struct usage {
    enum effect effect;
    bool has_unsafe_options; /* so an argument that cannot be seen could change the effect */
    bool hides_files;        /* a variable in a pattern or a value may split into operands */
    bool only_looks;         /* at the names and modes of `files`, never into them */
    bool descends;           /* it reads whatever lies below `files` */
    bool opens_dirs;         /* as it does files, to find loops of links */
    struct targets files;
};

/* Goes by the name without its directory. */
struct usage program_usage(const struct line *line, struct argv argv, const struct dirs *dirs);

/* Whether it is `find` with an action that runs, removes or writes. */
bool find_acts(struct argv argv);

/* sed.c: whether the script names no file and runs nothing */
bool sed_script_is_plain(const char *script);
