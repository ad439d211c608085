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

/* Not a link or a script, which an outer sandbox's front would be. */
static bool is_program(const char *path)
{
    char magic[SELFMAG];
    AUTO_FD int file = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return read(file, magic, sizeof magic) == sizeof magic && !memcmp(magic, ELFMAG, sizeof magic);
}

/* The program itself then shows at real/git. Other gits are not moved, since they may find their
 * libraries by where they lie. */
static void cover_systems_git(struct plan *plan, const char *dir, const char *patterns)
{
    const char *real = path_join(plan->arena, dir, "real/git");
    if (!is_program(SYSTEMS_GIT) || access(real, F_OK) < 0 ||
        policy_decide_read(&plan->policy, SYSTEMS_GIT).verdict != VERDICT_ALLOW ||
        policy_decide_read(&plan->policy, real).verdict != VERDICT_ALLOW)
        return;
    AUTO_BUF struct buf script = { 0 };
    buf_puts(&script, "#!/bin/bash -p\nCORDON_DENIED=");
    text_shell_quote(&script, patterns);
    buf_puts(&script, "\n. ");
    text_shell_quote(&script, path_join(plan->arena, dir, "git"));
    vec_push(plan->arena, &plan->mounts,
             { .kind = MOUNT_OTHER, .path = real, .within = -1, .text = SYSTEMS_GIT });
    vec_push(plan->arena, &plan->mounts,
             { .kind = MOUNT_STAND_IN,
               .path = SYSTEMS_GIT,
               .within = -1,
               .text = arena_strdup(plan->arena, script.data) });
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

    cover_systems_git(plan, dir, denied.data);

    /* Git's stand-by for core.fsmonitor, which unlike that key shows in no listing. */
    AUTO_BUF struct buf monitor = { 0 };
    text_shell_quote(&monitor, path_join(plan->arena, dir, "hooks/fsmonitor"));
    struct strings env = { 0 };
    vec_push(plan->arena, &env,
             arena_printf(plan->arena, "GIT_TEST_FSMONITOR=exec %s", monitor.data));
    vec_push(plan->arena, &env, arena_printf(plan->arena, "CORDON_DENIED=%s", denied.data));
    vec_each (variable, &plan->env) {
        const char *search = *variable ? text_after(*variable, "PATH=") : NULL;
        if (search)
            vec_push(plan->arena, &env, arena_printf(plan->arena, "PATH=%s:%s", dir, search));
        else if (!*variable || (!text_after(*variable, "CORDON_DENIED=") &&
                                !text_after(*variable, "GIT_TEST_FSMONITOR=")))
            vec_push(plan->arena, &env, *variable);
    }
    plan->env = env;
}
