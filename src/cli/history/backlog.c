#include "cli/history/backlog.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/rules/access.h"
#include "line/bash/parse.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>

/* One line of JSON for each cause that was dismissed. */
#define MARKS "reviewed"
#define MARK "{si sI ss ss ss ss}"

enum {
    MARKS_VERSION = 1,
    MARKS_BYTES_MAX = 64 << 20,
};

struct mark {
    json_int_t time;
    const char *project, *operation, *target, *fix;
};

struct project {
    const char *path;
    struct tally tally;
};

struct reading {
    struct arena *arena;
    const struct period *period;
    struct VEC(struct mark) marks;
    struct VEC(struct project) projects;
};

static void read_marks(struct reading *reading)
{
    struct arena *arena = reading->arena;
    AUTO_BUF struct buf text = { 0 };
    if (file_read(AT_FDCWD, path_join(arena, reading->period->places.state, MARKS), MARKS_BYTES_MAX,
                  &text) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        AUTO_JSON json_t *row = json_loads(line, 0, NULL);
        struct mark mark;
        int version;
        if (json_unpack(row, MARK, "version", &version, "time", &mark.time, "project",
                        &mark.project, "operation", &mark.operation, "target", &mark.target, "fix",
                        &mark.fix) == 0 &&
            version == MARKS_VERSION && mark.time >= reading->period->filter.since)
            vec_push(arena, &reading->marks,
                     { mark.time, arena_strdup(arena, mark.project),
                       arena_strdup(arena, mark.operation), arena_strdup(arena, mark.target),
                       arena_strdup(arena, mark.fix) });
    }
}

static bool is_dismissed(const struct reading *reading, const struct past_run *run,
                         const struct denial *denial)
{
    AUTO_JSON json_t *project = json_text(run->project);
    return vec_find(mark, &reading->marks,
                    run->time <= mark->time && text_is(mark->project, json_string_value(project)) &&
                        text_is(mark->operation, denial->operation) &&
                        (path_below(denial->target, mark->target) ||
                         (denial_has_command(denial) && text_is(mark->fix, denial->fix))));
}

static struct tally *tally_for(struct reading *reading, const char *path)
{
    vec_each (project, &reading->projects)
        if (text_is(project->path, path))
            return &project->tally;
    vec_push(reading->arena, &reading->projects,
             { arena_strdup(reading->arena, path),
               { .arena = reading->arena, .home = reading->period->places.home } });
    return &reading->projects.items[reading->projects.len - 1].tally;
}

static void add_run(void *context, const struct past_run *run)
{
    struct reading *reading = context;
    AUTO_ARENA struct arena arena = { 0 };
    struct past_run open = { .line = run->line };
    vec_each (denial, &run->denials)
        if (!is_dismissed(reading, run, denial))
            vec_push(&arena, &open.denials, *denial);
    if (open.denials.len > 0)
        tally_add(tally_for(reading, run->project), &open);
}

/* The fix is read, and never given to a shell. */
static struct strings read_grant(struct arena *arena, const char *fix)
{
    struct strings words = { 0 };
    const char *rest = text_after(fix, "cordon allow ");
    const struct shell_tree *tree = rest ? shell_parse(arena, rest) : NULL;
    const struct shell_node *command = NULL;
    for (const struct shell_node *node = tree ? tree->root : NULL; node; node = node->next) {
        if (node->kind == SHELL_LIST || node->kind == SHELL_PIPELINE)
            continue;
        if (command || node->kind != SHELL_SIMPLE || node->redirects.len || tree->error)
            return words;
        command = node;
    }
    for (size_t i = 0; command && i < command->words.len; i++) {
        if (command->words.items[i]->flags & WORD_DYNAMIC)
            return (struct strings){ 0 };
        vec_push(arena, &words, command->words.items[i]->value);
    }
    return words;
}

static bool is_allowed_by_now(struct arena *arena, const struct settings *settings,
                              const struct hidden_survey *survey, const struct denial *denial)
{
    struct answer answer = { .decision.verdict = VERDICT_DENY };
    if (!denial_has_command(denial) && denial->fix_kind != FIX_REMOVE_RULE)
        return false;
    if (text_among(denial->operation, "read write") && *denial->target == '/')
        answer = access_surveyed(arena, survey, denial->operation, denial->target);
    else if (text_is(denial->operation, "connect"))
        access_ask(arena, &settings->policy, "connect", denial->target, &answer,
                   &(struct err){ 0 });
    return answer.decision.verdict == VERDICT_ALLOW;
}

static void add_project(struct arena *arena, struct project *project, struct backlog *out)
{
    AUTO_ARENA struct arena scratch = { 0 };
    struct causes causes = tally_finish(&project->tally);
    const struct settings *settings;
    struct err err;
    bool is_loaded = settings_load(&scratch, &(struct settings_request){ .project = project->path },
                                   &settings, &err) == 0;
    if (!is_loaded && err.code == ENOENT) /* the project has gone */
        return;
    const struct hidden_survey *survey =
        is_loaded ? access_survey(&scratch, &settings->policy) : NULL;
    vec_each (cause, &causes)
        if (!is_loaded || !is_allowed_by_now(&scratch, settings, survey, &cause->denial))
            vec_push(arena, out, { project->path, *cause, read_grant(arena, cause->denial.fix) });
}

int backlog_read(struct arena *arena, const struct period *period, struct backlog *out,
                 struct err *err)
{
    struct reading reading = { .arena = arena, .period = period };
    read_marks(&reading);
    int result = history_read(&period->places, &period->filter, add_run, &reading, err);
    *out = (struct backlog){ 0 };
    vec_each (project, &reading.projects)
        add_project(arena, project, out);
    return result < 0 ? result : 0;
}

int backlog_dismiss(const struct places *places, const struct backlog_item *item, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf line = { 0 };
    const struct denial *denial = &item->cause.denial;
    const char *path = path_join(&arena, places->state, MARKS);
    AUTO_JSON json_t *project = json_text(item->project);
    AUTO_JSON json_t *row =
        json_pack(MARK, "version", MARKS_VERSION, "time", (json_int_t)time(NULL), "project",
                  json_string_value(project), "operation", denial->operation, "target",
                  denial->target, "fix", denial->fix);
    if (!row)
        return err_set(err, EINVAL, "the record is not UTF-8");
    json_line(&line, row);
    AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 || fd_write_all(fd, line.data, line.len) < 0 ? err_sys(err, "write %s", path) : 0;
}

static int parse_grant(struct arena *arena, const struct backlog_item *item, struct options *out,
                       struct err *err)
{
    struct strings words = { 0 };
    vec_each (word, &item->grant)
        vec_push(arena, &words, *word);
    vec_push(arena, &words, NULL);
    return options_parse(arena, (char **)words.items,
                         OPTIONS_POLICY | OPTIONS_CHANGE | OPTIONS_ALLOW, out, err);
}

bool backlog_can_deny(const struct backlog_item *item)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct options options;
    return parse_grant(&arena, item, &options, &(struct err){ 0 }) == 0 && options.operands.len &&
           text_among(options.operands.items[0], "write domain url");
}

int backlog_settle(const struct backlog_item *item, bool allows, struct err *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct options options;
    if (parse_grant(&arena, item, &options, err) < 0)
        return err_result(err);
    options.project = item->project;
    options.read_only &= allows;
    return (allows ? command_allow : command_deny)(&arena, &options, err);
}
