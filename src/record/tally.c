#include "record/tally.h"

#include "base/path.h"
#include "base/text.h"
#include "record/json.h"

enum {
    MEMBERS_MIN = 3 /* this many blocked names make their directory the better advice */
};

static size_t find_cause(struct tally *tally, const char *key, const struct denial *denial)
{
    const json_t *known = json_object_get(tally->index, key);
    if (known)
        return (size_t)json_integer_value(known);
    struct cause cause = { .denial = denial_copy(tally->arena, denial) };
    cause.denial.count = 0;
    vec_push(tally->arena, &tally->causes, cause);
    json_object_set_new_nocheck(tally->index, key, json_integer((json_int_t)tally->causes.len - 1));
    return tally->causes.len - 1;
}

/* Only well inside a home directory or a top-level one: nobody should be told to open ~/.config. */
static size_t find_directory(struct tally *tally, const struct denial *denial)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *parent = path_parent(&arena, denial->target);
    const char *in_home = path_below(parent, tally->home);
    if (denial->fix_kind != FIX_GRANT_WRITE || path_depth(parent) < 2 ||
        (in_home && (!*in_home || *in_home == '.')))
        return 0;
    struct denial wider = { 0 };
    if (!json_object_get(tally->index, parent)) /* wording it looks at the disk */
        wider = denial_for_ungranted(&arena, &(struct places){ .home = tally->home }, parent);
    wider.rule = denial->rule;
    size_t index = find_cause(tally, parent, &wider);
    tally->causes.items[index].members++;
    return index + 1;
}

static void count_denial(struct tally *tally, size_t index, const struct denial *denial)
{
    struct cause *cause = &tally->causes.items[index];
    cause->denial.count += denial->count;
    cause->commands += cause->last_run != tally->runs;
    cause->last_run = tally->runs;
}

static void add_denial(struct tally *tally, const struct denial *denial)
{
    AUTO_BUF struct buf key = { 0 };
    buf_printf(&key, "%s %s", denial->operation,
               denial_has_command(denial) ? denial->fix : denial->target);
    size_t known = tally->causes.len, index = find_cause(tally, key.data, denial);
    size_t directory =
        index == known ? find_directory(tally, denial) : tally->causes.items[index].directory;
    tally->causes.items[index].directory = directory;
    count_denial(tally, index, denial);
    if (directory)
        count_denial(tally, directory - 1, denial);
}

/* An agent's own prompt leaves two records for a yes, the question and the run, and one for a
 * no. */
static struct counts count_retry(struct tally *tally, const struct past_run *run)
{
    if (run->approval == APPROVAL_PENDING) {
        json_object_set_new_nocheck(tally->pending, run->line, json_true());
        return (struct counts){ .retries_asked = 1 };
    }
    bool given = run->approval == APPROVAL_GIVEN;
    bool counted = given && json_object_del(tally->pending, run->line) == 0;
    return (struct counts){
        .retries_asked = (given && !counted) || run->approval == APPROVAL_DECLINED,
        .retries_approved = given,
    };
}

struct counts tally_add(struct tally *tally, const struct past_run *run)
{
    if (tally->runs++ == 0) {
        tally->index = json_object();
        tally->pending = json_object();
    }
    vec_each (denial, &run->denials)
        add_denial(tally, denial);
    struct counts counts = run->is_retry ? count_retry(tally, run) : (struct counts){ 0 };
    counts.commands = run->approval != APPROVAL_PENDING && history_is_command(run);
    counts.hit_boundary = run->denials.len > 0 && history_is_command(run);
    return counts;
}

static int most_commands_first(const void *a, const void *b)
{
    const struct cause *x = a, *y = b;
    if (x->commands != y->commands)
        return x->commands > y->commands ? -1 : 1;
    return strcmp(x->denial.target, y->denial.target);
}

struct causes tally_finish(struct tally *tally)
{
    struct causes kept = { 0 };
    vec_each (cause, &tally->causes) {
        bool merged =
            cause->directory && tally->causes.items[cause->directory - 1].members >= MEMBERS_MIN;
        if (cause->members ? cause->members >= MEMBERS_MIN : !merged)
            vec_push(tally->arena, &kept, *cause);
    }
    vec_sort(&kept, most_commands_first);
    json_decref(tally->index);
    json_decref(tally->pending);
    return kept;
}

json_t *cause_json(const struct cause *cause)
{
    const struct denial *denial = &cause->denial;
    return json_pack("{so so sI sI so so}", "operation", json_text(denial->operation), "target",
                     json_text(denial->target), "count", (json_int_t)denial->count, "commands",
                     (json_int_t)cause->commands, "rule", json_text(denial->rule), "fix",
                     json_text(*denial->fix ? denial->fix : NULL));
}
