/* cordon diff: what runs changed. */
#include "base/fd.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history/which.h"
#include "cli/screen.h"
#include "undo/patch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A command may have put programs in a directory on the user's own PATH. */
#define PAGER_PREFIX "PATH=/usr/local/bin:/usr/bin:/bin; LESS=${LESS-FRX}; export PATH LESS; "

static FILE *open_pager(struct arena *arena)
{
    const char *pager = getenv("GIT_PAGER") ? getenv("GIT_PAGER") : getenv("PAGER");
    if (!pager && access("/usr/bin/less", X_OK) == 0)
        pager = "less";
    if (!isatty(STDOUT_FILENO) || !pager || !*pager || text_is(pager, "cat"))
        return NULL;
    /* NOLINTNEXTLINE(cert-env33-c): a pager is a shell command, and the user's own. */
    FILE *pipe = popen(arena_printf(arena, PAGER_PREFIX "%s", pager), "we");
    /* The pager has the terminal until it ends, and takes these itself. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    return pipe;
}

static const char *colour_of(char first, bool in_hunks)
{
    if (!in_hunks)
        return COLOUR_BOLD;
    if (first == '@')
        return COLOUR_CYAN;
    if (first == '+')
        return COLOUR_GREEN;
    return first == '-' ? COLOUR_RED : NULL;
}

/* On a terminal, nothing in a file can act as a control, but a tab. */
static void put_inert(struct page *page, struct buf *patch)
{
    bool in_hunks = false;
    for (size_t i = 0; i < patch->len; i++)
        if (!patch->data[i])
            patch->data[i] = '\1';
    for (char *rest = patch->data, *line; (line = strsep(&rest, "\n")) && rest;) {
        in_hunks = *line == '@' || (in_hunks && *line != 'd' && *line != '#');
        const char *colour = colour_of(*line, in_hunks);
        for (const char *part; (part = strsep(&line, "\t"));) {
            page_put(page, colour, "%s", part);
            buf_putc(&page->text, line ? '\t' : '\n');
        }
    }
}

/* Returns false once nobody reads. */
static bool flush(struct page *page, FILE *out)
{
    bool is_read = fwrite(buf_str(&page->text), 1, page->text.len, out) == page->text.len;
    buf_truncate(&page->text, 0);
    return is_read;
}

static int show_patches(struct page *page, struct selection *selection,
                        const struct options *options, FILE *out, struct err *err)
{
    __attribute__((cleanup(patcher_drop))) struct patcher patcher = { .selection = selection,
                                                                      .base =
                                                                          page->places->project };
    bool is_terminal = isatty(STDOUT_FILENO);
    size_t in_git = 0;
    vec_each (change, &selection->changes)
        in_git += which_fold(options, page->places, change->path, ".git") > 0;
    if (in_git) {
        page_put(page, NULL, "# %zu change%s in .git; cordon diff -- .git shows them", in_git,
                 in_git == 1 ? "" : "s");
        buf_putc(&page->text, '\n');
    }
    for (size_t i = 0; i < selection->changes.len && flush(page, out); i++) {
        const struct net_change *change = &selection->changes.items[i];
        AUTO_BUF struct buf patch = { 0 };
        if (which_fold(options, page->places, change->path, ".git"))
            continue;
        if (patch_write(&patcher, change, &patch, err) < 0)
            return err_result(err);
        if (is_terminal)
            put_inert(page, &patch);
        else
            buf_add(&page->text, buf_str(&patch), patch.len);
    }
    return 0;
}

static int show(struct selection *selection, const struct options *options,
                const struct places *places, struct err *err)
{
    struct page page;
    page_begin(&page, places);
    FILE *pager = open_pager(selection->arena), *out = pager ? pager : stdout;
    which_show_runs(&page, selection, options->stat ? "" : "# ");
    int result = options->stat ? which_show_changes(&page, selection, options, SIZE_MAX, true, err)
                               : show_patches(&page, selection, options, out, err);
    flush(&page, out);
    buf_free(&page.text);
    if (pager)
        pclose(pager);
    return result;
}

int command_diff(struct arena *arena, const struct options *options, struct err *err)
{
    struct places places;
    AUTO_SELECTION struct selection selection;
    signal(SIGCHLD, SIG_DFL);
    if (which_select(arena, options, false, &places, &selection, err) < 0)
        return err_result(err);
    int result = 0;
    if (options->json)
        screen_json(which_json(&selection));
    else if (selection.changes.len > 0)
        result = show(&selection, options, &places, err);
    else
        which_tell_none(&selection, options, &places, "show");
    fflush(stdout);
    if (!options->quiet)
        which_warn(&selection);
    return result;
}
