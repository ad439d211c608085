/* start: the kernel's share of a start. No settings are read, and nothing is logged. */
#include "floor.h"

#include "base/child.h"
#include "base/path.h"
#include "base/text.h"
#include "enter/extras/id_maps.h"
#include "enter/init.h"
#include "enter/netns.h"
#include "ipc/message.h"
#include "machine/features.h"
#include "policy/stores.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NAMESPACES = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS
};

int floor_empty_namespaces(char **argv)
{
    return floor_run(argv, NAMESPACES | CLONE_NEWIPC | CLONE_NEWNET, true);
}

/* A guard has to learn that a store is there, and that no file in it has a second name. */
static void cover_if_there(struct plan *plan, const struct path_memo *home, const char *path)
{
    struct stat st;
    if (path_is_unlisted(home, path) || lstat(path, &st) < 0)
        return;
    struct path_rule rule = { .flags = RULE_SECRET, .origin.text = path };
    struct hidden_links links = { &plan->policy, &plan->host_mounts, .files = &plan->linked };
    hard_links_add_hidden(plan->arena, &links, &rule, path, &st);
    vec_push(plan->arena, &plan->mounts,
             { .kind = MOUNT_HIDE, .path = path, .is_dir = S_ISDIR(st.st_mode), .within = -1 });
}

static void cover_stores(struct plan *plan, const char *home)
{
    static struct path_memo memo;
    path_memo_list(&memo, home);
    const struct store *store;
    for (size_t i = 0; (store = store_at(i)); i++) {
        char *names = arena_strdup(plan->arena, store->paths);
        for (const char *name; store->kind != STORE_MIXED && (name = strsep(&names, " "));)
            cover_if_there(plan, &memo, path_join(plan->arena, home, name));
    }
}

static int add_no_variable(void *context, struct strings *env, struct err *err)
{
    (void)context, (void)env, (void)err;
    return 0;
}

static int await_status(int users, int channel)
{
    static struct message_space space;
    struct message message;
    message_send(channel, &(struct message){ .type = MSG_GO });
    netns_send(users, channel);
    message_send(channel, &(struct message){ .type = MSG_GO });
    while (message_receive(channel, &message, &space) > 0) {
        if (message.type == MSG_EXITED)
            return message.exit.wait_status != 0;
        if (message.type == MSG_FAILED)
            text_warn("%s", message.text);
    }
    return 1;
}

int floor_guards(char **argv)
{
    static struct arena arena;
    char here[PATH_MAX];
    const char *home = getenv("HOME");
    struct plan plan = {
        .arena = &arena,
        .policy.places = { .project = here,
                           .home = home,
                           .temp = here,
                           .runtime = here,
                           .state = here },
        .tier = TIER_FULL,
        .traits = TRAIT_BROKER,
        .landlock_abi = landlock_abi(),
        .program = argv[0],
        .argv = (const char *const *)argv,
        .env.items = (const char **)environ,
        .cwd = here,
        .masked = { .fds = { -1, -1 }, .finish = add_no_variable },
    };
    struct err err;
    int ends[2];
    if (!home || !getcwd(here, sizeof here) || message_pair(ends, &err) < 0 ||
        mount_table_read(&plan.host_mounts, &err) < 0)
        return 1;
    vec_push(&arena, &plan.roots, here);
    cover_stores(&plan, home);
    struct init_links links = {
        .supervisor = ends[1],
        .proxy = -1,
        .lock = -1,
        .planted = -1,
        .host_root = open("/", O_PATH | O_CLOEXEC),
        .own_sockets = -1,
        .null_fd = -1,
        .terminal.fd = -1,
        .ceilings = { .cgroup = -1, .tasks = UINT64_MAX },
    };

    pid_t init = (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, 0, 0, 0, 0);
    if (init == 0)
        init_main(&plan, &links);
    child_send_away(init);
    close(ends[1]);
    int users = open(arena_printf(&arena, "/proc/%d/ns/user", init), O_RDONLY | O_CLOEXEC);
    int view = open(arena_printf(&arena, "/proc/%d/ns/mnt", init), O_RDONLY | O_CLOEXEC);
    if (init < 0 || id_maps_write(init, &err) < 0)
        return 1;
    int status = await_status(users, ends[0]);
    waitpid(init, NULL, 0);
    message_abandon(&view);
    return status;
}
