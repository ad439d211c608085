/* hidden: what the read rules come to on this disk, at this moment. It only looks. */
#pragma once

#include "base/err.h"
#include "survey/hard_links.h"
#include "survey/mount_table.h"

#include <stdint.h>

/* A place that exists, and where what can be read may change. */
struct border {
    const char *path;
    enum border_role {
        BORDER_DENIED,
        BORDER_ALLOWED,
        BORDER_SHUT, /* a directory that cannot be searched for what a pattern names */
        BORDER_OWN,  /* the sandbox's /dev or /proc */
        BORDER_CWD,
        BORDER_LINK, /* a link that stays, on the way to an allowed path */
    } role;
    mode_t type;      /* 0 if an I/O error leaves it in doubt */
    const char *link; /* what it says, if it is one */
    bool by_pattern;
    bool is_tracked; /* by git */
};

struct hidden_survey {
    /* The policy that a run enforces: with the denies that links and other mounts add. */
    struct policy policy;
    struct VEC(struct border) borders; /* in path order */
    struct linked_files linked;
    struct mount_table mounts;
    bool hides_symlinks;
    bool too_many_denied;  /* for the limits, so the borders may lack what patterns name */
    bool too_many_allowed; /* the same */
};

struct survey_limits {
    size_t entries; /* that a search for patterns may read */
    size_t matches;
    const char *unmetered; /* optional: entries in here do not count */
};

/* Beyond these, searching and mounting take longer than brokering a command's reads. */
#define SURVEY_QUICK ((struct survey_limits){ 20000, 300, NULL })
#define SURVEY_WHOLE ((struct survey_limits){ SIZE_MAX, SIZE_MAX, NULL })

int hidden_survey(struct arena *arena, const struct policy *policy, const char *cwd,
                  struct survey_limits limits, struct hidden_survey *out, struct err *err);
