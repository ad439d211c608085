/* wrap: the shell line that makes an agent run its own line under cordon.
 *
 * Trust: the agent's shell runs the result on the host, so every word of it must stay one word. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

#include <stdbool.h>

/* Appends `text` as one word that sh, Bash and zsh all read back byte for byte. */
void wrap_word(struct buf *out, const char *text);
/* The same for each of `words`, with spaces between them. */
void wrap_words(struct buf *out, const struct strings *words);

/* Claude Code's sandbox keeps in any line that has the text of a substitution, even quoted. The
 * encoded form has none: '%', backticks and such parentheses are written %XX. */
const char *wrap_encode(struct arena *arena, const char *line);
/* NULL if `text` is not such a form. */
const char *wrap_decode(struct arena *arena, const char *text);

#define WRAP_EXCLUSION_TAIL " --caller claude *"

/* The excludedCommands entry that frees wrapped lines from Claude Code's sandbox. */
const char *wrap_exclusion(struct arena *arena, const char *cordon);
