#include "journal/extras.h"

#include "base/arena.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ACL_PREFIX "system.posix_acl_"

/* No call takes a directory and a name, nor a descriptor that is only a path. */
struct way {
    char text[sizeof(struct fd_name) + NAME_MAX + 1];
};

static struct way way_to(int dir, const char *name)
{
    struct way way;
    snprintf(way.text, sizeof way.text, "%s/%s", fd_full_name(dir).text, name);
    return way;
}

static bool is_extra(const char *name)
{
    return text_after(name, "user.") || text_after(name, ACL_PREFIX);
}

static bool list(struct arena *arena, ssize_t (*call)(const char *, char *, size_t),
                 const char *path, struct strings *out)
{
    ssize_t len = call(path, NULL, 0);
    if (len <= 0)
        return len == 0 || errno == EOPNOTSUPP;
    char *names = arena_alloc(arena, (size_t)len + 1);
    len = call(path, names, (size_t)len);
    for (ssize_t at = 0; at < len; at += (ssize_t)strlen(names + at) + 1)
        if (is_extra(names + at))
            vec_push(arena, out, names + at);
    vec_sort(out, strings_order);
    return len >= 0;
}

static void put_hex(struct buf *out, const char *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++)
        buf_printf(out, "%02x", (unsigned char)bytes[i]);
}

static ssize_t get(int object, const char *name, char *value)
{
    const struct fd_name link = fd_full_name(object);
    struct stat st;
    ssize_t len = getxattr(link.text, name, value, XATTR_SIZE_MAX);
    if (len >= 0 || errno != EACCES || fstat(object, &st) < 0 ||
        chmod(link.text, st.st_mode | S_IRUSR) < 0)
        return len;
    len = getxattr(link.text, name, value, XATTR_SIZE_MAX);
    chmod(link.text, st.st_mode);
    return len;
}

bool extras_read(int dir, const char *name, int object, struct buf *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct strings names = { 0 };
    bool is_listed = object < 0 ? list(&arena, llistxattr, way_to(dir, name).text, &names)
                                : list(&arena, listxattr, fd_full_name(object).text, &names);
    if (!is_listed || names.len == 0)
        return is_listed;
    AUTO_FD int pinned = object < 0 ? openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    AUTO_MEM char *value = mem_resize(NULL, 1, XATTR_SIZE_MAX);
    /* The ACLs come last, since they can take away the right to set the others. */
    for (size_t i = names.len; i-- > 0;) {
        ssize_t len = get(object < 0 ? pinned : object, names.items[i], value);
        if (len < 0)
            return false;
        put_hex(out, names.items[i], strlen(names.items[i]) + 1);
        put_hex(out, value, (size_t)len);
        buf_putc(out, ' ');
    }
    return true;
}

/* A broker cannot tell who is meant by an entry for someone that its namespace has no number for.
 * Returns the length without those. */
static size_t drop_strangers(char *acl, size_t len)
{
    struct posix_acl_xattr_entry entry;
    size_t end = sizeof(struct posix_acl_xattr_header);
    for (size_t at = end; at + sizeof entry <= len; at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        if (!(le16toh(entry.e_tag) & (ACL_USER | ACL_GROUP)) || entry.e_id != UINT32_MAX)
            end = (size_t)((char *)mempcpy(acl + end, &entry, sizeof entry) - acl);
    }
    return end < len ? end : len;
}

struct extra {
    const char *name;
    char *value;
    size_t len;
};

/* Takes the first from `text`. Its name is "" if it is damaged. */
static struct extra take(struct arena *arena, const char **text)
{
    size_t size = strcspn(*text, " ") / 2;
    char *bytes = arena_alloc(arena, size + 1);
    for (size_t i = 0; i < size; i++, *text += 2)
        bytes[i] = (char)strtol((char[]){ (*text)[0], (*text)[1], '\0' }, NULL, 16);
    *text += **text != '\0';
    size_t skipped = strlen(bytes) + 1;
    if (skipped > size || !is_extra(bytes))
        return (struct extra){ .name = "" };
    return (struct extra){ bytes, bytes + skipped, size - skipped };
}

static bool has(const char *text, const char *name)
{
    AUTO_ARENA struct arena arena = { 0 };
    while (*text)
        if (text_is(take(&arena, &text).name, name))
            return true;
    return false;
}

int extras_write(int dir, const char *name, const char *text)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct way way = way_to(dir, name);
    struct strings had = { 0 };
    if (!list(&arena, llistxattr, way.text, &had))
        return -errno;
    vec_each (each, &had)
        if (!has(text, *each) && lremovexattr(way.text, *each) < 0)
            return -errno;
    while (*text) {
        struct extra extra = take(&arena, &text);
        size_t len =
            text_after(extra.name, ACL_PREFIX) ? drop_strangers(extra.value, extra.len) : extra.len;
        /* An ACL that it has, if only by inheritance, is nearer the truth than a part of one. */
        if (len < extra.len && strings_have(&had, extra.name))
            continue;
        if (lsetxattr(way.text, extra.name, extra.value, len, 0) < 0 && errno != EOPNOTSUPP)
            return -errno;
    }
    return 0;
}
