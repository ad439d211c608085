"""Imitates hosts that lack something, with a seccomp filter around cordon. Each is a preexec_fn."""
import ctypes
import errno
import os

ALLOW, NOTIFY, FAIL, MASKED_EQUAL = 0x7fff0000, 0x7fc00000, 0x50000, 7
NEW_USER_NAMESPACE = 0x10000000
MOUNTS = ["mount", "mount_setattr", "open_tree", "move_mount"]

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_int),
                ("mask", ctypes.c_uint64), ("value", ctypes.c_uint64)]


def host(*rules):
    """A rule is an action, a call, and perhaps an argument with the bits that it must have."""
    def load():
        context = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
        for action, name, *bits in rules:
            test = Comparison(bits[0], MASKED_EQUAL, bits[1], bits[1]) if bits else Comparison()
            assert seccomp.seccomp_rule_add_array(
                context, action, seccomp.seccomp_syscall_resolve_name(name.encode()),
                len(bits) // 2, ctypes.byref(test)) == 0
        assert seccomp.seccomp_load(context) == 0
        if any(rule[0] == NOTIFY for rule in rules):
            os.dup2(seccomp.seccomp_notify_fd(context), 0)  # where it stays open
    return load


def refuse(names, error=errno.EPERM):
    return [(FAIL | error, name) for name in names]


NO_USER_NAMESPACES = [(FAIL | errno.EPERM, "clone", 0, NEW_USER_NAMESPACE), *refuse(["unshare"])]
NO_LANDLOCK = refuse(["landlock_create_ruleset"], errno.ENOSYS)

# Making a user namespace succeeds, and it then grants nothing.
ubuntu = host(*refuse(MOUNTS))
docker = host(*NO_USER_NAMESPACES, *refuse([*MOUNTS, "setns", "pidfd_getfd"]))
old_docker = host(*NO_USER_NAMESPACES,
                  *refuse(["pidfd_getfd", "process_vm_readv", "process_vm_writev"]))
wsl = host((NOTIFY, "acct"))
no_landlock = host(*NO_LANDLOCK)
nothing = host(*NO_USER_NAMESPACES, *NO_LANDLOCK)
# Linux 5.15 has no WAIT_KILLABLE_RECV.
linux_5_15 = host((FAIL | errno.EINVAL, "seccomp", 1, 1 << 5))
