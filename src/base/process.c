#include "base/process.h"

#include "base/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int process_binary(struct arena *arena, const char **out, struct err *err)
{
    char path[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", path, sizeof path);
    if (len < 0)
        return err_sys(err, "find cordon's own binary: /proc/self/exe");
    *out = arena_strndup(arena, path, (size_t)len);
    return 0;
}

const char *process_variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

const char *process_path_variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : fallback;
}

const char *process_cache_dir(void)
{
    return process_path_variable("XDG_CACHE_HOME", ".cache");
}

pid_t process_parent(pid_t pid)
{
    char path[32];
    AUTO_BUF struct buf text = { 0 };
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    file_read(AT_FDCWD, path, 1 << 16, &text);
    const char *line = strstr(buf_str(&text), "\nPPid:");
    return line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

sigset_t process_signals(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    return set;
}
