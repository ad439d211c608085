#include "proxy/stub.h"

#include "base/mem.h"
#include "base/text.h"
#include "proxy/admit.h"
#include "proxy/names.h"
#include "proxy/resolver.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "wire/dns.h"
#include "wire/reader.h"

#include <sys/utsname.h>

enum {
    PACKET_MAX = 1500,
    PACKETS_A_TURN = 16,
};

struct stub {
    uint64_t refused[64]; /* the hashes of names refused lately */
};

static size_t count_dots(const char *text)
{
    size_t count = 0;
    while (*text)
        count += *text++ == '.';
    return count;
}

/* The name without a search domain that the command's resolver may have put on it. */
static bool find_stem(const struct proxy *proxy, const struct host *name, struct host *stem)
{
    size_t longest = 0;
    vec_each (domain, &resolver_search_list(proxy->resolver)->domains)
        if (text_ends(name->text, *domain) && strlen(*domain) > longest)
            longest = strlen(*domain);
    return longest && host_parse(name->text, strlen(name->text) - longest, stem) &&
           !stem->is_address;
}

static bool is_allowed(const struct proxy *proxy, const struct host *name)
{
    return policy_opens_some_port(&proxy->config.policy, name, VERDICT_ALLOW);
}

static uint64_t *refusal_slot(struct stub *stub, const struct host *name, uint64_t *hash)
{
    *hash = text_hash(name->text, strlen(name->text));
    return &stub->refused[*hash % COUNT(stub->refused)];
}

/* A resolver tries NAME.SEARCH-DOMAIN before a name with few dots, and after one that failed.
 * Nothing here knows which names exist, so an early guess is answered as NAME itself. Returns
 * false for a late one, which is not worth a second report. */
static bool see_through_search(struct proxy *proxy, struct host *name)
{
    struct host stem;
    if (!find_stem(proxy, name, &stem))
        return true;
    size_t dots = count_dots(stem.text);
    bool allowed = is_allowed(proxy, name);
    if (dots >= resolver_search_list(proxy->resolver)->ndots) {
        uint64_t hash, known = *refusal_slot(proxy->stub, &stem, &hash);
        return allowed || known != hash;
    }
    if (is_allowed(proxy, &stem) ? dots > 0 || !allowed : dots > 0 && !allowed)
        *name = stem;
    return true;
}

/* Many programs look their own machine up, to listen there or just to know. */
static bool is_this_machine(const struct proxy *proxy, const struct host *name)
{
    struct utsname system;
    struct host stem;
    return uname(&system) == 0 &&
           (strcasecmp(name->text, system.nodename) == 0 ||
            (find_stem(proxy, name, &stem) && strcasecmp(stem.text, system.nodename) == 0));
}

static enum dns_code look_up(struct proxy *proxy, const struct dns_query *query,
                             struct address *out)
{
    struct target target = { 0 };
    struct host *name = &target.host;
    if (!host_parse(query->name, strlen(query->name), name) || name->is_address)
        return DNS_NO_SUCH_NAME;
    if (host_is_loopback(name)) {
        *out = address_loopbacks[0];
        return DNS_OK;
    }
    if (text_ends(name->text, ".arpa") && query->type != DNS_A && query->type != DNS_AAAA)
        return DNS_NO_SUCH_NAME;
    if (!see_through_search(proxy, name))
        return DNS_NO_SUCH_NAME;

    if (is_this_machine(proxy, name) && !is_allowed(proxy, name)) {
        *out = address_loopbacks[0];
        return DNS_OK;
    }
    if (!admit_lookup(proxy, name)) {
        uint64_t hash, *slot = refusal_slot(proxy->stub, name, &hash);
        *slot = hash;
        struct decision decision = policy_decide_host(&proxy->config.policy, name, 443);
        /* One lookup is two queries. */
        if (query->type != DNS_AAAA)
            tell_refused(proxy, &target, &decision, &(struct failure){ 0 });
        return DNS_NO_SUCH_NAME;
    }
    if (query->type != DNS_A || names_issue(proxy->names, name, out))
        return DNS_OK;
    tell_notice(proxy, "lookups failed past the limit of %d different names", NAMES_MAX);
    return DNS_FAILED;
}

/* Only IPv4 is issued. The real connection uses whichever family the server has. */
static bool answer(struct proxy *proxy, const void *packet, size_t len, struct buf *out)
{
    struct dns_query query;
    struct address address = { 0 };
    int code = dns_parse_query(packet, len, &query);
    if (code < 0)
        return false;
    if (code == DNS_OK)
        code = (int)look_up(proxy, &query, &address);
    dns_write_answer(out, &query, (enum dns_code)code, address.bytes + 12,
                     code == DNS_OK && query.type == DNS_A ? 4 : 0);
    return true;
}

static bool serve_packet(struct proxy *proxy, int fd)
{
    char bytes[PACKET_MAX];
    union socket_address sender;
    union {
        struct cmsghdr align;
        char bytes[2 * CMSG_SPACE(sizeof(struct in6_pktinfo))];
    } arrival;
    struct iovec data = { bytes, sizeof bytes };
    struct msghdr packet = { &sender, sizeof sender, &data, 1, &arrival, sizeof arrival, 0 };
    ssize_t len = recvmsg(fd, &packet, MSG_DONTWAIT);
    AUTO_BUF struct buf reply = { 0 };
    if (len >= 0 && answer(proxy, bytes, (size_t)len, &reply)) {
        /* Handing PKTINFO back makes the reply come from the address that was asked. */
        data = (struct iovec){ reply.data, reply.len };
        sendmsg(fd, &packet, MSG_DONTWAIT);
    }
    return len >= 0;
}

static void on_packet(int fd, short what, void *proxy)
{
    (void)what;
    for (int i = 0; i < PACKETS_A_TURN && serve_packet(proxy, fd); i++)
        continue;
}

void stub_init(struct proxy *proxy, int udp_socket)
{
    proxy->stub = arena_new(&proxy->arena, struct stub);
    if (udp_socket < 0)
        return;
    if (setsockopt(udp_socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){ 1 }, sizeof(int)) < 0)
        setsockopt(udp_socket, IPPROTO_IP, IP_PKTINFO, &(int){ 1 }, sizeof(int));
    task_watch(udp_socket, 0, on_packet, proxy);
}

void stub_serve(struct conn *conn)
{
    struct stream *client = &conn->client;
    for (;;) {
        struct reader r = reader_of(stream_bytes(client), stream_held(client));
        struct reader query = reader_counted(&r, 2);
        if (query.truncated) {
            if (stream_fill(client) < 0)
                return;
            continue;
        }
        AUTO_BUF struct buf reply = { 0 };
        buf_add(&reply, "\0", 2);
        if (!answer(conn->proxy, query.at, query.left, &reply))
            return;
        memcpy(reply.data, &(uint16_t){ htons((uint16_t)(reply.len - 2)) }, 2);
        stream_use(client, 2 + query.left);
        if (stream_write(client, reply.data, reply.len) < 0)
            return;
    }
}
