/* codex: Codex's own rules and sandbox, which a line with a voucher passes by, so that cordon has
 * to carry them out.
 *
 * Trust: the transcript is Codex's, but holds text from the model and from commands. */
#pragma once

#include "agents/hook.h"
#include "agents/registration.h"
#include "agents/rules.h"

int codex_read_rules(const struct settings *settings, struct prefix_rules *out, struct err *err);

enum codex_sandbox {
    CODEX_SANDBOX_UNKNOWN,
    CODEX_SANDBOX_OFF,
    CODEX_SANDBOX_ON,
};

/* What Codex's sandbox would have done with one call. */
struct codex_turn {
    enum codex_sandbox sandbox;
    bool is_read_only;        /* the project is not writable */
    bool hides_files;         /* then no rule lets any command out */
    bool is_escalated;        /* the model asks the user to let this call out */
    struct strings read_only; /* paths inside the writable ones */
};

struct codex_turn codex_read_turn(const struct settings *settings, const struct hook_call *call);

/* Codex itself serves a line that starts with apply_patch, but not a wrapped one. This puts its
 * program of that name on PATH. */
void codex_offer_patching(const struct settings *settings);

/* The URL of the model's server, if the user or the administrator has set one. Otherwise NULL. */
const char *codex_server(const struct settings *settings);

/* Adds to the command line of a Codex that is to run inside cordon. Its own sandbox cannot start
 * there, and its background server would be shared with other runs. */
void codex_add_flags(const struct settings *settings, struct strings *argv);

/* The rules file that lets lines with a voucher out of the sandbox. NULL if JSON cannot hold the
 * path. */
const char *codex_door(struct arena *arena, const char *cordon);

void codex_examine(struct standing *standing, const struct registration *registration);
