/* mode: Claude Code's permission modes. */
#pragma once

#include <stdbool.h>

enum mode {
    MODE_DEFAULT,
    MODE_ACCEPT_EDITS,
    MODE_PLAN,
    MODE_AUTO,
    MODE_DONT_ASK,
    MODE_BYPASS,
};

const char *mode_name(enum mode mode);
bool mode_parse(const char *name, enum mode *out);
