#include "proxy/tell.h"

#include "base/mem.h"
#include "base/text.h"
#include "ipc/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    NOTICES_MAX = 10
};

struct target_text tell_target(const struct target *target)
{
    struct target_text out;
    host_port_format(&target->host, target->port, out.text);
    return out;
}

int tell_denial(struct proxy *proxy, const struct denial *denial, enum blame blame,
                struct failure *failure)
{
    message_send_denial(proxy->control, denial);
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, denial->source[0] ? "see \"%.400s\" in %s" : "%s%s", denial->rule,
               denial->source);
    if (proxy->config.policy.hosts_advice && blame == BLAME_HOST_LISTS)
        buf_printf(&text, "; %s", proxy->config.policy.hosts_advice);
    else if (denial->fix[0])
        buf_printf(&text, "; to allow: %s", denial->fix);
    return fail(failure, blame, EACCES, "the sandbox's policy refuses %s: %s", denial->target,
                text.data);
}

int tell_refused(struct proxy *proxy, const struct target *target, const struct decision *decision,
                 struct failure *failure)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct denial denial = denial_for_host(&arena, &proxy->config.policy.places, &target->host,
                                           target->port, decision);
    return tell_denial(proxy, &denial, BLAME_HOST_LISTS, failure);
}

int tell_refused_address(struct proxy *proxy, const struct target *target,
                         const struct address *address, const struct decision *decision,
                         struct failure *failure)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct target literal = { host_from_address(address), target->port };
    struct decision worded = *decision;
    worded.reason = arena_printf(&arena, "resolves to %s, %s", literal.host.text, decision->reason);
    struct target_text name = tell_target(target);
    struct denial denial =
        denial_describe(&arena, &proxy->config.policy.places, "connect", name.text, &worded,
                        "domain", tell_target(&literal).text);
    return tell_denial(proxy, &denial, BLAME_GUARD, failure);
}

int tell_guarded(struct proxy *proxy, const struct target *target, const char *reason,
                 const char *fix, struct failure *failure)
{
    struct target_text name = tell_target(target);
    return tell_denial(proxy, &(struct denial){ "connect", name.text, reason, "", fix, .count = 1 },
                       BLAME_GUARD, failure);
}

void tell_reached(struct proxy *proxy, const struct target *target)
{
    struct target_text name = tell_target(target);
    uint64_t hash = text_hash(name.text, strlen(name.text));
    uint64_t *told = &proxy->reached[hash % COUNT(proxy->reached)];
    if (*told != hash || proxy->config.repeats_hosts)
        message_send(proxy->control, &(struct message){ MSG_REACHED, .text = name.text });
    *told = hash;
}

void tell_notice(struct proxy *proxy, const char *fmt, ...)
{
    char text[sizeof(struct err)];
    va_list args;
    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    if (strings_have(&proxy->told, text) || proxy->told.len == NOTICES_MAX)
        return;
    vec_push(&proxy->arena, &proxy->told, arena_strdup(&proxy->arena, text));
    message_send(proxy->control, &(struct message){ MSG_REMARK, .text = text });
}
