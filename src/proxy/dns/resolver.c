#include "proxy/dns/resolver.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "ipc/message.h"
#include "proxy/dns/hosts_file.h"
#include "proxy/task.h"
#include "wire/dns.h"

#define CARES_NO_DEPRECATED /* the calls that old and new releases share */
#include <ares.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <sys/queue.h>
#include <sys/utsname.h>

enum {
    CACHE_SECONDS_MAX = 30,
    TICK_MS = 100,
    OTHER_FAMILY_MS = 50, /* how long one family's addresses wait for the other's (RFC 8305) */
    CONF_BYTES_MAX = 1 << 20,
};

/* In flight, or cached. Everyone who wants the name meanwhile shares it. */
struct lookup {
    struct proxy *proxy;
    struct host host;
    struct addresses addresses;
    int status;
    int64_t expires; /* 0 while in flight */
    unsigned users;
    struct task_bell done;
    LIST_ENTRY(lookup) link;
};

struct resolver {
    ares_channel channel;
    struct buf conf_text;
    struct resolv_conf conf;
    bool awaits_conf;
    struct task_bell changed; /* the configuration has come, or an answer */
    LIST_HEAD(, lookup) lookups;
};

static void on_socket(int fd, short what, void *argument)
{
    struct resolver *resolver = argument;
    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
}

struct socket_search {
    int fd;
    struct event *found;
};

static int find_socket(const struct event_base *base, const struct event *event, void *argument)
{
    (void)base;
    struct socket_search *search = argument;
    if (event_get_fd(event) == search->fd && event_get_callback(event) == on_socket)
        search->found = (struct event *)event;
    return search->found != NULL;
}

static void on_socket_state(void *resolver, ares_socket_t fd, int readable, int writable)
{
    struct socket_search search = { fd, NULL };
    event_base_foreach_event(task_loop(), find_socket, &search);
    if (search.found)
        event_free(search.found);
    if (!readable && !writable)
        return;
    short what = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    struct event *event = event_new(task_loop(), fd, what, on_socket, resolver);
    if (!event || event_add(event, NULL) < 0)
        mem_exhausted();
}

static void take_conf(struct proxy *proxy)
{
    struct resolver *resolver = proxy->resolver;
    struct utsname system = { 0 };
    uname(&system);
    resolver->conf =
        resolv_conf_parse(&proxy->arena, buf_str(&resolver->conf_text), system.nodename);
}

int resolver_init(struct proxy *proxy, struct err *err)
{
    struct resolver *resolver = proxy->resolver = arena_new(&proxy->arena, struct resolver);
    struct ares_options options = {
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = resolver,
    };
    int status = ares_library_init(ARES_LIB_INIT_ALL);
    if (status == ARES_SUCCESS)
        status = ares_init_options(&resolver->channel, &options, ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS)
        return err_set(err, EINVAL, "read /etc/resolv.conf: %s", ares_strerror(status));
    file_read(AT_FDCWD, "/etc/resolv.conf", CONF_BYTES_MAX, &resolver->conf_text);
    take_conf(proxy);
    return 0;
}

void resolver_update(struct proxy *proxy, int file)
{
    struct resolver *resolver = proxy->resolver;
    AUTO_BUF struct buf text = { 0 };
    resolver->awaits_conf = false;
    task_ring(&resolver->changed);
    if (fd_read_all(file, CONF_BYTES_MAX, &text) < 0 ||
        text_is(buf_str(&text), buf_str(&resolver->conf_text)))
        return;
    buf_truncate(&resolver->conf_text, 0);
    buf_puts(&resolver->conf_text, buf_str(&text));
    take_conf(proxy);
    ares_cancel(resolver->channel); /* those who wait will ask the new servers */
    ares_set_servers_csv(resolver->channel, resolver->conf.servers);
    for (struct lookup *it = LIST_FIRST(&resolver->lookups); it; it = LIST_NEXT(it, link))
        if (it->expires)
            it->expires = clock_ms();
}

const struct resolv_conf *resolver_conf(const struct resolver *resolver)
{
    return &resolver->conf;
}

/* The proxy can open no file, so the supervisor does. */
static void request_conf(struct proxy *proxy)
{
    if (!proxy->resolver->awaits_conf)
        proxy->resolver->awaits_conf =
            message_send(proxy->control, &(struct message){ .type = MSG_RESOLVER }) == 0;
}

static void refresh_conf(struct proxy *proxy)
{
    request_conf(proxy);
    task_limit(TICK_MS);
    while (proxy->resolver->awaits_conf && task_wait_bell(&proxy->resolver->changed) == 0)
        continue;
    task_limit(DIAL_MS);
}

/* One question to the servers. Whichever is last of the asker and the answer frees it. */
struct query {
    struct resolver *resolver;
    bool is_done, is_abandoned;
    int status;
    struct buf response;
};

static void query_drop(struct query **query)
{
    (*query)->is_abandoned = true;
    if ((*query)->is_done) {
        buf_free(&(*query)->response);
        free(*query);
    }
}

#define AUTO_QUERY __attribute__((cleanup(query_drop)))

/* NOLINTNEXTLINE(readability-non-const-parameter): c-ares sets the type. */
static void on_answer(void *argument, int status, int timeouts, unsigned char *bytes, int len)
{
    (void)timeouts;
    struct query *query = argument;
    query->is_done = true;
    query->status = status;
    if (bytes)
        buf_add(&query->response, bytes, (size_t)len);
    task_ring(&query->resolver->changed);
    if (query->is_abandoned)
        query_drop(&query);
}

static struct query *query_start(struct resolver *resolver, const char *name, int type)
{
    struct query *query = mem_alloc(sizeof *query);
    query->resolver = resolver;
    ares_query(resolver->channel, name, DNS_CLASS_INTERNET, type, on_answer, query);
    return query;
}

/* c-ares notices its own timeouts only when it is called. A server that is silent may also be one
 * that the machine no longer has. */
static void keep_time(void *argument)
{
    struct proxy *proxy = argument;
    while (task_poll(NULL, 0, TICK_MS) == 0) {
        on_socket(-1, 0, proxy->resolver);
        request_conf(proxy);
    }
}

void resolver_query(struct proxy *proxy, const char *name, int type, struct buf *out)
{
    refresh_conf(proxy);
    AUTO_TASK struct task *clock = task_start(keep_time, proxy);
    AUTO_QUERY struct query *query = query_start(proxy->resolver, name, type);
    while (!query->is_done && task_wait_bell(&proxy->resolver->changed) == 0)
        continue;
    task_limit(0);
    buf_add(out, buf_str(&query->response), query->response.len);
}

static void add(struct addresses *addresses, struct address address)
{
    if (addresses->len < ADDRESSES_MAX)
        addresses->items[addresses->len++] = address;
}

/* Returns for how many seconds the addresses hold. */
static int take_addresses(const struct query *v4, const struct query *v6, struct addresses *out)
{
    struct ares_addrttl fours[ADDRESSES_MAX];
    struct ares_addr6ttl sixes[ADDRESSES_MAX];
    int four_count = ADDRESSES_MAX, six_count = ADDRESSES_MAX, seconds = CACHE_SECONDS_MAX;
    if (ares_parse_a_reply((const unsigned char *)buf_str(&v4->response), (int)v4->response.len,
                           NULL, fours, &four_count) != ARES_SUCCESS)
        four_count = 0;
    if (ares_parse_aaaa_reply((const unsigned char *)buf_str(&v6->response), (int)v6->response.len,
                              NULL, sixes, &six_count) != ARES_SUCCESS)
        six_count = 0;
    out->len = 0;
    for (int i = 0; i < ADDRESSES_MAX; i++) {
        struct address six;
        if (i < four_count) {
            add(out, address_from_v4((const uint8_t *)&fours[i].ipaddr));
            seconds = fours[i].ttl < seconds ? fours[i].ttl : seconds;
        }
        if (i < six_count) {
            memcpy(six.bytes, &sixes[i].ip6addr, sizeof six.bytes);
            add(out, six);
            seconds = sixes[i].ttl < seconds ? sixes[i].ttl : seconds;
        }
    }
    return seconds;
}

/* Some resolvers drop the queries of one family, so neither answer waits long for the other.
 * Returns for how many seconds the addresses hold. */
static int ask_both(struct lookup *lookup, const char *name)
{
    struct resolver *resolver = lookup->proxy->resolver;
    AUTO_QUERY struct query *v4 = query_start(resolver, name, DNS_A);
    AUTO_QUERY struct query *v6 = query_start(resolver, name, DNS_AAAA);
    bool is_hurried = false;
    int seconds;
    do {
        seconds = take_addresses(v4, v6, &lookup->addresses);
        if (!is_hurried && (lookup->addresses.len > 0 || v4->status == ARES_ENOTFOUND)) {
            is_hurried = true;
            task_limit(OTHER_FAMILY_MS);
        }
    } while (!(v4->is_done && v6->is_done) && task_wait_bell(&resolver->changed) == 0);
    if (is_hurried)
        task_limit(DIAL_MS);
    lookup->status = v4->is_done ? v4->status : ARES_ETIMEOUT;
    return lookup->addresses.len > 0 ? seconds : 0;
}

static int search(struct lookup *lookup)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct strings names =
        resolv_conf_candidates(&arena, &lookup->proxy->resolver->conf, lookup->host.text);
    vec_each (name, &names) {
        int seconds = ask_both(lookup, *name);
        if (lookup->addresses.len > 0 || lookup->status == ARES_ETIMEOUT ||
            lookup->status == ARES_ECANCELLED)
            return seconds;
    }
    return 0;
}

static void run_lookup(void *argument)
{
    struct lookup *lookup = argument;
    refresh_conf(lookup->proxy);
    AUTO_TASK struct task *clock = task_start(keep_time, lookup->proxy);
    int seconds;
    do
        seconds = search(lookup);
    while (lookup->addresses.len == 0 && lookup->status == ARES_ECANCELLED);
    lookup->expires = clock_ms() + (seconds > 0 ? seconds * 1000 : 0);
    task_ring(&lookup->done);
}

/* Also frees what has expired. */
static struct lookup *find_lookup(struct resolver *resolver, const struct host *host)
{
    int64_t now = clock_ms();
    for (struct lookup *lookup = LIST_FIRST(&resolver->lookups), *next; lookup; lookup = next) {
        next = LIST_NEXT(lookup, link);
        bool fresh = !lookup->expires || now < lookup->expires;
        if (fresh && text_is(lookup->host.text, host->text))
            return lookup;
        if (!fresh && lookup->users == 0) {
            LIST_REMOVE(lookup, link);
            free(lookup);
        }
    }
    return NULL;
}

static int ask_servers(struct proxy *proxy, const struct host *host, struct addresses *out,
                       struct err *err)
{
    struct lookup *lookup = find_lookup(proxy->resolver, host);
    if (!lookup) {
        lookup = mem_alloc(sizeof *lookup);
        lookup->proxy = proxy;
        lookup->host = *host;
        LIST_INSERT_HEAD(&proxy->resolver->lookups, lookup, link);
        task_detach(run_lookup, lookup);
    }
    lookup->users++;
    while (!lookup->expires && task_wait_bell(&lookup->done) == 0)
        continue;
    lookup->users--;
    *out = lookup->addresses;
    if (out->len > 0)
        return 0;
    int status = !lookup->expires ? ARES_ETIMEOUT : lookup->status ? lookup->status : ARES_ENODATA;
    return err_set(err, EHOSTUNREACH, "look up %s: %s", host->text, ares_strerror(status));
}

int resolver_find(struct proxy *proxy, const struct host *host, struct addresses *out,
                  struct err *err)
{
    out->len = 0;
    if (host->is_address)
        add(out, host->address);
    vec_each (line, proxy->hosts_file)
        if (text_is(line->name, host->text))
            add(out, line->address);
    if (out->len == 0 && host_is_loopback(host)) {
        add(out, address_loopbacks[0]);
        add(out, address_loopbacks[1]);
    }
    return out->len > 0 ? 0 : ask_servers(proxy, host, out, err);
}
