/* upstream_url: the spellings of a proxy's address and of NO_PROXY, as curl and Go read them. */
#include "proxy/upstream.h"

#include "base/text.h"
#include "wire/encoding.h"

#include <strings.h>

static const char *basic_login(struct arena *arena, const char *userinfo, size_t len)
{
    AUTO_BUF struct buf login = { 0 }, encoded = { 0 };
    percent_decode(&login, userinfo, len);
    if (!memchr(userinfo, ':', len))
        buf_putc(&login, ':');
    base64_encode(&encoded, login.data, login.len, BASE64_PADDED);
    return arena_printf(arena, "Basic %s", buf_str(&encoded));
}

/* A fault never quotes the URL, which may hold a password. */
struct upstream upstream_parse(struct arena *arena, const char *url)
{
    struct upstream out = { .tls = strncasecmp(url, "https://", 8) == 0 };
    const char *rest = strstr(url, "://");
    if (rest && !out.tls && strncasecmp(url, "http://", 7) != 0)
        return (struct upstream){ .fault = "only http:// and https:// proxies are supported" };
    rest = rest ? rest + 3 : url;

    const char *at = strrchr(rest, '@');
    if (at) {
        out.login = basic_login(arena, rest, (size_t)(at - rest));
        rest = at + 1;
    }
    out.place.port = out.tls ? 443 : 80;
    if (!host_port_parse(rest, strcspn(rest, "/"), &out.place.host, &out.place.port))
        out.fault = "its value is not http://[USER:PASSWORD@]HOST[:PORT]";
    return out;
}

static bool item_covers(const char *item, const struct target *target)
{
    const struct host *host = &target->host;
    struct address_range range;
    if (text_is(item, "*"))
        return true;
    if (address_range_parse(item, &range))
        return host->is_address && address_in_range(&host->address, &range);

    struct host_entry entry = { .kind = HOST_EXACT };
    item += strspn(item, "*.");
    if (!host_port_parse(item, strlen(item), &entry.host, &entry.port))
        return false;
    if (host_entry_matches(&entry, host, target->port))
        return true;
    entry.kind = HOST_SUBDOMAINS;
    return host_entry_matches(&entry, host, target->port);
}

bool upstream_bypassed(const char *no_proxy, const struct target *target)
{
    AUTO_BUF struct buf list = { 0 };
    buf_puts(&list, no_proxy ? no_proxy : "");
    for (char *rest = list.data; rest;)
        if (item_covers(strsep(&rest, ", \t"), target))
            return true;
    return host_is_loopback(&target->host);
}
