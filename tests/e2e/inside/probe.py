"""For test code that runs in the sandbox: raw system calls, with their errors by name."""
import ctypes
import errno

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
CWD = -100
# Newer than the libseccomp that we may have.
NEWER = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "open_tree_attr": 467,
         "file_setattr": 469}
numbers = dict(NEWER)


def number(name):
    if name not in numbers:
        numbers[name] = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    return numbers[name]


def call(name, *arguments):
    """The call's result, or the name of its errno."""
    words = [ctypes.c_long(each) if isinstance(each, int) else
             each.encode() if isinstance(each, str) else each for each in arguments]
    result = libc.syscall(ctypes.c_long(name if isinstance(name, int) else number(name)), *words)
    return result if result >= 0 else errno.errorcode[ctypes.get_errno()]


def attempt(function, *arguments, **options):
    """ "ok", or the name of the errno that the function raised."""
    try:
        function(*arguments, **options)
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)
    return "ok"


def open_how(flags, mode=0, resolve=0):
    return (ctypes.c_uint64 * 3)(flags, mode, resolve), 24
