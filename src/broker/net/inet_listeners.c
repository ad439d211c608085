#include "broker/net/inet_listeners.h"

#include "base/fd.h"
#include "base/mem.h"
#include "broker/net/own_sockets.h"
#include "ipc/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define BLANKS " \t\r\n"

enum {
    V4_AT = 12, /* where a mapped address keeps its IPv4 bytes */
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

struct tally {
    struct broker *broker;
    struct address address;
    unsigned own, foreign;
};

static void count_listener(void *context, const struct listener *listener)
{
    struct tally *tally = context;
    const struct address *bound = &listener->address;
    bool covers = is_unspecified(bound) ? !address_is_v4(bound) || address_is_v4(&tally->address)
                                        : address_equal(bound, &tally->address);
    if (!covers)
        return;
    if (own_sockets_has(tally->broker, socket_key_of_listener(listener->inode)))
        tally->own++;
    else
        tally->foreign++;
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
    return vec_find(listed, broker->inet_listeners, address_equal(listed, address));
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
    struct tally tally = { .broker = call->broker, .address = target };
    AUTO_FD int diag = listeners_open();
    return listeners_list(diag, port, count_listener, &tally) && tally.own > 0 &&
           tally.foreign == 0;
}
