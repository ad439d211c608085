#include "supervisor/ticker.h"

#include "base/clock.h"
#include "supervisor/doubles.h"

#include <sys/socket.h>

enum {
    TICK_MS = 1000,
    NEWS_MS = 50, /* a command that ends sooner has its news in its final record */
};

void ticker_start(struct ticker *ticker)
{
    ticker->started = ticker->ticked = clock_ms();
}

void ticker_steer(struct ticker *ticker, bool sure)
{
    const struct sandbox_request *request = ticker->request;
    const struct policy *latest = request->latest ? request->latest(request->context, sure) : NULL;
    struct err err;
    if (!latest || latest == ticker->latest || !ticker->proxy)
        return;
    ticker->latest = latest;
    ticker->steered = ticker->plan->policy;
    struct net_policy *net = &ticker->steered.net;
    net->allow = latest->net.allow;
    net->ask = latest->net.ask;
    net->deny = latest->net.deny;
    net->requests = latest->net.requests;
    net->allow_whole = latest->net.allow_whole;
    net->strict = latest->net.strict;
    if (proxy_link_update(ticker->proxy, &ticker->steered, &err) == 0)
        return;
    report_notice(ticker->report, "the command was ended under old rules: %s", err.text);
    shutdown(ticker->init->channel, SHUT_WR);
}

void ticker_tick(struct ticker *ticker, bool was_asked)
{
    const struct sandbox_request *request = ticker->request;
    if (!request->on_tick)
        return;
    bool is_holder = request->session && plan_namespaces(ticker->plan);
    struct moment moment = {
        .was_asked = was_asked,
        .is_early = clock_ms() < ticker->started + TICK_MS,
        .root = is_holder ? holder_of(ticker->init->session.file) : ticker->first_init,
        .is_holder = is_holder,
        .proc = ticker->census->proc,
        .init = ticker->census->init,
    };
    if (!moment.is_early && !plan_has(ticker->plan, TRAIT_HOST_PROCESSES))
        doubles_keep_ahead(moment.proc, &ticker->host_number);
    ticker_steer(ticker, was_asked);
    request->on_tick(request->context, &moment);
    ticker->ticked = clock_ms();
    ticker->news_told = ticker->report->news;
}

int ticker_timeout(const struct ticker *ticker, bool in_background, int timeout)
{
    bool has_news = ticker->report->news != ticker->news_told;
    if (!ticker->request->on_tick)
        return timeout;
    /* The session's next command may be about to tell it. */
    if (has_news && in_background)
        return 0;
    return clock_timeout_by(ticker->ticked + (has_news ? NEWS_MS : TICK_MS), timeout);
}

void ticker_serve(struct ticker *ticker, bool in_background, bool others_wait)
{
    if (ticker_timeout(ticker, in_background, -1) == 0 &&
        (!others_wait || clock_ms() >= ticker->ticked + NEWS_MS))
        ticker_tick(ticker, false);
}
