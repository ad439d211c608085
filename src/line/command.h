/* command: where a shell line runs, and whether it may.
 *
 * `cordon -c`, `explain`, `verify` and the hooks all ask here. Trust: the line is chosen by the
 * agent. What is not understood stays in the sandbox and is approved by no pattern. */
#pragma once

#include "policy/policy.h"

/* Another input of the agent's tool call, for rules such as Bash(run_in_background:true). */
struct tool_input {
    const char *name, *value;
};

struct line_request {
    const char *line;
    const char *cwd; /* canonical; NULL is the project */
    bool retry;      /* dangerouslyDisableSandbox */
    bool may_split;  /* the caller can carry out a decision that has `leavers` */
    struct VEC(struct tool_input) inputs;

    /* What the disk has to say. Each may be NULL, and the line is then judged as it is written. */
    char *(*resolve)(struct arena *arena, const char *dir, const char *path, struct strings *links);
    /* The paths that an absolute glob matches. */
    struct strings (*expand)(struct arena *arena, const char *glob);
    /* What a sandboxed command may have left for git to run, from `cwd` or in one of `remotes`;
     * NULL if there is nothing. */
    const char *(*git_hazard)(struct arena *arena, const struct policy *policy, const char *cwd,
                              const struct strings *remotes);
};

/* What excludedCommands makes of a line. Only the first frees it. */
enum coverage {
    EVERY_PART_MATCHED_PATTERN,
    COMPOUND_NOT_FULLY_COVERED,
    NOT_COVERED,
    SHAPE_STAYS_SANDBOXED,
    UNPARSEABLE,
    NO_PARTS,
};

/* One command of the line, however deeply nested. */
struct line_part {
    const char *text;               /* its words, as patterns see them */
    const char *program;            /* the name behind any wrappers; NULL if there is none */
    const struct origin *exclusion; /* the entry that covers it, or NULL */
    bool leaves;                    /* it is among the `leavers` */
};

enum {
    LEAVERS_MAX = 32
};

/* With splitLines: a command that runs on the host, while its line stays inside. */
struct leaver {
    const char *text; /* its words, as a line */
    size_t part;
    const struct shell_node *node;
    const struct line_decision *decision; /* on that line */
};

struct leavers VEC(struct leaver);

struct line_decision {
    bool on_host;
    bool is_retry;
    enum coverage coverage;
    struct VEC(struct line_part) parts;
    struct leavers leavers;
    bool hides_status; /* of a covered command, by a pipe */
    bool may_move;     /* it could leave the shell in another directory */
    const char *placement_reason;
    const char *near_miss; /* how an exclusion nearly applied and what to change, or NULL */

    enum verdict permission;
    const struct origin *rule; /* the rule that decided, if one did */
    const char *permission_reason;
    /* The narrowest allow rules that together would approve the line. Empty if none can. */
    struct strings fixes;
};

struct line_decision policy_decide_line(struct arena *arena, const struct policy *policy,
                                        const struct line_request *request);

/* The `line` that was decided, with "STAND_IN NUMBER" for the words of each of its leavers. */
const char *split_script(struct arena *arena, const char *line, const struct leavers *leavers,
                         const char *stand_in);

/* "sandbox", "host" or "split". */
const char *placement_name(const struct line_decision *decision);
const char *coverage_name(enum coverage coverage);

/* Whether the pattern of a Bash(...) rule or an exclusion matches the text of one command. */
bool command_pattern_matches(const char *pattern, const char *text);
