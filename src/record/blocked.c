#include "record/blocked.h"

#define GIT_GUARD(why)                                                                             \
    .reason = "protected path: " why, .operation = "write", .fix = NO_SETTING_LIFTS,               \
    .is_built_in = true

static const struct wording wordings[CAUSE_END] = {
    [CAUSE_HARD_LINK] = { .fix = "it is a hard link to a file that this rule covers; outside the "
                                 "sandbox, replace one of the two with a copy" },

    [CAUSE_UNGRANTED] = { .reason = "outside the writable paths" },
    [CAUSE_KERNEL_SETTING] = { .reason = "kernel settings are read-only" },
    [CAUSE_UNLISTED_DEVICE] = { .reason = "a device that allowWrite does not name" },
    [CAUSE_UNLISTED_SOCKET] = { .reason = "a socket of the host's, not in allowUnixSockets" },
    [CAUSE_CORDONS_SOCKET] = { .reason = "one of cordon's own sockets" },
    [CAUSE_HOSTS_PROCESS] = { .reason = "a process that is not the command's" },
    [CAUSE_HOSTS_MEMORY] = { .reason = "the host's shared memory" },

    [CAUSE_HOSTS_TERMINAL] = { .reason = "a terminal of the host's", .operation = "open" },
    [CAUSE_SET_ID] = { .reason = "a set-id program would lend your rights to anyone on the host",
                       .operation = "chmod" },
    [CAUSE_UNLISTABLE] = { .reason = "it cannot be listed, and may hold a protected path",
                           .operation = "rename" },
    [CAUSE_WRITABLE_ROOT] = { .reason = "a writable directory cannot itself be removed",
                              .operation = "write",
                              .is_built_in = true },
    [CAUSE_USER_NAMESPACE] = { .reason = "a user namespace, as for a sandbox of its own",
                               .operation = "unshare",
                               .fix = "start Chromium or Electron with --no-sandbox; for other "
                                      "programs, "
                                      "set cordon.allowUserNamespaces" },
    [CAUSE_GIT_CONTENT] = { GIT_GUARD("") },
    [CAUSE_GIT_UNREADABLE] = { GIT_GUARD("git obeys it, and it cannot be checked: ") },
    [CAUSE_GIT_OUT_OF_SIGHT] = { GIT_GUARD("git obeys it, and a directory above it is shut") },
    [CAUSE_GIT_SHUTS_CONTROL_FILES] = { GIT_GUARD(
        "it holds git's configuration or hooks, and must stay open") },
    [CAUSE_GIT_SHUTS_REPOSITORY] = { GIT_GUARD("it holds a repository, or a directory that cannot "
                                               "be searched for one, and must stay open") },
};

const struct wording *blocked_wording(enum denial_cause cause)
{
    return &wordings[cause];
}

bool blocked_is_built_in(const struct blocked *blocked)
{
    return blocked->rule ? !blocked->rule->file : wordings[blocked->cause].is_built_in;
}

struct blocked blocked_copy(struct arena *arena, const struct blocked *blocked)
{
    struct blocked copy = *blocked;
    copy.target = arena_copy(arena, blocked->target);
    copy.flaw.name = arena_copy(arena, blocked->flaw.name);
    copy.flaw.remote = arena_copy(arena, blocked->flaw.remote);
    copy.git_line = arena_copy(arena, blocked->git_line);
    if (!blocked->rule)
        return copy;
    struct origin *rule = arena_new(arena, struct origin);
    *rule = (struct origin){ .scope = blocked->rule->scope,
                             .file = arena_copy(arena, blocked->rule->file),
                             .key = arena_copy(arena, blocked->rule->key),
                             .text = arena_copy(arena, blocked->rule->text) };
    copy.rule = rule;
    return copy;
}
