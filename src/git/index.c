#include "git/index.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    STAT_BYTES = 40,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    FLAG_EXTENDED = 0x4000,
    FLAG_LENGTH = 0xfff,
};

/* A stream, not a mapping: a file cut short while it is mapped would raise SIGBUS. */
struct index {
    FILE *file;
    uint32_t version;
    size_t hash_bytes;
    bool damaged; /* sticks */
    char name[PATH_MAX];
    size_t name_len;
};

static uint32_t take(struct index *index, size_t bytes)
{
    uint32_t value = 0;
    while (bytes-- > 0) {
        int c = getc_unlocked(index->file);
        index->damaged |= c == EOF;
        value = value << 8 | (uint8_t)c;
    }
    return value;
}

/* Version 4 says how much of the previous name to cut off. */
static size_t take_kept_length(struct index *index)
{
    uint32_t byte = take(index, 1);
    size_t cut = byte & 0x7f;
    while (byte & 0x80 && cut < PATH_MAX) {
        byte = take(index, 1);
        cut = (cut + 1) << 7 | (byte & 0x7f);
    }
    index->damaged |= cut > index->name_len;
    return index->damaged ? 0 : index->name_len - cut;
}

static void take_entry(struct index *index)
{
    size_t fixed = STAT_BYTES + index->hash_bytes + 2;
    uint32_t flags = take(index, fixed) & 0xffff;
    if (flags & FLAG_EXTENDED) {
        take(index, 2);
        fixed += 2;
    }
    size_t len = index->version == 4 ? take_kept_length(index) : 0;
    while ((index->name[len] = (char)take(index, 1)) && len < PATH_MAX - 1 && !index->damaged)
        len++;
    index->damaged |= index->name[len] != '\0';
    index->damaged |= (len < FLAG_LENGTH ? len : FLAG_LENGTH) != (flags & FLAG_LENGTH);
    index->name[len] = '\0';
    index->name_len = len;
    if (index->version < 4)
        index->damaged |= take(index, 7 - (fixed + len) % 8) != 0;
}

static bool holds(const char *outer, const char *inner)
{
    const char *rest = *outer ? text_after(inner, outer) : NULL;
    return rest && (!*rest || *rest == '/' || text_ends(outer, "/"));
}

static enum tracked scan(FILE *file, size_t hash_bytes, const char *path)
{
    struct index index = { .file = file, .hash_bytes = hash_bytes };
    bool signed_dirc = take(&index, 4) == 0x44495243;
    index.version = take(&index, 4);
    uint32_t count = take(&index, 4);
    if (!signed_dirc || index.version < 2 || index.version > 4)
        return TRACKED_UNKNOWN;

    for (size_t len = strlen(path); count > 0 && !index.damaged; count--) {
        take_entry(&index);
        if (holds(index.name, path) || holds(path, index.name))
            return TRACKED_YES;
        if (strncmp(index.name, path, len) > 0)
            break;
    }
    return index.damaged ? TRACKED_UNKNOWN : TRACKED_NO;
}

static enum tracked scan_file(int dir, const char *name, size_t hash_bytes, const char *path)
{
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? TRACKED_NO : TRACKED_UNKNOWN;
    struct stat st;
    FILE *file = fstat(fd, &st) == 0 && S_ISREG(st.st_mode) ? fdopen(fd, "r") : NULL;
    if (!file)
        return TRACKED_UNKNOWN;
    fd_move(&fd);
    enum tracked answer = scan(file, hash_bytes, path);
    fclose(file);
    return answer;
}

/* The index does not say how long its hashes are; the repository's configuration does. */
static size_t find_hash_bytes(int dir)
{
    AUTO_BUF struct buf config = { 0 };
    if (file_read(dir, "config", 1 << 20, &config) < 0)
        file_read(dir, "../../config", 1 << 20, &config); /* a linked worktree's */
    const char *key = strcasestr(buf_str(&config), "objectformat");
    bool sha256 = key && memmem(key, strcspn(key, "\n"), "sha256", 6);
    return sha256 ? SHA256_BYTES : SHA1_BYTES;
}

enum tracked git_index_tracks(const char *git_dir, const char *path)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, git_dir);
    if (!listing)
        return TRACKED_UNKNOWN;
    size_t hash_bytes = find_hash_bytes(dirfd(listing));
    enum tracked answer = scan_file(dirfd(listing), "index", hash_bytes, path);
    for (struct dirent *entry; answer == TRACKED_NO && (entry = dir_next(listing));)
        if (text_after(entry->d_name, "sharedindex."))
            answer = scan_file(dirfd(listing), entry->d_name, hash_bytes, path);
    return answer;
}
