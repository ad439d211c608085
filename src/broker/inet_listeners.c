#include "broker/inet_listeners.h"

#include "base/fd.h"
#include "base/mem.h"
#include "broker/own_sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define BLANKS " \t\r\n"

enum {
    V4_AT = 12, /* where a mapped address keeps its IPv4 bytes */
    COLUMN_LOCAL = 1,
    COLUMN_STATE = 3,
    COLUMN_INODE = 9,
};

static bool is_unspecified(const struct address *address)
{
    static const uint8_t zero[16];
    size_t at = address_is_v4(address) ? V4_AT : 0;
    return memcmp(address->bytes + at, zero, sizeof zero - at) == 0;
}

/* In a network namespace every listener is the sandbox's, and one shows by being in the way. */
static bool is_taken(const struct address *address, uint16_t port)
{
    struct sockaddr_in v4 = { AF_INET, .sin_port = htons(port) };
    struct sockaddr_in6 v6 = { AF_INET6, .sin6_port = htons(port) };
    memcpy(&v4.sin_addr, address->bytes + V4_AT, sizeof v4.sin_addr);
    memcpy(&v6.sin6_addr, address->bytes, sizeof v6.sin6_addr);
    bool is_v4 = address_is_v4(address);
    AUTO_FD int probe = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    int result = is_v4 ? bind(probe, (struct sockaddr *)&v4, sizeof v4)
                       : bind(probe, (struct sockaddr *)&v6, sizeof v6);
    return result < 0 && errno == EADDRINUSE;
}

/* "0100007F:1F90": 32-bit words as the machine holds them, then the port. */
static uint16_t parse_endpoint(const char *text, struct address *address)
{
    uint32_t words[4] = { 0 };
    size_t count = 0;
    for (; count < COUNT(words) && strcspn(text, ":") >= 8; count++, text += 8) {
        char digits[9] = "";
        words[count] = (uint32_t)strtoul(memcpy(digits, text, 8), NULL, 16);
    }
    if (count == 1)
        *address = address_from_v4((const uint8_t *)words);
    else
        memcpy(address->bytes, words, sizeof address->bytes);
    return *text ? (uint16_t)strtoul(text + 1, NULL, 16) : 0;
}

struct tally {
    unsigned own, foreign;
};

static void count_listeners(struct broker *broker, const char *table, const struct address *address,
                            uint16_t port, struct tally *tally)
{
    FILE *file = fopen(table, "re");
    char line[256];
    bool has_heading = file && fgets(line, sizeof line, file);
    while (has_heading && fgets(line, sizeof line, file)) {
        char *columns[COLUMN_INODE + 1], *rest = NULL;
        for (size_t i = 0; i < COUNT(columns); i++)
            columns[i] = strtok_r(i ? NULL : line, " ", &rest);
        /* Listeners come first. */
        if (!columns[COLUMN_INODE] || strtoul(columns[COLUMN_STATE], NULL, 16) != TCP_LISTEN)
            break;
        struct address bound;
        if (parse_endpoint(columns[COLUMN_LOCAL], &bound) != port)
            continue;
        bool covers = is_unspecified(&bound) ? !address_is_v4(&bound) || address_is_v4(address)
                                             : address_equal(&bound, address);
        ino_t inode = strtoull(columns[COLUMN_INODE], NULL, 10);
        if (covers)
            ++*(own_sockets_has(broker, socket_key_of_listener(inode)) ? &tally->own
                                                                       : &tally->foreign);
    }
    if (file)
        fclose(file);
}

/* What /etc/hosts gives for the machine's name. */
struct inet_listeners VEC(struct address);

static struct inet_listeners *read_machine_addresses(struct arena *arena)
{
    struct inet_listeners *found = arena_new(arena, struct inet_listeners);
    struct utsname system;
    FILE *file = uname(&system) == 0 ? fopen("/etc/hosts", "re") : NULL;
    for (char line[1024], *rest; file && fgets(line, sizeof line, file);) {
        line[strcspn(line, "#")] = '\0';
        const char *word = strtok_r(line, BLANKS, &rest);
        struct address listed;
        if (word && address_parse(word, &listed))
            while ((word = strtok_r(NULL, BLANKS, &rest)))
                if (strcasecmp(word, system.nodename) == 0)
                    vec_push(arena, found, listed);
    }
    if (file)
        fclose(file);
    return found;
}

/* Programs reach their own servers by the machine's name, which may stand for any address. */
static bool is_this_machine(struct broker *broker, const struct address *address)
{
    if (!broker->inet_listeners)
        broker->inet_listeners = read_machine_addresses(&broker->arena);
    vec_each (listed, broker->inet_listeners)
        if (address_equal(listed, address))
            return true;
    return false;
}

bool inet_listeners_has(const struct call *call, const struct address *address, uint16_t port)
{
    struct address target = *address;
    if (is_unspecified(address))
        target = address_loopbacks[!address_is_v4(address)];
    if (!call_has(call, TRAIT_HOST_VIEW))
        return (address_is_loopback(address) || is_this_machine(call->broker, address)) &&
               is_taken(&target, port);
    if (!address_is_loopback(address) || own_sockets_is_empty(call->broker))
        return false;
    struct tally tally = { 0 };
    count_listeners(call->broker, "/proc/self/net/tcp", &target, port, &tally);
    count_listeners(call->broker, "/proc/self/net/tcp6", &target, port, &tally);
    return tally.own > 0 && tally.foreign == 0;
}
