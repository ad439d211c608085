/* splitLines: which commands of a sandboxed line can run on the host by themselves. */
#include "base/text.h"
#include "line/line.h"

#include <ctype.h>
#include <stdlib.h>

/* After these, Bash would give a command another environment or meaning than was judged. */
static bool changes_the_shell(const struct part *part)
{
    const struct shell_node *node = part->node;
    if (text_among(argv_name(part->inner), "export unset declare typeset readonly alias hash "
                                           "enable umask ulimit"))
        return true;
    /* By custom, only names in capitals are in the environment. */
    bool only_assigns = node->kind == SHELL_SIMPLE && node->assignments == node->words.len;
    for (size_t i = 0; only_assigns && i < node->words.len; i++)
        if (!islower((unsigned char)node->words.items[i]->raw[0]))
            return true;
    return false;
}

static bool is_steady(const struct line *line)
{
    if (line->tree->error || line->tree->doubts || line->moves || line->background ||
        line->kinds & (1U << SHELL_FUNCTION | 1U << SHELL_COPROC))
        return false;
    return !vec_find(part, &line->parts, changes_the_shell(part));
}

static bool runs_at_most_once(const struct shell_node *node)
{
    const unsigned plain = 1U << SHELL_LIST | 1U << SHELL_PIPELINE | 1U << SHELL_SUBSHELL |
                           1U << SHELL_GROUP | 1U << SHELL_IF;
    while ((node = node->parent))
        if (!(plain & 1U << node->kind))
            return false;
    return true;
}

/* Only the standard streams are passed on. */
static bool is_literal(const struct shell_node *node)
{
    vec_each (word, &node->words)
        if ((*word)->flags & WORD_DYNAMIC)
            return false;
    vec_each (redirect, &node->redirects)
        if (*redirect->span.at == '{' || strtol(redirect->span.at, NULL, 10) > 2)
            return false;
    return node->kind == SHELL_SIMPLE && node->words.len > node->assignments;
}

struct leavers split_find(const struct line *line, const struct line_decision *decision,
                          line_decide_fn *decide)
{
    struct leavers found = { 0 };
    if (!line->request->may_split || decision->on_host || !decision->near_miss || !is_steady(line))
        return found;
    for (size_t i = 0, tried = 0; i < line->parts.len; i++) {
        const struct shell_node *node = line->parts.items[i].node;
        if (!decision->parts.items[i].exclusion || !is_literal(node) || !runs_at_most_once(node))
            continue;
        if (++tried > LEAVERS_MAX)
            return (struct leavers){ 0 };
        struct line_request alone = *line->request;
        alone.line =
            argv_text(line->arena, (struct argv){ node->words.items, node->words.len }, false);
        alone.retry = false;
        alone.may_split = false;
        struct line_decision *own = arena_new(line->arena, struct line_decision);
        *own = decide(line->arena, line->policy, &alone);
        if (own->on_host)
            vec_push(line->arena, &found, { alone.line, i, node, own });
    }
    return found;
}

/* Each needs what it would need as a line of its own. */
void split_restrict(struct arena *arena, struct line_decision *out)
{
    vec_each (leaver, &out->leavers) {
        const struct line_decision *own = leaver->decision;
        out->parts.items[leaver->part].leaves = true;
        if (own->permission < out->permission) {
            out->permission = own->permission;
            out->rule = own->rule;
            out->permission_reason = own->permission_reason;
            out->fixes = own->fixes;
        } else if (own->permission == VERDICT_ASK && out->fixes.len) {
            vec_each (fix, &own->fixes)
                vec_push(arena, &out->fixes, *fix);
        }
    }
}

const char *split_script(struct arena *arena, const char *line, const struct leavers *leavers,
                         const char *stand_in)
{
    AUTO_BUF struct buf script = { 0 };
    vec_each (leaver, leavers) {
        const struct shell_words *words = &leaver->node->words;
        vec_each (word, words) {
            buf_add(&script, line, (size_t)((*word)->span.at - line));
            if (word == words->items)
                buf_printf(&script, "%s %td ", stand_in, leaver - leavers->items);
            line = (*word)->span.at + (*word)->span.len;
        }
    }
    buf_puts(&script, line);
    return arena_strdup(arena, script.data);
}
