"""Makes random changes below the current directory: random_changes.py SEED COUNT [ELSEWHERE].

Most are on names that exist, and many fail, as they may. ELSEWHERE is a directory to which things
are moved, and from which they come back.
"""
import contextlib
import ctypes
import mmap
import os
import random
import shutil
import socket
import sys

NAMES = [b"a", b"b", b"c", b"d e", b"\xff\n", b"-f"]
AT_FDCWD, RENAME_EXCHANGE = -100, 2
libc = ctypes.CDLL(None)
rng = random.Random(sys.argv[1])
elsewhere = os.fsencode(sys.argv[3]) if len(sys.argv) > 3 else None


def entries(top=b"."):
    dirs, others = [top], []
    for parent, names, files in os.walk(top):
        names.sort()
        for name in names + sorted(files):
            path = os.path.join(parent, name)
            (dirs if name in names and not os.path.islink(path) else others).append(path)
    return dirs, others


def fresh():
    return os.path.join(rng.choice(entries()[0]), rng.choice(NAMES))


def old():
    dirs, others = entries()
    return rng.choice(dirs[1:] + others or [b"none"])


def regular():
    files = [path for path in entries()[1] if os.path.isfile(path) and not os.path.islink(path)]
    return rng.choice(files or [b"none/none"])


def data():
    return rng.randbytes(rng.choice([0, 4, 4, 4, 100, 5000]))


def write(path, flags):
    fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW | flags, 0o644)
    with open(fd, "wb") as file:
        file.write(data())


def through_mapping():
    with open(regular(), "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[0] ^= 1


def hide_the_write():
    path = regular()
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.write(rng.randbytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_after_removal():
    path = regular()
    with open(path, "rb") as file:
        os.unlink(path)
        with open(f"/proc/self/fd/{file.fileno()}", "ab") as again:
            again.write(data())


def name_a_nameless_file():
    path = fresh()
    with open(os.open(os.path.dirname(path), os.O_TMPFILE | os.O_WRONLY, 0o600), "wb") as file:
        file.write(data())
        file.flush()
        libc.linkat(AT_FDCWD, b"/proc/self/fd/%d" % file.fileno(), AT_FDCWD, path, 0x400)


def save_as_editors_do():
    path = regular()
    write(path + b"~", os.O_CREAT | os.O_EXCL)
    os.rename(path + b"~", path)


def change_mode():
    path = old()
    if not os.path.islink(path):
        os.chmod(path, rng.choice([0o755, 0o755, 0o700, 0o644, 0o555, 0o444, 0o200, 0]))


def bind():
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(fresh())


def cross():
    there = os.path.join(elsewhere, rng.choice(NAMES))
    if os.path.lexists(there):
        libc.renameat2(AT_FDCWD, there, AT_FDCWD, fresh(), rng.choice([0, 0, RENAME_EXCHANGE]))
    else:
        os.rename(old(), there)
        if os.path.isfile(there) and not os.path.islink(there):
            write(there, os.O_APPEND)


CHANGES = [
    (6, lambda: write(fresh(), os.O_CREAT | os.O_TRUNC)),
    (4, lambda: os.mkdir(fresh())),
    (2, lambda: write(regular(), rng.choice([0, os.O_APPEND, os.O_TRUNC]))),
    (1, lambda: os.truncate(regular(), rng.randrange(9))),
    (2, lambda: os.unlink(old())),
    (1, lambda: os.rmdir(old())),
    (1, lambda: shutil.rmtree(rng.choice(entries()[0][1:] or [b"none"]))),
    (4, lambda: os.rename(old(), fresh())),
    (1, lambda: os.rename(old(), old())),
    (2, lambda: libc.renameat2(AT_FDCWD, old(), AT_FDCWD, old(), RENAME_EXCHANGE)),
    (3, lambda: os.link(old(), fresh(), follow_symlinks=False)),
    (1, lambda: os.symlink(rng.choice(NAMES), fresh())),
    (1, lambda: os.mkfifo(fresh())),
    (1, lambda: os.utime(old(), ns=(0, rng.randrange(2**60)), follow_symlinks=False)),
    (2, change_mode),
    (2, lambda: os.setxattr(old(), b"user." + rng.choice(NAMES), rng.randbytes(2),
                            follow_symlinks=False)),
    (1, lambda: os.removexattr(old(), b"user." + rng.choice(NAMES), follow_symlinks=False)),
    (1, through_mapping),
    (1, hide_the_write),
    (1, write_after_removal),
    (1, name_a_nameless_file),
    (1, save_as_editors_do),
    (1, bind),
    (3 if elsewhere else 0, cross),
]

for change in rng.choices([each for _, each in CHANGES], [weight for weight, _ in CHANGES],
                          k=int(sys.argv[2])):
    with contextlib.suppress(OSError, ValueError):
        change()
