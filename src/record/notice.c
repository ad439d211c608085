#include "record/notice.h"

#include "base/text.h"

enum {
    FLAW_NAME_MAX = 200
};

static const char *const flaws[FLAW_END] = {
    [FLAW_NONE] = "",
    [FLAW_UNREADABLE] = "{error}",
    [FLAW_IRREGULAR] = "not a regular file",

    [FLAW_BAD_SECTION] = "line {number}: malformed section header",
    [FLAW_LONG_SECTION] = "line {number}: section name too long",
    [FLAW_BAD_ENTRY] = "line {number}: malformed entry",
    [FLAW_TOO_LARGE] = "it is larger than {number} bytes",
    [FLAW_NUL] = "the new file has a NUL byte",
    [FLAW_KEY] = "git's {name} is not known to be harmless",
    [FLAW_VALUE] = "git's {name} is not known to be harmless with that value",
    [FLAW_MANY_PATHS] = "it names too many paths on this machine",
    [FLAW_WORKTREE_ASTRAY] = "core.worktree would send git's checkouts to {name}",

    [FLAW_NO_DIRECTORY] = "it is not a directory",
    [FLAW_ENTRY_UNSEEN] = "look for its {name}: {error}",
    [FLAW_HOOKS_UNSEEN] = "its hooks cannot be listed: {error}",
    [FLAW_HOOK] = "it has the hook {name}",
    [FLAW_ODD_CONFIG] = "its {name} is not a plain file",
    [FLAW_SETS_WORKTREE] = "it sets core.worktree",
    [FLAW_HAS_COMMONDIR] = "it has a commondir",

    [FLAW_ODD_POINTER] = "it is not one plain path",
    [FLAW_OTHER_REPOSITORY] = "it would give the project another repository",
    [FLAW_NO_INNER_DIRECTORY] = "{name} is no submodule's or worktree's directory",
    [FLAW_LOOSE_WAY] = "the way to {name} could be changed later",
    [FLAW_PLANTED] = "git would obey {name}, which is there already",
    [FLAW_POINTS_OUT] = "it points out of the directory that moves",
    [FLAW_COMMONDIR_ASTRAY] = "it does not lead from a worktree to its repository",
};

static void fill(struct buf *out, const char *words, const char *name, uint32_t number)
{
    for (const char *rest; *words; words = rest ? rest : words + 1) {
        if ((rest = text_after(words, "{name}")))
            buf_puts(out, name);
        else if ((rest = text_after(words, "{number}")))
            buf_printf(out, "%u", number);
        else if ((rest = text_after(words, "{error}")))
            buf_puts(out, strerror((int)number));
        else
            buf_putc(out, *words);
    }
}

const char *notice_of_flaw(struct arena *arena, const struct flaw *flaw)
{
    AUTO_BUF struct buf text = { 0 };
    if (flaw->remote)
        buf_printf(&text, "a push would obey the remote %.*s: ", FLAW_NAME_MAX, flaw->remote);
    if (text_after(flaws[flaw->kind], "line "))
        buf_printf(&text, "the %s file: ", flaw->in_present_file ? "present" : "new");
    fill(&text, flaws[flaw->kind],
         arena_printf(arena, "%.*s", FLAW_NAME_MAX, flaw->name ? flaw->name : ""), flaw->number);
    return arena_strdup(arena, buf_str(&text));
}
