#include "broker/hostview/old_sockets.h"

#include "base/fd.h"
#include "base/text.h"
#include "broker/handlers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static void add_sockets(struct arena *arena, int proc, pid_t process, struct old_sockets *found)
{
    AUTO_DIR DIR *links = dir_open(proc, arena_printf(arena, "%d/fd", process));
    struct stat st;
    for (struct dirent *entry; links && (entry = dir_next(links));) {
        /* The link is read first, since a file's filesystem may hang. */
        char start[sizeof "socket:"] = "";
        if (readlinkat(dirfd(links), entry->d_name, start, sizeof start - 1) > 0 &&
            text_is(start, "socket:") && fstatat(dirfd(links), entry->d_name, &st, 0) == 0 &&
            S_ISSOCK(st.st_mode))
            vec_push(
                arena, found,
                { process, arena_printf(arena, "/proc/%d/fd/%s", process, entry->d_name), st });
    }
}

struct old_sockets old_sockets_find(struct arena *arena, int proc)
{
    struct old_sockets found = { 0 };
    AUTO_DIR DIR *listing = dir_open(proc, ".");
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && process != getpid())
            add_sockets(arena, proc, process, &found);
    }
    return found;
}

static const struct old_socket *find(const struct call *call)
{
    const struct broker *broker = call->broker;
    char path[48];
    struct stat st;
    if (call_read_string(call, call->args.path, path, sizeof path) < 0 ||
        !text_after(path, "/proc/"))
        return NULL;
    return vec_find(socket, &broker->config.old_sockets,
                    text_is(socket->link, path) && lstat(path, &st) == 0 &&
                        neighbours_share_session(broker, socket->process));
}

static int answer(const struct call *call, const void *bytes, size_t len)
{
    int result = call_confirm(call);
    return result < 0 ? result : call_write(call, call->args.data, bytes, len);
}

int on_read_link(const struct call *call)
{
    const struct old_socket *socket = find(call);
    if (!socket)
        return CALL_CONTINUE;
    const char *text = arena_printf(call->arena, "socket:[%lu]", socket->st.st_ino);
    size_t len = strnlen(text, (uint32_t)call->args.size);
    int result = answer(call, text, len);
    return result < 0 ? result : (int)len;
}

int on_stat(const struct call *call)
{
    const struct old_socket *socket = find(call);
    return socket ? answer(call, &socket->st, sizeof socket->st) : CALL_CONTINUE;
}

int on_statx(const struct call *call)
{
    const struct old_socket *socket = find(call);
    if (!socket)
        return CALL_CONTINUE;
    const struct stat *st = &socket->st;
    struct statx out = {
        .stx_mask = STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID | STATX_INO,
        .stx_mode = (uint16_t)st->st_mode,
        .stx_uid = st->st_uid,
        .stx_gid = st->st_gid,
        .stx_ino = st->st_ino,
        .stx_dev_major = major(st->st_dev),
        .stx_dev_minor = minor(st->st_dev),
    };
    return answer(call, &out, sizeof out);
}
