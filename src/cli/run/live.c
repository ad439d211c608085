#include "cli/run/live.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"

#include <signal.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 5000,
    PAUSE_US = 10000,
    NAMED_MAX = 5,
    LINE_SHOWN_MAX = 60,
};

struct live_runs live_list(struct arena *arena, const struct places *places)
{
    struct live_runs runs = { 0 };
    struct begun_runs begun = running_list(arena, places);
    vec_each (each, &begun) {
        struct live_run run = { .pid = each->pid, .where = each->where };
        if (each->is_alive && history_parse(arena, each->json, &run.record) &&
            (!*run.record.parent || run.record.is_background))
            vec_push(arena, &runs, run);
    }
    return runs;
}

const char *live_name(const struct live_run *run)
{
    return *run->record.session ? run->record.session : run->record.id;
}

void live_steer(const struct live_run *run, enum steer steer)
{
    if (run->pid > 0)
        sigqueue(run->pid, SANDBOX_STEER_SIGNAL, (union sigval){ .sival_int = (int)steer });
}

static bool is_concerned(const struct live_run *run, const char *project)
{
    return !run->record.is_on_host_alone && (!project || path_below(run->record.project, project));
}

/* A run that is still setting up misses the signal, so it is sent again. */
static struct live_runs steer_all(struct arena *arena, const struct places *places,
                                  const char *project)
{
    int64_t saved = clock_real_ns(), deadline = clock_ms() + PATIENCE_MS;
    for (;; usleep(PAUSE_US)) {
        struct live_runs runs = live_list(arena, places);
        bool is_awaited = false;
        vec_each (run, &runs) {
            if (run->where.looked >= saved || !is_concerned(run, project))
                continue;
            run->where.steers = false;
            is_awaited |= run->pid > 0;
            live_steer(run, STEER_READ_SETTINGS);
        }
        if (!is_awaited || clock_ms() > deadline)
            return runs;
    }
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void live_tell_change(const struct places *places, const char *project, enum live_effect effect,
                      bool is_quiet)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct live_runs runs = steer_all(&arena, places, project);
    size_t steered = 0, left = 0;
    if (is_quiet)
        return;
    vec_each (run, &runs) {
        if (!is_concerned(run, project))
            continue;
        if (effect != LIVE_WAITS && run->where.steers)
            steered++;
        else if (left++ < NAMED_MAX)
            text_warn(
                "this will not apply to `%.*s` (%s), which is running, until it is started again",
                LINE_SHOWN_MAX, run->record.line, live_name(run));
    }
    if (left > NAMED_MAX)
        text_warn("nor to %zu more; see cordon session list", left - NAMED_MAX);
    if (left > 0)
        text_warn("an agent that has cordon's hook gets it with its next tool call");
    if (steered > 0)
        text_warn("this applies at once to the %zu running command%s%s", steered, plural(steered),
                  effect == LIVE_NEEDS_TERMINATION
                      ? ". One that began without reading HTTPS finds the whole host closed, until "
                        "it is started again"
                      : "");
}
