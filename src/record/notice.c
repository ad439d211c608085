#include "record/notice.h"

#include "base/text.h"

enum {
    FLAW_NAME_MAX = 200
};

#define NO_STRANGERS                                                                               \
    ", since only your own user and main group can be named here. Check it and the files after "   \
    "it, or use --isolation no-namespaces"

static const char *const notices[NOTICE_END] = {
    [NOTICE_MANY_SOCKETS] =
        "a socket counts as the host's: at most {number} of the command's own can be bound at once",
    [NOTICE_MANY_WAITERS] = "a call failed with EAGAIN: at most {number} can wait at once, for a "
                            "FIFO, a lease or a connection",
    [NOTICE_MANY_DRAFTS] = "an open failed with EMFILE: at most {number} of git's control files "
                           "can be open for writing at once",
    [NOTICE_MANY_PID_FILES] = "{name} looks stale from outside: cordon keeps at most {number} pid "
                              "files of a command true",

    [NOTICE_NOT_DUMPABLE] =
        "a process was refused a file or a connection because cordon may not read its memory: it "
        "is not dumpable, or kernel.yama.ptrace_scope is above 1",
    [NOTICE_GROUP_LOST] = "{name} did not get its group" NO_STRANGERS,
    [NOTICE_ACL_LOST] = "{name} did not get its ACL" NO_STRANGERS,
    [NOTICE_NOT_WRITTEN] = "{name} was not written: {error}",
    [NOTICE_TAKEN_BACK] = "{name} was taken back: index, HEAD and work tree are as they were",
    [NOTICE_PARTLY_TAKEN_BACK] = "{name} was stopped, but not all of it could be taken back: see "
                                 "git status, and cordon undo",
    [NOTICE_LEFTOVERS] =
        "ended what the command left running ({name}); to keep it, use --session ID",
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

const char *notice_words(struct arena *arena, struct notice notice)
{
    AUTO_BUF struct buf text = { 0 };
    /* Only git's line can be missing. */
    fill(&text, notices[notice.kind], notice.name ? notice.name : "the git command", notice.number);
    return arena_strdup(arena, buf_str(&text));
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
