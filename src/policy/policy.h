/* policy: the rules in force for one command, after scopes, trust and locks.
 *
 * Plain data in one arena, const once loaded. Nothing in this folder does I/O. */
#pragma once

#include "policy/mode.h"
#include "policy/origin.h"
#include "policy/path_rule.h"

#include <stdint.h>

/* An entry that is only text: `origin.text`, less any `Tool(...)` around it. */
struct text_rule {
    const char *value;
    struct origin origin;
};

struct text_rules VEC(struct text_rule);

/* Canonical paths. Those marked optional may be NULL. */
struct places {
    const char *project;
    const char *home;
    const char *temp;       /* the command's TMPDIR: one for each user and project */
    const char *temp_named; /* optional: what TMPDIR says instead, under srt's variables */
    const char *runtime;    /* cordon's locks and sockets */
    const char *state;      /* trust records and the audit log */
    const char *cache;      /* optional: the tool caches that only sandboxed commands use */
    const char *git_root;   /* optional: the top of the checkout that holds the project */
    const char *git_dir;    /* optional: that checkout's git directory */
    const char *git_common; /* optional: the same, or what a linked worktree shares */
};

struct file_policy {
    bool disabled;
    bool allow_wins_ties; /* srt: an allowRead beats a denyRead of the same path */
    bool open_git_config; /* srt's allowGitConfig */
    struct path_rules allow_write, deny_write;
    struct path_rules allow_read, deny_read;
    /* Symlinks on the way to an allowRead entry. They stay in place inside a hidden tree. */
    struct strings kept_links;
};

struct tls_policy {
    bool terminate;
    const char *ca_cert, *ca_key; /* paths; NULL for a throwaway authority */
    struct text_rules exclude;    /* hosts whose TLS is passed through */
    struct strings roots;         /* PEM files that vouch for servers, beside the system's */
};

struct net_policy {
    /* Host entries as written, already checked with host_entry_parse. */
    struct text_rules allow, ask, deny;
    struct text_rules deny_resolved; /* addresses and ranges that names must not lead to */
    const struct origin *strict;     /* the setting that refuses unlisted hosts, or NULL */
    struct path_rules unix_sockets;
    bool all_unix_sockets;
    bool local_binding;
    uint16_t http_proxy_port, socks_proxy_port;
    struct tls_policy tls;
    const char *ask_program; /* answers for unlisted hosts in place of the terminal, or NULL */
    unsigned ask_seconds;
};

/* A variable or a file that the command sees only as a stand-in. */
struct mask_rule {
    const char *variable, *path; /* one is NULL; the path is canonical */
    struct text_rules hosts;     /* where the real value is put back */
    const char *extract;         /* a pattern whose first group is the secret, or NULL */
    struct strings claims;       /* of a JWT; none masks the whole token */
    bool jwt, duplicates;
    enum {
        NO_MATCH_WARN,
        NO_MATCH_DENY,
        NO_MATCH_ERROR,
    } on_no_match;
    struct origin origin;
};

struct mask_rules VEC(struct mask_rule);

/* The names of masked variables that sign AWS requests together. `token` may be NULL. */
struct aws_pair {
    const char *key_id, *secret, *token;
};

/* The forms of AWS signature that cannot be made again. */
enum sigv4_form {
    SIGV4_STREAMING,
    SIGV4_PRESIGNED,
    SIGV4_ASYMMETRIC,
    SIGV4_FORMS,
};

struct stand_in {
    const char *path, *text;
};

struct credential_policy {
    struct path_rules files;    /* listed by name, denied or masked; the log is kept free of them */
    struct text_rules deny_env; /* denied files are in file_policy.deny_read */
    struct mask_rules masks;
    struct VEC(struct stand_in) stand_ins; /* for masked files; only a run has them */
    bool plaintext_inject;
    struct VEC(struct aws_pair) aws_pairs;
    bool sigv4_passes[SIGV4_FORMS]; /* forwarded as it is, rather than refused */
};

/* One of permissions.allow, ask and deny, as far as it concerns shell lines. */
struct permission_rules {
    struct text_rules bash; /* what is inside Bash(...); "*" for the bare rule */
    struct path_rules read, edit;
};

struct command_policy {
    struct permission_rules allow, ask, deny;
    struct text_rules excluded;
    struct strings working_dirs; /* the project, then the additional directories */
    bool auto_allow;
    bool strict;              /* allowUnsandboxedCommands is false */
    bool read_block;          /* blockReadsOutsideWorkingDirectories */
    bool read_block_enforced; /* and the file policy carries it out */
    const char *exclusion_owner;
};

/* Hides the reports that contain `report`, for lines that contain `command` ("*": all). */
struct ignore_rule {
    const char *command, *report;
    struct origin origin;
};

struct ignore_rules VEC(struct ignore_rule);

struct policy {
    struct places places;
    enum mode mode;
    struct file_policy files;
    struct net_policy net;
    struct credential_policy credentials;
    struct command_policy commands;
    struct ignore_rules ignore;
    bool admin_required;
    bool fail_if_unavailable;
    bool weaker_nested;
    bool user_namespaces; /* the command may make its own */
    bool audit_syslog;
    bool agents_terminal; /* a model may be typing on it, so nothing is asked there */
};
