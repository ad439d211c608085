#include "proxy/resolver.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "proxy/hosts_file.h"
#include "proxy/task.h"

#define CARES_NO_DEPRECATED /* the calls that old and new releases share */
#include <ares.h>
#include <errno.h>
#include <event2/event.h>
#include <sys/queue.h>

enum {
    CACHE_SECONDS_MAX = 30,
    TICK_MS = 100,
};

/* In flight, or cached. Everyone who wants the name meanwhile shares it. */
struct lookup {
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
    struct search_list search;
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

static void read_search_list(struct arena *arena, struct resolver *resolver)
{
    struct ares_options options = { 0 };
    int mask;
    if (ares_save_options(resolver->channel, &options, &mask) != ARES_SUCCESS)
        return;
    resolver->search.ndots = (size_t)options.ndots;
    for (int i = 0; i < options.ndomains; i++) {
        struct host domain;
        if (host_parse(options.domains[i], strlen(options.domains[i]), &domain))
            vec_push(arena, &resolver->search.domains, arena_printf(arena, ".%s", domain.text));
    }
    ares_destroy_options(&options);
}

int resolver_init(struct proxy *proxy, struct err *err)
{
    struct resolver *resolver = proxy->resolver = arena_new(&proxy->arena, struct resolver);
    struct ares_options options = {
        .lookups = "b", /* name servers only: the proxy cannot open /etc/hosts later */
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = resolver,
    };
    int status = ares_library_init(ARES_LIB_INIT_ALL);
    if (status == ARES_SUCCESS)
        status = ares_init_options(&resolver->channel, &options,
                                   ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS)
        return err_set(err, EINVAL, "read /etc/resolv.conf: %s", ares_strerror(status));
    read_search_list(&proxy->arena, resolver);
    return 0;
}

const struct search_list *resolver_search_list(const struct resolver *resolver)
{
    return &resolver->search;
}

static void add(struct addresses *addresses, struct address address)
{
    if (addresses->len < ADDRESSES_MAX)
        addresses->items[addresses->len++] = address;
}

static void on_answer(void *argument, int status, int timeouts, struct ares_addrinfo *answer)
{
    (void)timeouts;
    struct lookup *lookup = argument;
    int seconds = status == ARES_SUCCESS ? CACHE_SECONDS_MAX : 0;
    for (struct ares_addrinfo_node *node = answer ? answer->nodes : NULL; node;
         node = node->ai_next) {
        add(&lookup->addresses, address_from_socket(node->ai_addr, NULL));
        seconds = node->ai_ttl < seconds ? node->ai_ttl : seconds;
    }
    if (answer)
        ares_freeaddrinfo(answer);
    lookup->status = status;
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

/* c-ares notices its own timeouts only when it is called. */
static void keep_time(void *argument)
{
    while (task_poll(NULL, 0, TICK_MS) == 0)
        on_socket(-1, 0, argument);
}

static int ask_servers(struct resolver *resolver, const struct host *host, struct addresses *out,
                       struct err *err)
{
    struct lookup *lookup = find_lookup(resolver, host);
    if (!lookup) {
        lookup = mem_alloc(sizeof *lookup);
        lookup->host = *host;
        LIST_INSERT_HEAD(&resolver->lookups, lookup, link);
        struct ares_addrinfo_hints hints = { .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM };
        ares_getaddrinfo(resolver->channel, host->text, NULL, &hints, on_answer, lookup);
    }
    if (!lookup->expires) {
        AUTO_TASK struct task *clock = task_start(keep_time, resolver);
        lookup->users++;
        task_wait_bell(&lookup->done);
        lookup->users--;
    }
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
    return out->len > 0 ? 0 : ask_servers(proxy->resolver, host, out, err);
}
