/* message: what cordon's processes say to each other, over SOCK_SEQPACKET pairs.
 *
 * Trust: init and the proxy handle bytes chosen by the command, so a receiver checks every
 * message and treats its text as untrusted. */
#pragma once

#include "record/denial.h"
#include "record/notice.h"

#include <stdint.h>

/* Each comment names the member of struct message that the type uses. */
enum message_type {
    /* supervisor -> init */
    MSG_GO = 1, /* the id maps are written; and again, the command may start */
    MSG_NETNS,  /* fds: the command's network namespace. Or MSG_FAILED comes in its place */
    MSG_SIGNAL, /* signal */
    MSG_MENDER, /* fds: a channel to the mender, which init answers with MSG_MOUNTS */

    /* init <-> mender */
    MSG_MOUNTS, /* fds: the command's mount namespace */
    MSG_IS_OWN, /* text: a hidden path. In the answer, is_own */

    /* init -> supervisor */
    MSG_FAILED,  /* nothing ran. failure; text: why */
    MSG_NETWORK, /* see doors_send */
    MSG_VIEW,    /* fds: the command's /proc, and /dev/shm if any. init_pid: init's number there */
    MSG_STARTED, /* fds: the ends of the command's terminal, if it has one */
    MSG_QUESTIONS, /* fds: a channel for MSG_ASK_FILE */
    MSG_PID_FILE,  /* fds: a pipe to close when done, and pidfds of those that it may name */
    MSG_BLOCKED,   /* blocked and about: see message_blocked */
    MSG_STOPPED,
    MSG_EXITED, /* exit */
    MSG_NOTICE, /* notice; text: its name. See message_notice */

    /* broker -> proxy */
    MSG_CONNECT, /* connect; text: the address; fds: the socket */
    MSG_LENDER,  /* fds: a channel for MSG_SOCKET. It comes before any socket that does not block */
    MSG_LISTENING, /* call */
    /* proxy -> broker */
    MSG_CALL_DONE, /* call */
    /* proxy -> init, and back with the socket, if one could be made, in fds */
    MSG_SOCKET, /* family: AF_INET or AF_INET6 for TCP, AF_NETLINK for listeners_find */

    /* supervisor -> proxy */
    MSG_CONFIG, /* fds: a file from proxy_config_write, and one from vault_write if any.
                 * A later one replaces the host lists */
    MSG_SERVE,  /* see doors_send */
    MSG_ANSWER, /* answer: enum host_answer, to the one open question */
    /* proxy -> supervisor */
    MSG_DENIAL,   /* kinds and denial. The proxy has the words, since it tells its client too */
    MSG_ASK,      /* question and asked */
    MSG_REMARK,   /* text: a line for the run's report */
    MSG_REACHED,  /* text: the HOST:PORT to which a connection was made */
    MSG_RESOLVER, /* and back, with /etc/resolv.conf in fds if it could be opened */

    /* broker -> supervisor, and back */
    MSG_ASK_FILE,    /* access and wanted */
    MSG_FILE_ANSWER, /* granted and opened; fds: a channel to the deputy, if a tree is opened */
    /* broker -> deputy, which answers with MSG_CALL_DONE, and MSG_GO once it holds nothing */
    MSG_CHANGE, /* errand and places; see broker/ask/errands.c */

    /* a stand-in -> the process for a split line's host parts. MSG_SIGNAL and MSG_EXITED follow */
    MSG_PART, /* part; fds: the standard streams, and a channel for those */

    /* supervisor -> cordon-mask, which ends with MSG_GO or MSG_FAILED */
    MSG_MASK,   /* fds: a file from masking_job_write; empty ones for the outcomes and the vault */
    MSG_MASKED, /* the outcomes are written. Only sent if they shape the plan */

    MSG_TYPE_END,
};

enum {
    HELPER_CHANNEL_FD = 3, /* where cordon-proxy and cordon-mask find the supervisor */
    MESSAGE_NUMS = 6,
    MESSAGE_TEXTS = 5,
    MESSAGE_FDS = 8,
    MESSAGE_TEXT_MAX = 4500, /* longer texts are cut */
};

enum file_outcome {
    FILE_NO,
    FILE_NOBODY, /* nor is it worth asking about another path for now */
    FILE_YES,
};

struct message {
    enum message_type type;
    /* Whole words, so that no bytes that a sender chooses are an invalid value. */
    union {
        uint64_t words[MESSAGE_NUMS];
        struct {
            uint64_t number, to_group;
        } signal;
        struct {
            uint64_t error, status, lack;
        } failure;
        struct {
            uint64_t wait_status, lingers; /* whether background processes go on */
            uint64_t cpu_us, peak_bytes;   /* of the processes that init has reaped */
        } exit;
        struct {
            uint64_t id, port, error;
        } call;
        struct {
            uint64_t id, port, blocks, inode;
        } connect;
        struct {
            uint64_t port;
            uint16_t can_last, is_learned; /* what is learned gets no answer */
            uint64_t inode, from_port;     /* of the command's socket; one of them is known */
        } question;
        struct {
            uint64_t writes, is_dir;
        } access;
        struct {
            uint64_t outcome, writes, scope, is_single;
        } granted;
        struct {
            uint64_t umask, at, from;
        } errand;
        struct {
            uint64_t cause, access, entry, during;
            uint8_t liftable, in_present_file;
            uint16_t flaw;
            uint32_t number;
            uint64_t scope;
        } blocked;
        struct {
            uint64_t source, fix;
        } kinds;
        struct {
            uint64_t kind, number;
        } notice;
        uint64_t is_own, init_pid, doors, family, answer, part;
    };
    /* NULL is sent, and arrives, as "". */
    union {
        const char *texts[MESSAGE_TEXTS];
        struct {
            const char *host, *request, *rule;
        } asked;
        struct {
            const char *path, *program;
        } wanted;
        struct {
            const char *entry, *tree;
        } opened;
        struct {
            const char *at, *from, *text;
        } places;
        struct {
            const char *operation, *target, *rule, *source, *fix;
        } denial;
        struct {
            const char *target, *git_line;
            const char *file, *text, *key; /* the rule's; without one, the flaw's remote and name */
        } about;
        const char *text;
    };
    int fds[MESSAGE_FDS];
    size_t fd_count;
};

/* A received message's texts point into this. */
struct message_space {
    char bytes[(MESSAGE_NUMS + 1) * sizeof(uint64_t) +
               (size_t)MESSAGE_TEXTS * (MESSAGE_TEXT_MAX + 1)];
};

int message_pair(int ends[2], struct err *err);

/* Returns 0 or a negative errno; never raises SIGPIPE. The sender keeps its descriptors. */
int message_send(int channel, const struct message *message);
int message_send_denial(int channel, const struct denial *denial);
int message_send_blocked(int channel, const struct blocked *blocked);
int message_send_notice(int channel, struct notice notice);

/* Returns 1, 0 when the other end has closed, or a negative errno (-EBADMSG if malformed).
 * The receiver owns the descriptors; unused ones are -1. */
int message_receive(int channel, struct message *out, struct message_space *space);
/* The same on a channel that carries one type. Another is -EBADMSG, and brings no descriptor. */
int message_expect(int channel, enum message_type type, struct message *out,
                   struct message_space *space);
int message_parse(const char *bytes, size_t len, struct message *out);
void message_close_fds(struct message *message);
/* Closes a descriptor without waiting for the kernel to take down what is behind it. */
void message_abandon(int *fd);

struct denial message_denial(const struct message *message);
/* These return false if it is not one that init could have sent. Its texts stay the message's. */
bool message_blocked(struct arena *arena, const struct message *message, struct blocked *out);
bool message_notice(const struct message *message, struct notice *out);
