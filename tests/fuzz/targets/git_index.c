/* A git index, which the command can write and the trust check reads. */
#include "git/index.h"

#include "base/fd.h"
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

static char git_dir[] = "/tmp/cordon-fuzz-XXXXXX";
static int dir = -1;

static void remove_git_dir(void)
{
    unlinkat(dir, "index", 0);
    rmdir(git_dir);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (dir < 0) {
        CHECK(mkdtemp(git_dir) && atexit(remove_git_dir) == 0);
        dir = open(git_dir, O_PATH | O_CLOEXEC);
    }
    AUTO_FD int index = openat(dir, "index", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(fd_write_all(index, data, size) == 0 && ftruncate(index, (off_t)size) == 0);
    enum tracked answer = git_index_tracks(git_dir, ".claude/settings.local.json");
    CHECK(size >= 8 || answer == TRACKED_UNKNOWN);
    return 0;
}
