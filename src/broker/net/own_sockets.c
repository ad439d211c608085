#include "broker/net/own_sockets.h"

#include "base/fd.h"
#include "base/mem.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KEY_NONE,
    KEY_FILE,
    KEY_NAME,
    KEY_LISTENER,
};

enum {
    SLOTS = 16384,
    LISTING_MAX = 64 << 20,
};

struct slot {
    _Atomic uint32_t socket; /* its inode; 0 if the slot is free */
    struct socket_key key;
};

/* The brokers of a session share it. Slots are taken in turn, and freed once a round. */
struct own_sockets {
    _Atomic uint64_t turns;
    struct slot slots[SLOTS];
};

static struct socket_key make_key(uint8_t kind, const void *bytes, size_t len)
{
    struct socket_key key = { kind, .len = (uint8_t)len };
    memcpy(key.bytes, bytes, len);
    return key;
}

/* The time of birth tells a socket from a later one that is given the same inode. */
struct socket_key socket_key_of_file(int dir, const char *name)
{
    struct statx st;
    if (statx(dir, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st) < 0)
        return (struct socket_key){ .kind = KEY_NONE };
    uint64_t identity[] = { st.stx_dev_major, st.stx_dev_minor, st.stx_ino,
                            (uint64_t)st.stx_btime.tv_sec, st.stx_btime.tv_nsec };
    return make_key(KEY_FILE, identity, sizeof identity);
}

struct socket_key socket_key_of_name(const char *name, size_t len)
{
    return make_key(KEY_NAME, name, len);
}

struct socket_key socket_key_of_listener(ino_t inode)
{
    return make_key(KEY_LISTENER, &inode, sizeof inode);
}

static struct own_sockets *table(struct broker *broker)
{
    int file = broker->config.own_sockets;
    if (broker->own_sockets)
        return broker->own_sockets;
    if (file >= 0 && ftruncate(file, sizeof(struct own_sockets)) < 0)
        return NULL;
    void *mapped = mmap(NULL, sizeof(struct own_sockets), PROT_READ | PROT_WRITE,
                        file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED)
        broker->own_sockets = mapped;
    return broker->own_sockets;
}

static int by_number(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

struct inodes VEC(uint32_t);

/* Every number in the kernel's lists is taken for an inode: one too many only keeps a slot. */
static bool list_open_sockets(const struct call *call, struct inodes *out)
{
    int proc = call->broker->config.proc;
    AUTO_BUF struct buf text = { 0 };
    if (file_read(proc, "self/net/unix", LISTING_MAX, &text) < 0 ||
        file_read(proc, "self/net/tcp", LISTING_MAX, &text) < 0)
        return false;
    file_read(proc, "self/net/tcp6", LISTING_MAX, &text);
    for (const char *at = text.data; (at = memchr(at, ' ', text.len - (size_t)(at - text.data)));)
        if (isdigit((unsigned char)*++at))
            vec_push(call->arena, out, (uint32_t)strtoul(at, NULL, 10));
    if (out->len > 0)
        qsort(out->items, out->len, sizeof *out->items, by_number);
    return out->len > 0;
}

static void forget_closed(const struct call *call, struct own_sockets *own)
{
    /* Another broker may add a socket that is too new to be listed. */
    uint32_t *before = arena_alloc(call->arena, SLOTS * sizeof *before);
    for (size_t i = 0; i < SLOTS; i++)
        before[i] = own->slots[i].socket;
    struct inodes open = { 0 };
    if (!list_open_sockets(call, &open))
        return;
    for (size_t i = 0; i < SLOTS; i++)
        if (!bsearch(&before[i], open.items, open.len, sizeof *open.items, by_number))
            atomic_compare_exchange_strong(&own->slots[i].socket, &before[i], 0);
}

void own_sockets_add(const struct call *call, int socket, struct socket_key key)
{
    struct own_sockets *own = table(call->broker);
    struct stat st;
    if (!own || key.kind == KEY_NONE || fstat(socket, &st) < 0)
        return;
    for (int tries = 0; tries < 2 * SLOTS; tries++) {
        uint64_t turn = own->turns++;
        struct slot *slot = &own->slots[turn % SLOTS];
        if (turn > 0 && slot == own->slots)
            forget_closed(call, own);
        if (atomic_compare_exchange_strong(&slot->socket, &(uint32_t){ 0 }, (uint32_t)st.st_ino)) {
            slot->key = key;
            return;
        }
    }
    call_notice(call, (struct notice){ NOTICE_MANY_SOCKETS, .number = SLOTS });
}

bool own_sockets_has(struct broker *broker, struct socket_key key)
{
    const struct own_sockets *own = table(broker);
    if (!own || key.kind == KEY_NONE)
        return false;
    for (size_t i = 0; i < own->turns && i < SLOTS; i++)
        if (own->slots[i].socket && memcmp(&own->slots[i].key, &key, sizeof key) == 0)
            return true;
    return false;
}

bool own_sockets_is_empty(struct broker *broker)
{
    const struct own_sockets *own = table(broker);
    return !own || own->turns == 0;
}
