#include "limits/disks.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/size.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* What a command may write to a disk that it found below the reserve that the user set. */
#define ALLOWANCE SIZE_MIB(4)
#define NOTHING_TO_SAVE SIZE_MIB(2)

enum {
    BLAMED_SHARE = 8, /* a command's part in a fall; it may have several rivals */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t less(uint64_t from, uint64_t taken)
{
    return from > taken ? from - taken : 0;
}

/* Clearing up takes a little space too, so a disk that is low already is not closed to it. */
static uint64_t floor_for(const struct disk *disk)
{
    uint64_t allowed = disk->free / 2;
    if (limit_is_set(&disk->reserve))
        allowed = smaller(allowed, ALLOWANCE);
    return disk->free < NOTHING_TO_SAVE ? 0 : smaller(disk->reserve.value, disk->free - allowed);
}

void disks_add(struct disks *disks, int fd, const char *path)
{
    AUTO_FD int held = fd;
    struct stat st;
    struct statvfs space;
    if (held < 0 || fstat(held, &st) < 0)
        return;
    vec_each (known, &disks->list)
        if (known->device == st.st_dev)
            return;
    if (fstatvfs(held, &space) < 0 || space.f_flag & ST_RDONLY)
        return;
    struct disk disk = {
        .device = st.st_dev,
        .path = arena_strdup(disks->arena, path),
        .reserve = limits_reserve(disks->limits, space.f_blocks * space.f_frsize),
        .free = space.f_bavail * space.f_frsize,
    };
    if (disk.reserve.value == 0)
        return;
    disk.fd = fd_move(&held);
    disk.floor = floor_for(&disk);
    disk.marked_free = disk.free;
    vec_push(disks->arena, &disks->list, disk);
}

/* A look at a network's filesystem that the command does not use could hang the supervisor. */
static bool is_local(const struct mntent *mount)
{
    return text_after(mount->mnt_fsname, "/dev/") ||
           text_among(mount->mnt_type, "tmpfs overlay zfs");
}

void disks_add_mounts(struct disks *disks, const struct strings *roots)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return;
    char text[2 * PATH_MAX];
    for (struct mntent mount; getmntent_r(table, &mount, text, sizeof text);)
        vec_each (root, roots)
            if (is_local(&mount) && path_below(mount.mnt_dir, *root))
                disks_add(disks, open(mount.mnt_dir, O_PATH | O_CLOEXEC), mount.mnt_dir);
    endmntent(table);
}

void disks_close(struct disks *disks)
{
    vec_each (disk, &disks->list)
        fd_drop(&disk->fd);
    disks->list.len = 0;
}

/* Whether this kernel says what each process writes. */
static bool can_tell(void)
{
    return access("/proc/self/io", F_OK) == 0;
}

static void mark(struct disk *disk, struct census *census)
{
    census_take(census);
    disk->marked_free = disk->free;
    disk->marked_written = census_written(census);
}

/* Space that was only set aside, as by fallocate, shows in no count of writes. */
static bool is_commands_doing(const struct disks *disks, struct disk *disk, struct census *census)
{
    uint64_t part = less(disk->marked_free, disk->free) / BLAMED_SHARE;
    uint64_t before = disk->marked_written;
    mark(disk, census);
    return less(disk->marked_written, before) > part ||
           census_new_files(census, disk->device, disks->since) > part || !can_tell();
}

static bool is_breached(const struct disks *disks, struct disk *disk, struct census *census)
{
    struct statvfs space;
    if (fstatvfs(disk->fd, &space) < 0)
        return false;
    uint64_t before = disk->free;
    disk->free = space.f_bavail * space.f_frsize;
    disk->is_falling = disk->free < before;
    if (disk->free < disk->floor && is_commands_doing(disks, disk, census))
        return true;
    /* Another program has taken the reserve, or space has come back. */
    if (disk->free < disk->floor || floor_for(disk) > disk->floor)
        disk->floor = floor_for(disk);
    if (disk->free > disk->marked_free)
        disk->marked_free = disk->free;

    /* The last stretch decides the blame, so that what was written long ago does not. */
    uint64_t room = disk->free - disk->floor;
    if (room > ALLOWANCE && room < less(disk->marked_free, disk->floor) / 2)
        mark(disk, census);
    return false;
}

const struct disk *disks_look(struct disks *disks, struct census *census)
{
    return vec_find(disk, &disks->list, is_breached(disks, disk, census));
}
