/* cause: why a file, a socket or a call is refused. record/blocked.c has the words for each. */
#pragma once

enum denial_cause {
    /* A rule spoke. */
    CAUSE_RULE,
    CAUSE_PROTECTED, /* a built-in write deny */
    CAUSE_HARD_LINK, /* the rule names the file by another of its names */

    /* No rule did. */
    CAUSE_UNGRANTED,
    CAUSE_KERNEL_SETTING,
    CAUSE_UNLISTED_DEVICE,
    CAUSE_UNLISTED_SOCKET,
    CAUSE_CORDONS_SOCKET,
    CAUSE_HOSTS_PROCESS,
    CAUSE_HOSTS_MEMORY,

    /* The broker's own guards, which no entry in a list lifts. */
    CAUSE_HOSTS_TERMINAL,
    CAUSE_SET_ID,
    CAUSE_UNLISTABLE,
    CAUSE_WRITABLE_ROOT,
    CAUSE_USER_NAMESPACE,
    CAUSE_GIT_CONTENT,
    CAUSE_GIT_UNREADABLE,
    CAUSE_GIT_OUT_OF_SIGHT,
    CAUSE_GIT_SHUTS_CONTROL_FILES,
    CAUSE_GIT_SHUTS_REPOSITORY,

    CAUSE_END,
};
