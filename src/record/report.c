#include "record/report.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum {
    NOTICES_MAX = 50,
    HOSTS_MAX = 256,
    LEARNED_MAX = 256,
    LISTED_MAX = 10,
    TARGET_COLUMN_MAX = 40, /* a longer target does not push the others' reasons out */
};

uint64_t report_new_id(void)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_INSECURE) < 0)
        random = ((uint64_t)time(NULL) << 22 | (uint64_t)getpid()) * UINT64_C(0x9e3779b97f4a7c15);
    return random >> 16 ? random >> 16 : 1;
}

static bool is_ignored(const struct report *report, const struct policy *policy,
                       const struct denial *denial)
{
    AUTO_BUF struct buf text = { 0 };
    vec_each (rule, &policy->ignore) {
        if (!text_is(rule->command, "*") && !strstr(report->line, rule->command))
            continue;
        if (text.len == 0) {
            buf_printf(&text, "%s %s\n", denial->operation, denial->target);
            path_abbreviate(&text, denial->target, NULL, policy->places.home);
        }
        if (strstr(text.data, rule->report))
            return true;
    }
    return false;
}

void report_denial(struct report *report, const struct policy *policy, const struct denial *denial)
{
    if (is_ignored(report, policy, denial))
        return;
    for (struct report *each = report; each; each = each->part) {
        size_t known = each->denials.list.len;
        denials_add(each->arena, &each->denials, denial);
        report->news += each->denials.list.len - known;
    }
}

void report_host(struct report *report, const char *host)
{
    for (struct report *each = report; each; each = each->part) {
        if (strings_have(&each->hosts, host))
            continue;
        if (each->hosts.len == HOSTS_MAX) {
            each->unlisted_hosts++;
            continue;
        }
        vec_push(each->arena, &each->hosts, arena_strdup(each->arena, host));
        report->news++;
    }
}

void report_learned(struct report *report, const char *kind, const char *value)
{
    AUTO_BUF struct buf grant = { 0 };
    buf_printf(&grant, "%s=%s", kind, value);
    if (strings_have(&report->learned, grant.data))
        return;
    if (report->learned.len == LEARNED_MAX) {
        report_notice(report, "only the first %d things that were let through are recorded",
                      LEARNED_MAX);
        return;
    }
    vec_push(report->arena, &report->learned, arena_strdup(report->arena, grant.data));
    report->news++;
}

void report_notice(struct report *report, const char *fmt, ...)
{
    AUTO_MEM char *text = mem_format(fmt);
    if (strings_have(&report->notices, text))
        return;
    if (report->notices.len <= NOTICES_MAX)
        vec_push(report->arena, &report->notices,
                 report->notices.len < NOTICES_MAX ? arena_strdup(report->arena, text)
                                                   : "further notices are left out");
}

static json_t *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

void report_add_identity(json_t *record, const struct report *report)
{
    if (responses_total(&report->responses) > 0)
        json_object_set_new(record, "questions", responses_json(&report->responses));
    const struct changed *changed = &report->changed;
    json_t *counts = json_null(), *kept = json_null();
    if (changed->is_known) {
        counts = json_pack("{sI sI sI}", "created", (json_int_t)changed->created, "modified",
                           (json_int_t)changed->modified, "removed", (json_int_t)changed->removed);
        kept = json_boolean(!changed->has_losses);
    }
    json_object_set_new(record, "id",
                        json_sprintf("%012" PRIx64, report->id ? report->id : report_new_id()));
    json_object_set_new(record, "session", json_text(report->session));
    json_object_set_new(record, "changed", counts);
    json_object_set_new(record, "kept", kept);
    if (report->parent)
        json_object_set_new(record, "parent", json_sprintf("%012" PRIx64, report->parent));
    if (report->is_background)
        json_object_set_new(record, "background", json_true());
    if (report->calls)
        json_object_set_new(record, "calls", json_integer((json_int_t)report->calls));
    if (report->unlisted_hosts)
        json_object_set_new(record, "unlisted_hosts",
                            json_integer((json_int_t)report->unlisted_hosts));
}

json_t *report_json(const struct report *report)
{
    json_t *denials = json_array();
    vec_each (denial, &report->denials.list)
        json_array_append_new(
            denials, json_pack("{so so sI so so so}", "operation", json_text(denial->operation),
                               "target", json_text(denial->target), "count",
                               (json_int_t)denial->count, "rule", json_text(denial->rule), "source",
                               text_or_null(denial->source), "fix", text_or_null(denial->fix)));
    json_t *record =
        json_pack("{so so so so so si so sI so}", "line", json_text(report->line), "placement",
                  json_text(report->placement), "isolation", json_text(report->isolation),
                  "boundary", json_text(report->boundary), "image", json_text(report->image),
                  "status", report->status, "denials", denials, "unlisted_denials",
                  (json_int_t)report->denials.unlisted, "notices", json_texts(&report->notices));
    json_object_set_new(record, "hosts", json_texts(&report->hosts));
    if (report->is_learning)
        json_object_set_new(record, "learned", json_texts(&report->learned));
    report_add_identity(record, report);
    json_object_set_new(record, "finished", json_true());
    return record;
}

static void show_target(struct buf *out, const struct denial *denial, const struct places *places)
{
    AUTO_BUF struct buf target = { 0 };
    path_abbreviate(&target, denial->target, places->project, places->home);
    text_escape(out, buf_str(&target));
    if (denial->count > 1)
        buf_printf(out, " (%" PRIu64 " times)", denial->count);
}

static void show_reason(struct buf *out, const struct denial *denial)
{
    bool from_file = denial->source_kind >= SOURCE_SETTINGS;
    buf_puts(out, from_file ? "denied by \"" : "");
    text_escape(out, denial->rule);
    if (from_file) {
        buf_puts(out, "\" in ");
        text_escape(out, denial->source);
    }
}

static void show_fix(struct buf *out, const struct denial *denial, const struct denial *following,
                     const struct places *places)
{
    /* The reason already names a rule's file, and one fix can serve a run of denials. */
    if (!*denial->fix || denial->fix_kind == FIX_REMOVE_RULE ||
        (following && text_is(following->fix, denial->fix)))
        return;
    buf_printf(out, "%11s%s", "", denial_has_command(denial) ? "to allow: " : "");
    text_escape(out, denial->fix);
    /* It may be pasted into a terminal that is somewhere else. */
    if (denial->fix_kind >= FIX_ADVICE_OR_COMMAND && !denial->fix_names_file) {
        buf_puts(out, " --project ");
        text_shell_quote(out, places->project);
    }
    buf_putc(out, '\n');
}

static void show_denials(struct buf *out, const struct denials *denials,
                         const struct places *places)
{
    size_t total = denials->list.len, listed = total < LISTED_MAX ? total : LISTED_MAX, width = 0;
    struct buf targets[LISTED_MAX] = { 0 };
    for (size_t i = 0; i < listed; i++) {
        show_target(&targets[i], &denials->list.items[i], places);
        if (targets[i].len > width && targets[i].len <= TARGET_COLUMN_MAX)
            width = targets[i].len;
    }

    const char *over = denials->unlisted ? "over " : "";
    buf_printf(out, "cordon: blocked %s%zu thing%s\n", over, total, total == 1 ? "" : "s");
    for (size_t i = 0; i < listed; i++) {
        const struct denial *denial = &denials->list.items[i];
        AUTO_BUF struct buf operation = { 0 };
        text_escape(&operation, denial->operation);
        buf_printf(out, "  %-8s %-*s   ", buf_str(&operation), (int)width, buf_str(&targets[i]));
        show_reason(out, denial);
        buf_putc(out, '\n');
        show_fix(out, denial, i + 1 < listed ? denial + 1 : NULL, places);
        buf_free(&targets[i]);
    }
    if (total > listed)
        buf_printf(out, "  and %s%zu more; --report FILE lists them\n", over, total - listed);
}

void report_text(struct buf *out, const struct report *report, const struct places *places)
{
    if (report->denials.list.len > 0)
        show_denials(out, &report->denials, places);
    vec_each (notice, &report->notices) {
        buf_puts(out, "cordon: ");
        text_escape(out, *notice);
        buf_putc(out, '\n');
    }
    if (report->used.breach.happened)
        breach_text(out, places, &report->used.breach);
}
