"""file_ops.py SEED COUNT: makes random file calls under ./arena, and prints every result."""
import ctypes
import fcntl
import os
import random
import stat
import sys

from probe import CWD, call, number, open_how

random.seed(int(sys.argv[1]))
choice = random.choice
NAMES = ["a", "b", "c", "d", "f", "g", "x y", "\N{SNOWMAN}"]
NOFOLLOW, REMOVEDIR, FOLLOW, EMPTY = 0x100, 0x200, 0x400, 0x1000
fds = []


def some(*bits):
    return sum(bit for bit in bits if random.random() < 0.25)


def mode():
    return choice([0o777, 0o755, 0o755, 0o700, 0o644, 0o666, 0o1777, 0o500, 0o200, 0])


def path(followed=False):
    """Never climbs, except back out of a name, so nothing leads out of the arena."""
    odd = random.random()
    if odd < 0.04:
        return choice(["", ".", "./", "n" * 255, "n" * 256, "./" * 2100 + "a", "a/.."])
    if odd < 0.08 and fds:
        return (choice(["/proc/self/fd/", "/dev/fd/"]) + str(choice(fds))
                + choice(["/a", "" if followed else "/b"]))
    parts = [choice(NAMES + ["."]) for _ in range(choice([1, 1, 1, 1, 2, 2, 3]))]
    return (choice(["", "", "", "", "./", TOP + "/"]) + choice(["/", "/", "//"]).join(parts)
            + choice([""] * 9 + ["/"]))


def fd():
    return choice(fds + [99])


def at(followed=False):
    return (fd() if random.random() < 0.2 else CWD), path(followed)


def open_flags():
    return (choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR]) | os.O_NONBLOCK
            | choice([0, os.O_CREAT, os.O_CREAT]) | some(os.O_TRUNC, os.O_APPEND, os.O_CLOEXEC)
            | choice([0] * 8 + [os.O_EXCL, os.O_NOFOLLOW, os.O_DIRECTORY, os.O_TMPFILE]))


def times():
    return (ctypes.c_long * 4)(5, choice([0, 7, 10 ** 9]), 6, choice([0, 2 ** 30 - 2]))


CALLS = {
    "openat": lambda: (*at(True), open_flags(), mode()),
    "openat2": lambda: (*at(True), *open_how(open_flags(), choice([0, 0o644]),
                                             choice([0, 0, 0x2, 0x4, 0x8, 0x10]))),
    "mkdirat": lambda: (*at(), mode()),
    "mknodat": lambda: (*at(), choice([stat.S_IFIFO, stat.S_IFREG, 0]) | mode(), 0),
    "unlinkat": lambda: (*at(), choice([0, 0, REMOVEDIR, REMOVEDIR, 1])),
    "symlinkat": lambda: (choice(NAMES) + choice(["", "", "/", "/a"]), *at()),
    "linkat": lambda: (*at(), *at(), some(FOLLOW)),
    "renameat2": lambda: (*at(), *at(), choice([0, 0, 0, 1, 2, 3])),
    "fchmodat": lambda: (*at(True), mode()),
    "fchmod": lambda: (fd(), mode()),
    "fchownat": lambda: (*at(), choice([-1, os.getuid()]), -1, some(NOFOLLOW, EMPTY)),
    "utimensat": lambda: (*at(), choice([None, times()]), some(NOFOLLOW)),
    "truncate": lambda: (path(True), choice([0, 3, 100, -1])),
    "setxattr": lambda: (path(), choice(["user.a", "user.b", "odd"]), "v", 1, choice([0, 1, 2])),
    "lremovexattr": lambda: (path(), "user.a"),
    "umask": lambda: (choice([0, 0o022, 0o077]),),
    "open": lambda: (path(), open_flags(), mode()),
    "creat": lambda: (choice(["new", "a/new"]), mode()),
    "mkdir": lambda: (path(), 0o755),
    "rmdir": lambda: (path(),),
    "unlink": lambda: (path(),),
    "rename": lambda: (path(), path()),
    "link": lambda: (path(), path()),
}


def describe(st):
    size = st.st_size if stat.S_ISREG(st.st_mode) else None
    return stat.filemode(st.st_mode), st.st_nlink, size, st.st_mtime == 6


def keep(opened):
    print("  ", fcntl.fcntl(opened, fcntl.F_GETFL) & ~os.O_NOFOLLOW,
          fcntl.fcntl(opened, fcntl.F_GETFD), describe(os.fstat(opened)))
    if stat.S_ISREG(os.fstat(opened).st_mode):
        print("  ", call("write", opened, "data", 4))
    fds.append(opened)
    if len(fds) > 6:
        os.close(fds.pop(0))


def print_tree(top):
    os.chmod(top, 0o700)
    for entry in sorted(os.scandir(top), key=lambda each: each.name):
        print(entry.path, describe(entry.stat(follow_symlinks=False)),
              entry.is_symlink() and os.readlink(entry), os.listxattr(entry, follow_symlinks=False))
        if entry.is_dir(follow_symlinks=False):
            print_tree(entry.path)


def main():
    names = [name for name in CALLS if number(name) >= 0]
    # Root outside would otherwise pass every permission check.
    call("capset", (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())
    here = os.open(".", os.O_PATH)
    for _ in range(int(sys.argv[2])):
        name = choice(names)
        arguments = CALLS[name]()
        result = call(name, *arguments)
        if "rename" in name and any(str(each).endswith("/") for each in arguments):
            # Which of these comes first depends on the kernel's version.
            result = "ENOTDIR" if result in ("ENOTEMPTY", "EINVAL") else result
        shown = [list(each) if isinstance(each, ctypes.Array) else each for each in arguments]
        print(name, ascii([str(each)[:40] for each in shown]), result)
        if name in ("openat", "openat2", "open", "creat") and isinstance(result, int):
            keep(result)
        # Below a directory that has been shut, cordon refuses changes through a descriptor.
        if "chmod" in name and result == 0 and not arguments[-1] & stat.S_IXUSR:
            os.chmod(f"/proc/self/fd/{here}", 0o755)
            while fds:
                os.close(fds.pop())
    print_tree(TOP)


TOP = os.path.abspath("arena/top")
os.makedirs(TOP)
os.chdir(TOP)
main()
