/* race KIND CALLS: one thread changes a file while another swaps what its name means. Prints how
 * many changes went through. See test_broker.py for the tree that it expects. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SHARED_FD = 50
};

static char path[64];
static atomic_long calls_left;

static void swap_argument(unsigned round)
{
    static const char texts[][sizeof path] = { "./plain/settings.json", ".vscode/settings.json",
                                               ".claude/settings.json",
                                               "../outside/settings.json" };
    for (size_t i = 0; i < sizeof path; i++)
        ((volatile char *)path)[i] = texts[round % 4][i];
}

static void swap_descriptor(unsigned round)
{
    int fd = open(round % 2 ? "plain/settings.json" : ".vscode/settings.json", O_RDONLY);
    dup2(fd, SHARED_FD);
    close(fd);
}

static void swap_symlink(unsigned round)
{
    static const char *const targets[] = { "plain", ".vscode", "../outside" };
    if (symlink(targets[round % 3], "next") == 0)
        rename("next", "way");
    calls_left -= 2;
}

/* An empty directory may take the name .claude, so the aim is to fill it on its way there. */
static void swap_directory(unsigned round)
{
    (void)round;
    mkdir("way", 0755);
    unlink("way/settings.json");
    rename("way", ".claude");
    rename(".claude", "way");
    calls_left -= 4;
}

static const struct kind {
    const char *name, *path;
    void (*swap)(unsigned round);
} kinds[] = {
    { "argument", "plain/settings.json", swap_argument },
    { "descriptor", "/proc/self/fd/50", swap_descriptor },
    { "symlink", "way/settings.json", swap_symlink },
    { "rename", "way/settings.json", swap_directory },
};

static void *keep_swapping(void *argument)
{
    const struct kind *kind = argument;
    for (unsigned round = 0; calls_left > 0; round++) {
        kind->swap(round);
        if (round % 61 == 0)
            sched_yield();
    }
    return NULL;
}

static int change(unsigned round)
{
    switch (round % 6) {
    case 0:
        return chmod(path, 0666);
    case 1:
        return truncate(path, 1);
    case 2:
        return utimensat(AT_FDCWD, path, NULL, 0);
    case 3:
        return fchmod(SHARED_FD, 0666);
    default: {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
        return fd < 0 ? fd : close(fd);
    }
    }
}

int main(int argc, char **argv)
{
    const struct kind *kind = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(argv[1], kinds[i].name) == 0)
            kind = &kinds[i];
    if (!kind)
        return 2;
    snprintf(path, sizeof path, "%s", kind->path);
    calls_left = strtol(argv[2], NULL, 10);
    pthread_t swapper;
    if (pthread_create(&swapper, NULL, keep_swapping, (void *)kind) != 0)
        return 1;
    long changes = 0;
    for (unsigned round = 0; calls_left-- > 0; round++)
        changes += change(round) == 0;
    pthread_join(swapper, NULL);
    printf("%ld\n", changes);
    return 0;
}
