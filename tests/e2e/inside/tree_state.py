"""Prints, as JSON, all that undo promises to restore of each entry below the given directories."""
import hashlib
import json
import os
import stat
import sys

state, names = {}, {}


def visit(dir_fd, name, path):
    st = os.lstat(name, dir_fd=dir_fd)
    entry = state[path] = {"mode": oct(st.st_mode), "mtime": st.st_mtime_ns}
    near = name if dir_fd is None else f"/proc/self/fd/{dir_fd}/{name}"
    entry["attributes"] = {each: os.getxattr(near, each, follow_symlinks=False).hex()
                           for each in os.listxattr(near, follow_symlinks=False)}
    if stat.S_ISDIR(st.st_mode):
        fd = os.open(name, os.O_RDONLY, dir_fd=dir_fd)
        for child in sorted(os.listdir(fd)):
            visit(fd, child, f"{path}/{child}")
        os.close(fd)
        return
    entry["names"] = names.setdefault(st.st_ino, [])
    entry["names"].append(path)
    entry["links"] = st.st_nlink
    if stat.S_ISLNK(st.st_mode):
        entry["target"] = os.readlink(name, dir_fd=dir_fd)
    elif stat.S_ISREG(st.st_mode):
        with open(os.open(name, os.O_RDONLY, dir_fd=dir_fd), "rb") as file:
            entry["content"] = hashlib.sha1(file.read()).hexdigest()


for top in sys.argv[1:]:
    visit(None, top, top)
json.dump(state, sys.stdout)
