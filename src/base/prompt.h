/* prompt: one question to the person at the controlling terminal.
 *
 * Trust: the question may quote text that a command chose, so all of it is escaped. The answer
 * comes from /dev/tty, never from the standard streams, and what was typed earlier is dropped. */
#pragma once

#include "base/arena.h"

struct prompt {
    struct strings lines; /* the question; a newline within a line is shown as \n */
    const char *choices;  /* "yes no always": each is chosen by any start of its name */
    unsigned seconds;     /* to wait for an answer; 0 for ever */
    const int *cancel;    /* optional: a descriptor that ends the wait once it can be read */
};

/* Returns the index of the choice. Anything else means no: -ENXIO without a terminal or in its
 * background, or -ECANCELED for an empty answer, none in time or the end of input. */
int prompt_ask(const struct prompt *prompt);
