#include "supervisor/git_front.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/names.h"
#include "supervisor/helper.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PATTERNS_MAX = 100000 /* bytes; the kernel takes 128 KiB in one variable */
};

#define SYSTEMS_GIT "/usr/bin/git"
#define AND_BELOW "?(/*)"

/* The patterns are Bash's, with extglob, in which `*` also passes a slash. */
static void add_literal(struct buf *out, const char *path)
{
    for (; *path; path++) {
        if (!isalnum((unsigned char)*path) && !strchr("/._-", *path) && isascii(*path))
            buf_putc(out, '\\');
        buf_putc(out, *path);
    }
}

static void add_glob(struct buf *out, const struct glob *glob)
{
    for (size_t i = 0; i < glob->count; i++) {
        bool spans = glob->spans >> i & 1;
        buf_puts(out, spans ? AND_BELOW : "/");
        for (const char *at = glob->parts[i]; !spans && *at; at++)
            if (*at == '*')
                buf_puts(out, "*([!/])");
            else if (*at == '\\' && at[1])
                buf_printf(out, "\\%c", *++at);
            else
                buf_printf(out, strchr("()|", *at) ? "\\%c" : "%c", *at);
    }
}

static void add_rules(struct buf *out, const struct plan *plan, const struct path_rules *rules)
{
    vec_each (rule, rules) {
        if (out->len > PATTERNS_MAX || (!rule->glob && !plan_root_of(plan, rule->base)))
            continue;
        add_literal(out, rule->glob && !rule->base[1] ? "" : rule->base);
        if (rule->glob)
            add_glob(out, rule->glob);
        buf_puts(out, rule->flags & RULE_NOT_A_DIR ? "|" : AND_BELOW "|");
    }
}

static void add_checkouts(struct buf *out, const struct plan *plan)
{
    buf_puts(out, "@(");
    vec_each (dir, &plan->checkouts)
        if (out->len < PATTERNS_MAX && !text_is(*dir, plan->policy.places.project)) {
            add_literal(out, *dir);
            buf_putc(out, '|');
        }
    buf_puts(out, "-)/@(");
    for (size_t i = 0; names_at(i); i++)
        buf_printf(out, "%s%s", i ? "|" : "", names_at(i)->path);
    buf_puts(out, ")" AND_BELOW);
}

/* A cover names a path in a comment, which a newline would end. */
static bool is_usable(const struct plan *plan, const char *path)
{
    return !strchr(path, '\n') && policy_decide_read(&plan->policy, path).verdict == VERDICT_ALLOW;
}

/* 0 for a link or a script, which an outer sandbox's front would be, and for what is hidden. */
static off_t program_size(const struct plan *plan, const char *path)
{
    char magic[SELFMAG];
    struct stat st;
    if (!is_usable(plan, path))
        return 0;
    AUTO_FD int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is_program = fstat(file, &st) == 0 && read(file, magic, sizeof magic) == sizeof magic &&
                      !memcmp(magic, ELFMAG, sizeof magic);
    return is_program ? st.st_size : 0;
}

/* The front finds `real` in the second line. `rest` reads the front in. */
static void cover(struct plan *plan, const char *git, const char *real, const char *rest)
{
    vec_push(plan->arena, &plan->mounts,
             { .kind = MOUNT_STAND_IN,
               .path = git,
               .within = -1,
               .text = arena_printf(plan->arena, "#!/bin/bash -p\n#real %s\n%s", real, rest) });
}

/* The program itself then shows at `real`. */
static void cover_systems_git(struct plan *plan, const char *real, const char *rest)
{
    if (!program_size(plan, SYSTEMS_GIT) || !is_usable(plan, real) || access(real, F_OK) < 0)
        return;
    vec_push(plan->arena, &plan->mounts,
             { .kind = MOUNT_OTHER, .path = real, .within = -1, .text = SYSTEMS_GIT });
    cover(plan, SYSTEMS_GIT, real, rest);
}

static const char *first_git(struct plan *plan, const char *search)
{
    char *dirs = arena_strdup(plan->arena, search);
    for (const char *dir; (dir = strsep(&dirs, ":"));) {
        const char *git = arena_printf(plan->arena, "%s/git", dir);
        if (dir[0] == '/' && access(git, X_OK) == 0)
            return path_resolve(plan->arena, "/", git, NULL);
    }
    return SYSTEMS_GIT;
}

/* It may find its libraries by where it lies, so it is not moved: the copy that git installs among
 * its helpers runs instead. One that the command can write has to stay removable. */
static void cover_users_git(struct plan *plan, const char *git, const char *rest)
{
    if (text_is(git, SYSTEMS_GIT) || plan_root_of(plan, git))
        return;
    const char *copy = path_join(plan->arena, git, "../../libexec/git-core/git");
    off_t size = program_size(plan, git);
    if (size && size == program_size(plan, copy))
        cover(plan, git, copy, rest);
}

void git_front_add(struct plan *plan)
{
    AUTO_BUF struct buf found = { 0 };
    struct err ignored;
    if (plan_has(plan, TRAIT_BROKER) || plan->policy.files.disabled ||
        plan->policy.boundary.image.root || access("/bin/bash", X_OK) < 0 ||
        helper_path("front", &found, &ignored) < 0)
        return;
    const char *dir = path_resolve(plan->arena, "/", found.data, NULL);
    AUTO_BUF struct buf denied = { 0 };
    buf_puts(&denied, "@(");
    add_rules(&denied, plan, &plan->policy.files.deny_write);
    add_rules(&denied, plan, &plan->redirects->rules);
    add_checkouts(&denied, plan);
    buf_putc(&denied, ')');

    AUTO_BUF struct buf rest = { 0 };
    buf_puts(&rest, "export CORDON_DENIED=");
    text_shell_quote(&rest, denied.data);
    buf_puts(&rest, "\n. ");
    text_shell_quote(&rest, path_join(plan->arena, dir, "git"));
    cover_systems_git(plan, path_join(plan->arena, dir, "real/git"), rest.data);

    /* Git's stand-by for core.fsmonitor, which unlike that key shows in no listing. */
    AUTO_BUF struct buf monitor = { 0 };
    text_shell_quote(&monitor, path_join(plan->arena, dir, "hooks/fsmonitor"));
    struct strings env = { 0 };
    vec_push(plan->arena, &env,
             arena_printf(plan->arena, "GIT_TEST_FSMONITOR=exec %s", monitor.data));
    vec_push(plan->arena, &env, arena_printf(plan->arena, "CORDON_DENIED=%s", denied.data));
    vec_each (variable, &plan->env) {
        const char *search = *variable ? text_after(*variable, "PATH=") : NULL;
        if (search) {
            cover_users_git(plan, first_git(plan, search), rest.data);
            vec_push(plan->arena, &env, arena_printf(plan->arena, "PATH=%s:%s", dir, search));
        } else if (!*variable || (!text_after(*variable, "CORDON_DENIED=") &&
                                  !text_after(*variable, "GIT_TEST_FSMONITOR="))) {
            vec_push(plan->arena, &env, *variable);
        }
    }
    plan->env = env;
}
