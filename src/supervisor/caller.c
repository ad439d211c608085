#include "supervisor/caller.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/process.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LISTENING "0A"

enum {
    TABLE_BYTES_MAX = 16 << 20,
    /* The columns of net/tcp. */
    LOCAL_ADDRESS = 1,
    REMOTE_ADDRESS = 2,
    STATE = 3,
    INODE = 9,
};

static unsigned long port_of(const char *address)
{
    const char *colon = strchr(address, ':');
    return colon ? strtoul(colon + 1, NULL, 16) : 0;
}

struct tcp_socket {
    uint64_t inode;
    uint16_t port;
    bool has_peer, listens;
};

struct tcp_sockets VEC(struct tcp_socket);

static void read_table(struct arena *arena, int proc, const char *table, struct tcp_sockets *out)
{
    AUTO_BUF struct buf text = { 0 };
    file_read(proc, table, TABLE_BYTES_MAX, &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *columns[INODE + 1];
        char *place = NULL;
        for (size_t i = 0; i <= INODE; i++)
            columns[i] = strtok_r(i ? NULL : line, " ", &place);
        uint64_t inode = columns[INODE] ? strtoull(columns[INODE], NULL, 10) : 0;
        if (inode)
            vec_push(arena, out,
                     { inode, (uint16_t)port_of(columns[LOCAL_ADDRESS]),
                       port_of(columns[REMOTE_ADDRESS]) != 0, text_is(columns[STATE], LISTENING) });
    }
}

static struct tcp_sockets read_tables(struct arena *arena, int proc, pid_t pid)
{
    struct tcp_sockets sockets = { 0 };
    read_table(arena, proc, arena_printf(arena, "%d/net/tcp", pid), &sockets);
    read_table(arena, proc, arena_printf(arena, "%d/net/tcp6", pid), &sockets);
    return sockets;
}

static uint64_t inode_at(int proc, uint16_t port)
{
    AUTO_ARENA struct arena arena = { 0 };
    /* Process 1 of the command's /proc is in its network. */
    struct tcp_sockets sockets = read_tables(&arena, proc, 1);
    vec_each (socket, &sockets)
        if (socket->port == port && socket->has_peer)
            return socket->inode;
    return 0;
}

static const char *link_at(struct arena *arena, int dir, const char *name)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir, name, target, sizeof target);
    return len < 0 ? NULL : arena_strndup(arena, target, (size_t)len);
}

struct inodes VEC(uint64_t);

static struct inodes sockets_of(struct arena *arena, int proc, pid_t pid)
{
    struct inodes inodes = { 0 };
    AUTO_DIR DIR *fds = dir_open(proc, arena_printf(arena, "%d/fd", pid));
    for (struct dirent *entry; fds && (entry = dir_next(fds));) {
        const char *target = link_at(arena, dirfd(fds), entry->d_name);
        const char *number = target ? text_after(target, "socket:[") : NULL;
        if (number)
            vec_push(arena, &inodes, strtoull(number, NULL, 10));
    }
    return inodes;
}

static bool is_among(uint64_t inode, const struct inodes *inodes)
{
    return vec_find(each, inodes, *each == inode);
}

static bool holds(int proc, const char *pid, uint64_t inode)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct inodes inodes = sockets_of(&arena, proc, (pid_t)strtol(pid, NULL, 10));
    return is_among(inode, &inodes);
}

struct ports caller_listeners(struct arena *arena, int proc, const struct pids *processes)
{
    AUTO_ARENA struct arena own = { 0 };
    struct tcp_sockets sockets = { 0 };
    struct ports ports = { 0 };
    bool has_read = false;
    vec_each (pid, processes) {
        struct inodes inodes = sockets_of(&own, proc, *pid);
        if (inodes.len == 0)
            continue;
        if (!has_read) /* which takes the kernel a walk of every network's connections */
            sockets = read_tables(&own, proc, *pid);
        has_read = true;
        vec_each (socket, &sockets)
            if (socket->listens && is_among(socket->inode, &inodes))
                vec_push(arena, &ports, socket->port);
    }
    return ports;
}

const char *caller_find(struct arena *arena, int proc, uint64_t inode, uint16_t port)
{
    if (!inode)
        inode = inode_at(proc, port);
    const char *own = "";
    process_binary(arena, &own, &(struct err){ 0 });
    AUTO_DIR DIR *processes = inode ? dir_open(proc, ".") : NULL;
    for (struct dirent *entry; processes && (entry = dir_next(processes));) {
        if (!isdigit((unsigned char)entry->d_name[0]) || !holds(proc, entry->d_name, inode))
            continue;
        /* The broker can have a copy. */
        const char *program = link_at(arena, proc, arena_printf(arena, "%s/exe", entry->d_name));
        if (program && !text_is(program, own))
            return program;
    }
    return NULL;
}
