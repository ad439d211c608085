#include "cli/run/host.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "git/pointer.h"
#include "git/repo.h"
#include "git/url.h"
#include "policy/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Without PATH, Bash would also search the current directory. */
#define DEFAULT_PATH "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin"

enum {
    GIT_STATE_BYTES_MAX = 16 << 20
};

static bool never_existed(void *context, const char *path, size_t len)
{
    (void)context, (void)path, (void)len;
    return false;
}

/* Whether file modes would let this user change `path`, or a directory on the way to it. */
static bool user_can_change(struct arena *arena, const char *path)
{
    for (struct stat st;; path = path_parent(arena, path)) {
        if (lstat(path, &st) == 0 && !S_ISLNK(st.st_mode) &&
            (st.st_uid == getuid() || access(path, W_OK) == 0))
            return true;
        if (text_is(path, "/"))
            return false;
    }
}

static bool can_plant(struct arena *arena, const struct policy *policy, const char *dir,
                      const char *name)
{
    struct strings paths = { 0 };
    const char *target = path_resolve(arena, "/", arena_printf(arena, "%s/%s", dir, name), &paths);
    vec_push(arena, &paths, target);
    vec_each (path, &paths) {
        struct write_query query = { .path = *path, .existed = never_existed };
        if (policy_decide_write(policy, &query).verdict == VERDICT_ALLOW &&
            user_can_change(arena, *path))
            return true;
    }
    return false;
}

static int check_program(struct arena *arena, const struct policy *policy,
                         const struct strings *dirs, const char *name, struct err *err)
{
    vec_each (dir, dirs) {
        const char *path = path_join(arena, *dir, name);
        if (access(path, X_OK) < 0)
            continue;
        if (!can_plant(arena, policy, *dir, name))
            return 0;
        return err_set(err, EPERM,
                       "%s leads to %s, which sandboxed commands can change, so it "
                       "does not run on the host",
                       path, path_resolve(arena, "/", path, NULL));
    }
    return 0;
}

/* The program is not the only one to search PATH: so do its wrappers, `#!/usr/bin/env`, and
 * whatever it starts. */
int host_guard_path(struct arena *arena, const struct policy *policy,
                    const struct line_decision *decision, struct strings *dropped, struct err *err)
{
    if (policy->files.disabled)
        return 0;
    const char *path = getenv("PATH");
    struct strings kept = { 0 };
    AUTO_BUF struct buf joined = { 0 };
    for (char *rest = arena_strdup(arena, path ? path : DEFAULT_PATH); rest;) {
        const char *dir = strsep(&rest, ":");
        bool safe = *dir == '/' && !can_plant(arena, policy, dir, "any-program");
        vec_push(arena, safe ? &kept : dropped, *dir ? dir : ".");
        if (safe)
            buf_printf(&joined, "%s%s", joined.len ? ":" : "", dir);
    }
    if (!kept.len)
        return err_set(err, EPERM,
                       "sandboxed commands can write to every directory on PATH, so "
                       "no program from there runs on the host");
    if ((dropped->len || !path) && setenv("PATH", joined.data, 1) < 0)
        return err_sys(err, "set PATH");

    vec_each (part, &decision->parts)
        if (part->program && !strchr(part->program, '/') &&
            check_program(arena, policy, &kept, part->program, err) < 0)
            return err_result(err);
    return 0;
}

static bool has_entry(struct arena *arena, const char *dir, const char *name)
{
    struct stat st;
    return lstat(path_join(arena, dir, name), &st) == 0;
}

/* Git takes any directory that looks like a repository for one, and runs what its config names. */
int host_guard_directory(struct arena *arena, const struct policy *policy, struct err *err)
{
    AUTO_MEM char *cwd = getcwd(NULL, 0);
    for (const char *dir = cwd; dir && !policy->files.disabled && !text_is(dir, "/");
         dir = path_parent(arena, dir))
        if (has_entry(arena, dir, "HEAD") &&
            (has_entry(arena, dir, "objects") || has_entry(arena, dir, "commondir")) &&
            can_plant(arena, policy, dir, "config"))
            return err_set(
                err, EPERM,
                "git would take %s for a repository, and sandboxed commands can change its "
                "config, so no excluded line runs from there",
                dir);
    return 0;
}

static bool has_exec_line(const char *todo)
{
    for (; *(todo += strspn(todo, " \t\r\n")); todo += strcspn(todo, "\n"))
        if (*todo == 'x' || text_after(todo, "exec"))
            return true;
    return false;
}

/* A strategy is the program `git-merge-NAME`, which with a slash is a path. */
static bool has_slash(const char *text)
{
    return strchr(text, '/');
}

static bool has_options(const char *text)
{
    return strchr(text, '-');
}

/* The file in which a stopped rebase, cherry-pick or `am` has a program to run, or NULL. */
static const char *find_stopped_work(struct arena *arena, const char *cwd)
{
    static const struct {
        const char *name;
        bool (*is_hazard)(const char *text);
    } files[] = {
        { "rebase-merge/git-rebase-todo", has_exec_line },
        { "rebase-merge/strategy", has_slash },
        { "sequencer/opts", has_slash },
        { "rebase-apply/apply-opt", has_options },
    };
    struct git_repo repo = git_repo_find(arena, cwd);
    const char *dir =
        repo.root && !repo.dir ? git_pointer_read(arena, repo.root, ".git", "gitdir: ") : repo.dir;
    for (size_t i = 0; dir && i < COUNT(files); i++) {
        AUTO_BUF struct buf text = { 0 };
        const char *path = path_join(arena, dir, files[i].name);
        int result = file_read(AT_FDCWD, path, GIT_STATE_BYTES_MAX, &text);
        if (result == -ENOENT || result == -ENOTDIR)
            continue;
        if (result < 0 || strlen(buf_str(&text)) < text.len || files[i].is_hazard(buf_str(&text)))
            return files[i].name;
    }
    return NULL;
}

/* A push runs the hooks of the repository that receives it. */
static bool is_planted_remote(struct arena *arena, const struct policy *policy, const char *cwd,
                              const char *url)
{
    struct git_entry remote = { "remote.any.url", url };
    struct strings dirs = git_url_push_dirs(arena, &(struct git_config){ &remote, 1, 1 });
    vec_each (name, &dirs) {
        const char *path = path_resolve(arena, cwd, *name, NULL);
        const char *dir =
            git_pointer_read(arena, path_parent(arena, path), path_leaf(path), "gitdir: ");
        dir = dir ? dir : path;
        if (has_entry(arena, dir, "HEAD") && can_plant(arena, policy, dir, "hooks/pre-receive"))
            return true;
    }
    return false;
}

const char *host_git_hazard(struct arena *arena, const struct policy *policy, const char *cwd,
                            const struct strings *remotes)
{
    if (policy->files.disabled)
        return NULL;
    const char *file = find_stopped_work(arena, cwd);
    if (file)
        return arena_printf(arena, "a command or option that waits in git's %s", file);
    /* Git looks for a remote from the top of the checkout. */
    const char *root = remotes->len ? git_repo_find(arena, cwd).root : NULL;
    vec_each (remote, remotes)
        if (is_planted_remote(arena, policy, root ? root : cwd, *remote))
            return "a remote whose hooks sandboxed commands can write";
    return NULL;
}

static int wait_for(pid_t child, const sigset_t *signals)
{
    for (int status;;) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        /* What the terminal sends has reached the child already. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
            kill(child, number);
        if (waitpid(child, &status, WNOHANG) == child)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

int host_run(const char *const *argv, struct err *err)
{
    static const int awaited[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, 0 };
    sigset_t signals = process_signals(awaited), before;
    /* An inherited SIG_IGN would discard the status. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);

    pid_t parent = getpid(), child = fork();
    if (child < 0)
        return err_sys(err, "start %s", argv[0]);
    if (child > 0)
        return wait_for(child, &signals);

    sigprocmask(SIG_SETMASK, &before, NULL);
    umask_restore();
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        execv(HOST_SHELL, (char *const *)argv);
    text_warn("start %s: %s", argv[0], strerror(errno));
    _exit(EXIT_CANNOT_START);
}
