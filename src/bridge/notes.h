/* notes: what the two ends of one line say to each other: cordon-vm, in that line's sandbox, and
 * the process that runs the line in the guest. Both come from one build.
 *
 * Trust: the guest may be hostile, so cordon-vm checks whatever it uses of a note. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>
#include <time.h>

enum note_kind {
    /* From the guest. */
    NOTE_STREAMS, /* with a stream: a request and then standard input one way, records the other */
    NOTE_FILES,   /* with a stream: 9P */
    NOTE_CONNECT, /* `id` of the call, `peer`; `number` if the call does not block. In `bytes`, an
                     int for the guest to have back, and the path of a Unix socket */
    NOTE_ATTACH,  /* with a stream, for the connection that has the ticket `number` */
    NOTE_LISTEN,  /* `id` of the call, `peer` */
    /* From the host. */
    NOTE_CONNECTED, /* `id`; `number` is a ticket, or a negative errno */
    NOTE_LISTENING, /* `id` */
    NOTE_VISITOR,   /* a connection to `peer` waits, with the ticket `number` */
    NOTE_SIGNAL,    /* `number` */
    NOTE_RESIZE,    /* `bytes` is a struct winsize */
    NOTE_BROKEN,    /* nobody reads the output `number` any more */
    /* Both ways: a DNS message in `bytes`, from or for `peer`. */
    NOTE_LOOKUP,
};

union note_peer {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct note {
    uint32_t kind;
    int32_t number;
    uint64_t id;
    union note_peer peer;
    uint32_t len;
    char bytes[1400];
};

/* `stream` may be -1, and stays the sender's. Returns 0 or a negative errno. */
int note_send(int channel, const struct note *note, int stream);
/* Returns false once the channel has closed. `*stream` is the receiver's, or -1. */
bool note_receive(int channel, struct note *note, int *stream);
/* Sends a note with a new stream, and returns this end of it or a negative errno. */
int note_open_stream(int channel, enum note_kind kind);

/* 9P does not say whether a lock is a process's or an open file's, and closing any descriptor
 * looks like an unlock. So before a call of the second kind, the guest unlocks the byte at
 * LOCK_MARKS_START plus one of these, through the same open file. */
#define LOCK_MARKS_START (INT64_MAX - 16)
enum lock_mark {
    MARK_FLOCK = 1,
    MARK_RANGES,  /* F_OFD_SETLK */
    MARK_RELEASE, /* after one of those: the call unlocks the whole file */
};

/* Podman and its runtime insist on these directories, each a parent and a name. The guest mounts
 * its own there, so they seem to exist whether or not the host has them. */
#define CONTAINERS_DIRS                                                                            \
    { "/var/cache", "containers" }, { "/var/lib", "containers" },                                  \
    {                                                                                              \
        "/run", "crun"                                                                             \
    }

enum {
    REQUEST_GROUPS_MAX = 256
};

/* Followed by `size` bytes of strings: the directory, the program, arguments, variables. */
struct request {
    uint64_t size, arguments;
    struct timespec now;
    uint8_t seed[32];
    char hostname[72];

    uid_t uid;
    gid_t gid, groups[REQUEST_GROUPS_MAX];
    int group_count;
    mode_t umask;
    struct rlimit open_files;
    uint64_t ignored_signals;

    unsigned terminal_streams; /* a bit for each standard stream that is the terminal */
    struct termios modes;
    struct winsize window;
    bool has_one_output; /* so the order of what goes to the two is kept */

    struct line_terms {
        bool in_session, shares_usr, publishes;
        /* Whether these stay the host's, where the guest would put its own. */
        bool keeps_run, keeps_shm, keeps_usr_local;
        uint64_t memory, processes; /* 0: no limit */
    } terms;
};

struct line_use {
    uint64_t cpu_ms, peak_memory;
    enum line_end {
        END_BY_ITSELF,
        END_AT_MEMORY_LIMIT,
        END_AT_PROCESS_LIMIT,
        END_OF_GUESTS_MEMORY,
    } end;
};

/* Followed by `len` bytes. */
struct record {
    enum record_kind {
        RECORD_OUTPUT, /* for the standard stream `number` */
        RECORD_STOPPED,
        RECORD_LEFTOVERS, /* their names */
        RECORD_USE,       /* a struct line_use */
        RECORD_EXIT,      /* `number` is the status; there is a byte if processes stay */
    } kind;
    int32_t number;
    uint32_t len;
};

enum {
    RECORD_BYTES_MAX = 1 << 16
};

/* As note_send, for any bytes. */
int stream_send(int channel, const void *bytes, size_t len, int stream);
/* Returns false if the stream ends first. */
bool stream_read(int stream, void *bytes, size_t len);
/* Returns 0 at the end of `from`, or a negative errno. */
int stream_copy(int from, int to);
/* As connect, to the Unix socket that `node` has open, however long its path. */
int stream_connect(int socket, int node);
/* Starts a thread that nobody joins. Returns false if it cannot. */
bool stream_thread(void *(*run)(void *), void *argument);
